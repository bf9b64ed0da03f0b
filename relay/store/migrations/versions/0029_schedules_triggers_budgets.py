"""Add schedules, triggers, budgets and project summaries."""

import sqlalchemy as sa
from alembic import op

from relay.store.columns import WHOLE, required

revision, down_revision = "0029", "0028"


def _command_key() -> sa.Column[int]:
    return sa.Column("command_id", WHOLE, sa.ForeignKey("command.id"), primary_key=True)


def _binding() -> sa.Column[int]:
    return sa.Column("binding_id", WHOLE, sa.ForeignKey("binding.id"), nullable=False)


def _name(name: str, length: int | None = None) -> sa.Column[str]:
    return sa.Column(name, sa.String(length), nullable=False)


def _number(name: str) -> sa.Column[float]:
    return sa.Column(name, sa.Float(), nullable=False)


def upgrade() -> None:
    op.add_column("binding", required("has_fresh_threads", False))
    op.create_table(
        "schedule",
        sa.Column("id", WHOLE, primary_key=True),
        _name("channel"),
        _binding(),
        _name("author"),
        required("text", ""),
        required("written_when", ""),
        required("zone", ""),
        sa.Column("thread", sa.String(), nullable=True),
        required("is_fresh", False),
        required("is_quiet", False),
        required("profile", ""),
        _number("created_at"),
        sa.Column("next_at", sa.Float(), nullable=True),
        _number("planned_at"),
        required("why_paused", ""),
        required("failures", 0),
        sa.Column("last_command_id", WHOLE, nullable=True),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_schedule_channel", "schedule", ["channel"])
    op.create_table(
        "scheduled_run",
        _command_key(),
        sa.Column("schedule_id", WHOLE, nullable=False),
        required("is_quiet", False),
        required("model", ""),
        required("effort", ""),
    )
    op.create_table(
        "webhook_trigger",
        sa.Column("id", sa.String(), primary_key=True),
        _name("channel"),
        _name("name"),
        _binding(),
        _name("author"),
        required("instruction", ""),
        _name("secret"),
        required("events", []),
        required("conditions", []),
        required("may_write", False),
        required("why_paused", ""),
        _number("created_at"),
    )
    op.create_index("one_trigger_per_name", "webhook_trigger", ["channel", "name"], unique=True)
    op.create_table("triggered_run", _command_key(), _name("trigger_id"), _name("delivery"), _number("received_at"))
    op.create_index("one_run_per_delivery", "triggered_run", ["trigger_id", "delivery"], unique=True)
    op.create_index("triggered_run_age", "triggered_run", ["trigger_id", "received_at"])
    op.create_table(
        "budget",
        sa.Column("id", WHOLE, primary_key=True),
        _name("channel"),
        required("agent", ""),
        required("person", ""),
        _name("period", 20),
        _name("unit", 20),
        _number("amount"),
        _name("set_by"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_budget_channel", "budget", ["channel"])
    op.create_table("budget_hold", _command_key(), required("is_let_through", False))
    op.create_table(
        "project_summary", sa.Column("channel", sa.String(), primary_key=True), required("text", ""), _name("person")
    )
