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


def _files_in(call: ToolCall, arguments: Json) -> tuple[str, ...]:
    """Return the files that an edit changes, as its diffs or its argument `filepath` name them."""
    if call.kind != "edit":
        return ()
    paths = [part.path for part in call.content or () if isinstance(part, Diff)]
    return (*paths, arguments["filepath"]) if "filepath" in arguments else tuple(paths)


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
        files = () if not_shown else _files_in(call, arguments)  # another argument could do more than change them
        detail = _detail([diff], not_shown)
        return Request("approval", "to change files", detail, language="diff", directory=directory, files=files)
    texts = [part.text for part in content if isinstance(part, WrappedContent)]
    paths = [location.path for location in call.locations or ()]
    detail = _detail([call.title or "", *paths, *texts, *diffs], arguments)
    if call.kind == "switch_mode":
        return Request("plan", "to change its mode and carry out this plan", detail)
    return Request("approval", "to use a tool", detail, directory=directory)


def scope_of(call: ToolCall) -> str:
    """Say what allowing the call for the session would cover. That is not offered for one that shows only a title."""
    has_diff = any(isinstance(part, Diff) for part in call.content or ())
    return "this same request" if call.raw_input or has_diff else ""


def can_be_allowed_once(request: PermissionRequest) -> bool:
    return _option(request, "allow") is not None


def outcome_of(request: PermissionRequest, answer: Answer) -> Json:
    """Return the response that gives the agent this answer."""
    option = _option(request, answer.verdict)
    outcome = {"outcome": "selected", "optionId": option.option_id} if option else {"outcome": "cancelled"}
    return {"outcome": outcome}
