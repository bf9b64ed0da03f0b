"""Makes fingerprints of what a turn has achieved: the state of its files, its test results and its failures.

The hub compares them to tell whether agents are making progress. Only what the bridge sees counts, never what an agent
says.
"""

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

_MAX_FILES_LISTED = 200_000
_MAX_FILES_READ = 2_000
_BYTES_READ_PER_FILE = 2**18
_OUTPUT_CHARS = 2_000  # Only the end of a command's output is looked at.
_SKIPPED_FOLDERS = (".git", FOLDER, "node_modules", "__pycache__")
_RUNS_TESTS = re.compile(r"\b(pytest|unittest|tests?|jest|vitest|mocha|rspec|ctest|tox|nox|phpunit|check)\b")
_TEST_COUNT = re.compile(r"(?i)\b\d{1,9} (?:tests? )?(?:passed|failed|passing|failing|errors?|failures?|skipped)\b")
_QUOTED = re.compile(r""""[^"]*+"|'[^']*+'""")
# These commands only print or look around, so neither their success nor their failure is evidence.
_TRIVIAL_COMMAND = re.compile(r"\s*((echo|printf|cat|ls|grep|rg|find|sed|head|tail|git|cd|true|false|exit)\b.*)?")


def fingerprint(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode(errors="replace")).hexdigest()[:16]


def of_failure(message: str) -> str:
    """Fingerprint an error. Words with digits are left out, since times, ports and addresses differ at each try."""
    return fingerprint("failure", re.sub(r"\w*\d\w*", "", message[-_OUTPUT_CHARS:]).split())


def of_command(ran: Ran) -> str | None:
    """Fingerprint a shell command that ran tests or failed. Return None for any other."""
    parts = re.split(r"[;&|\n]", _QUOTED.sub("", ran.command))
    commands = " ".join(part for part in parts if not _TRIVIAL_COMMAND.fullmatch(part))
    if not commands:
        return None
    if _RUNS_TESTS.search(commands):
        counts = _TEST_COUNT.findall(ran.output[-_OUTPUT_CHARS:])
        if counts or not ran.failed:
            return fingerprint("tests", ran.failed, counts)
    return of_failure(ran.output) if ran.failed else None


async def of_tree(directory: Path) -> str:
    """Fingerprint a directory by its commit and its uncommitted files. Where git cannot tell, use all of its files."""
    paths: Iterable[Path]
    try:
        trees, paths = await changes.uncommitted(directory)
    except (RelayError, OSError):
        trees, paths = [], _walk(directory)
    return fingerprint("tree", str(directory), trees, await asyncio.to_thread(_hash_files, paths))


def _walk(directory: Path) -> Iterator[Path]:
    """Yield the project's files in a fixed order, without its virtual environments, dependencies and caches."""
    for folder, subfolders, names in os.walk(directory):
        if "pyvenv.cfg" in names:
            subfolders.clear()
            continue
        subfolders[:] = sorted(name for name in subfolders if name not in _SKIPPED_FOLDERS)
        yield from (Path(folder, name) for name in sorted(names))


def _hash_files(paths: Iterable[Path]) -> str:
    """Hash files by name, size and content, so that touching a file or writing it back unchanged makes no difference.

    In a large tree only the most recently written files are read, since a turn's work is among those.
    """
    sizes: dict[Path, int | None] = {}
    written_at: dict[Path, float] = {}
    for path in itertools.islice(paths, _MAX_FILES_LISTED):
        sizes[path] = None
        with contextlib.suppress(OSError):
            status = path.lstat()
            if stat.S_ISREG(status.st_mode):
                sizes[path] = status.st_size
                written_at[path] = status.st_mtime
    listing = sorted((str(path), size) for path, size in sizes.items())
    digest = hashlib.sha256(os.fsencode(repr(listing)))
    newest = heapq.nlargest(_MAX_FILES_READ, written_at, key=lambda path: written_at[path])
    for path in sorted(newest):
        if open_databases.contains(path):
            continue
        with contextlib.suppress(OSError), path.open("rb") as file:
            digest.update(file.read(_BYTES_READ_PER_FILE))
    return digest.hexdigest()
