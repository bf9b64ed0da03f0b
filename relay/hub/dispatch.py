"""The hub's side of the protocol."""

import asyncio
import contextlib
import time
from collections.abc import Iterator

from relay import protocol
from relay.errors import RelayError
from relay.hub import errands, files, leases, mirroring, prompt, results
from relay.hub.access import Policy
from relay.hub.names import Names, mentioned_in
from relay.protocol import ErrandResult, FileRef, HubUnavailable, Poll, Report, Start, Watch, Work
from relay.store.database import Store, StoreUnavailable, Topic, Transaction
from relay.store.tables import Command
from relay.supervise import wait_for
from runtimes.base import PastTurn

_POLL_SECONDS = leases.LEASE_SECONDS / 4


@contextlib.contextmanager
def _repeatable() -> Iterator[None]:
    try:
        yield
    except StoreUnavailable as error:
        raise HubUnavailable(str(error)) from None


class Dispatch:
    def __init__(self, store: Store, policy: Policy, names: Names) -> None:
        self.claiming = True  # False while the service stops
        self._store, self._policy, self._names = store, policy, names
        self._changed: dict[str, asyncio.Event] = {}

    async def poll(self, poll: Poll) -> Work:
        if poll.version != protocol.VERSION:
            raise RelayError(f"Upgrade the {'hub' if poll.version > protocol.VERSION else 'bridge'}: it is too old.")
        if poll.bridge not in self._changed:
            self._changed[poll.bridge] = self._store.watch(Topic.QUEUE)
        changed, deadline = self._changed[poll.bridge], time.monotonic() + _POLL_SECONDS
        while True:
            changed.clear()
            with _repeatable():
                work, due_in = await self._store.run(leases.serve, self._policy, poll, claiming=self.claiming)
            if work or not await wait_for(changed, min(due_in, deadline - time.monotonic())):
                return work

    async def start(self, start: Start) -> str | None:
        def begin(tx: Transaction) -> tuple[Command | None, list[str]]:
            command = results.start(tx, self._policy, start, claiming=self.claiming)
            return command, [file.name for file in files.of(tx, command)] if command and command.files else []

        with _repeatable():
            command, available = await self._store.run(begin)
        if not command:
            return None
        names = await self._names.of([command.author, *command.mentions, *mentioned_in(command.context)])
        return prompt.build(command, names, available)

    async def report(self, report: Report) -> bool:
        with _repeatable():
            return await self._store.run(results.apply, self._policy, report)

    async def finish_errand(self, result: ErrandResult) -> None:
        with _repeatable():
            await self._store.run(errands.finish, self._policy, result)

    async def mirror(self, watch: Watch, turn: PastTurn) -> int | None:
        with _repeatable():
            return await self._store.run(mirroring.show, self._policy, watch, turn)

    async def get_file(self, file: str) -> bytes:
        with _repeatable():
            return (await self._store.run(files.read, file)).data

    async def put_file(self, file: FileRef, data: bytes) -> None:
        with _repeatable():
            await self._store.run(files.put, file, data)
