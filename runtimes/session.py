"""The base class for sessions that each have an agent process of their own."""

import asyncio
import contextlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Coroutine
from dataclasses import replace
from typing import Any, Literal, TypeVar

from runtimes.base import (
    ACCOUNT_CAUSES,
    NO_EXTRAS,
    AgentLost,
    Blocked,
    Branched,
    Event,
    Extras,
    Finding,
    Finished,
    MayBeRunning,
    OutputLost,
    SessionInfo,
    mark,
)
from runtimes.keeper.rejoining import RejoinedProcess
from runtimes.process import AgentProcess, TurnRecord, kill_all
from runtimes.records import Json, Malformed, Record
from runtimes.system import identity_of
from runtimes.turns import Turn

T = TypeVar("T")

_REPEAT_INTERRUPT_SECONDS = 0.25


class SessionNote(Record):
    """What a later relay needs to rebuild a session in the middle of a turn. Each adapter adds its own fields."""

    info: SessionInfo
    is_compaction: bool
    earlier_processes: list[str]  # The identities of those that earlier turns left in the background.


class ProcessSession(ABC):
    """An open session in its own process. A subclass supplies the agent's protocol."""

    sees_images = True

    def __init__(self, process: AgentProcess, info: SessionInfo) -> None:
        self.info = info
        # A runtime with a plugin sets this. Once a terminal shares the session, turns belong there.
        self.has_moved_to_terminal: Callable[[], bool] = lambda: False
        self._process = process
        self._turn: Turn | None = None
        self._record = TurnRecord()
        self._must_reopen = False  # the process must not be given another turn
        self._turn_tasks: set[asyncio.Task[Any]] = set()

    @abstractmethod
    async def _run(self, turn: Turn, prompt: str) -> Finished:
        """Send the prompt, and return the turn's result."""

    @abstractmethod
    def _note(self) -> Json:
        """Return the adapter's own fields of the `SessionNote`, for a turn that begins now."""

    @abstractmethod
    async def _catch_up(self, turn: Turn, process: RejoinedProcess) -> Finished:
        """Replay the log of a turn that an earlier relay started, and return the turn's result."""

    @abstractmethod
    async def _send_interrupt(self) -> None:
        """Ask the agent to stop.

        This is called until the turn ends, because these agents forget an interrupt that arrives before the turn
        starts.
        """

    @abstractmethod
    async def _look_up_in_history(self, tag: str) -> Finding:
        """Return what the stored history says about the turn with this tag."""

    @abstractmethod
    async def _changed_elsewhere(self) -> bool:
        """Return whether another program has changed the session since it was opened."""

    @abstractmethod
    async def ready(self) -> None: ...

    async def _turns_left_out(self, tag: str) -> int:
        """Return how many of another program's turns are missing from this turn's history."""
        return 0

    async def usable(self) -> bool:
        if self.has_moved_to_terminal():
            return False
        if isinstance(self._process, RejoinedProcess) and not await self.has_background_work():
            return False  # a new process is checked from the start
        try:
            return not (self._must_reopen or self._process.ended or await self._changed_elsewhere())
        except Malformed:
            return False

    async def turn(
        self, prompt: str, tag: str, emit: Callable[[Event], None], interrupt: asyncio.Event, extras: Extras = NO_EXTRAS
    ) -> Finished:
        if interrupt.is_set():
            return Finished("interrupted")
        earlier_processes = [identity_of(each.pid) for each in await self._process.background_processes()]
        note = SessionNote(info=self.info, is_compaction=extras.compact, earlier_processes=earlier_processes)
        self._record = self._process.begin_turn(tag, self.info.reference, note.model_dump(mode="json") | self._note())
        turn = Turn(tag, emit, interrupt, extras)
        # The mark is how the turn is found again. It also keeps a leading `/` from being taken for a command.
        has_mark = mark(tag) in prompt if extras.skill else prompt.startswith(mark(tag))
        return await self._see_through(turn, self._run(turn, prompt if has_mark else f"{mark(tag)}\n{prompt}"), note)

    async def follow(self, emit: Callable[[Event], None], interrupt: asyncio.Event, extras: Extras) -> Finished:
        process = self._process
        assert isinstance(process, RejoinedProcess)
        note = process.parser.parse(SessionNote, process.note, "note")
        self._record = process.record
        turn = Turn(process.tag, emit, interrupt, replace(extras, compact=note.is_compaction))
        return await self._see_through(turn, self._catch_up(turn, process), note)

    async def _see_through(self, turn: Turn, running: Coroutine[None, None, Finished], note: SessionNote) -> Finished:
        tag, interrupt = turn.tag, turn.interrupt
        self._turn = turn
        self._during_turn(self._stop_on(interrupt))
        try:
            result = await running
            if turn.malformed and not interrupt.is_set():
                raise turn.malformed
        except BaseException:
            self._must_reopen = True
            raise
        finally:
            for task in self._turn_tasks:
                task.cancel()
            self._turn = None
            self._record.close()
        if turn.output_lost and result.status == "completed":  # the lost line may have been part of the answer
            with contextlib.suppress(AgentLost, Blocked):
                stored = await self._look_up_in_history(tag)
                result = stored if isinstance(stored, Finished) else result
        if result.problem and result.problem.cause in ACCOUNT_CAUSES:
            self._must_reopen = not await self.has_background_work()  # a running process may not notice a new login
        if interrupt.is_set():
            left = await self._process.background_processes()
            kill_all(each for each in left if identity_of(each.pid) not in note.earlier_processes)
        with contextlib.suppress(Malformed):  # it has been logged, and does not change the result
            if left_out := await self._turns_left_out(tag):
                turn.emit(Branched(left_out))
        return result

    async def steer(self, text: str) -> Literal["joined", "ended", "unable"]:
        return "unable"

    async def force_stop(self, patience: float) -> str:
        await self._process.kill()
        return "The agent ignored the interrupt, so its process was ended."

    async def look_up(self, tag: str) -> Finding:
        is_running = self._turn is not None and self._turn.tag == tag
        # A failure in the history may still be retried, so a running turn's history counts only after a lost line.
        if is_running and self._turn and not self._turn.output_lost:
            return MayBeRunning()
        finding = await self._look_up_in_history(tag)
        return MayBeRunning() if is_running and not isinstance(finding, Finished) else finding

    async def has_background_work(self) -> bool:
        return bool(await self._process.background_processes())

    async def release(self) -> None:
        await self._process.stop()

    async def _wait_unless_lost(self, expected: asyncio.Future[T], reader: asyncio.Future[Any]) -> T:
        """Wait for `expected`. Raise `AgentLost` if the task that reads the agent's output ends first."""
        await asyncio.wait([expected, reader], return_when=asyncio.FIRST_COMPLETED)
        if not expected.done():
            raise self._process.loss()
        return expected.result()

    def _during_turn(self, work: Coroutine[None, None, None]) -> None:
        """Run `work` in a task that is cancelled when the turn ends."""
        self._turn_tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._turn_tasks.discard)

    def _emit(self, event: Event) -> None:
        if self._turn:
            self._turn.output_lost |= isinstance(event, OutputLost)
            self._turn.emit(event)

    def _distrust_result(self, error: Malformed) -> None:
        """Note that part of the running turn's answer was unreadable. The turn raises the error when it ends."""
        if self._turn:
            self._turn.malformed = error

    async def _stop_on(self, interrupt: asyncio.Event) -> None:
        await interrupt.wait()
        with contextlib.suppress(AgentLost):
            while True:
                await self._send_interrupt()
                await asyncio.sleep(_REPEAT_INTERRUPT_SECONDS)
