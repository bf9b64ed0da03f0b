"""Knowing which commands have been pruned."""

import sqlalchemy as sa
from alembic import op

revision, down_revision = "0005", "0004"


def upgrade() -> None:
    op.add_column("command", sa.Column("expired", sa.Boolean(), nullable=False, server_default=sa.false()))
    where = sa.text("NOT expired")
    op.create_index("command_unexpired", "command", ["wanted_at"], sqlite_where=where, postgresql_where=where)
