"""A runtime in the test's own process that listens for its plugin, as it does in a bridge."""

import asyncio
import contextlib

from tests.support.loopback import until


class Observer:
    """Runs `observe_terminals`, and keeps the latest list."""

    def __init__(self, runtime, folder):
        self.terminals = []
        self._task = asyncio.create_task(runtime.observe_terminals(folder, self._on_change))

    def _on_change(self, terminals):
        self.terminals = list(terminals)

    async def sees(self, *states):
        await until(lambda: [terminal.state for terminal in self.terminals] == list(states))

    async def stop(self):
        self._task.cancel()
        with contextlib.suppress(asyncio.CancelledError):
            await self._task


class Person:
    """Someone in chat, who answers only when the test says so. It serves as `Extras.ask` and as an onlooker."""

    def __init__(self):
        self.shown = []
        self.asked = []  # each is a request and the future of its answer, which is cancelled if it is withdrawn

    async def __call__(self, request):
        self.asked.append((request, answer := asyncio.Future()))
        return await answer

    async def show(self, turn):
        self.shown.append(turn)

    async def ask(self, turn, request):
        self.shown.append(turn)
        return await self(request)

    async def request(self, number=1):
        await until(lambda: len(self.asked) >= number)
        return self.asked[number - 1]
