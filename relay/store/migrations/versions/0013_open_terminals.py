"""Add the tables for open terminals. A binding that only its own threads reach is no longer always a job's."""

import sqlalchemy as sa
from alembic import op

from relay.store.columns import WHOLE, required

revision, down_revision = "0013", "0012"


def upgrade() -> None:
    op.execute("ALTER TABLE binding RENAME COLUMN for_jobs TO thread_only")
    op.create_table(
        "open_terminal",
        sa.Column("bridge", sa.String(), primary_key=True),
        sa.Column("runtime", sa.String(), primary_key=True),
        sa.Column("reference", sa.String(), primary_key=True),
        sa.Column("state", sa.String(), nullable=False),
    )
    op.create_table(
        "followed_turn",
        sa.Column("binding_id", WHOLE, sa.ForeignKey("binding.id"), primary_key=True),
        sa.Column("turn", sa.String(), primary_key=True),
        sa.Column("session_id", WHOLE, sa.ForeignKey("session.id"), nullable=False),
        sa.Column("since", sa.Float(), nullable=False),
        sa.Column("patience", sa.Float(), nullable=False),
        sa.Column("unseen_since", sa.Float()),
        sa.Column("created_at", sa.Float(), nullable=False),
    )
    op.create_table(
        "mute",
        sa.Column("id", WHOLE, primary_key=True),
        sa.Column("channel", sa.String(), nullable=False),
        sa.Column("session_id", WHOLE, sa.ForeignKey("session.id")),
        sa.Column("until", sa.Float()),
    )
    op.create_table(
        "listed_session",
        sa.Column("id", WHOLE, primary_key=True),
        sa.Column("channel", sa.String(), nullable=False),
        sa.Column("source_key", sa.String(), nullable=False),
        sa.Column("number", WHOLE, nullable=False),
        sa.Column("bridge", sa.String(), nullable=False),
        sa.Column("runtime", sa.String(), nullable=False),
        sa.Column("reference", sa.String(), nullable=False),
        required("directory", ""),
        sa.Column("created_at", sa.Float(), nullable=False),
        sa.Index("listed_session_channel", "channel", "id"),
        sqlite_autoincrement=True,
    )
