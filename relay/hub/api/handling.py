"""Registers each operation's handler, and makes sure that a change runs once however often it is sent."""

import hashlib
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, TypeVar

from relay.api.base import Operation, Result
from relay.errors import CallRefused
from relay.hub.api.callers import Caller
from relay.store.tables import Change

T = TypeVar("T")
MAX_PAGE_CHARS = 2**20


@dataclass(frozen=True, slots=True)
class NothingYet:
    """Says that the call may wait for more. `result` is the answer if its time runs out. No key is used up."""

    result: Result
    due_in: float = math.inf  # In this many seconds there may be something, though nothing has changed.


# Raising a refusal rolls the transaction back. A handler returns one instead if its audit row must be kept.
Outcome = Result | NothingYet | CallRefused
H = TypeVar("H", bound=Callable[..., Outcome])
_HANDLERS: dict[type, Callable[..., Outcome]] = {}


def handles(*kinds: type[Operation[Any]]) -> Callable[[H], H]:
    """Register the decorated function as the handler of these operations."""

    def register(handler: H) -> H:
        _HANDLERS.update(dict.fromkeys(kinds, handler))
        return handler

    return register


def key_scope(caller: Caller) -> str:
    """Return the scope in which a caller's keys are unique. For an agent it is the turn, since models reuse keys."""
    return f"#{caller.turn.id}" if caller.turn else caller.id


def perform(caller: Caller, operation: Operation[Any], key: str) -> Outcome:
    """Run an operation's handler. A change whose key has been used before returns its stored result instead."""
    handler = _HANDLERS[type(operation)]
    if not operation.is_change():
        return handler(caller, operation)
    scope = key_scope(caller)
    digest = _digest_of(operation)
    if earlier := caller.tx.get(Change, (scope, key)):
        if earlier.digest != digest:
            raise CallRefused("id_conflict", "That idempotency key was used with other content. Use a new key.")
        if (channel := getattr(operation, "channel", None)) is not None:
            caller.require_channel(channel)  # The grant may have been taken away since.
        return operation.gives.model_validate_json(earlier.result)
    outcome = handler(caller, operation)
    if isinstance(outcome, Result):
        result = outcome.model_dump_json()
        caller.tx.add(Change(caller=scope, key=key, digest=digest, result=result, created_at=caller.tx.now))
    return outcome


def _digest_of(operation: Operation[Any]) -> str:
    """Return a digest of an operation's content, which ignores the order of keys and any default that is spelt out."""
    content = _with_sorted_keys(operation.model_dump(exclude_defaults=True))
    return hashlib.sha256(repr((operation.operation, content)).encode()).hexdigest()


def _with_sorted_keys(value: object) -> object:
    if isinstance(value, dict):
        return {key: _with_sorted_keys(each) for key, each in sorted(value.items())}
    if isinstance(value, list):
        return [_with_sorted_keys(each) for each in value]
    return value


def take_page(rows: Iterable[T], limit: int, text_of: Callable[[T], str] = lambda row: "") -> tuple[list[T], bool]:
    """Return a page of rows, and whether there are more. The query must fetch `limit + 1` rows to show that.

    The page ends early once its rows' texts exceed `MAX_PAGE_CHARS`.
    """
    page: list[T] = []
    size = 0
    for row in rows:
        if len(page) == limit or size > MAX_PAGE_CHARS:
            return page, True
        page.append(row)
        size += len(text_of(row))
    return page, False
