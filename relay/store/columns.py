"""Defines the kinds of column and index that the tables and the migrations share."""

from enum import StrEnum
from typing import Any

import sqlalchemy as sa
from sqlmodel import Field

from relay.common.text import storable

# An integer of 64 bits in both databases. The migrations import it by this name.
WHOLE = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def widen_integers(tables: sa.MetaData) -> None:
    """Give every integer column 64 bits. PostgreSQL's default is 32."""
    for table in tables.tables.values():
        for column in table.columns:
            if type(column.type) is sa.Integer:
                column.type = WHOLE


class _FreeText(sa.TypeDecorator[str]):
    impl = sa.Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: sa.Dialect) -> str | None:
        return value and storable(value)


def free_text() -> Any:
    """Return a field for text from people or agents. Characters that a database cannot hold are replaced."""
    return Field(default="", sa_type=_FreeText)


def choice(kind: type[StrEnum], **options: Any) -> Any:
    """Return a field that stores an enum's value as a string."""
    column: Any = sa.Enum(kind, native_enum=False, length=20, values_callable=lambda _: [each.value for each in kind])
    return Field(sa_type=column, **options)


def json_list() -> Any:
    """Return a field that stores a list as JSON, and is empty by default."""
    return Field(default_factory=list, sa_type=sa.JSON)


def required(name: str, default: object) -> sa.Column[Any]:
    """Return a NOT NULL column for a migration to add. Its type follows from its default."""
    if isinstance(default, bool):
        return sa.Column(name, sa.Boolean(), nullable=False, server_default=sa.true() if default else sa.false())
    kind: Any = {int: WHOLE, str: sa.Text(), list: sa.JSON()}[type(default)]
    return sa.Column(name, kind, nullable=False, server_default=str(default))


def partial_index(name: str, *columns: str, where: str, unique: bool = False) -> sa.Index:
    """Declare an index over only the rows that match `where`.

    The migrations create it in both databases. Only SQLite is named here, because naming PostgreSQL would import
    its dialect at every start.
    """
    return sa.Index(name, *columns, unique=unique, sqlite_where=sa.text(where))
