"""Add the records of platforms' adapters, and the voice notes that wait to be transcribed."""

import sqlalchemy as sa
from alembic import op

from relay.store.columns import WHOLE, required

revision, down_revision = "0030", "0029"


def upgrade() -> None:
    op.create_table(
        "platform_record",
        sa.Column("platform", sa.String(), primary_key=True),
        sa.Column("key", sa.String(), primary_key=True),
        required("text", ""),
        sa.Column("stored_at", sa.Float(), nullable=True),
    )
    op.create_index("ix_platform_record_stored_at", "platform_record", ["stored_at"])
    op.create_table(
        "voice_note",
        sa.Column("command_id", WHOLE, sa.ForeignKey("command.id"), primary_key=True),
        sa.Column("file_id", sa.String(), primary_key=True),
        required("name", ""),
        sa.Column("seconds", sa.Float(), nullable=False),
        required("platform_words", ""),
        required("platform_words_are_cut", False),
    )
