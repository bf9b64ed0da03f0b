"""Makes fingerprints of what a turn has achieved: the state of its files, its test results and its failures.

The hub compares them to tell whether agents are making progress. Only what the bridge sees counts, never an agent's
word alone.
"""

import contextlib
import hashlib
import re
from collections.abc import Iterable
from pathlib import Path

from relay.bridge.checkpoints.checkpoint import Checkpoint, Reason
from runtimes.base import Ran

_OUTPUT_CHARS = 2_000  # Only the end of a command's output is looked at.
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


def of_checkpoint(directory: Path, checkpoint: Checkpoint) -> str:
    """Fingerprint a directory's content. Touching a file, or writing it back unchanged, makes no difference."""
    large = sorted(
        (path, row.version) for path, row in checkpoint.manifest.left_out.items() if row.reason == Reason.TOO_LARGE
    )
    return fingerprint("tree", str(directory), checkpoint.tree, large)


def of_files(directory: Path, paths: Iterable[str]) -> str:
    """Fingerprint some files by their names and sizes. This is for a directory that has no checkpoints."""
    sizes = {}
    for path in paths:
        with contextlib.suppress(OSError):
            sizes[path] = (directory / path).lstat().st_size
    return fingerprint("files", str(directory), sizes)
