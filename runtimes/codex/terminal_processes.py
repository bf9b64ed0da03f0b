"""Find Codex's terminal programs. The daemon does not say which of its sessions a terminal still shows."""

import contextlib
from dataclasses import dataclass
from pathlib import Path

import psutil

from runtimes import restrictions
from runtimes.codex.home import codex_home

_OTHER_COMMANDS = frozenset({"app-server", "exec", "mcp-server"})


@dataclass(frozen=True, slots=True)
class TerminalProcess:
    """A running `codex` that uses the same home as the relay."""

    process: psutil.Process
    directory: Path
    arguments: tuple[str, ...]

    def fits(self, reference: str, directory: str) -> bool:
        """Return whether the terminal was started for this session, or in the session's directory."""
        return reference in self.arguments or self.directory == Path(directory).resolve()


def find() -> list[TerminalProcess]:
    """Return the terminal programs that are running now."""
    home = codex_home().resolve()
    found = []
    for process in restrictions.terminals_named("codex"):
        with contextlib.suppress(psutil.Error):
            arguments = tuple(process.cmdline()[1:])
            if _OTHER_COMMANDS.isdisjoint(arguments) and codex_home(process.environ()).resolve() == home:
                found.append(TerminalProcess(process, Path(process.cwd()), arguments))
    return found
