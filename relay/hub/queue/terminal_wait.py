"""What a message that waits for a terminal is told, and what its owner is offered."""

from sqlmodel import select

from platforms.base import Button
from relay.hub import outbox
from relay.hub.core import access
from relay.hub.core.access import RELAY, Policy
from relay.store.database import Topic, Transaction
from relay.store.tables import Command, Errand, Session

AUTOMATIC = "automatic"  # as the source of a take-over that nobody clicked


def token_of(session: Session) -> str:
    return f"{session.id} {session.terminal}"


def show(tx: Transaction, command: Command, key: str) -> None:
    """One post for each thread, which is kept up to date."""
    session = command.session
    lines = [f"Waiting. {session.pause_reason} This message runs as soon as the session is free."]
    buttons = []
    if session.terminal:
        buttons.append(Button("Take over", "takeover", token_of(session)))
        lines.append("- **Take over** ends that terminal. Its unsent draft and its background commands are lost.")
    if session.can_fork:
        buttons.append(Button("Fork", "fork", token_of(session)))
        lines.append("- **Fork** goes on in a copy of the session, which the terminal will not see.")
    text = "\n\n".join(filter(None, [lines[0] + " Or, for the owner:" * bool(buttons), "\n".join(lines[1:])]))
    if outbox.first_part(tx, key):
        outbox.rewrite(tx, key, text, buttons)
    else:
        outbox.reply(tx, command, text, buttons, once=key)


def take_over_if_idle(tx: Transaction, policy: Policy, command: Command) -> None:
    """Only for a message that would then run."""
    binding, session = command.binding, command.session
    if not (binding.takes_over_idle and session.terminal and session.terminal_state == "idle"):
        return
    if binding.paused_by or tx.now - command.wanted_at > policy.stale_after:
        return
    under_way = select(Errand.id).where(Errand.session_id == session.id, Errand.word == "takeover")
    if access.role_of(tx, policy, binding, command.author) and not tx.exec(under_way).first():
        errand = Errand(
            word="takeover",
            args=command.session.terminal,
            binding_id=command.binding_id,
            session_id=command.session_id,
            author=RELAY,
            thread=command.thread,
            source_key=AUTOMATIC,
            created_at=tx.now,
        )
        tx.add(errand)
        tx.wake(Topic.QUEUE)
