"""Tells a message's author that it waits for a terminal, and offers the owner the ways past that."""

from platforms.base import Button
from relay.hub import outbox
from relay.hub.core import access, buttons, notices
from relay.hub.core.access import RELAY, Policy
from relay.hub.queue import approvals, bridge_calls
from relay.protocol.tasks import Fork, TakeOver
from relay.store.database import Transaction
from relay.store.queries.bindings import load_attached
from relay.store.tables import Command, PendingCall, Post, Role, Session
from runtimes.base import ASKS_OPENLY


def button(label: str, control: str, session: Session) -> Button:
    """Return a button that works only while the same terminal has the session."""
    return buttons.make(label, control, buttons.ForTerminal(session.id, session.terminal))


def show(tx: Transaction, policy: Policy, command: Command, key: str, *, may_ping: bool) -> Post | None:
    """Post the notice under `key`, or bring it up to date if it has been posted. Return its post."""
    session = command.session
    offered, meanings = [], []
    if session.terminal:
        offered.append(button("Take over", "takeover", session))
        meanings.append("- **Take over** ends that terminal. Its unsent draft and its background commands are lost.")
    if session.can_fork:
        offered.append(button("Fork", "fork", session))
        meanings.append("- **Fork** goes on in a copy of the session, which the terminal will not see.")
    text = f"Waiting. {_reason(tx, command)} This message runs as soon as the session is free."
    owner = access.who_can_decide(tx, policy, command, Role.OWNER)
    if offered:
        who = notices.person(owner) if owner else "the agent's owner"
        text = notices.paragraphs(f"{text} Or {who} can choose:", "\n".join(meanings))
    if outbox.first_part(tx, key):
        outbox.rewrite(tx, key, text, offered)
    else:
        is_pinged = may_ping and owner != command.author and _needs_the_owner(tx, command)
        outbox.reply(tx, command, text, offered, once=key, ping=owner if is_pinged else None)
    return outbox.first_part(tx, key)


def _needs_the_owner(tx: Transaction, command: Command) -> bool:
    """Return whether the owner can end the wait, and has not been pinged by the card of the terminal's request."""
    session = command.session
    is_taken_over_anyway = command.binding.takes_over_idle and session.terminal_state == "idle"
    if is_taken_over_anyway or _has_a_card(tx, command):
        return False
    return bool(session.terminal or session.can_fork) or session.terminal_state == "waiting"


def _has_a_card(tx: Transaction, command: Command) -> bool:
    return any(request.command.session_id == command.session_id for request in approvals.open_in(tx, command.channel))


def _reason(tx: Transaction, command: Command) -> str:
    """Say why the command waits, and how this channel can answer the terminal's request, if it can."""
    reason, binding = command.session.pause_reason, command.binding
    if _has_a_card(tx, command):
        return f"{reason} The terminal's request has a card in this channel, where it can be answered."
    if ASKS_OPENLY not in reason or (binding.watching_since and command.session_id == binding.session_id):
        return reason
    if command.session_id != binding.session_id:  # `watch` follows only the agent's main session.
        return reason.replace(ASKS_OPENLY, "The session's terminal is waiting for an answer there.")
    name = f" @{binding.name}" if len(load_attached(tx, binding.channel)) > 1 else ""
    return (
        f"{reason} The owner's `/watch{name} on` brings its request to this channel, "
        "along with what is typed in the terminal."
    )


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
