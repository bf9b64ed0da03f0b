"""Runs the API's operations for both HTTP and MCP, including the waiting and other work outside a transaction."""

import asyncio
import re
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

from relay.api import jobs, messages, participants, queue
from relay.api.base import KEY_HEADER, KEY_PATTERN, Operation, Result
from relay.common.redact import redact_file
from relay.common.tasks import wait_for
from relay.errors import CallRefused
from relay.hub.api import callers, external, handling, health, runtime_check, sync
from relay.hub.api.callers import Caller
from relay.hub.api.handling import NothingYet, Outcome
from relay.hub.core import threads
from relay.hub.core.access import Policy
from relay.protocol.messages import LOCAL_BRIDGE, SessionSpec
from relay.store.database import Store, Topic, Transaction
from relay.store.tables import Change, Command, Job
from runtimes.base import Runtime

T = TypeVar("T")
_DEBOUNCE_SECONDS = 0.02  # A busy hub wakes its waiting callers far more often than is useful to them.


@dataclass(frozen=True, slots=True)
class Gateway:
    """The parts of the running hub that the API's operations need."""

    store: Store
    policy: Policy
    roots: Sequence[Path]
    runtimes: Mapping[str, Runtime]
    connected: Mapping[str, bool]  # Whether each enabled platform is connected, by its name.
    stopping: asyncio.Event
    open_sessions: Collection[int]

    async def run(self, digest: str, operation: Callable[[Caller], T]) -> T:
        """Run a function in a transaction, as the caller whose token has this digest."""

        def as_caller(tx: Transaction) -> T:
            caller = callers.identify(tx, self.policy, self.roots, digest)
            return operation(replace(caller, open_sessions=self.open_sessions))

        return await self.store.run(as_caller)

    async def call(self, digest: str, operation: Operation[Any], key: str, is_gone: Callable[[], bool]) -> Result:
        """Carry out an operation, and return its result. `is_gone` tells whether the client has disconnected."""
        if operation.is_change() and not re.fullmatch(KEY_PATTERN, key):
            raise CallRefused("malformed", f"A change needs an {KEY_HEADER} of 1 to 200 printable ASCII characters.")
        if isinstance(operation, messages.CheckHealth):
            return await self.run(digest, lambda caller: health.check(caller, self.connected))
        if isinstance(operation, messages.UploadFile):
            operation.data = await asyncio.to_thread(redact_file, operation.data)
        if isinstance(operation, jobs.Prompting) and runtime_check.is_needed(operation):
            await self._check_runtime(digest, operation, key)
        return await self._perform_or_wait(digest, operation, key, is_gone)

    async def _perform_or_wait(
        self, digest: str, operation: Operation[Any], key: str, is_gone: Callable[[], bool]
    ) -> Result:
        """Perform an operation. While it finds nothing, repeat it after each change, until its `wait` is over."""
        is_claim = isinstance(operation, queue.Claim)
        deadline = time.monotonic() + getattr(operation, "wait", 0)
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
                seconds_left = deadline - time.monotonic()
                has_changed = seconds_left > 0 and await wait_for(changed, min(seconds_left, outcome.due_in))
                if not has_changed and seconds_left <= max(outcome.due_in, 0):
                    return outcome.result
                await asyncio.sleep(_DEBOUNCE_SECONDS)
                if is_gone():  # Another try could claim a command that nobody would receive.
                    return outcome.result

    async def _check_runtime(self, digest: str, request: jobs.Prompting, key: str) -> None:
        """Refuse a job that its runtime cannot take.

        A runtime cannot be asked inside a transaction. So the job is first started in a dry run that is rolled back,
        which applies every other check and shows which session the job would use.
        """

        def dry_run(caller: Caller) -> None:
            if caller.tx.get(Change, (handling.key_scope(caller), key)):
                return  # This repeats a call that has already been accepted.
            job = handling.perform(caller, request, key)
            assert isinstance(job, jobs.Job)
            session = caller.tx.get_one(Command, job.id).session
            chosen = caller.tx.get_one(Job, job.id).model_dump(
                include={"model", "effort"}
            )  # A profile may have set them.
            spec = threads.spec_of(session) if session.bridge == LOCAL_BRIDGE else None
            raise _RollBack(spec, request.model_copy(update=chosen))

        try:
            await self.run(digest, dry_run)
        except _RollBack as rolled_back:
            if rolled_back.local_session:
                await runtime_check.check(self.runtimes, rolled_back.local_session, rolled_back.request)


class _RollBack(Exception):
    """Ends a job's dry run. It carries the job's session, or None if that is on another machine."""

    def __init__(self, local_session: SessionSpec | None, request: jobs.Prompting) -> None:
        super().__init__()
        self.local_session = local_session
        self.request = request


def perform(caller: Caller, operation: Operation[Any], key: str) -> Outcome:
    """Perform an operation, and then do the steps that must be fresh even when its result is a stored one."""
    outcome = handling.perform(caller, operation, key)
    if isinstance(operation, participants.Sync) and isinstance(outcome, participants.Synced):
        sync.add_reads(caller, operation, outcome)
    if isinstance(outcome, queue.Claimed) and outcome.command:  # A repeated claim may come after its lease has ended.
        external.require_lease(caller, outcome.command.id, outcome.command.fence)
    return outcome
