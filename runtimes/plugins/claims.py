"""The file by which a plugin backs its claim to a session, for agents that keep no such record themselves.

Only a process that may write in the relay's private folder can make it. Reaching the socket is not enough.
"""

import hashlib
from pathlib import Path

from runtimes.plugins.address import address_file


def claim_file(folder: Path, runtime: str, pid: int, session: str) -> Path:
    """Return the file that says that this process has this session. `node.js` builds the same name."""
    digest = hashlib.sha256(session.encode(errors="replace")).hexdigest()
    return Path(f"{address_file(folder, runtime)}.{pid}.{digest}")


def remove_all(folder: Path, runtime: str) -> None:
    """Remove any claim that a killed terminal has left."""
    for file in folder.glob(f"{address_file(folder, runtime).name}.*.*"):
        file.unlink(missing_ok=True)
