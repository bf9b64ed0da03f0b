"""The adapter for Discord, which uses discord.py's gateway and REST clients."""

from collections.abc import Mapping

from platforms.base import Notation, Platform, PlatformAdapter
from platforms.discord import ids, outgoing
from platforms.discord.settings import TOKEN, Settings

_SET_UP = f"""\
Create an application at https://discord.com/developers/applications. On its Bot page,
turn on Message Content Intent, press Reset Token, and copy
  {TOKEN}=..."""


def _create(settings: Settings, secrets: Mapping[str, str]) -> Platform:
    from platforms.discord.platform import DiscordPlatform

    return DiscordPlatform(settings, secrets[TOKEN])


adapter = PlatformAdapter(
    settings=Settings,
    secrets=(TOKEN,),
    set_up=_SET_UP,
    create=_create,
    notation=Notation(
        split=outgoing.split,
        parse_person=ids.parse_person,
        parse_channel=ids.parse_channel,
        parse_link=ids.parse_link,
        person_help="Write it as discord:4567; with Developer Mode on in Discord, it is under Copy User ID.",
        most_upload_bytes=20 * 2**20,
        seconds_between_edits=2,
        splits_pastes_at=outgoing.MAX_CONTENT_CHARS,
    ),
)
