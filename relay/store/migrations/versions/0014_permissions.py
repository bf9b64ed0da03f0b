"""Add the tables of allowances, of chosen modes, and of the permissions that each turn ran under."""

import sqlalchemy as sa
from alembic import op

from relay.store.columns import WHOLE, required

revision, down_revision = "0014", "0013"


def upgrade() -> None:
    op.create_table(
        "allowance",
        sa.Column("id", WHOLE, primary_key=True),
        sa.Column("binding_id", WHOLE, sa.ForeignKey("binding.id"), nullable=False, index=True),
        sa.Column("session_id", WHOLE, sa.ForeignKey("session.id"), nullable=False),
        sa.Column("digest", sa.String(), nullable=False),
        required("files", []),
        required("subject", ""),
        sa.Column("granted_by", sa.String(), nullable=False),
        sa.Column("granted_at", sa.Float(), nullable=False),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "allowance_use",
        sa.Column("request_key", sa.String(), primary_key=True),
        sa.Column("command_id", WHOLE, sa.ForeignKey("command.id"), nullable=False, index=True),
        sa.Column("tag", sa.String(), nullable=False),
        required("subject", ""),
        sa.Column("granted_by", sa.String(), nullable=False),
        sa.Column("used_at", sa.Float(), nullable=False),
    )
    op.create_table(
        "mode_choice",
        sa.Column("binding_id", WHOLE, sa.ForeignKey("binding.id"), primary_key=True),
        sa.Column("thread", sa.String(), primary_key=True),
        sa.Column("mode", sa.String(20), nullable=False),
        required("widens_from", ""),
        sa.Column("chosen_by", sa.String(), nullable=False),
    )
    op.create_table(
        "turn_permissions",
        sa.Column("command_id", WHOLE, sa.ForeignKey("command.id"), primary_key=True),
        sa.Column("tag", sa.String(), primary_key=True),
        required("permissions", ""),
        sa.Column("mode", sa.String(20)),
        required("is_narrowed", False),
    )
