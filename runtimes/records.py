"""Parse what an agent sends into typed records.

Each adapter describes its agent's messages in a `records` module, and lists only the fields that it reads. Agents add
fields and kinds of message all the time, so unknown ones are ignored. A known message of the wrong shape is logged and
raises `Malformed`, and the adapter then follows these rules:

- If the message only reports progress, it is skipped.
- If it is a request, it is refused, so that the agent does not wait for ever.
- If the turn's result depends on it, the turn fails or raises `Malformed`. The bridge then reads the history.
- If it is in the history, `look_up` raises `Malformed`. The turn's outcome is then unknown, and a person decides.
"""

import logging
import re
import time
from collections.abc import Mapping
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, PlainValidator, ValidationError
from pydantic.alias_generators import to_camel

from runtimes.base import AgentLost

log = logging.getLogger(__name__)

Json = dict[str, Any]
R = TypeVar("R", bound=BaseModel)

_LOG_AGAIN_SECONDS = 60
_last_logged: dict[tuple[str, str], float] = {}


class Record(BaseModel):
    """A message, or part of one, whose keys are in snake_case."""

    model_config = ConfigDict(defer_build=True)  # Most kinds never arrive, and their validators would take memory.


class CamelRecord(Record):
    """A message, or part of one, whose keys are in camelCase. The fields' own snake_case names are accepted too."""

    model_config = ConfigDict(alias_generator=to_camel, validate_by_name=True)


class Malformed(AgentLost):
    """The agent sent a known kind of message in a shape that the relay cannot read."""


def by_kind(key: str, kinds: Mapping[str, type[Record]], other: type[Record]) -> PlainValidator:
    """Return a validator that chooses a record class by the value of `key`, and `other` for an unknown value."""

    def validate(value: object) -> Record:
        kind = value.get(key) if isinstance(value, dict) else None
        record = kinds.get(kind, other) if isinstance(kind, str) else other
        return record.model_validate(value)

    return PlainValidator(validate)


def as_blocks(content: object) -> object:
    """Turn a message's content into a list of blocks. Agents write plain text as a string instead."""
    if isinstance(content, str):
        return [{"type": "text", "text": content}]
    return [] if content is None else content


def _describe(error: ValidationError) -> str:
    """Name the first wrong field. Values and keys such as ids are left out, because they may be private."""
    first = error.errors(include_url=False, include_input=False)[0]
    path = [str(part) if re.fullmatch(r"[A-Za-z_]+|\d+", str(part)) else "*" for part in first["loc"]]
    return f"{'.'.join(path)}: {first['msg']}" if path else first["msg"]


class Parser:
    """Parses one agent's messages. `kind` is the message's name in the agent's protocol, for the log."""

    def __init__(self, agent: str) -> None:
        self.agent = agent

    def parse(self, record: type[R], data: object, kind: str) -> R:
        """Return the data as a record, or log the error and raise `Malformed`."""
        try:
            return record.model_validate(data)
        except ValidationError as error:
            raise self.malformed(kind, _describe(error)) from None

    def parse_list(self, record: type[R], data: object, kind: str) -> list[R]:
        """Return the data as a list of records, or log the error and raise `Malformed`."""
        if not isinstance(data, list):
            raise self.malformed(kind, "it is not a list")
        return [self.parse(record, item, kind) for item in data]

    def parse_or_skip(self, record: type[R], data: object, kind: str) -> R | None:
        """Return the data as a record, or log the error and return None."""
        try:
            return self.parse(record, data, kind)
        except Malformed:
            return None

    def malformed(self, kind: str, reason: str) -> Malformed:
        """Log that a message cannot be read, and return the error. A stream of bad messages is logged once a minute."""
        error = Malformed(f"The relay cannot read {self.agent}'s `{kind}` ({reason})")
        now = time.monotonic()
        logged_at = _last_logged.get((self.agent, kind))
        if logged_at is None or now - logged_at > _LOG_AGAIN_SECONDS:
            _last_logged[self.agent, kind] = now
            log.error("%s. If this keeps happening, update the relay or use the tested version of the agent.", error)
        return error
