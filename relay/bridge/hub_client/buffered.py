"""A hub that may be out of reach. Reports go into the journal, so that no turn waits for the hub to take them."""

import asyncio
import sqlite3
from dataclasses import replace
from functools import partial

import structlog

from relay.bridge.hub_client.client import until_recorded
from relay.bridge.hub_client.journal import Journal
from relay.common import tasks
from relay.errors import CallRefused
from relay.protocol.messages import Asked, ErrandResult, FileRef, Hub, Poll, Remark, Report, Start, Watch, Work
from runtimes.base import Cut, Finished, PastTurn

log = structlog.get_logger()

_NO_FILE = "The agent's machine had a file for this thread, but could not get it to the hub."


def _in_place_of(refused: Report, why: str) -> Report | None:
    """Without it the thread would wait for good."""
    if isinstance(refused.event, Finished):
        return Report(refused.lease, Cut(why), "The turn has ended, but the hub refused its result.", refused.sequence)
    if isinstance(refused.event, Asked):
        said = "The agent waits for an answer to a request that the hub refused. `/interrupt` ends the turn."
        return Report(refused.lease, Remark(said), sequence=refused.sequence)
    return None


class BufferedHub:
    def __init__(self, hub: Hub, journal: Journal) -> None:
        self._hub, self._journal = hub, journal
        self._senders: dict[int, asyncio.Task[None]] = {}
        for lease in journal.leases():
            self._rouse(lease.session)

    async def flush(self) -> None:
        while self._senders:
            await asyncio.wait(self._senders.values())

    async def close(self) -> None:
        await tasks.cancel(self._senders.values())

    async def poll(self, poll: Poll) -> Work:
        if poll.first:  # a claim would fence out what an earlier life has left
            await self.flush()
            self._journal.remove_files()
        waiting = [lease for lease in self._journal.leases() if lease.fence and lease not in poll.working]
        # The hub calls each of those ended once it has the result, and would go on saying so.
        work = await self._hub.poll(
            replace(poll, working=(*poll.working, *waiting), interrupting=(*poll.interrupting, *waiting))
        )
        if senders := [
            self._senders[each.session] for each in work.ended if each in waiting and each.session in self._senders
        ]:
            await asyncio.wait(senders, timeout=0.2)
        return work

    async def start(self, start: Start) -> str | None:
        await self._caught_up(start.lease.session)
        return await self._hub.start(start)

    async def report(self, report: Report) -> bool:
        try:
            self._journal.add(report)
        except sqlite3.Error as error:
            log.error("the journal cannot be written, so a report waits in memory", error=str(error))
            await self._caught_up(report.lease.session)
            await self._deliver(report)
        else:
            self._rouse(report.lease.session)
        return True

    async def put_file(self, file: FileRef, data: bytes) -> None:
        """It is sent just before whatever names it."""
        try:
            self._journal.add_file(file, data)
        except sqlite3.Error as error:
            log.error("the journal cannot be written, so a file is dropped", error=str(error))

    async def finish_errand(self, result: ErrandResult) -> None:
        file = result.file
        if file and not await self._upload(file):
            result = ErrandResult(result.errand, "failed", _NO_FILE)
        await self._hub.finish_errand(result)
        if file:
            self._journal.remove_file(file)

    async def finish_inquiry(self, result: ErrandResult) -> None:
        await self._hub.finish_inquiry(result)

    async def mirror(self, watch: Watch, turn: PastTurn) -> int | None:
        return await self._hub.mirror(watch, turn)

    async def get_file(self, file: str) -> bytes:
        return await self._hub.get_file(file)

    async def _caught_up(self, session: int) -> None:
        while sender := self._senders.get(session):
            await asyncio.wait([sender])

    def _rouse(self, session: int) -> None:
        """In order within a session, and none waits for another's."""
        if session not in self._senders:
            self._senders[session] = asyncio.create_task(tasks.supervised("journal", partial(self._send, session)))

    async def _send(self, session: int) -> None:
        while entry := self._journal.earliest(session):
            await self._deliver(entry.report)
            self._journal.remove(entry)
            if isinstance(event := entry.report.event, Remark) and event.file:
                self._journal.remove_file(event.file)
        del self._senders[session]

    @until_recorded
    async def _deliver(self, report: Report) -> None:
        if isinstance(event := report.event, Remark) and event.file and not await self._upload(event.file):
            report = replace(report, event=Remark(_NO_FILE))
        try:
            if not await self._hub.report(report):
                log.warning("the hub refused a report, because a newer claim has the session", report=event.kind)
        except CallRefused as refusal:
            log.error("the hub refused a report for good", report=event.kind, error=str(refusal))
            await asyncio.sleep(1)  # it may well hand the same work out again
            if smaller := _in_place_of(report, str(refusal)):
                await self._deliver(smaller)

    async def _upload(self, file: FileRef) -> bool:
        if (data := self._journal.file(file)) is None:
            return False
        try:
            await self._hub.put_file(file, data)
        except CallRefused as refusal:
            log.error("the hub refused a file", error=str(refusal))
            return False
        return True
