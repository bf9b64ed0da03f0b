"""The adapter for Telegram, which polls the Bot API."""

from collections.abc import Mapping

from platforms.base import Notation, Platform, PlatformAdapter
from platforms.telegram import ids, splitting
from platforms.telegram.settings import TOKEN, Settings

_SET_UP = f"""\
Open https://t.me/BotFather, send /newbot, choose a name, and copy
  {TOKEN}=..."""


def _create(settings: Settings, secrets: Mapping[str, str]) -> Platform:
    from platforms.telegram.platform import TelegramPlatform

    return TelegramPlatform(settings, secrets[TOKEN])


adapter = PlatformAdapter(
    settings=Settings,
    secrets=(TOKEN,),
    set_up=_SET_UP,
    create=_create,
    notation=Notation(
        split=splitting.split,
        parse_person=ids.parse_person,
        parse_channel=ids.parse_channel,
        parse_link=ids.parse_link,
        person_help="Write it as telegram:12345. The bot tells it to whoever writes where no agent is attached.",
        most_upload_bytes=50 * 10**6,
        seconds_between_edits=8,
        splits_pastes_at=splitting.MOST_UNITS,
    ),
)
