"""Handles requests: the approvals, questions and plans that an agent waits for.

A request is posted as a card and decided once. It is settled when its bridge has received the verdict.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from pydantic import TypeAdapter
from sqlalchemy import text
from sqlmodel import col, select

from relay.common.text import duration
from relay.hub import outbox
from relay.hub.core import access, audit, notices, turn_log
from relay.hub.core.access import RELAY, Policy
from relay.hub.queue import cards, request_wait
from relay.protocol.messages import Answered, Asked, Poll
from relay.store.database import Topic, Transaction
from relay.store.queries import requests as queries
from relay.store.tables import Audit, Command, Post, PostState, Request, Role, Session, State
from runtimes import base

_ASKED = TypeAdapter(base.Request)
_UNSETTLED = select(Request).join(Command).where(text("NOT settled")).order_by(col(Request.expires_at))
_ROOM_FOR_A_VERDICT = "\n\n" + "x " * 200
_UNKNOWN_REASON = (
    "it was answered in the terminal, the agent has stopped waiting, or the relay was stopped. "
    "If the agent asks again, a new card follows in this thread."
)
_WHOLE = "whole-"  # This begins the key of the file that holds a request which is too long for its card.
_STILL_THERE_SECONDS = 60
_ENDINGS = {
    State.COMPLETED: "the turn has ended.",
    State.FAILED: "the turn has failed.",
    State.INTERRUPTED: "the turn was interrupted.",
}
_NEVER = 100 * 365 * 86400


def asked_in(request: Request) -> base.Request:
    return _ASKED.validate_python(request.asked)


def open_in(tx: Transaction, channel: str) -> Sequence[Request]:
    """Return the channel's requests that wait for an answer."""
    if not queries.any_is_unsettled(tx):
        return []
    return tx.exec(_UNSETTLED.where(Command.channel == channel, col(Request.verdict).is_(None))).all()


def open_anywhere(tx: Transaction) -> Sequence[Request]:
    return tx.exec(_UNSETTLED.where(col(Request.verdict).is_(None))).all()


def can_be_allowed_for_session(event: Asked) -> bool:
    """Return whether the request can be told from every other. Two that differ in a masked secret look the same."""
    return event.request.kind == "approval" and bool(event.request.for_session) and not event.masked


def add(
    tx: Transaction,
    policy: Policy,
    command: Command,
    event: Asked,
    *,
    alive: bool,
    is_allowed: bool = False,
    note: str = "",
) -> None:
    """Store a request and post its card, with the `note` under what is asked.

    Nothing is posted if the request `is_allowed` already, or if its turn is no longer `alive`, which declines it.
    """
    if tx.get(Request, event.key):
        return
    scope = cards.scope_of(event.request) if can_be_allowed_for_session(event) else ""
    asked = replace(event.request, for_session=scope)
    card = cards.whole(asked, masked=event.masked, note=note)
    request = Request(
        key=event.key,
        command_id=command.id,
        life=event.life,
        asked=_ASKED.dump_python(asked, mode="json"),
        expires_at=tx.now + (policy.decline_after if command.origin.is_run_by_the_relay else _NEVER),
    )
    tx.add(request)
    tx.flush()
    tx.wake(Topic.QUEUE, command.session.bridge)
    if is_allowed or not alive:
        request.verdict = "allow" if is_allowed else "decline"
        return
    if len(outbox.parts_of(outbox.place_of(command), cards.while_open(asked, card) + _ROOM_FOR_A_VERDICT)) > 1:
        outbox.reply_with_text_file(tx, command, card, _WHOLE + request.key)
        card = cards.beginning(asked, note)
    buttons = cards.buttons(asked, request.key, [])
    answerer = access.who_can_decide(tx, policy, command, Role.OPERATOR)
    waits_for = "" if answerer == command.author else request_wait.waits_for(answerer)
    request.card = card
    ping = None if _has_just_answered(tx, command, answerer) else answerer
    outbox.reply(
        tx, command, cards.while_open(asked, card, waits_for), buttons, once=cards.key_of(request.key), ping=ping
    )
    request_wait.tell_those_queued(tx, policy, request)
    audit.record(tx, RELAY, "request", command.channel, command.id, asked.kind)
    turn_log.refresh_progress(tx, command)


def still_awaited(tx: Transaction, command: Command) -> tuple[str, ...]:
    """Return the keys of the requests whose answers the agent of a running command may not have had.

    An agent can ask several questions at once. It gets no answer until it gets all, so the earlier ones count too.
    """
    requests = tx.exec(select(Request).filter_by(command_id=command.id).order_by(col(Request.expires_at))).all()
    return tuple(
        request.key
        for request in requests
        if not request.settled or (request.verdict == "allow" and asked_in(request).kind == "question")
    )


def take_up_again(tx: Transaction, request: Request, life: str) -> None:
    """Give a request's verdict to a bridge that has restarted and rejoined its turn. The card stays as it is."""
    if request.life != life:
        request.life, request.settled = life, False
        tx.wake(Topic.QUEUE, request.command.session.bridge)


def _has_just_answered(tx: Transaction, command: Command, person: str | None) -> bool:
    """Return whether the person answered the turn's previous request so lately that they are still looking."""
    decided = select(Audit).filter_by(command_id=command.id, action="request decided")
    latest = tx.exec(decided.order_by(col(Audit.id).desc()).limit(1)).first()
    return latest is not None and latest.actor == person and tx.now - latest.at < _STILL_THERE_SECONDS


def tell_if_behind(tx: Transaction, policy: Policy, command: Command) -> None:
    """Tell a new command's author if it cannot run until a request has been answered."""
    for request in open_in(tx, command.channel):
        if request_wait.blocks(request, command):
            request_wait.tell(tx, policy, request, command)
            return


def why_unseen(tx: Transaction, request: Request, *, clicked: bool, written_at: float) -> str:
    """Return why the person cannot have read the whole request before answering, or "" if they can have."""
    keys = [_WHOLE + request.key]
    if not clicked:  # A click proves that the card is there.
        keys.append(cards.key_of(request.key))
    for key in keys:
        if not (post := outbox.first_part(tx, key)):
            continue
        if post.state is PostState.PENDING:
            return "That request has not been posted whole yet. Try again in a moment."
        if post.state is not PostState.SENT:
            return f"That request could not be posted whole ({post.error}), so it can only be declined."
        if written_at < post.created_at:
            return "Nothing was done: that was written before the request that is waiting now. Read it first."
    return ""


def file_of(tx: Transaction, request: Request) -> Post | None:
    """Return the post that holds the request as a file, if it is too long for its card."""
    return outbox.first_part(tx, _WHOLE + request.key)


def request_in_file(tx: Transaction, post_key: str) -> Request | None:
    """Return the request that the post with this key holds as a file, if it is such a post."""
    return tx.get(Request, post_key.removeprefix(_WHOLE)) if post_key.startswith(_WHOLE) else None


def leave_only_decline(tx: Transaction, request: Request, reason: str) -> None:
    """Offer only Decline for a request whose file was refused. `why_unseen` keeps it from being allowed by typing."""
    if request.verdict:
        return
    asked = asked_in(request)
    request.card = cards.only_to_decline(asked, reason)
    decline = [button for button in cards.buttons(asked, request.key, []) if button.control == "decline"]
    outbox.rewrite(tx, cards.key_of(request.key), request.card, decline)


def toggle(tx: Transaction, request: Request, choice: int) -> None:
    """Tick or untick one option of a question that takes several."""
    request.chosen = sorted(set(request.chosen) ^ {choice})
    if post := outbox.first_part(tx, cards.key_of(request.key)):
        outbox.rewrite(tx, post.key, post.text, cards.buttons(asked_in(request), request.key, request.chosen))


def decide(
    tx: Transaction, request: Request, actor: str, answer: base.Answer, shown: str, *, is_withdrawn: bool = False
) -> None:
    """Store the verdict for the bridge to fetch, and replace the card's buttons with the text `shown`."""
    request.verdict, request.chosen, request.text = answer.verdict, list(answer.choices), answer.text
    outbox.rewrite(tx, cards.key_of(request.key), notices.paragraphs(request.card, shown), news=shown)
    what = f"{asked_in(request).kind}: {'withdrawn' if is_withdrawn else answer.verdict}"
    audit.record(tx, actor, "request decided", request.command.channel, request.command_id, what)
    turn_log.refresh_progress(tx, request.command)
    tx.wake(Topic.QUEUE, request.command.session.bridge)


def _why_withdrawn(command: Command, ending: State | None) -> str:
    if command.state is not State.RUNNING:  # The request came after its turn, whose end therefore explains nothing.
        return _UNKNOWN_REASON
    if command.interrupted_by:
        return f"{notices.person(command.interrupted_by)} stopped the turn."
    return _ENDINGS.get(ending or command.state, _UNKNOWN_REASON)


def withdraw(tx: Transaction, key: str, ending: State | None = None) -> None:
    """Close an open request that the agent no longer waits for. If its turn is ending, `ending` says how."""
    if (request := tx.get(Request, key)) and not request.verdict:
        shown = f"No longer open: {_why_withdrawn(request.command, ending)}"
        decide(tx, request, RELAY, base.Answer("decline"), shown, is_withdrawn=True)


def withdraw_those_of(tx: Transaction, command: Command, ending: State) -> None:
    for key in queries.unsettled_keys(tx, command.id):
        withdraw(tx, key, ending)


def serve(tx: Transaction, policy: Policy, poll: Poll, due: list[float]) -> Iterator[Answered]:
    """Yield the verdicts that the polling bridge waits for. Append to `due` the times at which open requests expire."""
    of_bridge = _UNSETTLED.join(Session, col(Command.session_id) == Session.id).where(Session.bridge == poll.bridge)
    for request in tx.exec(of_bridge).all():
        is_of_earlier_life = request.life != poll.life
        if is_of_earlier_life and request.command.state is State.RUNNING:
            continue  # The bridge will take it up again or withdraw it, unless the turn ends first.
        if is_of_earlier_life or request.key in poll.answered:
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
