"""Print tables for people and JSON for scripts."""

import itertools
import json
import re
import shutil
import sys
import textwrap
import time
from collections.abc import Iterable, Sequence
from pathlib import Path

_COLUMN_GAP = 2
_CONTROL_CHARACTERS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def harmless(text: str) -> str:
    """Replace control characters, so that text from people or agents cannot drive the operator's terminal."""
    return _CONTROL_CHARACTERS.sub("\ufffd", text)


def say(text: str) -> None:
    print(harmless(text))


def say_verbatim(text: str) -> None:
    """Print text unchanged to a pipe or a file. Only for a terminal are its control characters replaced."""
    print(harmless(text) if sys.stdout.isatty() else text)


def show_json(value: object) -> None:
    from pydantic_core import to_jsonable_python

    print(json.dumps(to_jsonable_python(value), indent=2))


def show_table(headings: Sequence[str], rows: Iterable[Sequence[object]], if_empty: str) -> None:
    """Print a table. Columns that do not fit go on lines of their own, so that ids stay whole and can be copied."""
    from rich.cells import cell_len, set_cell_size

    cells = [[harmless(str(cell)) for cell in row] for row in rows]
    if not cells:
        say(if_empty)
        return
    line_width = shutil.get_terminal_size().columns if sys.stdout.isatty() else sys.maxsize
    widths = [max(map(cell_len, column)) + _COLUMN_GAP for column in zip(headings, *cells, strict=True)]
    right_edges = [total - _COLUMN_GAP for total in itertools.accumulate(widths)]
    fitting = max(1, sum(edge <= line_width for edge in right_edges))
    print("".join(map(set_cell_size, headings[:fitting], widths)).rstrip())
    for row in cells:
        print("".join(map(set_cell_size, row[:fitting], widths)).rstrip())
        if overflow := "  ".join(filter(None, row[fitting:])):
            print(textwrap.fill(overflow, line_width, initial_indent="    ", subsequent_indent="    "))


def clock_time(seconds: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(seconds))


def short_path(directory: str) -> str:
    """Write the home directory as `~`."""
    path = Path(directory)
    return str("~" / path.relative_to(Path.home())) if path.is_relative_to(Path.home()) else directory
