"""Turn the arguments of `relay route` into an API operation, and call it."""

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
_LINE_CHARS = MOST_PAYLOAD_BYTES // 4  # A character takes at most four bytes, so this many always fit.


def _parser(kind: type[Operation[Any]]) -> argparse.ArgumentParser:
    """Build a parser with one option for each field of the operation."""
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
                "--file",
                dest=name,
                type=Path,
                action="append",
                metavar="PATH",
                help="A file to attach. Repeat it for more.",
            )
        elif name == "data":
            parser.add_argument(flag, type=Path, required=True, metavar="PATH")
        elif field.annotation is bool:
            parser.add_argument(flag, action="store_true", help=field.description)
        else:
            parser.add_argument(flag, required=field.is_required(), help=field.description)
    return parser


def _value(name: str, written: Any, schema: dict[str, Any]) -> object:
    """Convert an option's text to the field's value. Lists and objects are JSON, but a payload always stays text."""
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
    """Copy stdin to stdout, and yield its lines as batches of events.

    A batch holds whatever has arrived, so slow output appears at once and fast output takes few calls.
    """
    rest = b""
    while (chunk := sys.stdin.buffer.read1(MOST_REQUEST_BYTES // 16)) or rest:  # type: ignore[union-attr]
        sys.stdout.buffer.write(chunk)
        sys.stdout.buffer.flush()
        *lines, rest = (rest + (chunk or b"\n")).split(b"\n")
        if len(rest) > _LINE_CHARS:
            lines.append(rest)
            rest = b""
        events = (event for line in lines for event in _events_for(line))
        while batch := list(islice(events, MOST_IN_A_BATCH)):
            yield batch


def _events_for(line: bytes) -> list[NewEvent]:
    """Return one event for a line, or several if it is too long for one payload."""
    text = line.decode(errors="replace").removesuffix("\r")
    starts = range(0, max(len(text), 1), _LINE_CHARS)
    return [NewEvent(payload=text[start : start + _LINE_CHARS]) for start in starts]


def _list_operations() -> None:
    print(_USAGE)
    rows = [(name.removesuffix(".v1"), inspect.getdoc(kind)) for name, kind in OPERATIONS.items()]
    show_table(["OPERATION", ""], rows, "")


def run(words: list[str], key: str | None, connect: Callable[[], Client]) -> None:
    """Call the operation that `words` describe, and print its result."""
    if not words or words[0] in ("-h", "--help"):
        _list_operations()
        return
    kind = OPERATIONS.get(f"{words[0].removesuffix('.v1')}.v1")
    if not kind:
        raise UsageError(f"There is no operation '{words[0]}'. `relay route` lists them.")
    parsed = vars(_parser(kind).parse_args(words[1:]))
    given = {name: value for name, value in parsed.items() if value is not None}
    try:
        if kind is PublishEvents and given["events"] == _STDIN:
            if key:
                raise UsageError("Lines from stdin go in many calls, so they take no --key.")
            client = connect()
            for batch in _batches_of_lines():
                client(PublishEvents(participant=given["participant"], events=batch))
            return
        paths = given.pop("files", [])
        schemas = kind.model_json_schema()["properties"]
        operation = kind.model_validate({name: _value(name, written, schemas[name]) for name, written in given.items()})
        client = connect()
        uploads = [UploadFile(name=path.name, data=path.read_bytes()) for path in paths]
    except ValidationError as error:
        raise refusal_of(error) from None
    if uploads:
        file_ids = []
        for number, upload in enumerate(uploads):
            upload_key = f"{key[:190]}/file-{number}" if key else None  # A key may have 200 characters.
            file_ids.append(client(upload, upload_key).id)
        operation = operation.model_copy(update={"files": file_ids})
    result = client(operation, key)
    if isinstance(result, FileData):
        sys.stdout.buffer.write(result.data)
    else:
        show_json(result)
