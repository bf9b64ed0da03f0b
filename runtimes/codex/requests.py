"""Refusing what Codex asks of a person, and saying what was refused."""

import json
from collections.abc import Mapping

from runtimes.base import Declined
from runtimes.process import Json

# Any other request gets an error answer, which Codex also takes as a refusal.
REFUSALS: dict[str, Json] = {
    "item/commandExecution/requestApproval": {"decision": "decline"},
    "item/fileChange/requestApproval": {"decision": "decline"},
    "item/permissions/requestApproval": {"permissions": {}},
    "item/tool/requestUserInput": {"answers": {}},
    "mcpServer/elicitation/request": {"action": "decline"},
}


def describe(request: Json, items: Mapping[str, Json]) -> Declined:
    match request["method"]:
        case "item/commandExecution/requestApproval":
            return Declined("to run a command", request.get("command") or request.get("reason") or "")
        case "item/fileChange/requestApproval":
            changes = items.get(request.get("itemId", ""), {}).get("changes", [])
            return Declined("to change files", "\n".join(change["path"] for change in changes))
        case "item/permissions/requestApproval":
            return Declined("for more permissions", json.dumps(request.get("permissions")))
        case "item/tool/requestUserInput":
            return Declined("a question", "\n".join(each["question"] for each in request.get("questions", [])))
        case "mcpServer/elicitation/request":
            return Declined("for input to an MCP server", f"{request.get('serverName')}: {request.get('message', '')}")
        case method:
            return Declined("for something that the relay does not know", method)
