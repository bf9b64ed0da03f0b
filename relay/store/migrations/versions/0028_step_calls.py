"""Give each step the agent's id for it, so that a turn which is rejoined records no step twice."""

from alembic import op

from relay.store.columns import required

revision, down_revision = "0028", "0027"


def upgrade() -> None:
    op.add_column("step", required("call_digest", ""))
