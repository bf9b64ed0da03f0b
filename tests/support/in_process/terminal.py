"""A terminal of the scripted agent, at which the test types as a person would."""

import asyncio
import itertools
import time
from dataclasses import replace

from relay.common import tasks
from runtimes.base import OpenTerminal, PastTurn

_turn_ids = itertools.count(1)


class Terminal:
    def __init__(self, terminals, session):
        self.session = session
        self.state = "idle"
        self.typed_at = 0
        self.is_open = True
        self.turns = []
        self.request = None  # what it waits for, if chat can answer that
        self.answers = []
        self._terminals = terminals

    def type(self, prompt):
        """Enter a prompt, which starts a turn."""
        self.typed_at = time.time()
        self.begin_queued(prompt)

    def begin_queued(self, prompt):
        """Start a turn for a prompt that was entered earlier."""
        self.turns.append(PastTurn(f"turn-{next(_turn_ids)}", prompt, "", time.time(), None))
        self.state = "busy"
        self._terminals.changed()

    def touch(self):
        """Type something, without entering it."""
        self.typed_at = time.time()
        self._terminals.changed()

    def ask(self, request=None):
        """Wait for an answer. With no request, only the terminal can give it."""
        self.state, self.request = "waiting", request
        self._terminals.changed()

    def answer(self, answer):
        self.answers.append(answer)
        self.state, self.request = "busy", None
        self._terminals.changed()

    def finish(self, answer, *, goes_idle=True):
        self.turns[-1] = replace(self.turns[-1], answer=answer, ended_at=time.time())
        self.state = "idle" if goes_idle else "busy"
        self._terminals.changed()

    def close(self):
        self.is_open = False
        self._terminals.changed()


class Terminals:
    """The scripted runtime's part of `SeesTerminals` and `AtTheDesk`."""

    def __init__(self):
        self._by_reference = {}
        self._later = []  # further terminals on a session that already has one
        self._listeners = []
        self.watches = 0  # how many are running

    def open(self, session):
        terminal = self._by_reference[session.reference] = Terminal(self, session)
        self.changed()
        return terminal

    def open_again(self, session):
        self._later.append(Terminal(self, session))
        self.changed()

    def changed(self):
        for listener in self._listeners:
            listener()

    def turns_of(self, reference):
        return self._by_reference[reference].turns if reference in self._by_reference else []

    async def observe(self, on_change):
        def report():
            terminals = [each for each in (*self._by_reference.values(), *self._later) if each.is_open]
            on_change([OpenTerminal(t.session.reference, t.session.directory, t.state, t.typed_at) for t in terminals])

        self._listeners.append(report)
        try:
            report()
            await asyncio.Event().wait()
        finally:
            self._listeners.remove(report)

    async def watch(self, reference, onlooker):
        terminal, changed = self._by_reference[reference], asyncio.Event()
        asked, asking = None, []

        async def ask(request):
            terminal.answer(await onlooker.ask(terminal.turns[-1], request))

        self._listeners.append(changed.set)
        self.watches += 1
        try:
            while True:
                changed.clear()
                if terminal.request is not asked:
                    await tasks.cancel(asking)
                    asked = terminal.request
                    asking = [asyncio.create_task(ask(asked))] if asked else []
                waits_there = terminal.state == "waiting" and not terminal.request
                for turn in terminal.turns:
                    await onlooker.show(replace(turn, waiting=waits_there and turn.ended_at is None))
                await changed.wait()
        finally:
            self.watches -= 1
            self._listeners.remove(changed.set)
            await tasks.cancel(asking)
