"""Turn signals into events for `relay serve` and `relay bridge`."""

import asyncio
import signal

from relay.systemd.notify import Notifier


class Signals:
    """The first SIGTERM or SIGINT sets `stopping`, and a second sets `hurry`. Under systemd, SIGHUP restarts."""

    def __init__(self, notifier: Notifier) -> None:
        self.stopping = asyncio.Event()
        self.hurry = asyncio.Event()
        self.reloading = False
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, self._stop)
        if notifier.is_service:  # Outside systemd, SIGHUP means that the terminal has closed.
            asyncio.get_running_loop().add_signal_handler(signal.SIGHUP, self._reload)

    def _stop(self) -> None:
        if self.stopping.is_set():
            self.hurry.set()
        self.stopping.set()

    def _reload(self) -> None:
        self.reloading = True
        self.stopping.set()
