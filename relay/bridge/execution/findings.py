"""Finds the lines of the project that an answer cites, so that a review which changes nothing can show progress."""

import contextlib
import itertools
import re
from pathlib import Path

from relay.bridge.execution.evidence import fingerprint

# This reads `app.py:12`, `app.py:12-20`, `app.py#L12` and `app.py, line 12`.
_CITATION = re.compile(r"(?<![\w./~-])(?P<path>[\w./-]{1,300}+)`?(?::|#L|,? \(?lines? )(?P<line>[1-9]\d{0,6})\b")
_MOST_CITATIONS = 20
_MOST_CHARS = 100_000
_LARGEST_FILE = 2 * 2**20


def cited_in(answer: str, directory: Path) -> list[str]:
    """Fingerprint each cited line that exists. It is known by its text, so one that has only moved is not new."""
    citations = dict.fromkeys(_CITATION.findall(answer[:_MOST_CHARS]))
    found = []
    for written, number in itertools.islice(citations, _MOST_CITATIONS):
        with contextlib.suppress(OSError, RuntimeError, IndexError):
            file = (directory / written).resolve()
            is_readable = file.is_relative_to(directory) and file.is_file() and file.stat().st_size <= _LARGEST_FILE
            if is_readable and (line := file.read_bytes().splitlines()[int(number) - 1].strip()):
                found.append(fingerprint("finding", str(file.relative_to(directory)), line))
    return found
