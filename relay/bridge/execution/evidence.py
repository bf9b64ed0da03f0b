"""Fingerprints of what a turn has achieved, as the bridge saw it. Nothing that the agent says counts."""

import asyncio
import contextlib
import hashlib
import heapq
import itertools
import os
import re
import stat
from collections.abc import Iterable, Iterator
from pathlib import Path

from relay.bridge.execution.attachments import FOLDER
from relay.bridge.workspace import changes
from relay.common import open_databases
from relay.errors import RelayError
from runtimes.base import Ran

_MOST_LISTED, _MOST_READ, _BYTES_OF_EACH, _OUTPUT_CHARS = 200_000, 2_000, 2**18, 2_000
_TESTS = re.compile(r"\b(pytest|unittest|tests?|jest|vitest|mocha|rspec|ctest|tox|nox|phpunit|check)\b")
_TALLY = re.compile(r"(?i)\b\d{1,9} (?:tests? )?(?:passed|failed|passing|failing|errors?|failures?|skipped)\b")
_QUOTED = re.compile(r""""[^"]*+"|'[^']*+'""")
_ONLY_WORDS = re.compile(r"\s*((echo|printf|cat|ls|grep|rg|find|sed|head|tail|git|cd|true|false|exit)\b.*)?")


def fingerprint(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode(errors="replace")).hexdigest()[:16]


def of_failure(words: str) -> str:
    """Times, ports and addresses differ from one try to the next."""
    return fingerprint("failure", re.sub(r"\w*\d\w*", "", words[-_OUTPUT_CHARS:]).split())


def of_command(ran: Ran) -> str | None:
    parts = re.split(r"[;&|\n]", _QUOTED.sub("", ran.command))
    if not (acts := " ".join(part for part in parts if not _ONLY_WORDS.fullmatch(part))):
        return None
    if _TESTS.search(acts) and ((tally := _TALLY.findall(ran.output[-_OUTPUT_CHARS:])) or not ran.failed):
        return fingerprint("tests", ran.failed, tally)
    return of_failure(ran.output) if ran.failed else None


def _walk(directory: Path) -> Iterator[Path]:
    for folder, folders, names in os.walk(directory):
        if "pyvenv.cfg" in names:
            folders.clear()
            continue
        folders[:] = sorted(name for name in folders if name not in (".git", FOLDER, "node_modules", "__pycache__"))
        yield from (Path(folder, name) for name in sorted(names))


def _of_files(paths: Iterable[Path]) -> str:
    """By content, so that touching a file or writing it back is no news.

    In a large tree only the latest are read, since a turn's work is among those.
    """
    sizes, written_at = dict[Path, int | None](), dict[Path, float]()
    for path in itertools.islice(paths, _MOST_LISTED):
        sizes[path] = None
        with contextlib.suppress(OSError):
            if stat.S_ISREG((facts := path.lstat()).st_mode):
                sizes[path], written_at[path] = facts.st_size, facts.st_mtime
    digest = hashlib.sha256(os.fsencode(repr(sorted((str(path), size) for path, size in sizes.items()))))
    for path in sorted(heapq.nlargest(_MOST_READ, written_at, key=written_at.__getitem__)):
        if open_databases.include(path):
            continue
        with contextlib.suppress(OSError), path.open("rb") as file:
            digest.update(file.read(_BYTES_OF_EACH))
    return digest.hexdigest()


async def of_tree(directory: Path) -> str:
    paths: Iterable[Path]
    try:
        trees, paths = await changes.uncommitted(directory)
    except (RelayError, OSError):
        trees, paths = [], _walk(directory)
    return fingerprint("tree", str(directory), trees, await asyncio.to_thread(_of_files, paths))
