"""Answers a message that reads like a control and is none, so that its author does not think that it has worked."""

import re
from collections.abc import Sequence

from platforms.base import Message
from relay.common import keyboards
from relay.hub import outbox, queue
from relay.hub.bindings import addressing
from relay.hub.controls import recognising
from relay.hub.core import notices
from relay.hub.inbound import reading
from relay.hub.queue.receipts import Verdict
from relay.store.database import Transaction
from relay.store.tables import Binding, Command, ReceiptKind

_LONGEST_GRANT = 120
_GRANT = re.compile(
    r"(?:please )?(?P<word>grant|revoke|make) @\S+(?: access)?"
    r"(?: (?:as )?(?:an? )?(?P<role>member|operator))?(?:,? please)?"
)
_STEER = re.compile(r"(?is)steer[:,]?\s++(?P<text>.+)")


def hold_back(tx: Transaction, agents: Sequence[Binding], message: Message) -> Verdict | None:
    """Keep a `grant`, `revoke` or `steer` that lacks its slash out of the queue, and say what to write."""
    if reading.shows_something(message):
        return None
    called, text = addressing.split_opening(agents, message.text)
    way_on = _how_to_change_access(text) or _how_to_steer(tx, called or agents, text)
    if not way_on:
        return None
    outbox.say(tx, reading.reply_place(message), notices.NOBODYS_LABEL, f"{way_on} {notices.AS_A_TASK}")
    return Verdict(ReceiptKind.IGNORED, "it reads like a control that needs its slash")


def _how_to_change_access(text: str) -> str:
    found = _GRANT.fullmatch(" ".join(keyboards.bare(text).lower().split())) if len(text) <= _LONGEST_GRANT else None
    if not found or (found["word"] == "make" and not found["role"]):
        return ""
    typed = "/revoke PERSON" if found["word"] == "revoke" else f"/grant PERSON {found['role'] or ''}".strip()
    return (
        f"Nobody's access was changed. For that, the owner writes {notices.hint(typed)}, with the slash. "
        "In place of PERSON, type @ and pick them from the list."
    )


def _how_to_steer(tx: Transaction, agents: Sequence[Binding], text: str) -> str:
    found = _STEER.fullmatch(text)
    if not (found and any(queue.active_of(tx, each) for each in agents)):
        return ""
    typed = notices.hint(f"/steer {found['text']}") if addressing.can_be_repeated(found["text"]) else "`/steer TEXT`"
    return f"Nothing was done. To tell the agent that while it is working, write {typed}, with the slash."


def tell_if_not_stopped(tx: Transaction, queued: Command, text: str) -> None:
    """Say that a prompt which opens with "stop" has stopped nothing, if it waits behind a turn that it could mean."""
    if not recognising.opens_with(text, "stop"):
        return
    for turn in queue.active_of(tx, queued.binding):
        is_meant = turn.thread == queued.thread or turn.author == queued.author
        if is_meant and turn.session_id == queued.session_id:
            notice = (
                f"#{turn.id} is still running: I took your message as a new task, which waits for it. "
                f"To stop #{turn.id}, write `/interrupt {turn.id}`. To drop your message, write `/cancel {queued.id}`."
            )
            outbox.reply(tx, queued, notice)
