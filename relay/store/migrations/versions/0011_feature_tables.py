"""Move each feature's columns out of `command` and `channel`, into tables of their own."""

from typing import Any

import sqlalchemy as sa
from alembic import op

from relay.store.columns import WHOLE, required

revision, down_revision = "0011", "0010"

_COPIES = (
    """
    INSERT INTO reaction (command_id, shown, due)
    SELECT id, mark, mark_due FROM command WHERE mark IS NOT NULL OR mark_due IS NOT NULL
    """,
    """
    INSERT INTO command_wait (command_id, reason, behind, until)
    SELECT id, waits_for, waits_behind, held_until FROM command
    WHERE waits_for != '' OR waits_behind IS NOT NULL OR held_until IS NOT NULL
    """,
    """
    INSERT INTO command_context (command_id, text, wants_thread, fetching)
    SELECT id, context, wants_thread, fetching FROM command WHERE context != '' OR wants_thread OR fetching
    """,
    "INSERT INTO skill_run (command_id, name) SELECT id, skill FROM command WHERE origin = 'skill'",
    """
    INSERT INTO delegation (command_id, sender, parent_id, root_id)
    SELECT id, sender, parent_id, root_id FROM command WHERE origin IN ('hand-off', 'review', 'job')
    """,
    """
    INSERT INTO briefing (command_id, tag, given_up_to)
    SELECT id, tag, given_up_to FROM command WHERE given_up_to > 0
    """,
    """
    INSERT INTO counted_turn (command_id, channel, is_automatic, counted_at)
    SELECT id, channel, origin IN ('hand-off', 'review', 'job'), counted_at FROM command WHERE counted_at IS NOT NULL
    """,
    """
    INSERT INTO brake_count (channel, job_id, agent_turns, stalled, evidence, reset_by)
    SELECT id, 0, agent_turns, stalled, evidence,
        coalesce((SELECT max(command.id) FROM command WHERE command.channel = channel.id), 0)
    FROM channel
    """,
)
_MOVED_COLUMNS = (
    "mark",
    "mark_due",
    "waits_for",
    "waits_behind",
    "held_until",
    "context",
    "wants_thread",
    "fetching",
    "skill",
    "sender",
    "parent_id",
    "root_id",
    "given_up_to",
    "counted_at",
)


def _create_for_commands(name: str, *columns: Any) -> None:
    key = sa.Column("command_id", WHOLE, sa.ForeignKey("command.id"), primary_key=True, autoincrement=False)
    op.create_table(name, key, *columns)


def _partial_index(name: str, column: str, where: str) -> sa.Index:
    return sa.Index(name, column, sqlite_where=sa.text(where), postgresql_where=sa.text(where))


def _create_tables() -> None:
    _create_for_commands(
        "reaction",
        sa.Column("shown", sa.String()),
        sa.Column("due", sa.Float()),
        _partial_index("reaction_due", "due", "due IS NOT NULL"),
    )
    _create_for_commands(
        "command_wait", required("reason", ""), sa.Column("behind", WHOLE), sa.Column("until", sa.Float())
    )
    _create_for_commands(
        "command_context",
        required("text", ""),
        required("wants_thread", False),
        required("fetching", False),
        _partial_index("command_context_fetching", "command_id", "fetching"),
    )
    _create_for_commands("skill_run", required("name", ""))
    _create_for_commands(
        "delegation",
        required("sender", ""),
        sa.Column("parent_id", WHOLE, sa.ForeignKey("command.id")),
        sa.Column("root_id", WHOLE),
        _partial_index("delegation_chain", "root_id", "root_id IS NOT NULL"),
    )
    _create_for_commands("briefing", required("tag", ""), required("given_up_to", 0))
    _create_for_commands(
        "counted_turn",
        required("channel", ""),
        required("is_automatic", False),
        sa.Column("counted_at", sa.Float(), nullable=False),
        sa.Index("counted_turn_hour", "channel", "is_automatic", "counted_at"),
    )
    op.create_table(
        "brake_count",
        sa.Column("channel", sa.String(), primary_key=True),
        sa.Column("job_id", WHOLE, primary_key=True, autoincrement=False),
        required("agent_turns", 0),
        required("stalled", 0),
        required("evidence", []),
        required("reset_by", 0),
    )


def _narrow_commands() -> None:
    """Drop the moved columns. SQLite rebuilds the table for this, and would forget the highest id ever used."""
    connection = op.get_bind()
    highest_id = None
    if connection.dialect.name == "sqlite":
        highest_id = connection.scalar(sa.text("SELECT seq FROM sqlite_sequence WHERE name = 'command'"))
    for index in ("command_fetching", "command_mark_due", "command_chain", "command_counted"):
        op.drop_index(index, "command")
    with op.batch_alter_table("command", table_kwargs={"sqlite_autoincrement": True}) as command:
        for column in _MOVED_COLUMNS:
            command.drop_column(column)
        command.alter_column("decisions", new_column_name="retries")
    if highest_id:
        op.execute("DELETE FROM sqlite_sequence WHERE name = 'command'")
        op.execute(sa.text("INSERT INTO sqlite_sequence VALUES ('command', :id)").bindparams(id=highest_id))


def upgrade() -> None:
    _create_tables()
    for statement in _COPIES:
        op.execute(statement)
    _narrow_commands()
    for column in ("agent_turns", "stalled", "evidence"):
        op.execute(f"ALTER TABLE channel DROP COLUMN {column}")
    op.execute("ALTER TABLE receipt RENAME COLUMN decision TO kind")
