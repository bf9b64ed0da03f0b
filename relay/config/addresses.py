"""People and channels as an operator types them, and the platform that each belongs to."""

from collections.abc import Sequence

from platforms.base import Notation, PlatformAdapter
from relay.config import adapters
from relay.config.room_notation import NOTATION, ROOM, SEAT
from relay.errors import UsageError


def platform_adapters() -> dict[str, PlatformAdapter]:
    return {name: adapters.load(adapters.PLATFORMS, name) for name in adapters.installed(adapters.PLATFORMS)}


def notations() -> dict[str, Notation]:
    return {name: adapter.notation for name, adapter in platform_adapters().items()} | {ROOM: NOTATION}


def platform_of(person_or_channel: str) -> str:
    return person_or_channel.partition(":")[0]


def prefix_of(platform: str) -> str:
    """Return what every id of this platform begins with."""
    return f"{platform}:"


def parse_person(written: str, platform: str | None = None) -> str:
    """With a platform given, the id alone is enough."""
    named, _, rest = written.strip().rpartition(":")
    notation = notations().get(platform or named)
    if notation and named in ("", platform or named) and (person := notation.parse_person(rest)):
        return person
    advice = notation.person_help if notation else "Write it with its platform, as slack:U0123 or discord:4567."
    raise UsageError(f"'{written}' is not a person's id. {advice}")


def parse_owner(written: str | None, platform: str) -> str:
    if written:
        return parse_person(written, platform)
    if platform != ROOM:
        raise UsageError(f"Name the agent's owner (--owner). {notations()[platform].person_help}")
    return SEAT


def parse_channel(written: str, services: Sequence[str] = ()) -> tuple[str, str, str | None]:
    """The platform, what follows its prefix, and the channel if that needs no look-up.

    A bare `#name` is taken for one of `services`, if there is only one.
    """
    written = written.strip()
    prefix, _, rest = written.partition(":")
    if prefix in notations():
        return prefix, rest, notations()[prefix].parse_channel(rest)
    for name, adapter in platform_adapters().items():  # not the room, whose name can be any word
        if channel := adapter.notation.parse_channel(written):
            return name, channel.partition(":")[2], channel
    if len(services) == 1 and written.startswith(("#", "@")):
        return services[0], written, None
    raise UsageError(
        f"'{written}' is not a channel. Write it with its platform, as slack:C0123, 'discord:#name' or room:name, "
        "or paste the channel's link."
    )
