"""What Codex asks of a person, and how it takes their answers."""

import json
from collections.abc import Mapping
from dataclasses import replace

from runtimes.base import Answer, Declined, Option, Request
from runtimes.records import Json
from runtimes.turns import Turn

# Any other request gets an error answer, which Codex also takes as a refusal.
REFUSALS: dict[str, Json] = {
    "item/commandExecution/requestApproval": {"decision": "decline"},
    "item/fileChange/requestApproval": {"decision": "decline"},
    "item/permissions/requestApproval": {"permissions": {}},
    "item/tool/requestUserInput": {"answers": {}},
    "mcpServer/elicitation/request": {"action": "decline"},
}


_WIDER = ("networkApprovalContext", "additionalPermissions")
_DECISIONS = {"allow": "accept", "allow_session": "acceptForSession", "decline": "decline"}


async def put(turn: Turn, asked: Json, items: Mapping[str, Json], directory: str) -> tuple[Json | None, Answer]:
    """The result for Codex, and the answer that it came from."""
    method, where, reason = asked["method"], asked.get("cwd") or directory, asked.get("reason") or ""
    if method == "item/tool/requestUserInput":
        return await _questions(turn, asked["questions"])
    if not (request := _approval(asked, items)):
        turn.emit(
            Declined("for something that the relay does not know", f"{method}\n{asked.get('message', '')}".strip())
        )
        return REFUSALS.get(method), Answer("decline")
    answer = await turn.ask(replace(request, directory=where, reason=reason))
    if not answer.allows:
        return REFUSALS[method], answer
    if method == "item/permissions/requestApproval":
        return {
            "permissions": asked["permissions"],
            "scope": "turn" if answer.verdict == "allow" else "session",
        }, answer
    if method == "mcpServer/elicitation/request":
        return {"action": "accept", "content": {}}, answer
    return {"decision": _DECISIONS[answer.verdict]}, answer


def _approval(asked: Json, items: Mapping[str, Json]) -> Request | None:
    """None where the relay could not show all that would be allowed."""
    match asked["method"]:
        case "item/commandExecution/requestApproval" if asked.get("command") or asked.get("networkApprovalContext"):
            wider = [f"# {name}: {json.dumps(asked[name])}" for name in _WIDER if asked.get(name)]
            offered = "acceptForSession" in (asked.get("availableDecisions") or ["acceptForSession"])
            what = "to run a command" if asked.get("kind") in (None, "command") else "to type into a running command"
            detail = "\n".join(filter(None, [*wider, asked.get("command")]))
            return Request("approval", what, detail, "sh", for_session="this same command" * offered)
        case "item/fileChange/requestApproval" if changes := items.get(asked["itemId"], {}).get("changes"):
            scope = f"any change under {root}" if (root := asked.get("grantRoot")) else "any change to these files"
            return Request("approval", "to change files", "\n".join(map(_diff, changes)), "diff", for_session=scope)
        case "item/permissions/requestApproval":
            detail = json.dumps(asked["permissions"], indent=1, ensure_ascii=False)
            return Request(
                "approval", "for more permissions in this turn", detail, "json", for_session="these permissions"
            )
        case "mcpServer/elicitation/request" if not asked.get("requestedSchema", {"properties": 1}).get("properties"):
            given = (asked.get("_meta") or {}).get("tool_params")
            arguments = json.dumps(given, indent=1, ensure_ascii=False) if given else ""
            detail = f"{asked['serverName']}: {asked['message']}\n{arguments}"
            return Request("approval", "to use an MCP server", detail.strip())
    return None


def _diff(change: Json) -> str:
    path, kind, text = change["path"], change["kind"], change["diff"].removesuffix("\n")
    if kind["type"] == "update":
        return f"--- {path}\n+++ {kind.get('move_path') or path}\n{text}"
    old, new, sign = ("/dev/null", path, "+") if kind["type"] == "add" else (path, "/dev/null", "-")
    return "\n".join([f"--- {old}", f"+++ {new}", *(sign + line for line in text.split("\n"))])


async def _questions(turn: Turn, questions: list[Json]) -> tuple[Json, Answer]:
    answers, answer = {}, Answer("decline")
    for each in questions:
        options = tuple(Option(option["label"], option["description"]) for option in each.get("options") or ())
        request = Request(
            "question", "a question", each["question"], options=options, secret=bool(each.get("isSecret"))
        )
        if not (answer := await turn.ask(request)).allows:
            break
        answers[each["id"]] = {"answers": request.words_of(answer)}
    return {"answers": answers}, answer
