"""Show Claude Code's requests to a person, and translate the answers for Claude Code."""

import json
from dataclasses import replace

import claude_agent_sdk as sdk

from runtimes.base import Answer, Option, Request
from runtimes.claude.records import PARSER
from runtimes.claude.records.control import BashInput, EditInput, PlanInput, QuestionsInput, WriteInput
from runtimes.records import Json, Malformed
from runtimes.turns import PLAN_NOT_APPROVED, Ask, diff_of


async def decide(
    ask: Ask, tool: str, tool_input: Json, context: sdk.ToolPermissionContext, directory: str
) -> sdk.PermissionResult:
    """Ask a person whether the tool may run. A request that cannot be read is refused."""
    try:
        if tool == "AskUserQuestion":
            return await _ask_questions(ask, tool_input)
        if tool == "ExitPlanMode":
            return await _ask_about_plan(ask, PARSER.parse(PlanInput, tool_input, tool).plan)
        request = _describe(tool, tool_input)
    except Malformed as error:
        return sdk.PermissionResultDeny(message=f"Nobody was asked. {error}.")
    reason = request.reason or context.decision_reason or ""
    answer = await ask(replace(request, directory=directory, reason=reason, for_session="this same request"))
    if not answer.allows:
        return _refusal(answer)
    return sdk.PermissionResultAllow()


async def _ask_about_plan(ask: Ask, plan: str) -> sdk.PermissionResult:
    what = "to leave plan mode and carry out this plan" if plan.strip() else "to leave plan mode"
    answer = await ask(Request("plan", what, plan, language="markdown"))
    if answer.allows:
        return sdk.PermissionResultAllow()
    return sdk.PermissionResultDeny(message=f"Revise the plan: {answer.text}" if answer.text else PLAN_NOT_APPROVED)


def _refusal(answer: Answer) -> sdk.PermissionResultDeny:
    return sdk.PermissionResultDeny(message=f"The user declined this. {answer.text}".strip())


def _describe(tool: str, tool_input: Json) -> Request:
    if tool == "Bash":
        bash = PARSER.parse(BashInput, tool_input, tool)
        what = "to run a command outside its sandbox" if bash.dangerously_disable_sandbox else "to run a command"
        return Request("approval", what, bash.command, language="sh", reason=bash.description or "")
    if tool == "Write":
        write = PARSER.parse(WriteInput, tool_input, tool)
        diff = diff_of(write.file_path, "", write.content)
        return Request("approval", "to write a whole file", diff, language="diff", files=(write.file_path,))
    if tool == "Edit":
        edit = PARSER.parse(EditInput, tool_input, tool)
        what = "to change a file, wherever this text stands in it" if edit.replace_all else "to change a file"
        diff = diff_of(edit.file_path, edit.old_string, edit.new_string)
        return Request("approval", what, diff, language="diff", files=(edit.file_path,))
    return Request("approval", "to use a tool", f"{tool} {json.dumps(tool_input, indent=1, ensure_ascii=False)}")


async def _ask_questions(ask: Ask, tool_input: Json) -> sdk.PermissionResult:
    answers = {}
    for question in PARSER.parse(QuestionsInput, tool_input, "AskUserQuestion").questions:
        options = tuple(Option(option.label, option.description) for option in question.options)
        multiple = bool(question.multi_select)
        request = Request("question", "a question", question.question, options=options, multiple=multiple)
        answer = await ask(request)
        if not answer.allows:
            return _refusal(answer)
        answers[question.question] = ", ".join(request.words_of(answer))
    return sdk.PermissionResultAllow(updated_input=tool_input | {"answers": answers})
