"""A JSON column that holds a dataclass, or one of a union of dataclasses."""

from functools import cache
from typing import Any

import sqlalchemy as sa
from pydantic import TypeAdapter


@cache
def _adapter_for(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


class TypedJson(sa.TypeDecorator[Any]):
    impl = sa.JSON
    cache_ok = True

    def __init__(self, kind: Any) -> None:
        super().__init__(none_as_null=True)
        self.kind = kind

    @classmethod
    def of(cls, kind: Any) -> Any:
        """Return the column type for `kind`, untyped because SQLModel's `sa_type` is declared to take only a class."""
        return cls(kind)

    def process_bind_param(self, value: Any, dialect: sa.Dialect) -> Any:
        return _adapter_for(self.kind).dump_python(value, mode="json")

    def process_result_value(self, value: Any, dialect: sa.Dialect) -> Any:
        return _adapter_for(self.kind).validate_python(value)
