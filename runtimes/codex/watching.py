"""Show a session's turns to an onlooker, and forward the requests of those that were typed in the terminal."""

import asyncio
import time
from functools import partial
from pathlib import Path

from runtimes import past
from runtimes.base import Onlooker
from runtimes.codex import rollout
from runtimes.codex.daemon import Daemon
from runtimes.codex.terminal_requests import Forwarder
from runtimes.codex.terminals import DaemonTerminals

_SAME_FILE_SECONDS = 120


async def watch(daemon: Daemon, reference: str, file: str, onlooker: Onlooker, terminals: DaemonTerminals) -> None:
    """Show the latest turns as they change.

    This returns now and then, to be called again, because undoing a turn moves the session to another file.
    """
    until = time.monotonic() + _SAME_FILE_SECONDS
    forwarder: Forwarder | None = None
    forwarding: asyncio.Task[None] | None = None
    try:
        async for latest in past.follow(Path(file), partial(rollout.recent, file)):
            for turn in latest:
                await onlooker.show(turn)
            typed = latest[-1] if latest and not latest[-1].is_from_chat else None
            is_forwarding = forwarding is not None and not forwarding.done()
            if typed and forwarder and forwarder.turn.id == typed.id:
                forwarder.turn = typed
                should_start = not is_forwarding and terminals.is_waiting(reference)  # the connection was lost
            else:
                # A sub-agent can ask after the turn that started it has ended.
                should_start = typed is not None and (typed.ended_at is None or terminals.is_waiting(reference))
            if typed and should_start:
                if forwarding:
                    forwarding.cancel()
                forwarder = Forwarder(reference, typed, onlooker)
                forwarding = asyncio.create_task(forwarder.run(daemon))
            elif not is_forwarding and (time.monotonic() > until or terminals.has_moved(reference, file)):
                return
    finally:
        if forwarding:
            forwarding.cancel()
