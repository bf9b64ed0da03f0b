"""Defines the `/agent` slash command and the command on messages, and keeps Discord's copies up to date."""

import logging
import re
from collections.abc import Sequence

from tenacity import RetryCallState, retry, retry_if_exception_type, wait_random_exponential

from platforms.base import ControlUsage, RateLimited, Unreachable
from platforms.discord.api import Api, Json

log = logging.getLogger(__name__)

_SLASH_COMMAND = 1
_MESSAGE_COMMAND = 3
_SUBCOMMAND = 1
_STRING = 3
_DESCRIPTION_CHARS = 100
_MOST_SUBCOMMANDS = 25
MORE = "more"  # the subcommand for the controls that Discord has no room for
CONTROL = "control"  # its option that names the control
ASK: Json = {"type": _MESSAGE_COMMAND, "name": "Ask the agent"}  # It is under Apps in a message's menu.

_backoff = wait_random_exponential(max=600)


def under_more(controls: Sequence[ControlUsage]) -> list[ControlUsage]:
    """Return the controls that get no subcommand of their own."""
    is_full = len(controls) > _MOST_SUBCOMMANDS
    return sorted(controls, key=lambda control: control.rare)[_MOST_SUBCOMMANDS - 1 :] if is_full else []


def definition(name: str, controls: Sequence[ControlUsage]) -> Json:
    """Return the slash command, with a subcommand for each control. Those that do not fit go under `more`."""
    rest = under_more(controls)
    subcommands = [
        _subcommand(each.word, each.summary, [_argument(each.args, completes=each.suggests)] if each.args else [])
        for each in controls
        if each not in rest
    ]
    if rest:  # These are completed as they are typed, since a fixed list of choices holds only 25.
        arguments = _argument("[ARGUMENTS]", completes=any(each.suggests for each in rest))
        subcommands.append(_subcommand(MORE, "the other controls", [_argument(CONTROL, completes=True), arguments]))
    return {"type": _SLASH_COMMAND, "name": name, "description": "Steer this channel's agent", "options": subcommands}


def read(data: Json) -> tuple[str, str]:
    """Return the control's word and its arguments from a use of the slash command."""
    subcommand = (data.get("options") or [{"name": "help"}])[0]
    word = subcommand["name"]
    given = {option["name"]: str(option["value"]) for option in subcommand.get("options") or ()}
    if word == MORE:  # Discord sends a choice's whole label if the person has edited the line since choosing it.
        word = re.sub(r"^(\w+): .*", r"\1", given.pop(CONTROL, "").strip())
    return word, " ".join(given.values())


def _subcommand(name: str, summary: str, options: list[Json]) -> Json:
    return {"type": _SUBCOMMAND, "name": name, "description": summary[:_DESCRIPTION_CHARS], "options": options}


def _argument(args: str, *, completes: bool) -> Json:
    return {
        "type": _STRING,
        "name": re.findall("[a-z]+", args.lower())[0],
        "description": re.sub(r"[][]", "", args).replace("|", " or ")[:_DESCRIPTION_CHARS],
        "required": not args.startswith("["),
        "autocomplete": completes,
    }


def _comparable(command: Json) -> object:
    """Reduce a command to the fields that we set. Discord adds others, and leaves out those that are empty or false."""
    own = [command.get(field) or None for field in ("type", "name", "description", "required", "autocomplete")]
    return own, [_comparable(each) for each in command.get("options") or command.get("choices") or ()]


def _wait(attempt: RetryCallState) -> float:
    failure = attempt.outcome.exception() if attempt.outcome else None
    return failure.retry_after if isinstance(failure, RateLimited) else _backoff(attempt)


@retry(retry=retry_if_exception_type((Unreachable, RateLimited)), wait=_wait)
async def sync(api: Api, wanted: Json) -> None:
    """Register the command if Discord's copy differs.

    A bulk update is not used, since it would delete the app's others.
    """
    path = "/applications/{application_id}/commands"
    application = await api.application()
    if _comparable(wanted) not in map(_comparable, await api.call("GET", path, application_id=application)):
        await api.call("POST", path, wanted, application_id=application)
        log.info("registered the command %r with Discord", wanted["name"])
