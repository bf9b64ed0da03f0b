"""The steps of `relay init` for open terminals: the plugins, and the alerts that [notify] turns on."""

import asyncio
import os
from collections.abc import Sequence
from pathlib import Path

from relay.bridge.sessions.discovery import Listing
from relay.cli import output, prompts
from relay.cli.clients import remote_hub
from relay.cli.commands.plugin import apply_to_each
from relay.common.text import duration
from relay.config import addresses
from relay.config.edit import set_notify
from relay.errors import UsageError
from relay.hub.core.access import LOCAL_OPERATOR
from relay.installation import plugins, root_suggestions
from relay.installation.installation import Installation

_ROOM_FOR_ALERTS = "room:inbox"
_ABOUT_ROOTS = (
    "Only terminals inside `allowed_roots` are reported. The relay's admins can also reach any session in those "
    "folders from chat, so keep them narrow."
)


def offer_plugins(installation: Installation, wanted: bool | None) -> bool:
    """Install the plugins that are missing, if the person wants them. Return False if one could not be installed."""
    if wanted is False:
        return True
    reports = asyncio.run(plugins.check_all(installation.runtimes(), installation.state))
    names = [each.runtime for each in reports if each.can_be_installed]
    if not names:
        return True
    if wanted is None and prompts.can_ask():
        output.say("\nWith a plugin, chat can use a session while its terminal stays open, and answer its requests.")
        wanted = prompts.confirm(f"Install it for {', '.join(names)}?", "--plugins or --no-plugins")
    if not wanted:
        output.say(f"To share the open terminals of {', '.join(names)}, run `relay plugin install`.")
        return True
    return apply_to_each(plugins.install, installation, {name: installation.runtime(name) for name in names})


def parse_roots(written: Sequence[str]) -> list[Path]:
    """Return the real paths of these folders, or raise if one of them does not exist."""
    roots = []
    for each in written:
        path = os.path.expanduser(each.strip())  # noqa: PTH111 (Path.expanduser raises for an unknown user)
        if not os.path.isdir(path):  # noqa: PTH112 (Path.is_dir raises for a long name)
            raise UsageError(f"'{each}' is not a directory. Name one that holds your projects, such as ~/projects.")
        roots.append(Path(path).resolve())
    return roots


def offer_notify(
    installation: Installation, listing: Listing, *, person: str | None, wanted: bool | None, roots: list[Path]
) -> None:
    """Set `notify.to` and `allowed_roots`, if the person wants alerts. `person` is the admin on the chat service."""
    settings = installation.config.settings
    if wanted is False or (wanted is None and not (roots or prompts.can_ask())):
        return
    # Only --notify replaces a recipient who has been set already.
    to = (None if wanted else settings.notify.to) or _recipient(installation, person)
    is_decided = wanted or roots or settings.notify.to
    question = f"\nTell {to} when a terminal has waited for an answer, or ends a long turn?"
    if not (is_decided or prompts.confirm(question, "--notify or --no-notify")):
        return
    if not (roots or settings.allowed_roots):
        roots = _ask_for_roots(listing)
        if not roots:
            output.say("No alerts are sent without a folder. Run `relay init` again when you have one.")
            return
    known = [root.resolve() for root in settings.allowed_roots]
    added = [root for root in dict.fromkeys(roots) if root not in known]
    if added or to != settings.notify.to:
        set_notify(installation.config.path, to, [output.short_path(str(root)) for root in added])
    folders = _listed([*known, *added])
    output.say(f"{to} is told after {duration(settings.notify.after)} about terminals in {folders}.")


def _recipient(installation: Installation, person: str | None) -> str:
    """Return who gets the alerts. A bridge may write only to the person of its token."""
    if installation.hub_addresses:
        person = remote_hub.hello(installation).person
    if not person or person == LOCAL_OPERATOR:
        return _ROOM_FOR_ALERTS
    notation = addresses.notations().get(addresses.platform_of(person))
    return _ROOM_FOR_ALERTS if notation and not notation.has_direct_messages else person


def _ask_for_roots(listing: Listing) -> list[Path]:
    suggested = root_suggestions.suggest(each.directory for each in listing.sessions)
    default = _listed(suggested)
    if prompts.can_ask():
        output.say(_ABOUT_ROOTS)
    while True:
        answer = prompts.text("Folders, with commas between them", default, "--root FOLDER")
        if answer == default:
            return suggested
        try:
            roots = parse_roots([each for each in answer.split(",") if each.strip()])
        except UsageError as error:
            output.say(str(error))
            continue
        wide = [root for root in roots if root_suggestions.is_too_wide(root)]
        if not wide or prompts.agrees(f"Allow everything in {_listed(wide)}?"):
            return roots


def _listed(folders: Sequence[Path]) -> str:
    return ", ".join(output.short_path(str(folder)) for folder in folders)
