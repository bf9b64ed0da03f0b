"""The adapter for Matrix, which calls a homeserver's client API. It cannot read encrypted rooms."""

from collections.abc import Mapping

from platforms import markdown
from platforms.base import Notation, Part, Platform, PlatformAdapter
from platforms.matrix import ids
from platforms.matrix.settings import TOKEN, Settings

_CHUNK_CHARS = 8000  # An event has at most 65,536 bytes, and a character can take six of those in JSON.
_SET_UP = f"""\
Register a Matrix account for the bot, apart from your own. `relay init` can log in to it with its
password. Or get an access token of that account, and copy
  {TOKEN}=..."""


def _create(settings: Settings, secrets: Mapping[str, str]) -> Platform:
    from platforms.matrix.platform import MatrixPlatform

    return MatrixPlatform(settings, secrets[TOKEN])


async def _log_in(settings: Settings, user: str, password: str) -> Mapping[str, str]:
    from platforms.matrix.api import log_in

    return {TOKEN: await log_in(settings, user, password)}


adapter = PlatformAdapter(
    settings=Settings,
    secrets=(TOKEN,),
    set_up=_SET_UP,
    create=_create,
    notation=Notation(
        split=lambda text: [Part(chunk) for chunk in markdown.split(text, _CHUNK_CHARS, _CHUNK_CHARS)],
        parse_person=ids.parse_person,
        parse_channel=ids.parse_channel,
        parse_link=ids.parse_link,
        person_help="Write it as matrix:@ann:example.org. It is on the person's profile.",
        most_upload_bytes=50 * 2**20,
        seconds_between_edits=15,
    ),
    needs={"homeserver": "The address of the bot's homeserver, such as https://matrix.example.org"},
    log_in=_log_in,
    invites_first=True,
)
