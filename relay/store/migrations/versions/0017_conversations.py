"""Add the tables of muted threads and of split pastes."""

revision, down_revision = "0017", "0016"


def upgrade() -> None:
    pass
