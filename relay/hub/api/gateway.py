"""The way in for HTTP and MCP alike: what an operation needs outside its transaction, and waiting."""

import asyncio
import re
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from relay.api import jobs, messages, participants, queue
from relay.api.base import KEY_HEADER, KEY_PATTERN, Operation, Result
from relay.common.redact import redact_file
from relay.common.tasks import wait_for
from relay.errors import CallRefused
from relay.hub.api import callers, external, handling, health, sync, vetting
from relay.hub.api.callers import Caller
from relay.hub.api.handling import NothingYet, Outcome
from relay.hub.core import threads
from relay.hub.core.access import Policy
from relay.protocol.messages import LOCAL_BRIDGE
from relay.store.database import Store, Topic
from relay.store.tables import Change, Command
from runtimes.base import Runtime

T = TypeVar("T")
_GATHER_SECONDS = 0.02  # a busy hub wakes its waiting callers far more often than is of use to them


@dataclass(frozen=True, slots=True)
class Gateway:
    store: Store
    policy: Policy
    roots: Sequence[Path]
    runtimes: Mapping[str, Runtime]
    connected: Mapping[str, bool]  # by platform, for those that are on
    stopping: asyncio.Event

    async def run(self, digest: str, operation: Callable[[Caller], T]) -> T:
        return await self.store.run(lambda tx: operation(callers.identify(tx, self.policy, self.roots, digest)))

    async def call(self, digest: str, operation: Operation[Any], key: str, is_gone: Callable[[], bool]) -> Result:
        if operation.is_change() and not re.fullmatch(KEY_PATTERN, key):
            raise CallRefused("malformed", f"A change needs an {KEY_HEADER} of 1 to 200 printable ASCII characters.")
        if isinstance(operation, messages.CheckHealth):
            return await self.run(digest, lambda caller: health.check(caller, self.connected))
        if isinstance(operation, messages.UploadFile):
            operation.data = await asyncio.to_thread(redact_file, operation.data)
        if isinstance(operation, jobs.Prompting) and vetting.is_needed(operation):
            await self._vet(digest, operation, key)
        is_claim, deadline = isinstance(operation, queue.Claim), time.monotonic() + getattr(operation, "wait", 0)
        with self.store.watching(Topic.QUEUE if is_claim else Topic.VIEWS) as changed:
            while True:
                changed.clear()
                if is_claim and self.stopping.is_set():
                    raise CallRefused("unavailable", "The hub is stopping. Try again in a moment.")
                outcome = await self.run(digest, lambda caller: perform(caller, operation, key))
                if isinstance(outcome, CallRefused):
                    raise outcome
                if not isinstance(outcome, NothingYet):
                    return outcome
                if (left := deadline - time.monotonic()) <= 0 or not await wait_for(changed, left):
                    return outcome.result
                await asyncio.sleep(_GATHER_SECONDS)
                if is_gone():  # or a command would be claimed for nobody
                    return outcome.result

    async def _vet(self, digest: str, wanted: jobs.Prompting, key: str) -> None:
        def try_it(caller: Caller) -> None:
            if not caller.tx.get(Change, (handling.scope_of_keys(caller), key)):
                job = handling.perform(caller, wanted, key)
                assert isinstance(job, jobs.Job)
                session = caller.tx.get_one(Command, job.id).session
                raise _Undone(threads.spec_of(session) if session.bridge == LOCAL_BRIDGE else None)

        try:
            await self.run(digest, try_it)
        except _Undone as trial:
            if spec := trial.args[0]:
                await vetting.check(self.runtimes, spec, wanted)


class _Undone(Exception):
    """Ends a job's trial, with the session that it would have had."""


def perform(caller: Caller, operation: Operation[Any], key: str) -> Outcome:
    outcome = handling.perform(caller, operation, key)
    if isinstance(operation, participants.Sync) and isinstance(outcome, participants.Synced):
        sync.read(caller, operation, outcome)
    if isinstance(outcome, queue.Claimed) and outcome.command:  # it may be a repeat, long after
        external.held(caller, outcome.command.id, outcome.command.fence)
    return outcome
