"""The chat services: tokens, what the app may do, and the bound channels."""

from collections.abc import Sequence

from platforms.base import Diagnoses, Platform, PlatformError, RateLimited, Unreachable
from relay.config.addresses import platform_of
from relay.doctor.check import Check, check, each_of
from relay.errors import RelayError
from relay.hub.bindings.status import BindingStatus
from relay.installation.installation import Installation


async def of_running(name: str, platform: Platform, attached: Sequence[BindingStatus]) -> list[Check]:
    """A second socket would take messages from the service's own."""
    found = await _of_platform(name, platform, attached, may_connect=False)
    if isinstance(platform, Diagnoses):
        problem = "" if platform.link.up else "The service is not connected. `relay service logs` says why."
        found.append(check(f"{name} connection", problem))
    return found


async def of_stopped(
    installation: Installation, attached: Sequence[BindingStatus], *, may_connect: bool
) -> list[Check]:
    found = []
    for name in installation.platforms_for(each.channel for each in attached):
        try:
            async with installation.platform(name) as platform:
                found += await _of_platform(name, platform, attached, may_connect=may_connect)
        except (RelayError, PlatformError) as error:
            found.append(check(f"{name} tokens", error))
    return found


async def _of_platform(
    name: str, platform: Platform, attached: Sequence[BindingStatus], *, may_connect: bool
) -> list[Check]:
    try:
        await platform.check()
        problems = await platform.diagnose(may_connect=may_connect) if isinstance(platform, Diagnoses) else {}
    except PlatformError as error:
        return [check(f"{name} tokens", _with_a_fix(error))]
    found = [check(f"{name} tokens", ""), *each_of(name, problems)]
    for channel in (each.channel for each in attached if platform_of(each.channel) == name):
        try:
            info = await platform.find_channel(channel.partition(":")[2])
            found.append(check(f"{channel} channel", info.warning, info.name))
        except PlatformError as error:
            found.append(check(f"{channel} channel", _with_a_fix(error)))
    return found


def _with_a_fix(error: PlatformError) -> str:
    return f"{error}. Check the network, and try again." if isinstance(error, Unreachable | RateLimited) else str(error)
