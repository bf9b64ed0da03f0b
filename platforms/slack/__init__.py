"""The adapter for Slack, which uses async Bolt over Socket Mode."""

from collections.abc import Mapping

from platforms.base import Notation, Platform, PlatformAdapter
from platforms.slack import diagnosis, ids, outgoing
from platforms.slack.settings import APP_TOKEN, BOT_TOKEN, Settings

_SET_UP = f"""\
Create a Slack app at https://api.slack.com/apps (Create New App > From a manifest)
with deploy/slack-manifest.json, and install it in your workspace. Then copy
  {BOT_TOKEN}=xoxb-...  from OAuth & Permissions, and
  {APP_TOKEN}=xapp-...  from Basic Information > App-Level Tokens (scope connections:write)."""


def _create(settings: Settings, secrets: Mapping[str, str]) -> Platform:
    from platforms.slack.platform import SlackPlatform

    return SlackPlatform(settings, secrets[BOT_TOKEN], secrets[APP_TOKEN])


adapter = PlatformAdapter(
    settings=Settings,
    secrets=(BOT_TOKEN, APP_TOKEN),
    set_up=_SET_UP,
    create=_create,
    notation=Notation(
        split=outgoing.split,
        parse_person=ids.parse_person,
        parse_channel=ids.parse_channel,
        parse_link=ids.parse_link,
        person_help="Write it as slack:U0123; in Slack it is under Profile > Copy member ID.",
        most_upload_bytes=2**30,
        seconds_between_edits=2,  # Slack allows 50 edits a minute, and approval cards need some of them.
        splits_pastes_at=4_000,
    ),
    app_link=diagnosis.app_link,
)
