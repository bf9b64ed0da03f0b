"""What comes before an attach, for the CLI and the page alike: finding the session and the channel.

Nothing here resumes a session.
"""

import os
import shlex
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from platforms.base import ChannelInfo, Message, Platform, RateLimited, ReadsHistory, Refused, TellsTime, Unreachable
from relay.bridge.sessions.discovery import list_sessions
from relay.bridge.workspace.roots import check_exists
from relay.errors import RelayError, UsageError
from runtimes.base import HidesOptions, KeepsRestrictions, Runtime, SessionInfo, abilities_of

_TIE_SECONDS = 1  # Codex keeps only whole seconds
PREFERRED_RUNTIME = "codex"  # scripts that name no runtime rely on getting it


@dataclass(frozen=True, slots=True)
class FoundChannel:
    channel: ChannelInfo
    earlier: list[Message] = field(default_factory=list)
    prefix: str = "/agent"
    clock: Callable[[], float | None] = lambda: None  # its platform's


async def choose(runtimes: Mapping[str, Runtime], written: str | None) -> tuple[str, SessionInfo]:
    """By its id or a unique beginning of it; with None, the newest in this directory. Also names its runtime."""
    listing, here = await list_sessions(runtimes), Path.cwd()
    listing.check_any_was_asked(runtimes)
    if written is None:
        matches = [each for each in listing.sessions if Path(each.directory).resolve() == here]
    else:
        matches = [each for each in listing.sessions if each.id.lower().startswith(written.lower())]
    matches = [each for each in matches if each.runtime == PREFERRED_RUNTIME] or matches
    matches = [each for each in matches if each.id == written] or matches
    asked = [name for name in runtimes if name not in listing.missing | listing.broken]
    unasked = "".join(f" {problem}" for problem in listing.broken.values())
    if written and len(matches) > 1:
        raise RelayError(f"{len(matches)} sessions begin with '{written}'. Give more of the id from `relay sessions`.")
    if not matches and not written:
        raise RelayError(_none_in(here) + unasked)
    # A runtime may have sessions that it does not list.
    name, reference = (matches[0].runtime, matches[0].id) if matches else (PREFERRED_RUNTIME, str(written))
    if not matches and len(asked) == 1:
        name = asked[0]
    elif name not in asked:
        raise RelayError(f"No agent has such a session. `relay sessions` lists the ones that there are.{unasked}")
    return await _validated(runtimes, name, reference)


async def choose_here(runtimes: Mapping[str, Runtime]) -> tuple[str, SessionInfo]:
    """The session whose shell this is, else the newest in this directory, whichever agent has it."""
    named = {name: os.environ.get(abilities_of(each).session_variable, "") for name, each in runtimes.items()}
    if len(own := {name: reference for name, reference in named.items() if reference}) == 1:
        return await _validated(runtimes, *own.popitem())
    listing, here = await list_sessions(runtimes), Path.cwd()
    listing.check_any_was_asked(runtimes)
    # An agent that was started from another's shell has both their variables.
    matches = [each for each in listing.sessions if each.id in own.values()]
    if not (matches := matches or [each for each in listing.sessions if Path(each.directory).resolve() == here]):
        raise RelayError(_none_in(here))
    if len(tied := [each for each in matches if matches[0].updated_at - each.updated_at < _TIE_SECONDS]) > 1:
        choices = "".join(f"\n  relay attach --here --session {each.id}   # {each.runtime}" for each in tied[:5])
        raise RelayError(f"{len(tied)} sessions here are equally recent. Run one of:{choices}")
    return await _validated(runtimes, matches[0].runtime, matches[0].id)


def _none_in(directory: Path) -> str:
    return f"No session has {directory} as its directory. `relay sessions` shows where each one is."


async def _validated(runtimes: Mapping[str, Runtime], name: str, reference: str) -> tuple[str, SessionInfo]:
    runtime = runtimes[name]
    remark = await runtime.note_terminal(reference, is_attaching=True) if isinstance(runtime, KeepsRestrictions) else ""
    info = await runtime.validate(reference)
    check_exists(info.directory, info.directory)
    return name, replace(
        info, directory=str(Path(info.directory).resolve()), warning=f"{info.warning} {remark}".strip()
    )


async def with_stated_options(runtime: Runtime, info: SessionInfo, written: str) -> SessionInfo:
    if not isinstance(runtime, HidesOptions):
        raise UsageError("Leave out --terminal-options: it is only for pi, which hides its options from the relay.")
    try:
        words = shlex.split(written)
    except ValueError as error:
        raise UsageError(f"--terminal-options cannot be read: {error}. Write them as you would in a shell.") from None
    await runtime.state_options(info.reference, words)
    return replace(await runtime.validate(info.reference), directory=info.directory)


def real_directory(written: str) -> str:
    path = os.path.expanduser(written.strip())  # noqa: PTH111 (Path.expanduser raises for an unknown user)
    if not Path(path).is_absolute():
        raise UsageError(f"'{written}' is not a full path. Begin it with / or ~/.")
    if not os.path.isdir(path):  # noqa: PTH112 (Path.is_dir raises for a long name)
        raise UsageError(f"'{written}' is not a directory on this machine. Check its spelling, or create it.")
    return str(Path(path).resolve())


async def find_channel(
    platform: Platform | None, written: str, rest: str, known: str | None, *, with_history: bool = False
) -> FoundChannel:
    """`known` is the channel's id if that needs no look-up. Without it or with history, there must be a platform."""
    if not platform:
        assert known
        return FoundChannel(ChannelInfo(known, "", "The channel was not checked, since there are no tokens here."))
    try:
        info = await platform.find_channel(rest)
        earlier = []
        if with_history:
            if not isinstance(platform, ReadsHistory):
                raise Refused("Its platform cannot read earlier messages. Leave out --replay-existing")
            earlier = await platform.history(info.id, 0, [])
        found = FoundChannel(info, earlier, platform.command)
        return replace(found, clock=platform.now) if isinstance(platform, TellsTime) else found
    except Refused as refusal:
        raise RelayError(f"Cannot attach to {written}. {refusal}.") from None
    except (Unreachable, RateLimited) as error:
        if with_history or not known:
            raise RelayError(f"Cannot look up {written}: {error}. Try again, or give its id.") from None
        return FoundChannel(ChannelInfo(known, "", f"The channel was not checked: {error}."))
