"""Keep a session's own permissions with the mode that replaces them."""

from alembic import op

from relay.store.columns import required

revision, down_revision = "0015", "0014"


def upgrade() -> None:
    op.add_column("mode_choice", required("own_permissions", ""))
