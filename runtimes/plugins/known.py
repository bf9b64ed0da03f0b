"""Remember on disk which terminals were connected, so that a relay that has just started does not overlook them."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from runtimes.plugins.address import write_privately
from runtimes.system import identity_of


@dataclass(frozen=True, slots=True)
class KnownTerminal:
    """A process that had a session open when its plugin was last heard."""

    reference: str
    pid: int
    identity: str


class KnownTerminals:
    """The file of one runtime. Only the relay that listens on the socket writes to it."""

    def __init__(self, folder: Path, runtime: str) -> None:
        self._file = folder / f"{runtime}.known"

    def alive(self) -> list[KnownTerminal]:
        """Return the terminals whose processes are still running, in the order in which they first connected."""
        try:
            known = [KnownTerminal(**entry) for entry in json.loads(self._file.read_text())]
        except (FileNotFoundError, ValueError, TypeError):  # a power cut can damage it, but ends the terminals too
            return []
        return [terminal for terminal in known if identity_of(terminal.pid) == terminal.identity]

    def add(self, terminal: KnownTerminal) -> None:
        known = self.alive()
        self._write(known if terminal in known else [*known, terminal])

    def remove(self, terminal: KnownTerminal) -> None:
        self._write([each for each in self.alive() if each != terminal])

    def _write(self, terminals: list[KnownTerminal]) -> None:
        write_privately(self._file, json.dumps([asdict(terminal) for terminal in terminals]))


def pids_of_every_runtime(folder: Path) -> set[int]:
    """Return the live terminals that have connected to any of the folder's sockets."""
    return {each.pid for file in folder.glob("*.known") for each in KnownTerminals(folder, file.stem).alive()}
