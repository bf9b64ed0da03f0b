"""What pi's extensions ask of a person."""

import asyncio
import contextlib

from runtimes.base import Answer, Option, Request
from runtimes.records import Json
from runtimes.turns import Turn

METHODS = ("confirm", "select", "input", "editor")


async def put(turn: Turn, dialog: Json, directory: str) -> tuple[Json, Answer]:
    """The response's fields, and the answer that they came from."""
    text = "\n".join(filter(None, [dialog.get("title"), dialog.get("message"), dialog.get("prefill")]))
    options = tuple(map(Option, dialog.get("options", ())))
    request = Request("question", "a question", text, options=options, free_text=not options)
    if dialog["method"] == "confirm":
        request = Request("approval", "for a confirmation", text, directory=directory)
    answer = Answer("decline")
    with contextlib.suppress(TimeoutError):  # pi goes on by itself then
        answer = await asyncio.wait_for(turn.ask(request), dialog["timeout"] / 1000 if dialog.get("timeout") else None)
    if not answer.allows:
        return {"cancelled": True}, answer
    return {"confirmed": True} if request.kind == "approval" else {"value": request.words_of(answer)[0]}, answer
