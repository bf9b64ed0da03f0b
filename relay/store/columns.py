"""The kinds of column and index that the tables share."""

from enum import StrEnum
from typing import Any

import sqlalchemy as sa
from sqlmodel import Field

from relay.common.text import storable

WHOLE = sa.BigInteger().with_variant(sa.Integer(), "sqlite")  # 64 bits in both databases


def widen_integers(tables: sa.MetaData) -> None:
    for table in tables.tables.values():
        for column in table.columns:
            column.type = WHOLE if type(column.type) is sa.Integer else column.type


class _FreeText(sa.TypeDecorator[str]):
    impl = sa.Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: sa.Dialect) -> str | None:
        return value and storable(value)


def free_text() -> Any:
    return Field(default="", sa_type=_FreeText)


def choice(kind: type[StrEnum], **options: Any) -> Any:
    column: Any = sa.Enum(kind, native_enum=False, length=20, values_callable=lambda _: [each.value for each in kind])
    return Field(sa_type=column, **options)


def json_list() -> Any:
    return Field(default_factory=list, sa_type=sa.JSON)


def required(name: str, default: object) -> sa.Column[Any]:
    """For migrations. Its type is that of its default."""
    if isinstance(default, bool):
        return sa.Column(name, sa.Boolean(), nullable=False, server_default=sa.true() if default else sa.false())
    kind: Any = {int: WHOLE, str: sa.Text(), list: sa.JSON()}[type(default)]
    return sa.Column(name, kind, nullable=False, server_default=str(default))


def partial_index(name: str, *columns: str, where: str, unique: bool = False) -> sa.Index:
    """The migrations make it in both databases. Naming PostgreSQL here would load its dialect at every start."""
    return sa.Index(name, *columns, unique=unique, sqlite_where=sa.text(where))
