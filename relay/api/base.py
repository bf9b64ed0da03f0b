"""What every operation has. Its class is its one definition: HTTP, OpenAPI, MCP and `relay route` all read it."""

import json
from collections.abc import Callable
from typing import Annotated, Any, ClassVar, Generic, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, JsonValue, ValidationError
from pydantic_core import PydanticCustomError

from relay.errors import CallRefused

KEY_HEADER, KEY_PATTERN = "Idempotency-Key", r"^[!-~][ -~]{0,199}$"
MOST_REQUEST_BYTES, MOST_PAYLOAD_BYTES, MOST_IN_A_BATCH, MOST_IN_A_PAGE = 2**18, 2**15, 100, 200
LONGEST_WAIT_SECONDS = 50  # MCP clients commonly give a tool a minute
_DEEPEST = 64  # a reader's parser must still take it, inside a result


def _depth(value: JsonValue) -> int:
    inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else None
    return 0 if inner is None else 1 + max(map(_depth, inner), default=0)


def _bounded(value: JsonValue) -> JsonValue:
    if _depth(value) > _DEEPEST:
        raise ValueError(f"it is nested more than {_DEEPEST} deep")
    text = (
        value
        if isinstance(value, str)
        else json.dumps(value, ensure_ascii=False, allow_nan=False, separators=(",", ":"))
    )
    if len(text.encode(errors="replace")) > MOST_PAYLOAD_BYTES:
        raise PydanticCustomError("too_long", "it is over the limit of 32 KiB. Send it in parts, or as a file")
    return value


ChannelId = Annotated[
    str, Field(pattern=r"^[a-z][a-z0-9_-]*:.{1,255}$", description="Such as slack:C0123, from channels.list.")
]
Name = Annotated[str, Field(pattern=r"^[\w@][\w.@-]*$", max_length=64)]
Id = Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]{1,64}$")]
Number = Annotated[int, Field(ge=0, le=2**53 - 1)]
PageSize = Annotated[int, Field(ge=1, le=MOST_IN_A_PAGE)]
Wait = Annotated[float, Field(ge=0, le=LONGEST_WAIT_SECONDS, description="Seconds to wait, if there is nothing yet.")]
Payload = Annotated[JsonValue, AfterValidator(_bounded), Field(description="Any JSON, of up to 32 KiB.")]
Text = Annotated[str, Field(min_length=1), AfterValidator(_bounded)]
FileIds = Annotated[list[Id], Field(max_length=10, description="Ids from files.upload. Each can be used once.")]


class Given(BaseModel):
    model_config = ConfigDict(
        extra="forbid", use_attribute_docstrings=True, val_json_bytes="base64", ser_json_bytes="base64"
    )


class Result(BaseModel):
    model_config = ConfigDict(
        use_attribute_docstrings=True,
        json_schema_serialization_defaults_required=True,
        val_json_bytes="base64",
        ser_json_bytes="base64",
    )


class Error(Result):
    code: str
    error: str
    """Its cause and the fix, for people."""


R = TypeVar("R", bound=Result)


class Operation(Given, Generic[R]):
    operation: ClassVar[str]
    method: ClassVar[str]
    path: ClassVar[str]
    gives: ClassVar[type[Result]]

    @classmethod
    def is_change(cls) -> bool:
        return cls.method == "POST"


OPERATIONS: dict[str, type[Operation[Any]]] = {}
C = TypeVar("C", bound=type[Operation[Any]])


def operation(name: str, route: str) -> Callable[[C], C]:
    def declare(kind: C) -> C:
        kind.operation, (kind.method, kind.path) = name, route.split()
        generic = (getattr(base, "__pydantic_generic_metadata__", {}) for base in kind.__mro__)
        kind.gives = next(each["args"][0] for each in generic if each.get("origin") is Operation)
        OPERATIONS[name] = kind
        return kind

    return declare


def refusal_of(error: ValidationError) -> CallRefused:
    first = error.errors()[0]
    where = ".".join(map(str, first["loc"]))[:200] or "the body"
    code = "too_large" if first["type"] == "too_long" else "malformed"
    return CallRefused(code, f"`{where}` is wrong: {first['msg']}.")
