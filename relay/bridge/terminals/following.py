"""Follows one turn at a terminal, for a watch that names it."""

import asyncio
from dataclasses import replace

from relay.bridge.terminals.tracker import TerminalTracker
from relay.common import tasks
from relay.protocol.messages import Watch
from runtimes.base import Answer, Onlooker, PastTurn, Request

_CHECK_SECONDS = 1


class TurnFollower:
    """An `Onlooker` that passes one turn on to `mirror`, without its prompt, and ignores all others."""

    def __init__(self, watch: Watch, mirror: Onlooker, tracker: TerminalTracker) -> None:
        self._watch = watch
        self._mirror = mirror
        self._tracker = tracker
        self._turn: PastTurn | None = None
        self._has_successor = False
        self._was_answered_at_the_terminal = False
        self._changed = asyncio.Event()

    async def show(self, turn: PastTurn) -> None:
        if turn.id == self._watch.turn:
            is_from_before = turn.ended_at is not None and turn.ended_at < self._watch.since
            self._turn = replace(turn, prompt="", answer="" if is_from_before else turn.answer)
        elif self._turn and turn.started_at > self._turn.started_at:
            self._has_successor = True
        self._changed.set()

    async def ask(self, turn: PastTurn, request: Request) -> Answer:
        if turn.id != self._watch.turn:
            return await asyncio.Future[Answer]()  # The runtime cancels this once the request is settled.
        try:
            if self._was_answered_at_the_terminal:
                await asyncio.sleep(self._watch.patience)
            answer = await self._mirror.ask(replace(turn, prompt="", answer="", ended_at=None), request)
        except asyncio.CancelledError:
            self._was_answered_at_the_terminal = True
            raise
        self._was_answered_at_the_terminal = False
        return answer

    async def run(self) -> None:
        """Show the turn as it changes, and return once its end has been shown."""
        while True:
            await tasks.wait_for(self._changed, _CHECK_SECONDS)
            self._changed.clear()
            terminal = self._tracker.find(self._watch.spec.runtime, self._watch.spec.reference or "")
            state = terminal.state if terminal else ""
            turn = self._turn
            if not turn:
                continue
            if turn.ended_at is not None:
                # A request can outlast its turn, as one from a background task does.
                if state != "waiting" or self._has_successor:
                    return await self._mirror.show(turn)
                await self._mirror.show(replace(turn, answer="", ended_at=None))
            elif state in ("busy", "waiting") or turn.waiting:
                await self._mirror.show(replace(turn, answer=""))
