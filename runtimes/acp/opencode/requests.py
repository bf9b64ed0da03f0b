"""Show the approvals and questions that OpenCode's own API lists to a person."""

from dataclasses import replace

from runtimes.acp import requests
from runtimes.acp.opencode.plugin_records import Questions
from runtimes.acp.opencode.records import PARSER, RequestDetails
from runtimes.acp.records import ToolCall
from runtimes.base import Option, Request
from runtimes.records import Json
from runtimes.turns import Ask

_KINDS = {"bash": "execute", "edit": "edit"}


def describe(asked: RequestDetails, directory: str, *, in_sub_agent: bool) -> Request:
    call = ToolCall(
        kind=_KINDS.get(asked.permission, "other"),
        title=f"{asked.permission}: {', '.join(asked.patterns)}",
        raw_input=asked.metadata,
    )
    request = replace(requests.describe(call, directory), for_session=requests.scope_of(call))
    return replace(request, what=f"{request.what}, in a sub-agent") if in_sub_agent else request


async def decide(request: Json, directory: str, ask: Ask) -> Json | None:
    """Put a terminal's request to a person, and return the answer for the plugin. Return None if it is unreadable."""
    if request.get("kind") == "question":
        questions = PARSER.parse_or_skip(Questions, request, "question.asked")
        return await _ask_questions(questions, ask) if questions else None
    asked = PARSER.parse_or_skip(RequestDetails, request, "permission.asked")
    if not asked:
        return None
    answer = await ask(describe(asked, directory, in_sub_agent=bool(request.get("in_sub_agent"))))
    return {"is_allowed": answer.allows, "reason": "" if answer.allows else answer.text}


async def _ask_questions(questions: Questions, ask: Ask) -> Json:
    answers = []
    for question in questions.questions:
        options = tuple(Option(choice.label, choice.description) for choice in question.options)
        request = Request(
            "question",
            "a question",
            question.question,
            options=options,
            multiple=question.multiple,
            free_text=question.custom,
        )
        answer = await ask(request)
        if not answer.allows:
            return {}
        answers.append(request.words_of(answer))
    return {"answers": answers}
