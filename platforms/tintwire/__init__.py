"""The adapter for Tintwire, which polls the tools at its `/mcp`. It follows Tintwire's source at commit 4981c93."""

from collections.abc import Mapping

from platforms.base import Notation, Platform, PlatformAdapter
from platforms.tintwire import ids, outgoing
from platforms.tintwire.settings import TOKEN, Settings

_SET_UP = f"""\
In Tintwire, register an agent named relay, and make its user, agent-relay, an operator of the channel.
Do not bind the channel to Tintwire's own agent queue. The token is shown only once. Copy
  {TOKEN}=twa_..."""


def _create(settings: Settings, secrets: Mapping[str, str]) -> Platform:
    from platforms.tintwire.platform import TintwirePlatform

    return TintwirePlatform(settings, secrets[TOKEN])


adapter = PlatformAdapter(
    settings=Settings,
    secrets=(TOKEN,),
    set_up=_SET_UP,
    create=_create,
    notation=Notation(
        split=outgoing.split,
        parse_person=ids.parse_person,
        parse_channel=ids.parse_channel,
        parse_link=lambda written: None,
        person_help="Write it as tintwire:usr_0123. The bot knows a person by name once they have written something.",
        has_direct_messages=False,
        has_plain_ids=True,
    ),
    needs={"url": "Tintwire's address, such as https://tintwire.example.org"},
)
