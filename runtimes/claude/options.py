"""Read the options of `claude` that can restrict a session. Its mode is in the session's own file."""

import contextlib

import psutil

from runtimes import restrictions
from runtimes.process import marker_of
from runtimes.restrictions import Option, Restrictions

_OPTIONS = (
    Option("--disallowedTools", ("--disallowed-tools",), takes="several", adds_up=True, is_shown=True),
    Option("--tools", takes="several", is_shown=True),
    Option("--agent", is_shown=True),
    Option("--agents", names_a_file=True),
    Option("--settings", names_a_file=True),  # which can have deny rules, hooks and a sandbox
    Option("--setting-sources", is_shown=True),
    Option("--plugin-dir", adds_up=True, names_a_file=True),
    Option("--plugin-url", adds_up=True),
    Option("--mcp-config", takes="several", names_a_file=True),
    Option("--system-prompt"),
    Option("--append-system-prompt"),
    Option("--system-prompt-file", names_a_file=True),
    Option("--append-system-prompt-file", names_a_file=True),
    Option("--restricted", takes="nothing"),
    Option("--safe-mode", takes="nothing"),
    Option("--bare", takes="nothing"),
    Option("--strict-mcp-config", takes="nothing"),
    Option("--disable-slash-commands", takes="nothing"),
    Option("--no-chrome", takes="nothing"),
)
RESTRICTIONS = restrictions.Store("claude", _OPTIONS)


def of_terminal(pid: int) -> Restrictions | None:
    """Return the process's restrictions, or None if it has gone or a relay started it."""
    with contextlib.suppress(psutil.Error):
        process = psutil.Process(pid)
        if not marker_of(process):
            given = restrictions.given_to(process, _OPTIONS)
            if "--strict-mcp-config" not in given:  # without it, --mcp-config only adds servers
                given.pop("--mcp-config", None)
            return given
    return None
