"""Writing a file that no other account can read, whole or not at all."""

import contextlib
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Gives an empty file beside it, which takes its place if the block ends well. A symlink stays one."""
    path = path.resolve()
    descriptor, fresh = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")  # with mode 0600
    os.close(descriptor)
    try:
        yield Path(fresh)
        Path(fresh).replace(path)
    finally:
        Path(fresh).unlink(missing_ok=True)


def write_privately(path: Path, text: str) -> None:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with replacing(path) as fresh:
        fresh.write_text(text, encoding="utf-8")
