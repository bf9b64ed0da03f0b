"""Show Codex's requests to a person, and translate the answers for Codex."""

import json
from collections.abc import Mapping
from dataclasses import replace

from runtimes.base import Answer, Declined, Option, Request
from runtimes.codex.messages import ServerRequest
from runtimes.codex.records.items import Change, FileChange, Item
from runtimes.codex.records.requests import (
    CommandApproval,
    Elicitation,
    FileChangeApproval,
    PermissionsApproval,
    Question,
    Questions,
    RequestParams,
)
from runtimes.records import Json
from runtimes.turns import Ask, Turn, asking_with_id


async def ask(
    turn: Turn, server_request: ServerRequest, items: Mapping[str, Item], directory: str
) -> tuple[Json | None, Answer]:
    """Ask a person. Return the result for Codex, and the answer that it came from."""
    params = server_request.params
    ask_person = asking_with_id(turn.ask, f"{server_request.turn_id} {server_request.id}")
    if isinstance(params, Questions):
        return await _ask_questions(ask_person, params.questions)
    request = _describe(params, items)
    if not (params and request):
        message = params.message if isinstance(params, Elicitation) else ""
        detail = f"{server_request.method}\n{message}".strip()
        turn.emit(Declined("for something that the relay does not know", detail))
        return server_request.refusal, Answer("decline")
    answer = await ask_person(replace(request, directory=params.cwd or directory, reason=params.reason or ""))
    if not answer.allows:
        return server_request.refusal, answer
    if isinstance(params, PermissionsApproval):
        return {"permissions": params.permissions, "scope": "turn"}, answer
    if isinstance(params, Elicitation):
        return {"action": "accept", "content": {}}, answer
    return {"decision": "accept"}, answer


def _describe(params: RequestParams | None, items: Mapping[str, Item]) -> Request | None:
    """Return the request for a person, or None if the relay cannot show all that it would allow."""
    match params:
        case CommandApproval() if params.command or params.network_approval_context:
            return _describe_command(params)
        case FileChangeApproval():
            return _describe_file_change(params, items.get(params.item_id))
        case PermissionsApproval():
            what = "for more permissions in this turn"
            detail = json.dumps(params.permissions, indent=1, ensure_ascii=False)
            return Request("approval", what, detail, language="json", for_session="these permissions")
        case Elicitation():
            return _describe_elicitation(params)
    return None


def _describe_command(params: CommandApproval) -> Request:
    lines = []
    if params.network_approval_context:
        lines.append(f"# networkApprovalContext: {json.dumps(params.network_approval_context)}")
    if params.additional_permissions:
        lines.append(f"# additionalPermissions: {json.dumps(params.additional_permissions)}")
    if params.command:
        lines.append(params.command)
    is_command = params.kind in (None, "command")
    what = "to run a command" if is_command else "to type into a running command"
    scope = "this same command" if is_command else ""  # the same keys could go to another program next time
    return Request("approval", what, "\n".join(lines), language="sh", for_session=scope)


def _describe_file_change(params: FileChangeApproval, item: Item | None) -> Request | None:
    if not (isinstance(item, FileChange) and item.changes):
        return None
    scope = "" if params.grant_root else "any change to these files"
    files = [path for change in item.changes for path in (change.path, change.kind.move_path) if path]
    diff = "\n".join(map(_diff, item.changes))
    return Request("approval", "to change files", diff, language="diff", for_session=scope, files=tuple(files))


def _describe_elicitation(params: Elicitation) -> Request | None:
    """Chat can answer only a form that has no fields."""
    if not isinstance(params.requested_schema, dict) or params.requested_schema.get("properties"):
        return None
    detail = f"{params.server_name}: {params.message}"
    if isinstance(params.meta, dict) and (arguments := params.meta.get("tool_params")):
        detail += "\n" + json.dumps(arguments, indent=1, ensure_ascii=False)
    return Request("approval", "to use an MCP server", detail.strip())


def _diff(change: Change) -> str:
    text = change.diff.removesuffix("\n")
    if change.kind.type == "update":
        return f"--- {change.path}\n+++ {change.kind.move_path or change.path}\n{text}"
    if change.kind.type == "add":
        header, sign = f"--- /dev/null\n+++ {change.path}", "+"
    else:
        header, sign = f"--- {change.path}\n+++ /dev/null", "-"
    return "\n".join([header, *(sign + line for line in text.split("\n"))])


async def _ask_questions(ask_person: Ask, questions: list[Question]) -> tuple[Json, Answer]:
    answers = {}
    answer = Answer("decline")
    for question in questions:
        options = tuple(Option(option.label, option.description) for option in question.options or ())
        request = Request("question", "a question", question.question, options=options, secret=question.is_secret)
        answer = await ask_person(request)
        if not answer.allows:
            break
        answers[question.id] = {"answers": request.words_of(answer)}
    return {"answers": answers}, answer
