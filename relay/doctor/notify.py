"""Check that the alerts which [notify] asks for can be sent."""

from collections.abc import Mapping, Sequence

from platforms.base import Platform, PlatformError, Refused
from relay.config import addresses
from relay.config.room_notation import ROOM
from relay.config.settings import Settings
from relay.doctor.check import Check, failed, failed_if
from relay.errors import RelayError
from relay.installation.installation import Installation
from relay.installation.plugins import PluginReport

RECIPIENT = "notify recipient"


def summary_of(settings: Settings) -> dict[str, object] | None:
    """Return the settings that alerts depend on, so that a running service's can be compared with the file's."""
    if not settings.notify.to:
        return None
    return {"to": settings.notify.to, "after": settings.notify.after, "roots": list(map(str, settings.allowed_roots))}


def check_this_machine(installation: Installation, reports: Sequence[PluginReport]) -> list[Check]:
    """Check that there are roots, and an agent whose terminals the relay can see."""
    if not installation.config.settings.notify.to:
        return []
    roots = installation.config.settings.allowed_roots
    if not roots:
        problem = "Only terminals inside `allowed_roots` are reported, and there are none. Run `relay init`."
    else:
        problem = " ".join(f"{root} is not a directory. Fix `allowed_roots`." for root in roots if not root.is_dir())
    seen = [each.runtime for each in reports if each.shares_terminals]
    unseen = [each.runtime for each in reports if each.can_be_installed]
    detail = ", ".join(seen)
    if unseen:
        detail += f". Those of {', '.join(unseen)} are not reported until their plugin works"
    blind = "The relay can see no agent's terminals on this machine. Run `relay plugin install`."
    return [
        failed_if("notify roots", problem, ", ".join(map(str, roots))),
        failed_if("notify terminals", "" if seen else blind, detail),
    ]


async def problem_with_recipient(to: str, platforms: Mapping[str, Platform]) -> str:
    """Return why the hub cannot write to this person or room, or an empty text. Nothing is posted."""
    name = addresses.platform_of(to)
    if name == ROOM:
        return ""
    if name not in platforms:
        return f"{to} is on {name}, for which the hub has no tokens. Run `relay init` there, or change `notify.to`."
    try:
        await platforms[name].name(to)
        is_direct = (await platforms[name].find_channel(addresses.without_platform(to))).direct
    except Refused as refusal:
        return f"{to} cannot be found ({str(refusal).rstrip('.')}). Check the id in `notify.to`."
    except PlatformError as error:
        return f"{to} could not be looked up: {error}. Check the tokens and the network, and try again."
    return "" if is_direct else f"{to} is a channel, which others can read. Put a person's id in `notify.to`."


async def check_recipient(installation: Installation, connected: Mapping[str, Platform] | None = None) -> list[Check]:
    """Check the recipient on the hub's machine. A running hub passes the platforms that it has `connected`."""
    if not (to := installation.config.settings.notify.to):
        return []
    name = addresses.platform_of(to)
    if connected is not None or name not in installation.services_on:
        return [failed_if(RECIPIENT, await problem_with_recipient(to, connected or {}), to)]
    try:
        async with installation.platform(name) as platform:
            return [failed_if(RECIPIENT, await problem_with_recipient(to, {name: platform}), to)]
    except RelayError as error:
        return [failed(RECIPIENT, error)]
