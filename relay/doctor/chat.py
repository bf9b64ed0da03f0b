"""Check the chat services: their tokens, the app's permissions, and the attached channels."""

from collections.abc import Sequence

from platforms.base import Diagnoses, HasExtras, Platform, PlatformError, RateLimited, Unreachable
from relay.config.addresses import platform_of, without_platform
from relay.doctor.check import Check, failed, failed_if, from_diagnosis, passed
from relay.errors import RelayError
from relay.hub.bindings.status import BindingStatus
from relay.installation.installation import Installation


async def check_in_service(name: str, platform: Platform, attached: Sequence[BindingStatus]) -> list[Check]:
    """Check a platform inside the running service. No second socket is opened, since it would take messages away."""
    checks = await _check_platform(name, platform, attached, may_connect=False)
    if isinstance(platform, Diagnoses):
        problem = "" if platform.link.up else "The service is not connected. `relay service logs` says why."
        checks.append(failed_if(f"{name} connection", problem))
    return checks


async def check_without_service(
    installation: Installation, attached: Sequence[BindingStatus], *, may_connect: bool
) -> list[Check]:
    """Check each chat service from the CLI, when no hub is active on this machine."""
    checks = []
    for name in installation.platforms_for(each.channel for each in attached):
        try:
            async with installation.platform(name) as platform:
                checks += await _check_platform(name, platform, attached, may_connect=may_connect)
        except (RelayError, PlatformError) as error:
            checks.append(failed(f"{name} tokens", error))
    return checks


async def _check_platform(
    name: str, platform: Platform, attached: Sequence[BindingStatus], *, may_connect: bool
) -> list[Check]:
    try:
        await platform.check()
        problems = await platform.diagnose(may_connect=may_connect) if isinstance(platform, Diagnoses) else {}
        extras = await platform.missing_extras() if isinstance(platform, HasExtras) else []
    except PlatformError as error:
        return [failed(f"{name} tokens", _with_a_fix(error))]
    checks = [passed(f"{name} tokens"), *from_diagnosis(name, problems)]
    checks += [passed(f"{name} could do more", extra) for extra in extras]
    for channel in (each.channel for each in attached if platform_of(each.channel) == name):
        try:
            info = await platform.find_channel(without_platform(channel))
            checks.append(failed_if(f"{channel} channel", info.warning, info.name))
        except PlatformError as error:
            checks.append(failed(f"{channel} channel", _with_a_fix(error)))
    return checks


def _with_a_fix(error: PlatformError) -> str:
    return f"{error}. Check the network, and try again." if isinstance(error, Unreachable | RateLimited) else str(error)
