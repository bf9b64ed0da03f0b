"""Name the shell commands that a Claude Code terminal has running, since ending the terminal ends them too."""

import contextlib
from pathlib import Path

import psutil

from runtimes.turns import clipped

_MAX_NAMED = 5
_MAX_WORDS = 3  # enough to recognise a command. Its other arguments may be private


def _name_of(shell: psutil.Process) -> str:
    for child in shell.children():
        if words := child.cmdline()[:_MAX_WORDS]:
            name = " ".join([Path(words[0]).name, *words[1:]]).replace("`", "'")
            return f"`{clipped(' '.join(name.split()), 60)}`"
    return "a shell script"


def take_over_remark(pid: int) -> str:
    """Return a sentence on the commands that a take-over would end, or an empty text if there are none."""
    names = []
    with contextlib.suppress(psutil.Error):
        for child in psutil.Process(pid).children():
            with contextlib.suppress(psutil.Error):
                # The shell of each tool call loads a snapshot first. MCP servers and hooks do not.
                if any("/shell-snapshots/" in word for word in child.cmdline()):
                    names.append(_name_of(child))
    if len(names) > _MAX_NAMED:
        names[_MAX_NAMED:] = [f"and {len(names) - _MAX_NAMED} more"]
    return f"Taking over would end what it has running: {', '.join(names)}." if names else ""
