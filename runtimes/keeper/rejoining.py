"""Rejoin a turn that an earlier relay started: replay the turn's log, and then go on with the agent's live output."""

import asyncio
import json
from collections.abc import AsyncIterator, Callable
from typing import TYPE_CHECKING, Protocol, runtime_checkable

from runtimes.base import AgentLost, Event, Extras, Finished, FullSession
from runtimes.keeper.process import About, Connection, KeptProcess
from runtimes.keeper.program import CONTROL, FROM_AGENT, GAP, LOST, TO_AGENT
from runtimes.process import TurnRecord, Unreadable, parse_line
from runtimes.records import Json, Record

if TYPE_CHECKING:
    from runtimes.keeper.keepers import Keepers

IdOf = Callable[[Json], object]  # Returns None if the message is of another kind.
_LINES_AT_ONCE = 200  # The relay's other work gets its turn after this many replayed lines.


class Beginning(Record):
    """The first record of a log."""

    version: int
    about: About
    tag: str
    session: str
    note: Json


def never_sent() -> AgentLost:
    """Return the error for a turn whose log has no prompt. The agent's history then decides, as after any loss."""
    return AgentLost("the relay was stopped before it had sent the prompt")


def json_rpc_request(message: Json) -> object:
    return message.get("id") if "method" in message else None


def json_rpc_response(message: Json) -> object:
    return None if "method" in message else message.get("id")


class RejoinedProcess(KeptProcess):
    """A kept agent, together with the log of one of its turns. It gives no output until `replay` is called."""

    def __init__(self, beginning: Beginning, log: bytes, connection: Connection | None) -> None:
        super().__init__(beginning.about, connection)
        self.tag = beginning.tag
        self.record: TurnRecord = self._record_of(self.tag)
        self.was_still_running = bool(connection and connection.hello.is_running)
        self.caught_up = asyncio.Event()  # Every line of the log has been handled.
        self.under_way.add(self.tag)
        self._records = log.split(b"\n")[:-1]  # A power cut may have left half of a last one.
        self._is_replaying = asyncio.Event()
        self.has_gap = GAP in self._records
        self.sent = self._messages(TO_AGENT)
        self.note: Json = {}
        for order in self._messages(CONTROL):
            self.note |= order["note"]

    def replay(self, request_id_of: IdOf, answered_id_of: IdOf) -> None:
        """Begin to give output. The agent's requests are left out, unless it still waits for their answers."""
        self._id_functions = request_id_of, answered_id_of
        self._is_replaying.set()

    async def stop(self) -> None:
        self.record.close()
        await super().stop()
        if not self._is_replaying.is_set():  # Whoever reads the output must still see its end.
            self._records = []
            self.replay(json_rpc_request, json_rpc_response)

    def _messages(self, kind: bytes) -> list[Json]:
        parsed = [parse_line(record[1:]) for record in self._records if record.startswith(kind)]
        return [message for message in parsed if isinstance(message, dict)]

    def _settled_requests(self) -> set[int]:
        """Return the positions of the requests that have had an answer, or whose agent has ended."""
        request_id_of, answered_id_of = self._id_functions
        waiting: dict[str, int] = {}
        settled = set()
        for at, record in enumerate(self._records):
            message = parse_line(record[1:])
            if isinstance(message, Unreadable):
                continue
            if record.startswith(FROM_AGENT) and (request_id := request_id_of(message)) is not None:
                waiting[json.dumps(request_id)] = at
            elif record.startswith(TO_AGENT) and (key := json.dumps(answered_id_of(message))) in waiting:
                settled.add(waiting.pop(key))
        return settled if self._connection else settled | set(waiting.values())

    async def _lines(self) -> AsyncIterator[bytes | Unreadable]:
        await self._is_replaying.wait()
        settled = await asyncio.to_thread(self._settled_requests)
        for at, record in enumerate(self._records):
            if record.startswith(FROM_AGENT) and at not in settled:
                yield record[1:]
            elif record.startswith((LOST, GAP)):
                yield Unreadable(record[1:])
            if at % _LINES_AT_ONCE == 0:
                await asyncio.sleep(0)
        self._records = []
        self.caught_up.set()
        async for line in super()._lines():
            yield line


@runtime_checkable
class KeptSession(FullSession, Protocol):
    """A session that has been rebuilt around a `RejoinedProcess`."""

    async def follow(self, emit: Callable[[Event], None], interrupt: asyncio.Event, extras: Extras) -> Finished:
        """Follow the turn as `turn` does. Every event since the turn's start is emitted, in the same order as then."""


@runtime_checkable
class KeepsAgents(Protocol):
    """A runtime whose turns can outlive the relay."""

    def keep_agents(self, keepers: "Keepers") -> None:
        """From now on, give a keeper to each process that may run a session's turns."""

    async def reconnect(self, process: RejoinedProcess) -> KeptSession:
        """Rebuild the session from the note that its turn began with. Raise `Malformed` if that cannot be read."""
