"""`relay open` takes a session back from chat, and resumes it in this terminal."""

import contextlib
import os
import shlex
import sys
import time
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

import typer

from relay.cli import output, unattended
from relay.cli.app import ConfigOption, HubOption, app, load, open_store
from relay.errors import RelayError

if TYPE_CHECKING:
    from relay.config.state_folder import StateFolder
    from relay.installation.installation import Installation
    from relay.protocol.http import OwnBinding
    from relay.protocol.messages import SessionSpec
    from runtimes.base import Runtime

_OPEN_ALREADY = "Another terminal has the session, and two could branch its history. Use that one, or quit it."
_THREADS_HAVE_THEIR_OWN = (
    "This is the attached session. Each thread has its own: give the number of one of its messages, "
    "as in `relay open 14`."
)


@app.command("open")
def open_in_terminal(
    name: Annotated[
        str | None,
        typer.Argument(
            help="An agent's name or channel, a worktree's branch, or the number of a message in a thread.  "
            "[default: the session in this directory]"
        ),
    ] = None,
    only_print: Annotated[bool, typer.Option("--print", help="Only print the command that resumes it.")] = False,
    hub: HubOption = None,
    config: ConfigOption = None,
) -> None:
    """Resume an attached session in this terminal. A running turn finishes first."""
    import asyncio

    from relay.bridge.sessions.pool import SessionPool
    from relay.bridge.workspace.roots import check_exists
    from relay.cli import open_choice
    from relay.protocol.messages import SessionSpec
    from runtimes.base import AtTheDesk

    installation = load()
    chosen = open_choice.choose(installation, name)
    if not chosen.session:
        raise RelayError(f"The session of {chosen.name} is new, and has had no turn yet. Send it a message first.")
    runtime = installation.runtime(chosen.runtime)
    if not isinstance(runtime, AtTheDesk):
        raise RelayError(f"The relay knows no resume command for {chosen.runtime}. `relay status --json` has the id.")
    if installation.hub_addresses:
        # The hub is not trusted to say where a program starts, so the directory comes from the session itself.
        sessions = SessionPool(
            {chosen.runtime: runtime}, installation.bridge_workspace(), release_after=0, max_processes=1
        )
        chosen = replace(chosen, directory=asyncio.run(sessions.validate(chosen.runtime, chosen.session)).directory)
    assert chosen.session
    check_exists(chosen.directory, chosen.directory)
    command = asyncio.run(runtime.resume_command(chosen.session))
    if chosen.has_thread_sessions:
        print(_THREADS_HAVE_THEIR_OWN, file=sys.stderr)
    if only_print:
        output.say(f"cd {shlex.quote(chosen.directory)} && {shlex.join(command)}")
        return
    state = installation.bridge_state if installation.hub_addresses else installation.state
    _wait_until_released(runtime, SessionSpec(chosen.runtime, chosen.directory, chosen.session), state)
    _announce(installation, chosen.runtime, chosen.session)
    command = asyncio.run(runtime.resume_command(chosen.session))  # The last turn may have changed its mode.
    os.chdir(chosen.directory)
    os.execve(command[0], command, os.environ | {"PWD": chosen.directory})


def own_bindings(installation: "Installation") -> "list[OwnBinding]":
    """Return the bindings whose sessions are on this machine."""
    from relay.cli.clients import remote_hub
    from relay.hub.bindings import status
    from relay.protocol.messages import LOCAL_BRIDGE

    if installation.hub_addresses:
        return list(remote_hub.hello(installation).bindings)
    with open_store(installation) as store:
        return store.run_now(status.on_bridge, LOCAL_BRIDGE)


def _announce(installation: "Installation", runtime: str, reference: str) -> None:
    """Tell the session's channels that it is now open in a terminal."""
    from relay.cli.clients import remote_hub
    from relay.hub.admin import opening
    from relay.hub.core.access import LOCAL_OPERATOR
    from relay.protocol import http
    from relay.protocol.messages import LOCAL_BRIDGE

    if installation.hub_addresses:
        # The session has been released already, so a failure here must not keep it from the person.
        with contextlib.suppress(RelayError):
            remote_hub.call(installation, "opened", http.Opened(runtime, reference), type(None))
        return
    with open_store(installation) as store:
        store.run_now(opening.announce, LOCAL_OPERATOR, LOCAL_BRIDGE, runtime, reference)


def _wait_until_released(runtime: "Runtime", spec: "SessionSpec", state: "StateFolder") -> None:
    """Reserve the session for this terminal, and wait until the relay has let go of it."""
    import asyncio

    from relay.bridge.sessions.locks import SessionLock
    from runtimes.base import TakesOver

    lock = SessionLock(spec)
    began = time.monotonic()

    def has_a_turn() -> bool:
        """Ask the runtime whether a turn is running. A turn that outlived its relay holds no lock."""
        holder = asyncio.run(runtime.terminal_on(spec.reference or "")) if isinstance(runtime, TakesOver) else None
        if holder and holder.id:
            raise RelayError(_OPEN_ALREADY)
        return bool(holder and holder.state != "idle")

    if lock.is_reserved_for_terminal(runtime):
        raise RelayError(_OPEN_ALREADY)
    has_explained = False
    lock.reserve_for_terminal()
    while not lock.take() or has_a_turn():
        if not has_explained and time.monotonic() - began > 2:
            has_explained = True
            print("Waiting for the running turn to end. Ctrl-C leaves the session in chat.", file=sys.stderr)
            if left_behind := unattended.describe(state):
                print(left_behind, file=sys.stderr)
        time.sleep(0.3)
        lock.reserve_for_terminal()
    lock.reserve_for_terminal()
    lock.release()
