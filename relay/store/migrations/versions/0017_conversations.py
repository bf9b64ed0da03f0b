"""Add the tables of muted threads and of split pastes."""

import sqlalchemy as sa
from alembic import op

from relay.store.columns import required

revision, down_revision = "0017", "0016"


def upgrade() -> None:
    op.create_table(
        "muted_thread",
        sa.Column("channel", sa.String(), primary_key=True),
        sa.Column("thread", sa.String(), primary_key=True),
        sa.Column("until", sa.Float()),
    )
    op.create_table(
        "paste_piece",
        sa.Column("channel", sa.String(), primary_key=True),
        sa.Column("message_id", sa.String(), primary_key=True),
        sa.Column("paste_id", sa.String(), nullable=False),
        sa.Column("author", sa.String(), nullable=False),
        sa.Column("thread", sa.String(), nullable=False),
        sa.Column("written_at", sa.Float(), nullable=False),
        sa.Column("is_full", sa.Boolean(), nullable=False),
        required("message", ""),
        sa.Column("stored_at", sa.Float(), nullable=False),
    )
    op.create_index("paste_piece_author", "paste_piece", ["channel", "author", "written_at"])
    op.create_index("paste_piece_paste", "paste_piece", ["channel", "paste_id"])
