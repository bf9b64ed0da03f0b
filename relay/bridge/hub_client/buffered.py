"""Buffers a remote bridge's reports in its journal, so that no turn has to wait for a hub that is out of reach."""

import asyncio
import sqlite3
from dataclasses import replace
from functools import partial

import structlog

from relay.bridge.hub_client.client import retry_until_recorded
from relay.bridge.hub_client.journal import Journal
from relay.common import tasks
from relay.errors import CallRefused
from relay.protocol.messages import Asked, CallResult, FileRef, Hub, Poll, Remark, Report, Start, Watch, Work
from relay.protocol.terminals import Alert, TerminalStates
from runtimes.base import Cut, Finished, PastTurn

log = structlog.get_logger()

_NO_FILE = "The agent's machine had a file for this thread, but could not get it to the hub."


def _fallback_for(refused: Report, reason: str) -> Report | None:
    """Return a small report to send in place of a refused one, if the thread would otherwise wait forever."""
    if isinstance(refused.event, Finished):
        note = "The turn has ended, but the hub refused its result."
        return Report(refused.lease, Cut(reason), note=note, sequence=refused.sequence)
    if isinstance(refused.event, Asked):
        text = "The agent waits for an answer to a request that the hub refused. `/interrupt` ends the turn."
        return Report(refused.lease, Remark(text), sequence=refused.sequence)
    return None


def _file_of(report: Report) -> FileRef | None:
    return report.event.file if isinstance(report.event, Remark) else None


class BufferedHub:
    """A `Hub` that writes reports and files to the journal, and sends them to the real hub in the background.

    Each session has its own sender task. So a session's reports arrive in order, and no session waits for another.
    """

    def __init__(self, hub: Hub, journal: Journal) -> None:
        self._hub = hub
        self._journal = journal
        self._senders: dict[int, asyncio.Task[None]] = {}  # By session.
        for lease in journal.leases():
            self._start_sender(lease.session)

    async def flush(self) -> None:
        """Wait until every report in the journal has been delivered."""
        while self._senders:
            await asyncio.wait(self._senders.values())

    async def close(self) -> None:
        await tasks.cancel(self._senders.values())

    async def poll(self, poll: Poll) -> Work:
        """Poll the hub, and also renew the leases whose reports are still in the journal."""
        if poll.first:
            # Deliver what an earlier run left, because the hub would refuse those reports after a new claim.
            await self.flush()
            self._journal.remove_files()
        # Fence 0 is no real lease: it marks a report about a turn that was typed at the terminal.
        undelivered = [lease for lease in self._journal.leases() if lease.fence and lease not in poll.working]
        poll = replace(poll, working=(*poll.working, *undelivered), interrupting=(*poll.interrupting, *undelivered))
        work = await self._hub.poll(poll)
        # Once the hub has a lease's result, it answers every poll that names the lease at once, to say that it has
        # ended. Give the senders a moment to empty the journal, so that the bridge does not poll in a tight loop.
        ended_sessions = {lease.session for lease in work.ended if lease in undelivered}
        senders = [sender for session, sender in self._senders.items() if session in ended_sessions]
        if senders:
            await asyncio.wait(senders, timeout=0.2)
        return work

    async def start(self, start: Start) -> str | None:
        await self._flush_session(start.lease.session)
        return await self._hub.start(start)

    async def report(self, report: Report) -> bool:
        """Write a report to the journal and return at once. If the journal cannot be written, deliver it directly."""
        try:
            self._journal.add(report)
        except sqlite3.Error as error:
            log.error("the journal cannot be written, so a report waits in memory", error=str(error))
            await self._flush_session(report.lease.session)
            await self._deliver(report)
        else:
            self._start_sender(report.lease.session)
        return True

    async def put_file(self, file: FileRef, data: bytes) -> None:
        """Write a file to the journal. It is uploaded just before the report or result that names it."""
        try:
            self._journal.add_file(file, data)
        except sqlite3.Error as error:
            log.error("the journal cannot be written, so a file is dropped", error=str(error))

    async def finish_call(self, result: CallResult) -> None:
        file = result.file
        if file and not await self._upload(file):
            result = CallResult(result.call, "failed", _NO_FILE)
        await self._hub.finish_call(result)
        if file:
            self._journal.remove_file(file)

    async def mirror(self, watch: Watch, turn: PastTurn) -> int | None:
        return await self._hub.mirror(watch, turn)

    async def set_terminals(self, states: TerminalStates) -> None:
        await self._hub.set_terminals(states)

    async def alert(self, alert: Alert) -> None:
        await self._hub.alert(alert)

    async def get_file(self, file: str) -> bytes:
        return await self._hub.get_file(file)

    async def _flush_session(self, session: int) -> None:
        while sender := self._senders.get(session):
            await asyncio.wait([sender])

    def _start_sender(self, session: int) -> None:
        """Start the session's sender task, unless it is already running."""
        if session not in self._senders:
            send = partial(self._send_until_empty, session)
            self._senders[session] = asyncio.create_task(tasks.supervised("journal", send))

    async def _send_until_empty(self, session: int) -> None:
        while entry := self._journal.earliest(session):
            await self._deliver(entry.report)
            self._journal.remove(entry)
            if file := _file_of(entry.report):
                self._journal.remove_file(file)
        del self._senders[session]

    @retry_until_recorded
    async def _deliver(self, report: Report) -> None:
        """Send one report to the hub, after any file that it names."""
        file = _file_of(report)
        if file and not await self._upload(file):
            report = replace(report, event=Remark(_NO_FILE))
        kind = report.event.kind
        try:
            if not await self._hub.report(report):
                log.warning("the hub refused a report, because a newer claim has the session", report=kind)
        except CallRefused as refusal:
            log.error("the hub refused a report for good", report=kind, error=str(refusal))
            await asyncio.sleep(1)  # The hub may assign the same work again, so avoid a tight loop.
            if fallback := _fallback_for(report, str(refusal)):
                await self._deliver(fallback)

    async def _upload(self, file: FileRef) -> bool:
        """Send a file from the journal. Return False if the journal no longer has it, or the hub refuses it."""
        data = self._journal.file(file)
        if data is None:
            return False
        try:
            await self._hub.put_file(file, data)
        except CallRefused as refusal:
            log.error("the hub refused a file", error=str(refusal))
            return False
        return True
