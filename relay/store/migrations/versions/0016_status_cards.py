"""Add the table of pinned status cards."""

import sqlalchemy as sa
from alembic import op

from relay.store.columns import required

revision, down_revision = "0016", "0015"


def upgrade() -> None:
    op.create_table(
        "status_card",
        sa.Column("post_key", sa.String(), primary_key=True),
        sa.Column("channel", sa.String(), nullable=False),
        sa.Column("asked_by", sa.String(), nullable=False),
        sa.Column("message_id", sa.String()),
        required("shown", ""),
        required("is_pin_tried", False),
        required("has_ended", False),
    )
