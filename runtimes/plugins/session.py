"""Run chat's turns in a session that a terminal has open, through the terminal's plugin."""

import asyncio
import contextlib
from collections.abc import Callable
from dataclasses import replace
from typing import Literal

from runtimes.base import (
    ASKS_OPENLY,
    NO_EXTRAS,
    AgentLost,
    Alive,
    Blocked,
    Branched,
    Cause,
    Event,
    Extras,
    Finding,
    Finished,
    MayBeRunning,
    NeverReceived,
    Noted,
    Problem,
    SessionInfo,
    Unread,
    mark,
)
from runtimes.plugins import requests
from runtimes.plugins.agent import PluginAgent
from runtimes.plugins.messages import ChatTurn, EncodedImage, InterruptOrder, Progress, PromptOrder, SteerOrder
from runtimes.plugins.terminal import ConnectedTerminal
from runtimes.records import Malformed
from runtimes.turns import COMPACTED, Turn, base64_of

JOINED_AT_THE_DESK = "Something that was typed at the terminal has joined this turn, so the answer may be to both."
_ONLY_AT_THE_DESK = (
    "The agent is waiting for an answer that it takes only at the terminal. Answer it there, or `/interrupt` the turn."
)
_STOPPED_AT_THE_DESK = Problem(Cause.OTHER, "It was stopped at the desk.")
_SETTLE_SECONDS = 2
_OFFER_SECONDS = 5  # a dialog shows a moment before its plugin offers it, and closes a moment after its answer


class PluginSession:
    """A `SharedSession` in a terminal. The terminal's process is the user's, so nothing here ever ends it."""

    def __init__(self, agent: PluginAgent, terminal: ConnectedTerminal, info: SessionInfo) -> None:
        self.info = info
        self.sees_images = agent.sees_images
        self._agent = agent
        self._terminal = terminal
        self._turn: Turn | None = None
        self._has_given_up = False

    async def usable(self) -> bool:
        return False  # opening it again is quick, and checks what the terminal has changed

    async def ready(self) -> None:
        if self._terminal.has_just_ended_a_chat_turn:  # an agent reports that it is idle a moment later
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_SETTLE_SECONDS):
                    await self._terminal.until(lambda: self._terminal.report.state == "idle")
            self._terminal.has_just_ended_a_chat_turn = False
        report = self._terminal.report
        if self._terminal.is_gone:
            raise AgentLost("the terminal was closed, or its plugin stopped answering")
        if report.state == "waiting":
            reason = ASKS_OPENLY if report.requests else "The session's terminal is waiting for an answer there."
            raise self._agent.busy(self._terminal, reason)
        if report.state == "busy" or (report.turn and report.turn.is_open):
            raise Blocked(Cause.BUSY, "A turn is running in the session's terminal.")
        if report.refusal:
            raise self._agent.busy(self._terminal, report.refusal)
        await self._agent.check(self._terminal)

    async def turn(
        self, prompt: str, tag: str, emit: Callable[[Event], None], interrupt: asyncio.Event, extras: Extras = NO_EXTRAS
    ) -> Finished:
        """Run one turn. Raise `Blocked` if the terminal drops the prompt, which `look_up` then confirms."""
        data = await self._agent.prepare(self._terminal, extras)
        if isinstance(data, Finished):
            return data
        if interrupt.is_set():
            return Finished("interrupted")
        has_mark = mark(tag) in prompt if extras.skill else prompt.startswith(mark(tag))
        order = PromptOrder(
            tag=tag,
            text=prompt if has_mark else f"{mark(tag)}\n{prompt}",
            images=[EncodedImage(media_type=image.media_type, base64=base64_of(image)) for image in extras.images],
            model=extras.model,
            effort=extras.effort,
            skill=extras.skill,
            compact=extras.compact,
            mode=self.info.mode or "",
            data=data,
        )
        self._terminal.send(order)
        try:
            result = await self._follow(Turn(tag, emit, interrupt, extras), order.id)
        finally:
            self._terminal.withdraw(order)
        return COMPACTED if extras.compact and result.status == "completed" else result

    async def rejoin(
        self, tag: str, emit: Callable[[Event], None], interrupt: asyncio.Event, extras: Extras
    ) -> Finished:
        if order := self._order_of(tag):
            return await self._follow(Turn(tag, emit, interrupt, extras), order)
        # The plugin has been loaded again, and has forgotten the turn. Only the history can tell how that ends.
        finding = await self._agent.look_up(self.info.reference, tag)
        if not isinstance(finding, Finished):
            await self._terminal.until(lambda: self._terminal.report.state == "idle" or self._has_given_up)
            finding = await self._agent.look_up(self.info.reference, tag)
        if isinstance(finding, Finished):
            return finding
        raise AgentLost("the terminal's plugin no longer knows the turn")

    async def steer(self, text: str) -> Literal["joined", "ended", "unable"]:
        if not self._agent.can_steer:
            return "unable"
        if not self._turn or not (prompt := self._order_of(self._turn.tag)):
            return "ended"
        order = SteerOrder(tag=self._turn.tag, text=text)

        def has_joined() -> bool:
            turn = self._reported(prompt)
            return bool(turn and order.id in turn.steered)

        self._terminal.send(order)
        with contextlib.suppress(AgentLost):
            await self._terminal.until(lambda: has_joined() or order not in self._terminal.orders)
        self._terminal.withdraw(order)
        return "joined" if has_joined() else "ended"

    async def look_up(self, tag: str) -> Finding:
        if order := self._order_of(tag):
            turn = self._reported(order)
            if not turn or turn.is_open:
                return MayBeRunning()
            return NeverReceived() if turn.state == "dropped" else await self._agent.result_of(self._terminal, turn)
        is_idle = self._terminal.report.state == "idle"
        finding = await self._agent.look_up(self.info.reference, tag)
        return finding if is_idle or isinstance(finding, Finished) else MayBeRunning()

    async def force_stop(self, patience: float) -> str:
        self._has_given_up = True
        self._terminal.wake()
        return "The agent ignored the interrupt. It runs in a terminal, which the relay does not end."

    async def has_background_work(self) -> bool:
        return False  # any such work goes on in the terminal

    async def release(self) -> None:
        """Do nothing, because the terminal keeps the session."""

    def _order_of(self, tag: str) -> str | None:
        """Return the id of the latest prompt order with this tag, whether it is on its way or has arrived."""
        for order in reversed(self._terminal.orders):
            if isinstance(order, PromptOrder) and order.tag == tag:
                return order.id
        turn = self._terminal.report.turn
        return turn.order if turn and turn.tag == tag else None

    def _reported(self, order: str) -> ChatTurn | None:
        turn = self._terminal.report.turn
        return turn if turn and turn.order == order else None

    async def _follow(self, turn: Turn, order: str) -> Finished:
        def ending() -> ChatTurn | None:
            reported = self._reported(order)
            return reported if reported and not reported.is_open else None

        self._turn = turn
        follower = self._listen(turn)
        stopper = asyncio.create_task(self._stop_on_interrupt(turn))
        noter = asyncio.create_task(self._note_waits_at_the_desk(turn))
        try:
            await self._terminal.until(lambda: ending() or self._has_given_up)
        except BaseException:
            follower.cancel()
            raise
        finally:
            stopper.cancel()
            noter.cancel()
            self._turn = None
        if not (ended := ending()):
            raise AgentLost("it ignored the interrupt")
        if ended.state == "dropped":
            if turn.interrupt.is_set():
                return Finished("interrupted")
            raise self._agent.busy(self._terminal, ended.error or "The terminal dropped the message.")
        self._terminal.has_just_ended_a_chat_turn = True
        for text in ended.unread:
            turn.emit(Unread(text))
        with contextlib.suppress(Malformed, Blocked):  # an unreadable history does not change the result
            if left_out := await self._agent.turns_left_out(self.info.reference, turn.tag):
                turn.emit(Branched(left_out))
        result = await self._agent.result_of(self._terminal, ended)
        if result.status == "interrupted" and not turn.interrupt.is_set():
            return replace(result, problem=_STOPPED_AT_THE_DESK)
        return result

    def _listen(self, turn: Turn) -> asyncio.Task[None]:
        """Pass on the turn's progress and requests until the next chat turn, since background work can outlast it."""
        read = self._agent.progress_reader(turn.emit)

        def on_progress(item: Progress) -> None:
            if item.tag == turn.tag:
                turn.emit(Alive())
                with contextlib.suppress(Malformed):  # it has been logged, and the result does not depend on it
                    read(item.data)

        terminal = self._terminal
        if terminal.follower:
            terminal.follower.cancel()
        terminal.on_progress = on_progress
        while terminal.unheard:
            on_progress(terminal.unheard.popleft())
        terminal.follower = asyncio.create_task(requests.forward(self._agent, terminal, turn.tag, turn.ask))
        return terminal.follower

    async def _note_waits_at_the_desk(self, turn: Turn) -> None:
        """Tell the thread each time that the terminal waits for something that chat cannot answer."""

        def waits() -> bool:
            return self._terminal.report.state == "waiting" and not self._terminal.report.requests

        with contextlib.suppress(AgentLost):
            while True:
                await self._terminal.until(waits)
                try:
                    await asyncio.wait_for(self._terminal.until(lambda: not waits()), _OFFER_SECONDS)
                except TimeoutError:
                    turn.emit(Noted(_ONLY_AT_THE_DESK))
                    await self._terminal.until(lambda: not waits())

    async def _stop_on_interrupt(self, turn: Turn) -> None:
        await turn.interrupt.wait()
        self._terminal.send(InterruptOrder(tag=turn.tag))
