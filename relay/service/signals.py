"""Turn signals into events for `relay serve` and `relay bridge`."""

import asyncio
import contextlib
import os
import signal
import sys
from typing import TYPE_CHECKING

from relay.common import tasks
from relay.common.text import count, duration
from relay.config.state_folder import RELOAD, STOP_WITH_AGENTS
from relay.user_service.notify import Notifier

if TYPE_CHECKING:
    from relay.bridge.worker import Bridge

_SECOND_CTRL_C_SECONDS = 3


class Signals:
    """The first SIGTERM or SIGINT sets `stopping`, and a second sets `stop_agents`. Under systemd, SIGHUP reloads."""

    def __init__(self, notifier: Notifier, *, leaves_agents_running: bool = True) -> None:
        self.stopping = asyncio.Event()
        self.stop_agents = asyncio.Event()
        self.reload_wanted = asyncio.Event()
        self.restarting = False
        self.is_service = notifier.is_service
        self._is_from_keyboard = False
        if not leaves_agents_running:
            self.stop_agents.set()
        loop = asyncio.get_running_loop()
        for number in (signal.SIGTERM, signal.SIGINT):
            loop.add_signal_handler(number, self._stop, number)
        loop.add_signal_handler(STOP_WITH_AGENTS, self.stop_with_agents)
        loop.add_signal_handler(RELOAD, self.reload_wanted.set)
        if notifier.is_service:  # Outside systemd, SIGHUP means that the terminal has closed.
            loop.add_signal_handler(signal.SIGHUP, self.reload_wanted.set)
        elif signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # `nohup` ignores it.
            loop.add_signal_handler(signal.SIGHUP, self.stopping.set)

    def _stop(self, number: int) -> None:
        if self.stopping.is_set() and not self.restarting:
            self.stop_agents.set()
        self.restarting = False
        self._is_from_keyboard = number == signal.SIGINT
        self.stopping.set()

    def stop_with_agents(self) -> None:
        self.restarting = False
        self.stop_agents.set()
        self.stopping.set()

    def restart(self) -> bool:
        """Stop with the status that makes systemd start the service again. Return False if it is not systemd's."""
        if self.is_service and not self.stopping.is_set():
            self.restarting = True
            self.stopping.set()
        return self.is_service

    async def drain(self, bridge: "Bridge", grace: float) -> None:
        """Drain the bridge. After a Ctrl-C, leave time for a second one if turns would go on."""
        await bridge.drain(grace, self.stop_agents)
        if self._is_from_keyboard and (turns := bridge.outliving_turns) and not self.stop_agents.is_set():
            limit = bridge.sessions.keepers.unattended_seconds if bridge.sessions.keepers else 0
            text = (
                f"\n{count(turns, 'running turn')} will go on for up to {duration(limit)}, "
                "and be rejoined when you start the relay again.\n"
                f"To stop the agents too, press Ctrl-C again within {_SECOND_CTRL_C_SECONDS} seconds.\n"
            )
            with contextlib.suppress(OSError):  # The Ctrl-C may have ended the program that read the output.
                os.write(sys.stdout.fileno(), text.encode())
            if await tasks.wait_for(self.stop_agents, _SECOND_CTRL_C_SECONDS):
                await bridge.drain(0, self.stop_agents)
