"""Queries on turns and their steps. A turn is one attempt at a command, and is found by the attempt's tag."""

import json
from typing import NamedTuple

from relay.common.text import storable
from relay.protocol.messages import Activity
from relay.protocol.steps import StepResult
from relay.store.tables import Command, State
from relay.store.transaction import Transaction
from runtimes.base import Usage

_MOST_OUTPUT_CHARS = 2_000  # A bridge sends less.


class SavedTurn(NamedTuple):
    id: int
    steps: int
    attempted: bool  # The hub has tried to post its progress message.


def save_activity(tx: Transaction, command: Command, activity: Activity) -> SavedTurn:
    """Create or update the turn of the command's latest attempt. Its count of steps is left as it was."""
    rows = tx.rows(
        """
        INSERT INTO turn (
            command_id, binding_id, tag, started_at, updated_at, plan, words, files_changed, all_files_counted,
            steps, quota, attempted, shown
        ) VALUES (
            :command_id, :binding_id, :tag, :started_at, :now, :plan, :words, :files_changed, :all_files_counted,
            0, '', false, ''
        )
        ON CONFLICT (command_id, tag) DO UPDATE SET
            updated_at = excluded.updated_at, plan = excluded.plan, words = excluded.words,
            files_changed = excluded.files_changed, all_files_counted = excluded.all_files_counted
        RETURNING id, steps, attempted
        """,
        command_id=command.id,
        binding_id=command.binding_id,
        tag=command.tag,
        started_at=command.started_at or tx.now,
        now=tx.now,
        plan=json.dumps([[task.text, task.status] for task in activity.plan]),
        words=activity.words,
        files_changed=activity.files_changed,
        all_files_counted=activity.all_files_counted,
    )
    return SavedTurn(*rows[0])


def set_usage(tx: Transaction, turn_id: int, usage: Usage) -> None:
    """Store the tokens and the cost that the agent has reported."""
    tx.rows(
        """
        UPDATE turn SET input_tokens = :input_tokens, output_tokens = :output_tokens, cost = :cost,
            context_used = :context_used, context_size = :context_size, quota = :quota
        WHERE id = :id
        """,
        id=turn_id,
        input_tokens=usage.input_tokens,
        output_tokens=usage.output_tokens,
        cost=usage.cost,
        context_used=usage.context_used,
        context_size=usage.context_size,
        quota=usage.quota or "",
    )


def insert_step(tx: Transaction, turn_id: int, number: int, seconds: float, text: str, call_digest: str) -> None:
    """Add a step to the turn."""
    tx.rows(
        """
        INSERT INTO step (turn_id, number, seconds, text, output, call_digest)
        VALUES (:turn_id, :number, :seconds, :text, '', :call_digest)
        """,
        turn_id=turn_id,
        number=number,
        seconds=seconds,
        text=text,
        call_digest=call_digest,
    )


def set_step_result(tx: Transaction, turn_id: int, result: StepResult) -> None:
    """Store how a step's command ended."""
    tx.rows(
        """
        UPDATE step SET failed = :failed, exit_status = :exit_status, output = :output
        WHERE turn_id = :turn_id AND number = :number
        """,
        turn_id=turn_id,
        number=result.step,
        failed=result.failed,
        exit_status=result.exit_status,
        output=storable(result.output[-_MOST_OUTPUT_CHARS:]),
    )


def set_step_count(tx: Transaction, turn_id: int, steps: int) -> None:
    """Store the number of the turn's latest step."""
    tx.rows("UPDATE turn SET steps = :steps WHERE id = :id", id=turn_id, steps=steps)


def mark_progress_due(tx: Transaction, turn_id: int) -> None:
    """Record that the turn's progress message is out of date."""
    tx.rows("UPDATE turn SET due = coalesce(due, :now) WHERE id = :id", id=turn_id, now=tx.now)


def end(tx: Transaction, command: Command, state: State) -> bool:
    """End the turn of the command's latest attempt. Return whether it has a progress message to update."""
    attempted = tx.value(
        """
        UPDATE turn SET ended_as = :state, updated_at = :now, words = '', due = CASE WHEN attempted THEN :now END
        WHERE command_id = :command_id AND tag = :tag
        RETURNING attempted
        """,
        command_id=command.id,
        tag=command.tag,
        state=state,
        now=tx.now,
    )
    return bool(attempted)
