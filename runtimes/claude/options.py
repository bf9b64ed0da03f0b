"""The options of `claude` that can restrict a session. Its mode is in the session's own file."""

import contextlib

import psutil

from runtimes import restrictions
from runtimes.process import marker_of
from runtimes.restrictions import Option, Restrictions

_OPTIONS = (
    Option("--disallowedTools", ("--disallowed-tools",), "several", adds_up=True, is_shown=True),
    Option("--tools", takes="several", is_shown=True),
    Option("--agent", is_shown=True),
    Option("--agents", names_a_file=True),
    Option("--settings", names_a_file=True),  # which can have deny rules, hooks and a sandbox
    Option("--setting-sources", is_shown=True),
    Option("--plugin-dir", adds_up=True, names_a_file=True),
    Option("--plugin-url", adds_up=True),
    Option("--mcp-config", takes="several", names_a_file=True),
    *(Option(name) for name in ("--system-prompt", "--append-system-prompt")),
    *(Option(name, names_a_file=True) for name in ("--system-prompt-file", "--append-system-prompt-file")),
    *(Option(name, takes="nothing") for name in ("--restricted", "--safe-mode", "--bare", "--strict-mcp-config")),
    *(Option(name, takes="nothing") for name in ("--disable-slash-commands", "--no-chrome")),
)
RESTRICTIONS = restrictions.Store("claude", _OPTIONS)


def of_terminal(pid: int) -> Restrictions | None:
    """Return the process's restrictions, or None if it has gone or a relay started it."""
    with contextlib.suppress(psutil.Error):
        if not marker_of(process := psutil.Process(pid)):
            given = restrictions.given_to(process, _OPTIONS)
            if "--strict-mcp-config" not in given:  # without which it only adds servers
                given.pop("--mcp-config", None)
            return given
    return None
