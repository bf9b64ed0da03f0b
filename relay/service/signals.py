"""What the signals mean to `relay serve` and `relay bridge`."""

import asyncio
import signal

from relay.systemd.notify import Notifier


class Signals:
    def __init__(self, notifier: Notifier) -> None:
        self.stopping, self.hurry, self.reloading = asyncio.Event(), asyncio.Event(), False
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, self._stop)
        if notifier.is_service:  # by hand, SIGHUP is a terminal that has closed
            asyncio.get_running_loop().add_signal_handler(signal.SIGHUP, self._reload)

    def _stop(self) -> None:
        (self.hurry if self.stopping.is_set() else self.stopping).set()

    def _reload(self) -> None:
        self.reloading = True
        self.stopping.set()
