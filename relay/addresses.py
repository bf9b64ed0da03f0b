"""People and channels as an operator types them, and the platform that each belongs to."""

from platforms.base import PlatformAdapter
from relay import adapters
from relay.errors import UsageError


def platform_adapters() -> dict[str, PlatformAdapter]:
    return {name: adapters.load(adapters.PLATFORMS, name) for name in adapters.installed(adapters.PLATFORMS)}


def platform_of(person_or_channel: str) -> str:
    return person_or_channel.partition(":")[0]


def adapter_of(person_or_channel: str) -> PlatformAdapter:
    adapter: PlatformAdapter = adapters.load(adapters.PLATFORMS, platform_of(person_or_channel))
    return adapter


def parse_person(written: str, platform: str | None = None) -> str:
    """With a platform given, the id alone is enough."""
    named, _, rest = written.strip().rpartition(":")
    adapter = platform_adapters().get(named or platform or "")
    if adapter and platform in (None, named or platform) and (person := adapter.parse_person(rest)):
        return person
    raise UsageError(
        f"'{written}' is not a person's id. Write it as slack:U0123; in Slack it is under Profile > Copy member ID."
    )


def parse_channel(written: str) -> tuple[str, str, str | None]:
    """The platform, what follows its prefix, and the channel if that needs no look-up."""
    written = written.strip()
    known = platform_adapters()
    prefix, _, rest = written.partition(":")
    if prefix in known:
        return prefix, rest, known[prefix].parse_channel(rest)
    for name, adapter in known.items():
        if channel := adapter.parse_channel(written):
            return name, channel.partition(":")[2], channel
    if len(known) == 1 and written.startswith(("#", "@")):
        return next(iter(known)), written, None
    raise UsageError(f"'{written}' is not a channel. Write slack:C0123 or 'slack:#name', or paste the channel's link.")
