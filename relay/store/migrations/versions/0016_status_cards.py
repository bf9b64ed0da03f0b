"""Add the table of pinned status cards."""

import sqlalchemy as sa
from alembic import op

revision, down_revision = "0016", "0015"


def upgrade() -> None:
    op.create_table(
        "status_card",
        sa.Column("channel", sa.String(), primary_key=True),
        sa.Column("post_key", sa.String(), nullable=False),
    )
