"""Copies an installation's database from SQLite to PostgreSQL."""

import hashlib
from collections.abc import Iterator

import sqlalchemy as sa
from sqlmodel import SQLModel

from relay.errors import RelayError
from relay.store.database import Transaction
from relay.store.tables import Content


def _batches(tx: Transaction, table: sa.Table) -> Iterator[list[dict[str, object]]]:
    query = table.select().order_by(*table.primary_key)
    size = 1 if table.name == Content.__tablename__ else 500  # A row of content holds a whole file.
    for batch in tx.connection().execute(query.execution_options(yield_per=size)).mappings().partitions():
        yield [dict(row) for row in batch]


def _fingerprint(tx: Transaction, table: sa.Table) -> tuple[int, int]:
    """Return a table's row count and a checksum. It ignores the rows' order, since the databases sort differently."""
    row_count = 0
    checksum = 0
    for batch in _batches(tx, table):
        for row in batch:
            row_count += 1
            checksum += int.from_bytes(hashlib.sha256(repr(row).encode(errors="replace")).digest())
    return row_count, checksum


def _highest_id_ever_used(source: Transaction, table: sa.Table) -> int:
    """Return a table's highest id, counting deleted rows too, since chat may still have buttons for those."""
    kept = source.connection().exec_driver_sql("SELECT seq FROM sqlite_sequence WHERE name = ?", (table.name,)).scalar()
    return int(kept or source.connection().scalar(sa.select(sa.func.max(table.c.id))) or 0)


def copy(target: Transaction, source: Transaction) -> dict[str, int]:
    """Copy every table into an empty database, and return each table's number of rows.

    Each table is read back and compared with the source. Any difference raises an error, so nothing is committed.
    """
    tables = SQLModel.metadata.sorted_tables
    if any(target.connection().execute(sa.select(1).select_from(table).limit(1)).first() for table in tables):
        raise RelayError("The PostgreSQL database already holds an installation. Name an empty one in `database_url`.")
    target.connection().exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = 0")
    counts = {}
    for table in tables:
        for batch in _batches(source, table):
            target.connection().execute(table.insert(), batch)
        row_count, checksum = _fingerprint(source, table)
        if _fingerprint(target, table) != (row_count, checksum):
            raise RelayError(f"The table `{table.name}` did not arrive as it was, so nothing was copied.")
        counts[table.name] = row_count
        if table.autoincrement_column is not None and (highest := _highest_id_ever_used(source, table)):
            sequence = sa.func.pg_get_serial_sequence(f'"{table.name}"', "id")
            target.connection().execute(sa.select(sa.func.setval(sequence, highest)))
    return counts
