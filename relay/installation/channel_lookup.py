"""Find the channel that an attach names, and check it with its platform."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

from platforms.base import ChannelInfo, Message, Platform, RateLimited, ReadsHistory, Refused, TellsTime, Unreachable
from relay.errors import RelayError
from relay.installation.installation import Installation


@dataclass(frozen=True, slots=True)
class FoundChannel:
    channel: ChannelInfo
    earlier: list[Message] = field(default_factory=list)  # Its history, if that was asked for.
    prefix: str = "/agent"  # The platform's slash command.
    clock: Callable[[], float | None] = lambda: None  # The platform's clock.


async def find(
    installation: Installation,
    written: str,
    *,
    connected: Mapping[str, Platform] | None = None,
    with_history: bool = False,
) -> FoundChannel:
    """Look up a channel as a person wrote it. A running hub passes the platforms that it has `connected`.

    If the platform cannot be asked, a channel that is given by its id is accepted, with a warning.
    """
    name, rest, channel_id = installation.parse_channel(written)
    has_tokens = name in (installation.platforms_on if connected is None else connected)
    if channel_id and not has_tokens and not with_history:
        return _unchecked(channel_id, "The channel was not checked, since there are no tokens here.")
    try:
        if connected is None:
            async with installation.platform(name) as platform:
                return await _ask(platform, rest, with_history=with_history)
        if not has_tokens:
            raise RelayError(f"Cannot look up {written} without the tokens.\n{installation.how_to_set_up(name)}")
        return await _ask(connected[name], rest, with_history=with_history)
    except Refused as refusal:
        raise RelayError(f"Cannot attach to {written}. {refusal}.") from None
    except (Unreachable, RateLimited) as error:
        if with_history or not channel_id:
            raise RelayError(f"Cannot look up {written}: {error}. Try again, or give its id.") from None
        return _unchecked(channel_id, f"The channel was not checked: {error}.")


def _unchecked(channel_id: str, warning: str) -> FoundChannel:
    return FoundChannel(ChannelInfo(channel_id, "", warning))


async def _ask(platform: Platform, written: str, *, with_history: bool) -> FoundChannel:
    info = await platform.find_channel(written)
    earlier = []
    if with_history:
        if not isinstance(platform, ReadsHistory):
            raise Refused("Its platform cannot read earlier messages. Leave out --replay-existing")
        earlier = await platform.history(info.id, 0, [])
    result = FoundChannel(info, earlier, platform.command)
    return replace(result, clock=platform.now) if isinstance(platform, TellsTime) else result
