"""Keep the transcripts and the other people's files that come with a command, and what could not be passed on."""

import sqlalchemy as sa
from alembic import op

from relay.store.columns import required

revision, down_revision = "0018", "0017"


def upgrade() -> None:
    op.add_column("command_context", sa.Column("subject_id", sa.String(), nullable=True))
    op.add_column("command_context", required("wants_subject", False))
    op.add_column("command_context", required("transcripts", []))
    op.add_column("command_context", required("omissions", []))
