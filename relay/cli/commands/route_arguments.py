"""Turning a shell's words into one of the API's operations."""

import argparse
import inspect
import json
import sys
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from relay.api import Client, NewEvent, PublishEvents, UploadFile
from relay.api.base import MOST_IN_A_BATCH, MOST_PAYLOAD_BYTES, MOST_REQUEST_BYTES, OPERATIONS, Operation, refusal_of
from relay.api.messages import FileData
from relay.cli.output import show_json, show_table
from relay.errors import UsageError

_USAGE = """Usage: relay route OPERATION [--FIELD VALUE]... [--key KEY] [--hub URL] [--token-file FILE]

The token goes in RELAY_TOKEN. Give a change a --key if it may be repeated. `OPERATION --help` lists its fields.
"""
_STDIN = "-"
_LINE_CHARS = MOST_PAYLOAD_BYTES // 4  # which fit in a payload, whatever they are


def _parser(kind: type[Operation[Any]]) -> argparse.ArgumentParser:
    epilog = "A text of - is read from stdin. Lists and objects are JSON."
    if kind is PublishEvents:
        epilog = "With --events -, each line of stdin is published as it comes, and printed."
    parser = argparse.ArgumentParser(
        f"relay route {kind.operation}", description=inspect.getdoc(kind), epilog=epilog, allow_abbrev=False
    )
    for name, field in kind.model_fields.items():
        flag = f"--{name.replace('_', '-')}"
        if name == "files":
            parser.add_argument(
                "--file", dest=name, type=Path, action="append", metavar="PATH", help="It can be repeated."
            )
        elif name == "data":
            parser.add_argument(flag, type=Path, required=True, metavar="PATH")
        elif field.annotation is bool:
            parser.add_argument(flag, action="store_true", help=field.description)
        else:
            parser.add_argument(flag, required=field.is_required(), help=field.description)
    return parser


def _value(name: str, written: Any, schema: dict[str, Any]) -> object:
    """A payload is text, whatever it looks like."""
    if isinstance(written, Path):
        return written.read_bytes()
    if written == _STDIN:
        written = sys.stdin.buffer.read(MOST_REQUEST_BYTES + 1).decode(errors="replace")
    kind = schema.get("anyOf", [schema])[0]
    if name == "payload" or not (kind.get("type") == "array" or "$ref" in kind):
        return written
    try:
        return json.loads(written)
    except ValueError as error:
        raise UsageError(f"--{name.replace('_', '-')} takes JSON: {error}.") from None


def _batches_of_lines() -> Iterator[list[NewEvent]]:
    """Whatever has come is sent, so that slow output shows at once and quick output takes few calls."""
    rest = b""
    while (chunk := sys.stdin.buffer.read1(MOST_REQUEST_BYTES // 16)) or rest:  # type: ignore[union-attr]
        sys.stdout.buffer.write(chunk)
        sys.stdout.buffer.flush()
        *lines, rest = (rest + (chunk or b"\n")).split(b"\n")
        if len(rest) > _LINE_CHARS:
            lines, rest = [*lines, rest], b""
        texts = [line.decode(errors="replace").removesuffix("\r") for line in lines]
        events = (
            NewEvent(payload=text[at:][:_LINE_CHARS]) for text in texts for at in range(0, len(text) or 1, _LINE_CHARS)
        )
        while batch := list(islice(events, MOST_IN_A_BATCH)):
            yield batch


def run(words: list[str], key: str | None, connect: Callable[[], Client]) -> None:
    if not words or words[0] in ("-h", "--help"):
        print(_USAGE)
        show_table(
            ["OPERATION", ""],
            [(name.removesuffix(".v1"), inspect.getdoc(kind)) for name, kind in OPERATIONS.items()],
            "",
        )
        return
    if not (kind := OPERATIONS.get(f"{words[0].removesuffix('.v1')}.v1")):
        raise UsageError(f"There is no operation '{words[0]}'. `relay route` lists them.")
    given = {name: value for name, value in vars(_parser(kind).parse_args(words[1:])).items() if value is not None}
    try:
        if kind is PublishEvents and given["events"] == _STDIN:
            if key:
                raise UsageError("Lines from stdin go in many calls, so they take no --key.")
            client = connect()
            for batch in _batches_of_lines():
                client(PublishEvents(participant=given["participant"], events=batch))
            return
        paths, schemas = given.pop("files", []), kind.model_json_schema()["properties"]
        operation = kind.model_validate({name: _value(name, written, schemas[name]) for name, written in given.items()})
        client, uploads = connect(), [UploadFile(name=path.name, data=path.read_bytes()) for path in paths]
    except ValidationError as error:
        raise refusal_of(error) from None
    if uploads:
        ids = [client(each, key and f"{key[:190]}/file-{at}").id for at, each in enumerate(uploads)]
        operation = operation.model_copy(update={"files": ids})
    if isinstance(result := client(operation, key), FileData):
        sys.stdout.buffer.write(result.data)
    else:
        show_json(result)
