"""What Claude Code asks of a person, and how it takes their answers."""

import json
from collections.abc import Awaitable, Callable
from dataclasses import replace

import claude_agent_sdk as sdk

from runtimes.base import Answer, Option, Request
from runtimes.records import Json
from runtimes.turns import PLAN_NOT_APPROVED, diff_of

Ask = Callable[[Request], Awaitable[Answer]]


async def put(
    ask: Ask, tool: str, given: Json, context: sdk.ToolPermissionContext, directory: str
) -> sdk.PermissionResult:
    if tool == "AskUserQuestion":
        return await _questions(ask, given)
    if tool == "ExitPlanMode":
        answer = await ask(
            Request("plan", "to leave plan mode and carry out this plan", given.get("plan", ""), "markdown")
        )
        if answer.allows:
            return sdk.PermissionResultAllow()
        return sdk.PermissionResultDeny(message=f"Revise the plan: {answer.text}" if answer.text else PLAN_NOT_APPROVED)
    updates, scope = _for_the_session(context.suggestions)
    reason = given.get("description") if tool == "Bash" else None
    request = replace(
        _approval(tool, given), directory=directory, reason=reason or context.decision_reason or "", for_session=scope
    )
    if not (answer := await ask(request)).allows:
        return _refusal(answer)
    return sdk.PermissionResultAllow(updated_permissions=updates if answer.verdict == "allow_session" else None)


def _refusal(answer: Answer) -> sdk.PermissionResultDeny:
    return sdk.PermissionResultDeny(message=f"The user declined this. {answer.text}".strip())


def _approval(tool: str, given: Json) -> Request:
    match tool:
        case "Bash":
            unconfined = " outside its sandbox" * bool(given.get("dangerouslyDisableSandbox"))
            return Request("approval", f"to run a command{unconfined}", given["command"], "sh")
        case "Write":
            return Request(
                "approval", "to write a whole file", diff_of(given["file_path"], "", given["content"]), "diff"
            )
        case "Edit":
            what = "to change a file" + ", wherever this text stands in it" * bool(given.get("replace_all"))
            return Request(
                "approval", what, diff_of(given["file_path"], given["old_string"], given["new_string"]), "diff"
            )
    return Request("approval", "to use a tool", f"{tool} {json.dumps(given, indent=1, ensure_ascii=False)}")


def _for_the_session(suggestions: list[sdk.PermissionUpdate]) -> tuple[list[sdk.PermissionUpdate], str]:
    """The narrowest that Claude suggests, and never into a settings file."""
    for update in suggestions:
        if update.type == "addRules" and update.behavior == "allow" and update.rules:
            rules = [rule.tool_name + (f"({rule.rule_content})" if rule.rule_content else "") for rule in update.rules]
            return [replace(update, destination="session")], ", ".join(rules)
    for update in suggestions:
        if update.type == "setMode" and update.mode == "acceptEdits":
            return [replace(update, destination="session")], "every edit in its directory"
    return [], ""


async def _questions(ask: Ask, given: Json) -> sdk.PermissionResult:
    answers = {}
    for each in given["questions"]:
        options = tuple(Option(option["label"], option.get("description", "")) for option in each.get("options", ()))
        request = Request(
            "question", "a question", each["question"], options=options, multiple=bool(each.get("multiSelect"))
        )
        if not (answer := await ask(request)).allows:
            return _refusal(answer)
        answers[each["question"]] = ", ".join(request.words_of(answer))
    return sdk.PermissionResultAllow(updated_input=given | {"answers": answers})
