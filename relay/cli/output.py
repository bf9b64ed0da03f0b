"""Tables for people and JSON for scripts."""

import json
import re
import sys
import time
from collections.abc import Iterable, Sequence
from pathlib import Path

_CONTROL_CHARACTERS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def _harmless(text: str) -> str:
    """People's and agents' text must not drive the operator's terminal."""
    return _CONTROL_CHARACTERS.sub("\ufffd", text)


def say(text: str) -> None:
    print(_harmless(text))


def show_json(value: object) -> None:
    from pydantic_core import to_jsonable_python

    print(json.dumps(to_jsonable_python(value), indent=2))


def show_table(headings: Sequence[str], rows: Iterable[Sequence[object]], if_empty: str) -> None:
    """Only the last column wraps, so that ids stay whole and can be copied."""
    from rich.cells import cell_len
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    cells = [[_harmless(str(cell)) for cell in row] for row in rows]
    if not cells:
        say(if_empty)
        return
    table = Table(box=None, pad_edge=False)
    for heading in headings:
        table.add_column(heading, no_wrap=heading != headings[-1], overflow="fold")
    for row in cells:
        table.add_row(*map(Text, row))
    fixed = sum(max(map(cell_len, column)) + 2 for column in list(zip(headings, *cells, strict=True))[:-1])
    console = Console(width=max(Console().width, fixed + 16) if sys.stdout.isatty() else 10_000)
    with console.capture() as captured:
        console.print(table)
    print("\n".join(line.rstrip() for line in captured.get().splitlines()))


def clock_time(seconds: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(seconds))


def short_path(directory: str) -> str:
    path = Path(directory)
    return str("~" / path.relative_to(Path.home())) if path.is_relative_to(Path.home()) else directory
