"""The relay's side of a connection to a keeper."""

import asyncio
import contextlib
import json
import os
import signal
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass

from runtimes.keeper.program import CONTROL, EXIT_SECONDS, FROM_AGENT, TO_AGENT, VERSION, control
from runtimes.process import AgentProcess, TurnRecord, Unreadable, end_marked
from runtimes.records import Json, Parser, Record


class About(Record):
    """What identifies a keeper and its agent. The relay that starts them makes it, and the keeper repeats it."""

    title: str
    socket: str
    keeper: str  # The identity of the keeper's process.
    marker: str


class Hello(Record):
    """A keeper's greeting to a client."""

    version: int
    pid: int  # The agent's.
    about: About
    sessions: dict[str, str]  # The session of each open turn, by the turn's tag.
    is_running: bool  # The turn that the client has named has not ended.
    log_bytes: int  # That turn's log follows.


@dataclass(frozen=True, slots=True)
class Connection:
    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter
    hello: Hello


class _KeptRecord(TurnRecord):
    def __init__(self, tag: str, send: Callable[[bytes], None], under_way: set[str]) -> None:
        self._tag = tag
        self._send = send
        self._under_way = under_way

    def note(self, **fields: object) -> None:
        self._send(control(op="note", tag=self._tag, note=fields))

    def await_end(self, name: str, *patterns: Json) -> None:
        self._send(control(op="await", tag=self._tag, name=name, patterns=patterns))
        self._under_way.add(self._tag)

    def release_with(self, message: Json) -> None:
        self._send(control(op="release", tag=self._tag, message=message))

    def close(self) -> None:
        self._send(control(op="end", tag=self._tag))
        self._under_way.discard(self._tag)


class KeptProcess(AgentProcess):
    """An agent whose pipes a keeper holds. Without a `connection`, the agent has ended."""

    def __init__(self, about: About, connection: Connection | None) -> None:
        super().__init__(connection.hello.pid if connection else 0, about.marker, Parser(about.title))
        self.ended = connection is None
        self.under_way: set[str] = set()  # The tags of the turns whose prompts have been sent.
        self.open_sessions = connection.hello.sessions if connection else {}
        self._about = about
        self._connection = connection
        self._output = asyncio.Queue[bytes | Unreadable | None]()  # None ends it.
        self._exit: Json = {}
        self._has_asked_to_stop = False
        self._reader = asyncio.create_task(self._read())

    def write_line(self, line: bytes) -> None:
        self._send_record(TO_AGENT + line + b"\n")

    def begin_turn(self, tag: str, session: str, note: Json) -> TurnRecord:
        about = self._about.model_dump()
        self._send_record(control(op="begin", version=VERSION, about=about, tag=tag, session=session, note=note))
        return self._record_of(tag)

    def always_reply(self, pattern: Json, id_key: str, text: str) -> None:
        """Have the keeper itself answer the lines that fit the pattern. `%s` in the text stands for a line's id."""
        self._send_record(control(op="reply", to=pattern, id=id_key, text=text))

    async def stop(self) -> None:
        """Stop the agent. If it has other clients' turns, only leave it."""
        self._has_asked_to_stop = True
        self._send_record(control(op="stop"))
        await asyncio.wait([self._reader], timeout=2 * EXIT_SECONDS)
        await self.kill()

    async def kill(self) -> None:
        if self.ended:
            return
        if not self._exit:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.pid, signal.SIGKILL)
        await asyncio.to_thread(end_marked, self._is_own_marker)
        await asyncio.wait([self._reader], timeout=EXIT_SECONDS)
        self.let_go()

    def let_go(self) -> None:
        """Hang up, and leave the agent as it is. Nothing is sent to it from now on."""
        self.ended = True
        if self._connection:
            self._connection.writer.close()

    def _record_of(self, tag: str) -> TurnRecord:
        return _KeptRecord(tag, self._send_record, self.under_way)

    def _send_record(self, record: bytes) -> None:
        if self._connection and not self._connection.writer.is_closing():
            self._connection.writer.write(record)

    def _ending(self) -> tuple[int | None, str]:
        return self._exit.get("status"), self._exit.get("stderr", "")

    async def _lines(self) -> AsyncIterator[bytes | Unreadable]:
        while line := await self._output.get():
            yield line

    async def _read(self) -> None:
        try:
            with contextlib.suppress(asyncio.IncompleteReadError, ConnectionError):
                while self._connection and not self._exit:
                    self._take_in(await self._connection.reader.readuntil())
            is_left_to_others = self._has_asked_to_stop and not self._exit
            if not (self.ended or is_left_to_others):  # The agent has exited, or its keeper was killed.
                await asyncio.to_thread(end_marked, self._is_own_marker)
                self._send_record(control(op="cleaned"))
        finally:
            self.let_go()
            self._output.put_nowait(None)

    def _take_in(self, record: bytes) -> None:
        if record.startswith(CONTROL):
            self._exit = json.loads(record[1:])
        else:
            self._output.put_nowait(record[1:] if record.startswith(FROM_AGENT) else Unreadable(record[1:]))
