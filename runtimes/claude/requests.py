"""Saying what Claude Code asked of a person."""

import json

from runtimes.base import Declined
from runtimes.process import Json

REFUSAL = "Declined: this session is being driven from chat, where requests cannot be answered."


def describe(tool: str, given: Json) -> Declined:
    match tool:
        case "Bash":
            return Declined("to run a command", given.get("command", ""))
        case "Edit" | "Write" | "NotebookEdit":
            return Declined("to change files", given.get("file_path") or given.get("notebook_path", ""))
        case "AskUserQuestion":
            return Declined("a question", "\n".join(each["question"] for each in given.get("questions", ())))
        case "ExitPlanMode":
            return Declined("to leave plan mode", given.get("plan", ""))
    return Declined("to use a tool", f"{tool} {json.dumps(given, ensure_ascii=False)}")
