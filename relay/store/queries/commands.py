"""Queries on commands."""

import json
from collections.abc import Sequence
from typing import NamedTuple

from sqlalchemy import bindparam
from sqlmodel import col, select

from relay.store.queries.cut_turns import HOLDING_COMMAND
from relay.store.tables import Binding, Channel, Command, Gate, Origin, Session, State
from relay.store.transaction import Transaction
from runtimes.base import Cause

_WITH_RELATED_ROWS = (
    select(Command, Binding, Session, Channel)
    .join(Binding, col(Binding.id) == Command.binding_id)
    .join(Session, col(Session.id) == Command.session_id)
    .join(Channel, col(Channel.id) == Command.channel)
    .where(Command.id == bindparam("id"))
)


class NextCommand(NamedTuple):
    id: int
    must_wait: bool  # Its files are still being fetched, or its channel is being caught up.
    not_before: float | None  # Until then it waits for the rest of a split paste.


def load(tx: Transaction, command_id: int) -> Command:
    """Load a command as an ORM object, together with its binding, its session and its channel."""
    row = tx.exec(_WITH_RELATED_ROWS, params={"id": command_id}).one()
    tx.loaded.append(row)
    return row[0]


def insert(
    tx: Transaction,
    *,
    binding: Binding,
    session_id: int,
    source_key: str,
    origin: Origin,
    author: str,
    thread: str,
    message_id: str | None,
    text: str,
    quoted: str,
    files: Sequence[str],
    mentions: Sequence[str],
    written_at: float,
    edited_at: float,
    wanted_at: float,
    state: State,
    gate: Gate | None,
) -> int:
    """Add a command that has had no attempt, and return its id."""
    command_id: int = tx.value(
        """
        INSERT INTO command (
            binding_id, session_id, source_key, origin, author, channel, thread, message_id, text, quoted, files,
            mentions, written_at, edited_at, wanted_at, state, gate, retries, expired, tag, holder, unreceived, answer
        ) VALUES (
            :binding_id, :session_id, :source_key, :origin, :author, :channel, :thread, :message_id, :text, :quoted,
            :files, :mentions, :written_at, :edited_at, :wanted_at, :state, :gate, 0, false, '', '', 0, ''
        )
        RETURNING id
        """,
        binding_id=binding.id,
        session_id=session_id,
        source_key=source_key,
        origin=origin,
        author=author,
        channel=binding.channel,
        thread=thread,
        message_id=message_id,
        text=text,
        quoted=quoted,
        files=json.dumps(files),
        mentions=json.dumps(mentions),
        written_at=written_at,
        edited_at=edited_at,
        wanted_at=wanted_at,
        state=state,
        gate=gate,
    )
    return command_id


def set_state(tx: Transaction, command: Command, state: State) -> None:
    """Store the command's new state. Only `queue.move` calls this."""
    tx.rows("UPDATE command SET state = :state WHERE id = :id", id=command.id, state=state)
    tx.remember(command, state=state)


def set_attempt(tx: Transaction, command: Command, tag: str, fence: int) -> None:
    """Store the tag of the command's latest attempt, and the fence of the lease that it is under."""
    tx.rows("UPDATE command SET tag = :tag, fence = :fence WHERE id = :id", id=command.id, tag=tag, fence=fence)
    tx.remember(command, tag=tag, fence=fence)


def set_started(tx: Transaction, command: Command, holder: str) -> None:
    """Store that the attempt starts now, under this holder's lease."""
    sql = "UPDATE command SET started_at = :now, holder = :holder WHERE id = :id"
    tx.rows(sql, id=command.id, now=tx.now, holder=holder)
    tx.remember(command, started_at=tx.now, holder=holder)


def set_result(tx: Transaction, command: Command, answer: str, cause: Cause | None) -> None:
    """Store the agent's answer and, if the turn failed, the cause."""
    sql = "UPDATE command SET answer = :answer, cause = :cause WHERE id = :id"
    tx.rows(sql, id=command.id, answer=answer, cause=cause)
    tx.remember(command, answer=answer, cause=cause)


def count_waiting(tx: Transaction, binding_id: int) -> int:
    """Return how many of the binding's commands its agent has not seen yet."""
    sql = "SELECT count(*) FROM command WHERE binding_id = :binding_id AND state IN ('queued', 'claimed', 'held')"
    return int(tx.value(sql, binding_id=binding_id))


def next_queued(tx: Transaction, session_id: int) -> NextCommand | None:
    """Return the session's earliest queued command whose agent is not paused, and which no cut turn holds back."""
    rows = tx.rows(
        f"""
        SELECT command.id,
            gate IS NOT NULL OR EXISTS (SELECT 1 FROM command_context WHERE command_id = command.id AND fetching),
            (SELECT until FROM command_wait WHERE command_id = command.id)
        FROM command JOIN binding ON binding.id = binding_id
        WHERE state = 'queued' AND command.session_id = :session_id AND paused_by IS NULL
        AND NOT EXISTS ({HOLDING_COMMAND})
        ORDER BY written_at, source_key, command.id LIMIT 1
        """,
        session_id=session_id,
    )
    return NextCommand(*rows[0]) if rows else None


def active_threads(tx: Transaction, binding_id: int) -> list[str]:
    """Return the thread of each of the binding's claimed or running commands."""
    sql = "SELECT thread FROM command WHERE binding_id = :binding_id AND state IN ('claimed', 'running')"
    return [thread for (thread,) in tx.rows(sql, binding_id=binding_id)]


def id_under_lease(tx: Transaction, session_id: int, fence: int) -> int | None:
    """Return the command whose latest attempt has this lease."""
    sql = "SELECT id FROM command WHERE session_id = :session_id AND fence = :fence"
    command_id: int | None = tx.value(sql, session_id=session_id, fence=fence)
    return command_id


def id_from_message(tx: Transaction, channel: str, message_id: str) -> int | None:
    """Return a command that was made from this message."""
    sql = "SELECT id FROM command WHERE channel = :channel AND message_id = :message_id LIMIT 1"
    command_id: int | None = tx.value(sql, channel=channel, message_id=message_id)
    return command_id
