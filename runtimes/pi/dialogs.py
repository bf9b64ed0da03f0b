"""Show the dialogs of pi's extensions to a person."""

import asyncio
import contextlib

from runtimes.base import Answer, Option, Request
from runtimes.pi.records.rpc import Dialog
from runtimes.records import Json
from runtimes.turns import Ask

CANCELLED: Json = {"cancelled": True}


async def ask(ask_person: Ask, dialog: Dialog, directory: str) -> tuple[Json, Answer]:
    """Ask a person. Return the fields of the response for pi, and the answer that they came from."""
    text = "\n".join(filter(None, [dialog.title, dialog.message, dialog.prefill]))
    if dialog.method == "confirm":
        request = Request("approval", "for a confirmation", text, directory=directory)
    else:
        options = tuple(map(Option, dialog.options))
        request = Request("question", "a question", text, options=options, free_text=not options)
    answer = Answer("decline")
    with contextlib.suppress(TimeoutError):  # pi then goes on by itself
        answer = await asyncio.wait_for(ask_person(request), dialog.timeout / 1000 if dialog.timeout else None)
    if not answer.allows:
        return CANCELLED, answer
    if dialog.method == "confirm":
        return {"confirmed": True}, answer
    return {"value": request.words_of(answer)[0]}, answer
