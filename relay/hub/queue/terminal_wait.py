"""Tells a message's author that it waits for a terminal, and offers the owner the ways past that."""

from platforms.base import Button
from relay.hub import outbox
from relay.hub.core import access, buttons, notices
from relay.hub.core.access import RELAY, Policy
from relay.hub.queue import approvals, bridge_calls
from relay.protocol.tasks import Fork, TakeOver
from relay.store.database import Transaction
from relay.store.tables import Command, PendingCall, Session
from runtimes.base import ASKS_OPENLY


def button(label: str, control: str, session: Session) -> Button:
    """Return a button that works only while the same terminal has the session."""
    return buttons.make(label, control, buttons.ForTerminal(session.id, session.terminal))


def show(tx: Transaction, command: Command, key: str) -> None:
    """Post the notice under `key`, or bring it up to date if it has been posted."""
    session = command.session
    offered, meanings = [], []
    if session.terminal:
        offered.append(button("Take over", "takeover", session))
        meanings.append("- **Take over** ends that terminal. Its unsent draft and its background commands are lost.")
    if session.can_fork:
        offered.append(button("Fork", "fork", session))
        meanings.append("- **Fork** goes on in a copy of the session, which the terminal will not see.")
    reason = f"{session.pause_reason} {_where_to_answer(tx, command)}".strip()
    text = f"Waiting. {reason} This message runs as soon as the session is free."
    if offered:
        text = notices.paragraphs(f"{text} Or, for the owner:", "\n".join(meanings))
    if outbox.first_part(tx, key):
        outbox.rewrite(tx, key, text, offered)
    else:
        outbox.reply(tx, command, text, offered, once=key)


def _where_to_answer(tx: Transaction, command: Command) -> str:
    """Say how this channel can answer the request that the terminal waits for, if it can."""
    if any(request.command.session_id == command.session_id for request in approvals.open_in(tx, command.channel)):
        return "The terminal's request has a card in this channel, where it can be answered."
    if ASKS_OPENLY in command.session.pause_reason and not command.binding.watching_since:
        return "`/watch on` brings its request to this channel, along with what is typed at the desk."
    return ""


def is_being_freed(tx: Transaction, session: Session) -> bool:
    """Return whether a take-over or a fork of the session is under way."""
    return any(isinstance(call.task, TakeOver | Fork) for call in bridge_calls.pending(tx, session_id=session.id))


def take_over_if_idle(tx: Transaction, policy: Policy, command: Command) -> None:
    """End an idle terminal, if the owner has asked for that and the waiting command would then run."""
    binding, session = command.binding, command.session
    if not (binding.takes_over_idle and session.terminal and session.terminal_state == "idle"):
        return
    if binding.paused_by or tx.now - command.wanted_at > policy.stale_after:
        return
    if not access.role_of(tx, policy, binding, command.author) or is_being_freed(tx, session):
        return
    call = PendingCall(
        bridge=session.bridge,
        task=TakeOver(session.terminal),
        created_at=tx.now,
        control="takeover",
        author=RELAY,
        channel=command.channel,
        thread=command.thread,
        source_key=f"idle-{session.terminal}",
        binding_id=binding.id,
        session_id=session.id,
    )
    bridge_calls.add(tx, call)
