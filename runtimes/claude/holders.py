"""Which processes have a Claude Code session. It takes no lock, but it lists them."""

import asyncio
import contextlib
import os
import signal
from dataclasses import dataclass

import psutil
from pydantic import TypeAdapter, ValidationError

from runtimes.base import Blocked, Cause, Terminal
from runtimes.claude import options
from runtimes.process import identity_of, is_leftover, marker_of
from runtimes.program import Program
from runtimes.restrictions import Restrictions
from runtimes.turns import open_elsewhere

_EXIT_SECONDS = 15


@dataclass(frozen=True, slots=True)
class Holder:
    pid: int | None = None  # a background session that is not running has none
    sessionId: str = ""
    cwd: str = ""
    status: str = ""

    @property
    def outlived_its_relay(self) -> bool:
        return bool(self.pid and is_leftover(self.pid, self.sessionId))

    def as_terminal(self) -> Terminal:
        """Another relay's process is not a terminal to end."""
        state = self.status if self.status in ("idle", "waiting") else "busy"
        with contextlib.suppress(psutil.Error):
            if self.pid and not marker_of(psutil.Process(self.pid)):
                return Terminal(identity_of(self.pid), state)
        return Terminal(state=state)


def _is_alive(pid: int) -> bool:
    """Claude still lists one that is exiting, or that has not been reaped."""
    try:
        return bool(psutil.Process(pid).cmdline())
    except psutil.NoSuchProcess:
        return False
    except psutil.AccessDenied:
        return True


async def of(program: Program, reference: str) -> list[Holder]:
    printed = await program.output("agents", "--json")
    try:
        listed = TypeAdapter(list[Holder]).validate_json(printed)
    except ValidationError:
        raise program.broken(f"for `agents --json` it printed {printed.strip()[:80]!r}, which is no list") from None
    found = [holder for holder in listed if holder.sessionId == reference and holder.pid and _is_alive(holder.pid)]
    for given in options_of(found):  # every look at a session's terminals comes through here
        options.RESTRICTIONS.add(reference, given)
    return found


def options_of(found: list[Holder]) -> list[Restrictions]:
    return [given for holder in found if holder.pid and (given := options.of_terminal(holder.pid)) is not None]


def taken(holder: Holder) -> Blocked:
    return open_elsewhere(holder.as_terminal())


async def end(terminal: Terminal) -> None:
    """SIGTERM lets Claude store what it has. It is never followed by SIGKILL, since the process is the user's."""
    pid = int(terminal.id.partition(".")[0])
    if identity_of(pid) == terminal.id:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGTERM)
    for _ in range(_EXIT_SECONDS * 10):
        if identity_of(pid) != terminal.id:
            return
        await asyncio.sleep(0.1)
    raise Blocked(Cause.BUSY, f"The terminal has not ended within {_EXIT_SECONDS} seconds. Fork, or quit it there.")
