"""Defines the `/agent` slash command from the hub's controls, and keeps Discord's copy of it up to date."""

import logging
import re
from collections.abc import Sequence

from tenacity import retry, retry_if_exception_type, wait_random_exponential

from platforms.base import ControlUsage, RateLimited, Unreachable
from platforms.discord.api import Api, Json

log = logging.getLogger(__name__)

_SLASH_COMMAND = 1
_SUBCOMMAND = 1
_STRING = 3
_DESCRIPTION_CHARS = 100
_MOST_SUBCOMMANDS = 25
MORE = "more"  # the subcommand for the controls that Discord has no room for
CONTROL = "control"  # its option that names the control


def definition(name: str, controls: Sequence[ControlUsage]) -> Json:
    """Return the slash command, with a subcommand for each control. Those that do not fit go under `more`."""
    is_full = len(controls) > _MOST_SUBCOMMANDS
    rest = sorted(controls, key=lambda control: control.rare)[_MOST_SUBCOMMANDS - 1 :] if is_full else []
    subcommands = [
        _subcommand(control.word, control.summary, [_argument(control.args)] if control.args else [])
        for control in controls
        if control not in rest
    ]
    if rest:
        choices = [{"name": f"{each.word}: {each.summary}"[:_DESCRIPTION_CHARS], "value": each.word} for each in rest]
        options = [_argument(CONTROL) | {"choices": choices}, _argument("[ARGUMENTS]")]
        subcommands.append(_subcommand(MORE, "the other controls", options))
    return {"type": _SLASH_COMMAND, "name": name, "description": "Steer this channel's agent", "options": subcommands}


def _subcommand(name: str, summary: str, options: list[Json]) -> Json:
    return {"type": _SUBCOMMAND, "name": name, "description": summary[:_DESCRIPTION_CHARS], "options": options}


def _argument(args: str) -> Json:
    name = re.findall("[a-z]+", args.lower())[0]
    description = re.sub(r"[][]", "", args).replace("|", " or ")
    return {"type": _STRING, "name": name, "description": description, "required": not args.startswith("[")}


def _comparable(command: Json) -> object:
    """Reduce a command to the fields that we set. Discord adds others, and leaves out those that are empty or false."""
    own = [command.get(field) or None for field in ("type", "name", "description", "required", "value")]
    return own, [_comparable(each) for each in command.get("options") or command.get("choices") or ()]


@retry(retry=retry_if_exception_type((Unreachable, RateLimited)), wait=wait_random_exponential(max=600))
async def sync(api: Api, wanted: Json) -> None:
    """Register the command if Discord's copy differs.

    A bulk update is not used, since it would delete the app's others.
    """
    path = "/applications/{application_id}/commands"
    application = await api.application()
    if _comparable(wanted) not in map(_comparable, await api.call("GET", path, application_id=application)):
        await api.call("POST", path, wanted, application_id=application)
        log.info("registered /%s with Discord", wanted["name"])
