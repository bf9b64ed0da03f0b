"""Find the session on this machine that an attach names, and check it. Nothing here resumes a session."""

import os
import shlex
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from relay.bridge.sessions.discovery import list_sessions
from relay.bridge.workspace.roots import check_exists
from relay.errors import RelayError, UsageError
from runtimes.base import HidesOptions, KeepsRestrictions, Runtime, SessionInfo, abilities_of

_TIE_SECONDS = 1  # Codex records only whole seconds.
_MAX_CHOICES = 5
PREFERRED_RUNTIME = "codex"  # Scripts that name no runtime rely on getting this one.


async def choose(runtimes: Mapping[str, Runtime], written: str | None) -> tuple[str, SessionInfo]:
    """Return the runtime's name and the session with this id, or with an id that begins so.

    If `written` is None, return the newest session in the current directory.
    """
    listing = await list_sessions(runtimes)
    listing.check_any_was_asked(runtimes)
    if written is None:
        matches = [each for each in listing.sessions if Path(each.directory).resolve() == Path.cwd()]
    else:
        matches = [each for each in listing.sessions if each.id.lower().startswith(written.lower())]
    matches = [each for each in matches if each.runtime == PREFERRED_RUNTIME] or matches
    matches = [each for each in matches if each.id == written] or matches
    if written and len(matches) > 1:
        raise RelayError(f"{len(matches)} sessions begin with '{written}'. Give more of the id from `relay sessions`.")
    if matches:
        return await _validate(runtimes, matches[0].runtime, matches[0].id)

    problems = "".join(f" {problem}" for problem in listing.broken.values())
    if not written:
        raise RelayError(_no_session_here() + problems)
    # A runtime may have sessions that it does not list, so the likeliest one is asked for this id.
    working = [name for name in runtimes if name not in listing.missing | listing.broken]
    name = working[0] if len(working) == 1 else PREFERRED_RUNTIME
    if name not in working:
        raise RelayError(f"No agent has such a session. `relay sessions` lists the ones that there are.{problems}")
    return await _validate(runtimes, name, written)


def sessions_of_this_shell(runtimes: Mapping[str, Runtime]) -> dict[str, str]:
    """Return, by runtime, the sessions that this shell's environment names. An agent sets that for its commands."""
    references = {name: os.environ.get(abilities_of(each).session_variable, "") for name, each in runtimes.items()}
    return {name: reference for name, reference in references.items() if reference}


async def choose_here(runtimes: Mapping[str, Runtime]) -> tuple[str, SessionInfo]:
    """Return the runtime's name and the session that runs this shell, or else the newest in the current directory."""
    own = sessions_of_this_shell(runtimes)
    if len(own) == 1:
        name, reference = own.popitem()
        return await _validate(runtimes, name, reference)
    listing = await list_sessions(runtimes)
    listing.check_any_was_asked(runtimes)
    # An agent that was started from another agent's shell has the variables of both.
    matches = [each for each in listing.sessions if each.id in own.values()]
    if not matches:
        matches = [each for each in listing.sessions if Path(each.directory).resolve() == Path.cwd()]
    if not matches:
        raise RelayError(_no_session_here())
    newest = matches[0]
    tied = [each for each in matches if newest.updated_at - each.updated_at < _TIE_SECONDS]
    if len(tied) > 1:
        lines = [f"\n  relay attach --here --session {each.id}   # {each.runtime}" for each in tied[:_MAX_CHOICES]]
        raise RelayError(f"{len(tied)} sessions here are equally recent. Run one of:{''.join(lines)}")
    return await _validate(runtimes, newest.runtime, newest.id)


async def with_stated_options(runtime: Runtime, info: SessionInfo, written: str) -> SessionInfo:
    """Record the options that the session's terminal was started with, and return what the session may do now."""
    if not isinstance(runtime, HidesOptions):
        raise UsageError("Leave out --terminal-options: it is only for pi, which hides its options from the relay.")
    try:
        words = shlex.split(written)
    except ValueError as error:
        raise UsageError(f"--terminal-options cannot be read: {error}. Write them as you would in a shell.") from None
    await runtime.state_options(info.reference, words)
    return replace(await runtime.validate(info.reference), directory=info.directory)


def _no_session_here() -> str:
    return f"No session has {Path.cwd()} as its directory. `relay sessions` shows where each one is."


async def _validate(runtimes: Mapping[str, Runtime], name: str, reference: str) -> tuple[str, SessionInfo]:
    """Check that the session and its directory exist, and record the restrictions of its terminal."""
    runtime = runtimes[name]
    remark = await runtime.note_terminal(reference, is_attaching=True) if isinstance(runtime, KeepsRestrictions) else ""
    info = await runtime.validate(reference)
    check_exists(info.directory, info.directory)
    directory = str(Path(info.directory).resolve())
    return name, replace(info, directory=directory, warning=f"{info.warning} {remark}".strip())
