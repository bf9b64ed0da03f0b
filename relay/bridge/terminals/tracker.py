"""Follows every open terminal on this machine, through the runtimes that can see them."""

import asyncio
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from relay.bridge.sessions.pool import SessionPool
from relay.common import tasks
from relay.common.redact import hide_session
from runtimes.base import OpenTerminal, SeesTerminals


class TerminalTracker:
    def __init__(self, sessions: SessionPool, folder: Path) -> None:
        self._sessions = sessions
        self._folder = folder
        self._by_runtime: dict[str, Sequence[OpenTerminal]] = {}

    async def run(self) -> None:
        """Observe the terminals until cancelled."""
        self._folder.mkdir(mode=0o700, exist_ok=True)
        async with asyncio.TaskGroup() as group:
            for name, runtime in self._sessions.runtimes.items():
                if isinstance(runtime, SeesTerminals):
                    observe = partial(runtime.observe_terminals, self._folder, partial(self._on_change, name))
                    group.create_task(tasks.supervised(f"{name}'s terminals", observe))

    def _on_change(self, runtime: str, terminals: Sequence[OpenTerminal]) -> None:
        for terminal in terminals:
            hide_session(terminal.reference)
        self._by_runtime[runtime] = terminals
