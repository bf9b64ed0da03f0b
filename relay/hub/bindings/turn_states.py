"""Says what a running turn is doing, for its progress message and for the sign that the bot is typing."""

from collections.abc import Iterable, Sequence

from sqlmodel import col, select

from relay.config.addresses import prefix_of
from relay.hub.queue import approvals, presence
from relay.store.database import Transaction
from relay.store.tables import Command, Request, State

WORKING = "Working"
STOPPING = "Stopping"
WAITING_FOR_APPROVAL = "Waiting for approval"
WAITING_FOR_AN_ANSWER = "Waiting for an answer"
OUT_OF_TOUCH = "The agent's machine is offline"


def running_on(tx: Transaction, platform: str) -> Sequence[Command]:
    """Return the running commands of all of a platform's channels."""
    is_on_platform = col(Command.channel).startswith(prefix_of(platform), autoescape=True)
    return tx.exec(select(Command).where(Command.state == State.RUNNING, is_on_platform)).all()


def waiting_for(requests: Iterable[Request]) -> str:
    """Return the state of an agent that has these requests open."""
    has_only_questions = all(approvals.asked_in(each).kind == "question" for each in requests)
    return WAITING_FOR_AN_ANSWER if has_only_questions else WAITING_FOR_APPROVAL


def of(tx: Transaction, command: Command) -> str:
    """Return the state of a running command's turn."""
    if presence.absent(tx, command.session):
        return OUT_OF_TOUCH
    if command.interrupted_by:
        return STOPPING
    requests = [each for each in approvals.open_in(tx, command.channel) if each.command_id == command.id]
    return waiting_for(requests) if requests else WORKING
