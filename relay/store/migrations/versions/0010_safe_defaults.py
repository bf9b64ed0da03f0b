"""Fix each binding to one directory, and store cut turns, unconfirmed access and files that wait for their owner."""

import sqlalchemy as sa
from alembic import op

from relay.store.columns import WHOLE, required

revision, down_revision = "0010", "0009"

# A restore and pruning moved `listens_since`, so the earliest of three times stands for the time of attaching.
_BINDINGS = """
    SELECT binding.id, channel, name, bridge, session.directory, detached_at, listens_since, chosen_at,
        (SELECT min(wanted_at) FROM command WHERE binding_id = binding.id) AS first_command_at
    FROM binding JOIN session ON session.id = session_id WHERE NOT for_jobs ORDER BY binding.id
"""


def _name_successors() -> None:
    every = op.get_bind().execute(sa.text(_BINDINGS)).all()
    for old in (each for each in every if each.detached_at is not None):
        here = [each for each in every if each.channel == old.channel and each.detached_at is None]
        for new in here:
            attached_at = min(new.listens_since, new.chosen_at or new.listens_since, new.first_command_at or 2**40)
            took_its_place = len(here) == 1 and attached_at >= old.detached_at
            is_same_place = (new.bridge, new.directory) == (old.bridge, old.directory)
            if is_same_place and (took_its_place or new.name.lower() == old.name.lower()):
                naming = sa.text("UPDATE binding SET successor_id = :new WHERE id = :old")
                op.execute(naming.bindparams(new=new.id, old=old.id))


def upgrade() -> None:
    op.add_column("binding", sa.Column("successor_id", WHOLE))
    op.execute("UPDATE binding SET directory = (SELECT directory FROM session WHERE session.id = session_id)")
    _name_successors()
    op.add_column("binding", required("cutoff_is_unchecked", False))
    op.add_column("channel", sa.Column("scanned_at", sa.Float(), nullable=False, server_default="0"))
    op.execute("UPDATE channel SET scanned_at = cursor")
    op.add_column("session", required("failed_turns", 0))
    op.add_column("session", sa.Column("failure_cause", sa.String(20)))
    op.create_table(
        "cut_turn",
        sa.Column("command_id", WHOLE, sa.ForeignKey("command.id"), primary_key=True, autoincrement=False),
        required("steps", []),
        required("holds", False),
        sa.Index("cut_turn_holding", "command_id", sqlite_where=sa.text("holds"), postgresql_where=sa.text("holds")),
    )
    op.add_column("grant", required("is_unconfirmed", False))
    op.add_column("token", required("is_unconfirmed", False))
    op.create_table(
        "write_check",
        sa.Column("id", WHOLE, primary_key=True),
        sa.Column("at", sa.Float(), nullable=False),
    )
    op.add_column("turn", required("all_files_counted", False))
    op.create_table(
        "unchecked_file",
        sa.Column("id", WHOLE, primary_key=True),
        sa.Column("binding_id", WHOLE, sa.ForeignKey("binding.id"), nullable=False),
        sa.Column("session_id", WHOLE, sa.ForeignKey("session.id"), nullable=False),
        sa.Column("thread", sa.String()),
        required("path", ""),
        sa.Column("created_at", sa.Float(), nullable=False),
        sqlite_autoincrement=True,
    )
