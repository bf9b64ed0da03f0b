"""Defines the base classes, field types and limits that the API's operations share.

An operation's class is its only definition. The HTTP routes, the OpenAPI document, the MCP tools and `relay route` are
all made from it, so its docstring and those of its fields are shown to the API's users.
"""

import json
from collections.abc import Callable
from typing import Annotated, Any, ClassVar, Generic, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, JsonValue, ValidationError
from pydantic_core import PydanticCustomError

from relay.errors import CallRefused

KEY_HEADER = "Idempotency-Key"
KEY_PATTERN = r"^[!-~][ -~]{0,199}$"
MOST_REQUEST_BYTES = 256 * 1024
MOST_PAYLOAD_BYTES = 32 * 1024
MOST_IN_A_BATCH = 100
MOST_IN_A_PAGE = 200
LONGEST_WAIT_SECONDS = 50  # MCP clients commonly give a tool one minute.
_MAX_DEPTH = 64  # A reader's JSON parser must still accept a payload when it is nested inside a result.


def _depth(value: JsonValue) -> int:
    if isinstance(value, dict):
        return 1 + max(map(_depth, value.values()), default=0)
    if isinstance(value, list):
        return 1 + max(map(_depth, value), default=0)
    return 0


def _check_payload_size(value: JsonValue) -> JsonValue:
    if _depth(value) > _MAX_DEPTH:
        raise ValueError(f"it is nested more than {_MAX_DEPTH} deep")
    if isinstance(value, str):
        text = value
    else:
        text = json.dumps(value, ensure_ascii=False, allow_nan=False, separators=(",", ":"))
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
Payload = Annotated[JsonValue, AfterValidator(_check_payload_size), Field(description="Any JSON, of up to 32 KiB.")]
Text = Annotated[str, Field(min_length=1), AfterValidator(_check_payload_size)]
FileIds = Annotated[list[Id], Field(max_length=10, description="Ids from files.upload. Each can be used once.")]


class Given(BaseModel):
    """The base of everything that a caller sends. Unknown fields are refused."""

    model_config = ConfigDict(
        extra="forbid", use_attribute_docstrings=True, val_json_bytes="base64", ser_json_bytes="base64"
    )


class Result(BaseModel):
    """The base of everything that the hub answers."""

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
    """The base of a request, whose result has the class `R`."""

    # The `operation` decorator sets these.
    operation: ClassVar[str]  # The operation's name, such as "jobs.start.v1".
    method: ClassVar[str]
    path: ClassVar[str]
    gives: ClassVar[type[Result]]  # The class of its result.

    @classmethod
    def is_change(cls) -> bool:
        """Return whether the operation changes anything, and so needs an idempotency key."""
        return cls.method == "POST"


OPERATIONS: dict[str, type[Operation[Any]]] = {}
C = TypeVar("C", bound=type[Operation[Any]])


def _result_class(kind: type[Operation[Any]]) -> type[Result]:
    """Return the `R` of the `Operation[R]` from which a class derives."""
    generics = (getattr(base, "__pydantic_generic_metadata__", {}) for base in kind.__mro__)
    result: type[Result] = next(each["args"][0] for each in generics if each.get("origin") is Operation)
    return result


def operation(name: str, route: str) -> Callable[[C], C]:
    """Register the decorated class as an operation, with a route such as "POST /jobs"."""

    def register(kind: C) -> C:
        kind.operation = name
        kind.method, kind.path = route.split()
        kind.gives = _result_class(kind)
        OPERATIONS[name] = kind
        return kind

    return register


def refusal_of(error: ValidationError) -> CallRefused:
    """Turn a validation error into a refusal that names the first wrong field."""
    first = error.errors()[0]
    where = ".".join(map(str, first["loc"]))[:200] or "the body"
    code = "too_large" if first["type"] == "too_long" else "malformed"
    return CallRefused(code, f"`{where}` is wrong: {first['msg']}.")
