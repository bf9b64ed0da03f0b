"""Deleted rows give their disk space back."""

import contextlib
import shutil
import sqlite3
from pathlib import Path

import pytest
import sqlalchemy as sa

from relay.store.database import Store
from relay.store.shrinking import shrink

RELEASED = Path(__file__).parents[1] / "releases" / "0.1.0.db"


@pytest.mark.parametrize("is_upgraded", [False, True], ids=["a new database", "a database of 0.1.0"])
def test_the_file_shrinks_while_the_store_is_open(tmp_path, is_upgraded):
    file = tmp_path / "relay.db"
    if is_upgraded:
        shutil.copy(RELEASED, file)
    with contextlib.closing(Store(file)) as store:
        for sql in (
            "CREATE TABLE ballast (data)",
            "INSERT INTO ballast VALUES (zeroblob(6000000))",
            "DROP TABLE ballast",
        ):
            store.run_now(lambda tx, sql=sql: tx.execute(sa.text(sql)).close())
        before = file.stat().st_size

        while shrink(file):
            pass

        assert before - file.stat().st_size > 5_000_000


def test_its_checkpoint_is_as_durable_as_a_commit(tmp_path, monkeypatch):
    file, statements, connect = tmp_path / "relay.db", [], sqlite3.connect

    def traced(*arguments, **options):
        connection = connect(*arguments, **options)
        connection.set_trace_callback(statements.append)
        return connection

    with contextlib.closing(Store(file)) as store:
        for sql in ("CREATE TABLE ballast (data)", "DROP TABLE ballast"):
            store.run_now(lambda tx, sql=sql: tx.execute(sa.text(sql)).close())
        monkeypatch.setattr(sqlite3, "connect", traced)

        shrink(file)

    assert {"PRAGMA synchronous=FULL", "PRAGMA fullfsync=ON"} <= set(statements)
