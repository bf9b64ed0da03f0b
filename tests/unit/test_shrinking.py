"""Deleted rows give their disk space back."""

import contextlib
import shutil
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
