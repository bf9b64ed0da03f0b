"""Find the processes that have a Claude Code session open. Claude Code takes no lock, but it can list them."""

import asyncio
import contextlib
import json
import os
import signal

import psutil

from runtimes.base import Blocked, Cause, Terminal
from runtimes.claude import commands, options
from runtimes.claude.records import PARSER
from runtimes.claude.records.cli import RunningAgent
from runtimes.process import marker_of
from runtimes.program import Program
from runtimes.records import Malformed
from runtimes.restrictions import Restrictions
from runtimes.system import identity_of
from runtimes.turns import open_elsewhere

_EXIT_SECONDS = 15


def as_terminal(holder: RunningAgent) -> Terminal:
    """Describe the process. One that a relay started gets no id, because it is not a terminal to take over."""
    state = holder.status if holder.status in ("idle", "waiting") else "busy"
    with contextlib.suppress(psutil.Error):
        if holder.pid and not marker_of(psutil.Process(holder.pid)):
            return Terminal(identity_of(holder.pid), state)
    return Terminal(state=state)


def _is_alive(pid: int) -> bool:
    """Return whether the process is running. Claude still lists one that is exiting or has not been reaped."""
    try:
        return bool(psutil.Process(pid).cmdline())
    except psutil.NoSuchProcess:
        return False
    except psutil.AccessDenied:
        return True


async def find(program: Program, reference: str) -> list[RunningAgent]:
    """Return the live processes that have the session open, and record their restrictions."""
    printed = await program.output("agents", "--json")
    try:
        listed = PARSER.parse_list(RunningAgent, json.loads(printed), "agents --json")
    except ValueError:
        raise program.broken(f"for `agents --json` it printed {printed.strip()[:80]!r}, which is no list") from None
    except Malformed as error:
        raise program.broken(error) from None
    holders = [agent for agent in listed if agent.session_id == reference and agent.pid and _is_alive(agent.pid)]
    for restrictions in restrictions_of(holders):  # every check for a session's terminals comes through here
        options.RESTRICTIONS.add(reference, restrictions)
    return holders


def restrictions_of(holders: list[RunningAgent]) -> list[Restrictions]:
    """Return the restrictions of each process that is a terminal."""
    seen = [options.of_terminal(holder.pid) for holder in holders if holder.pid]
    return [restrictions for restrictions in seen if restrictions is not None]


def held_by(holder: RunningAgent, why_not_shared: str = "") -> Blocked:
    """Return the error for a session that this process has open."""
    terminal = as_terminal(holder)
    sentences = [open_elsewhere(terminal).problem.message, why_not_shared]
    if holder.pid and terminal.id:
        sentences.append(commands.take_over_remark(holder.pid))
    return Blocked(Cause.BUSY, " ".join(filter(None, sentences)), terminal)


async def end(terminal: Terminal) -> None:
    """End a terminal with SIGTERM, which lets Claude store what it has.

    SIGKILL never follows, because the process is the user's.
    """
    pid = int(terminal.id.partition(".")[0])
    if identity_of(pid) == terminal.id:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGTERM)
    for _ in range(_EXIT_SECONDS * 10):
        if identity_of(pid) != terminal.id:
            return
        await asyncio.sleep(0.1)
    raise Blocked(Cause.BUSY, f"The terminal has not ended within {_EXIT_SECONDS} seconds. Fork, or quit it there.")
