"""Show a Claude Code session's turns to an onlooker, and put its terminal's requests to them."""

import asyncio
from dataclasses import replace

from runtimes import past
from runtimes.base import Onlooker, PastTurn
from runtimes.claude import options, terminals
from runtimes.claude.history import SessionFile
from runtimes.plugins.registry import TerminalRegistry

_FILE_LAG_SECONDS = 1


def _waits_at_the_desk(reference: str) -> bool:
    """Return whether a terminal of the session is showing a dialog, and record the terminal's restrictions."""
    entries = [entry for entry in terminals.entries() if entry.session_id == reference]
    for entry in entries:
        options.RESTRICTIONS.add(reference, options.of_terminal(entry.pid) or {})
    return any(terminals.as_open_terminal(entry).state == "waiting" for entry in entries)


async def watch(registry: TerminalRegistry, stored: SessionFile, reference: str, onlooker: Onlooker) -> None:
    async def latest_turn() -> PastTurn | None:
        turns = await asyncio.to_thread(stored.recent, 1)
        if turns and turns[-1].ended_at:  # either background work is asking, or the new turn is not in the file yet
            await asyncio.sleep(_FILE_LAG_SECONDS)
            turns = await asyncio.to_thread(stored.recent, 1)
        return turns[-1] if turns else None

    forwarding = asyncio.create_task(registry.forward_requests(reference, onlooker, latest_turn))
    try:
        waited_before = False
        async for latest in past.follow(stored.file, stored.recent):
            running = past.running_in_terminal(latest)
            is_asked_in_chat = any(terminal.report.requests for terminal in registry.on(reference))
            waits = bool(running) and not is_asked_in_chat and await asyncio.to_thread(_waits_at_the_desk, reference)
            for turn in latest:
                # A dialog shows a moment before the mod offers it, so it must be seen twice.
                await onlooker.show(replace(turn, waiting=waits and waited_before and turn is running))
            waited_before = waits
    finally:
        forwarding.cancel()
