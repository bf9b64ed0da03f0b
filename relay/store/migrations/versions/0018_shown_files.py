"""Record which files are context, and not part of a person's own message."""

revision, down_revision = "0018", "0017"


def upgrade() -> None:
    pass
