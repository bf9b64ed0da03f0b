"""Keep a queued `!relay attach --here` from taking effect twice.

Claude Code holds the command until its turn ends, so the plugin runs it at once, and cannot take it off the queue.
The second run must change nothing, since the owner may have detached the session in between.
"""

import contextlib
import hashlib
import time
from pathlib import Path

from relay.cli.attaching.options import AttachOptions
from relay.common.private_files import write_privately

_KEPT_SECONDS = 7 * 24 * 3600


class EarlyRun:
    """A file whose time says when this same command last attached this session during a turn."""

    def __init__(self, terminals: Path, reference: str, options: AttachOptions) -> None:
        self._file = terminals / "attached" / hashlib.sha256(f"{reference} {options}".encode()).hexdigest()

    def record(self) -> None:
        write_privately(self._file, "")
        for file in self._file.parent.iterdir():
            with contextlib.suppress(FileNotFoundError):
                if file.stat().st_mtime < time.time() - _KEPT_SECONDS:
                    file.unlink()

    def happened_since(self, queued_at: float) -> bool:
        return self._file.exists() and self._file.stat().st_mtime >= queued_at
