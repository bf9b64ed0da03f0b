"""What agents ask of people: opening a request, deciding it once, and getting the verdict to its bridge."""

from collections.abc import Iterator, Sequence
from typing import Any

from pydantic import TypeAdapter
from sqlalchemy import text
from sqlmodel import col, select

from relay.common.text import duration
from relay.hub import outbox
from relay.hub.core import audit, notices, turn_log
from relay.hub.core.access import RELAY, Policy
from relay.hub.queue import cards
from relay.protocol.messages import Answered, Asked, Poll
from relay.store.database import Topic, Transaction
from relay.store.queries import requests as queries
from relay.store.tables import DESK, Command, PostState, Request, Session
from runtimes import base

_ASKED = TypeAdapter(base.Request)
_UNSETTLED = select(Request).join(Command).where(text("NOT settled")).order_by(col(Request.expires_at))
_ROOM_FOR_A_VERDICT = "\n\n" + "x " * 200
_DIED = "No longer open: it was settled at the desk, or the agent has stopped waiting."
_NEVER = 100 * 365 * 86400


def asked_in(request: Request) -> base.Request:
    return _ASKED.validate_python(request.asked)


def open_in(tx: Transaction, channel: str) -> Sequence[Request]:
    if not queries.any_is_unsettled(tx):
        return []
    return tx.exec(_UNSETTLED.where(Command.channel == channel, col(Request.verdict).is_(None))).all()


def add(tx: Transaction, policy: Policy, command: Command, event: Asked, *, alive: bool) -> None:
    if tx.get(Request, event.key):
        return
    asked, card = event.request, cards.whole(event.request, masked=event.masked)
    request = Request(
        key=event.key,
        command_id=command.id,
        life=event.life,
        asked=_ASKED.dump_python(asked, mode="json"),
        expires_at=tx.now + (_NEVER if command.origin == DESK else policy.decline_after),
    )
    tx.add(request)
    tx.flush()
    tx.wake(Topic.QUEUE)
    if not alive:
        request.verdict = "decline"
        return
    if len(outbox.parts_of(outbox.place_of(command), card + _ROOM_FOR_A_VERDICT)) > 1:
        outbox.reply_with_text_file(tx, command, card, f"whole-{request.key}")
        card = cards.beginning(asked)
    request.card = card
    buttons = cards.buttons(asked, request.key, [])
    outbox.reply(tx, command, card, buttons, once=f"card-{request.key}", ping=command.author)
    audit.record(tx, RELAY, "request", command.channel, command.id, asked.kind)
    turn_log.refresh_progress(tx, command)


def why_unseen(tx: Transaction, request: Request, *, clicked: bool, written_at: float) -> str:
    """Why an answer cannot rest on having read it all. A click proves that the card is there."""
    for key in [f"whole-{request.key}", *[f"card-{request.key}"] * (not clicked)]:
        if not (post := outbox.first_part(tx, key)):
            continue
        if post.state is PostState.PENDING:
            return "That request has not been posted whole yet. Try again in a moment."
        if post.state is not PostState.SENT:
            return f"That request could not be posted whole ({post.error}), so it can only be declined."
        if written_at < post.created_at:
            return "Nothing was done: that was written before the request that is waiting now. Read it first."
    return ""


def toggle(tx: Transaction, request: Request, choice: int) -> None:
    request.chosen = sorted(set(request.chosen) ^ {choice})
    outbox.rewrite(
        tx, f"card-{request.key}", request.card, cards.buttons(asked_in(request), request.key, request.chosen)
    )


def decide(tx: Transaction, request: Request, actor: str, answer: base.Answer, shown: str) -> None:
    request.verdict, request.chosen, request.text = answer.verdict, list(answer.choices), answer.text
    card = notices.paragraphs(cards.without_hint(asked_in(request), request.card), shown)
    outbox.rewrite(tx, f"card-{request.key}", card, news=shown)
    what = f"{asked_in(request).kind}: {'withdrawn' if shown == _DIED else answer.verdict}"
    audit.record(tx, actor, "request decided", request.command.channel, request.command_id, what)
    turn_log.refresh_progress(tx, request.command)
    tx.wake(Topic.QUEUE)


def withdraw(tx: Transaction, key: str) -> None:
    if (request := tx.get(Request, key)) and not request.verdict:
        decide(tx, request, RELAY, base.Answer("decline"), _DIED)


def withdraw_those_of(tx: Transaction, command: Command) -> None:
    for key in queries.unsettled_keys(tx, command.id):
        withdraw(tx, key)


def serve(tx: Transaction, policy: Policy, poll: Poll, due: list[float]) -> Iterator[Answered]:
    """Adds to `due` when the open ones expire."""
    of_bridge = _UNSETTLED.join(Session, col(Command.session_id) == Session.id).where(Session.bridge == poll.bridge)
    for request in tx.exec(of_bridge).all():
        if request.life != poll.life or request.key in poll.answered:
            withdraw(tx, request.key)
            request.settled = True
            continue
        if not request.verdict and request.expires_at <= tx.now:
            waited = f"Nobody answered in {duration(policy.decline_after)}."
            decide(tx, request, RELAY, base.Answer("decline", text=waited), f"**Declined.** {waited}")
        if request.verdict:
            verdict: Any = request.verdict
            yield Answered(request.key, base.Answer(verdict, tuple(request.chosen), request.text))
        else:
            due.append(request.expires_at)
