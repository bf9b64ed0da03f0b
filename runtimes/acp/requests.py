"""Show an ACP agent's requests to a person, and translate the answers for the agent."""

import json

from runtimes.acp.records import Diff, PermissionOption, PermissionRequest, ToolCall, WrappedContent
from runtimes.base import Answer, Request
from runtimes.records import Json
from runtimes.turns import diff_of

# An option's id and name are the agent's own. Only its kind is defined by the protocol.
_KINDS = {"allow": "allow_once", "allow_session": "allow_always", "decline": "reject_once"}


def _option(request: PermissionRequest, verdict: str) -> PermissionOption | None:
    return next((option for option in request.options if option.kind == _KINDS[verdict]), None)


def _pop_text(arguments: Json, key: str) -> str:
    return arguments.pop(key) if isinstance(arguments.get(key), str) else ""


def _detail(parts: list[str], other_arguments: Json) -> str:
    rest = json.dumps(other_arguments, indent=1, ensure_ascii=False) if other_arguments else ""
    return "\n".join(filter(None, [*parts, rest]))


def describe(call: ToolCall, directory: str) -> Request:
    """Return a tool call as a request for a person. Arguments with no form of their own follow as JSON."""
    arguments = dict(call.raw_input) if isinstance(call.raw_input, dict) else {}
    content = call.content or []
    if call.kind == "execute" and (command := _pop_text(arguments, "command")):
        directory = _pop_text(arguments, "workdir") or _pop_text(arguments, "cwd") or directory
        reason = _pop_text(arguments, "description")
        detail = _detail([command], arguments)
        return Request("approval", "to run a command", detail, language="sh", directory=directory, reason=reason)
    diffs = [diff_of(part.path, part.old_text or "", part.new_text) for part in content if isinstance(part, Diff)]
    if call.kind != "execute" and (diff := _pop_text(arguments, "diff") or "\n".join(diffs)):
        not_shown = {key: value for key, value in arguments.items() if not (isinstance(value, str) and value in diff)}
        return Request("approval", "to change files", _detail([diff], not_shown), language="diff", directory=directory)
    texts = [part.text for part in content if isinstance(part, WrappedContent)]
    paths = [location.path for location in call.locations or ()]
    detail = _detail([call.title or "", *paths, *texts, *diffs], arguments)
    if call.kind == "switch_mode":
        return Request("plan", "to change its mode and carry out this plan", detail)
    return Request("approval", "to use a tool", detail, directory=directory)


def scope_of(request: PermissionRequest) -> str:
    """Say what allowing the request for the session would cover. The text is empty if that is not offered."""
    option = _option(request, "allow_session")
    return f"what the agent calls “{option.name}”, for as long as it keeps that" if option else ""


def can_be_allowed_once(request: PermissionRequest) -> bool:
    return _option(request, "allow") is not None


def outcome_of(request: PermissionRequest, answer: Answer) -> Json:
    """Return the response that gives the agent this answer."""
    option = _option(request, answer.verdict)
    outcome = {"outcome": "selected", "optionId": option.option_id} if option else {"outcome": "cancelled"}
    return {"outcome": outcome}
