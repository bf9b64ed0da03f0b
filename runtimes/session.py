"""What is common to sessions that each have a process of their own."""

import asyncio
import contextlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Coroutine
from typing import Any, Literal, TypeVar

from runtimes.base import (
    ACCOUNT_CAUSES,
    NO_EXTRAS,
    AgentLost,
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
from runtimes.process import AgentProcess, kill_all
from runtimes.turns import Turn

T = TypeVar("T")

_ASK_AGAIN_SECONDS = 0.25


class ProcessSession(ABC):
    sees_images = True

    def __init__(self, process: AgentProcess, info: SessionInfo) -> None:
        self.info = info
        self._process = process
        self._turn: Turn | None = None
        self._spent = False  # the process must not be given another turn
        self._helpers: set[asyncio.Task[Any]] = set()

    @abstractmethod
    async def _run(self, turn: Turn, prompt: str) -> Finished: ...

    @abstractmethod
    async def _ask_to_stop(self) -> None:
        """Called until the turn ends, since these agents forget an interrupt that comes before its start."""

    @abstractmethod
    async def _in_history(self, tag: str) -> Finding: ...

    @abstractmethod
    async def _changed_elsewhere(self) -> bool:
        """Whether another program has added to the session since it was opened."""

    @abstractmethod
    async def ready(self) -> None: ...

    async def _turns_left_out(self, tag: str) -> int:
        return 0

    async def usable(self) -> bool:
        return not (self._spent or self._process.ended or await self._changed_elsewhere())

    async def turn(
        self, prompt: str, tag: str, emit: Callable[[Event], None], interrupt: asyncio.Event, extras: Extras = NO_EXTRAS
    ) -> Finished:
        if interrupt.is_set():
            return Finished("interrupted")
        spared = await self._process.left_running()
        turn = self._turn = Turn(tag, emit, interrupt, extras)
        self._during_turn(self._stop_on(interrupt))
        # The mark is how the turn is found again, and behind it a `/` begins no command.
        marked = (
            prompt
            if prompt.startswith(mark(tag)) or (extras.skill and mark(tag) in prompt)
            else f"{mark(tag)}\n{prompt}"
        )
        try:
            result = await self._run(turn, marked)
        except BaseException:
            self._spent = True
            raise
        finally:
            for helper in self._helpers:
                helper.cancel()
            self._turn = None
        if result.problem and result.problem.cause in ACCOUNT_CAUSES:
            self._spent = not await self.has_background_work()  # a running process may not notice a fresh login
        if interrupt.is_set():
            kill_all(await self._process.left_running() - spared)
        if left_out := await self._turns_left_out(tag):
            emit(Branched(left_out))
        return result

    async def steer(self, text: str) -> Literal["joined", "ended", "unable"]:
        return "unable"

    async def force_stop(self, patience: float) -> str:
        await self._process.kill()
        return "The agent ignored the interrupt, so its process was ended."

    async def look_up(self, tag: str) -> Finding:
        if not (turn := self._turn) or turn.tag != tag:
            return await self._in_history(tag)
        # A failure in the history may yet be retried, so only a lost line is reason to believe an end there.
        finding = await self._in_history(tag) if turn.output_lost else None
        return finding if isinstance(finding, Finished) else MayBeRunning()

    async def has_background_work(self) -> bool:
        return bool(await self._process.left_running())

    async def release(self) -> None:
        await self._process.stop()

    async def _unless_lost(self, expected: asyncio.Future[T], reader: asyncio.Future[Any]) -> T:
        await asyncio.wait([expected, reader], return_when=asyncio.FIRST_COMPLETED)
        if not expected.done():
            raise self._process.loss()
        return expected.result()

    def _during_turn(self, work: Coroutine[None, None, None]) -> None:
        self._helpers.add(task := asyncio.create_task(work))
        task.add_done_callback(self._helpers.discard)

    def _emit(self, event: Event) -> None:
        if self._turn:
            self._turn.output_lost |= isinstance(event, OutputLost)
            self._turn.emit(event)

    async def _stop_on(self, interrupt: asyncio.Event) -> None:
        await interrupt.wait()
        with contextlib.suppress(AgentLost):
            while True:
                await self._ask_to_stop()
                await asyncio.sleep(_ASK_AGAIN_SECONDS)
