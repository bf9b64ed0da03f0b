"""A runtime's adapter in this process, on its real program, with one session made at the desk."""

import asyncio
import contextlib
import json
import os
import shutil
from dataclasses import dataclass

import psutil
import pytest

from relay.config import adapters
from runtimes.base import Alive, Doing
from tests.support.desks import DESKS
from tests.support.model import Model
from tests.support.processes import running

UNTESTED_PRESETS = {"gemini", "grok", "codebuddy"}
RUNTIMES = [
    pytest.param(name, marks=() if name == "codex" else pytest.mark.slow)
    for name in adapters.installed(adapters.RUNTIMES)
    if name not in UNTESTED_PRESETS
]


@dataclass
class Bench:
    runtime: object
    desk: object
    model: Model
    reference: str

    async def open(self, reference=None):
        return await self.runtime.open(reference or self.reference, lambda directory: None)

    async def session_that_never_asks(self):
        return await self.desk.exec(*self.desk.UNASKED, "hello") if self.desk.UNASKED else self.reference

    def heard(self):
        """The history that the model was last given, without the marks that adapters add."""
        return [text.rpartition("]\n")[2] for text in self.model.requests[-1].said]

    @property
    def last_request(self):
        return json.dumps(self.model.requests[-1].body)

    def running(self, *command):
        return running(self.desk.home, *command)

    @property
    def agent(self):
        (process,) = set(self.running()) & set(psutil.Process().children())
        return process

    def use_command(self, *command):
        adapter = adapters.load(adapters.RUNTIMES, self.desk.name)
        self.runtime = adapter.create(adapter.settings(**({"command": list(map(str, command))} if command else {})))


def run(session, prompt, tag=None, interrupt=None, events=None):
    def emit(event):
        if events is not None and not isinstance(event, Alive | Doing):
            events.append(event)

    return asyncio.create_task(session.turn(prompt, tag or os.urandom(6).hex(), emit, interrupt or asyncio.Event()))


def become(desk, monkeypatch):
    """Give this process the desk's environment, and nothing of the machine's."""
    for variable in list(os.environ):
        if not variable.startswith("PYTEST"):
            monkeypatch.delenv(variable)
    for variable, value in desk.env.items():
        monkeypatch.setenv(variable, value)


_first_turns = {}


async def _first_session(desk):
    """OpenCode takes many seconds over it, so its store is copied from an earlier test's in the same directory."""
    store, copy = desk.home / ".local", desk.home.parent.with_name("opencode-store")
    if desk.name in _first_turns:
        shutil.copytree(copy, store)
        reference, desk.model.requests[:] = _first_turns[desk.name]
        return reference
    reference = await desk.exec("the first prompt")
    if desk.name == "opencode":
        shutil.copytree(store, copy)
        _first_turns[desk.name] = reference, list(desk.model.requests)
    return reference


@contextlib.asynccontextmanager
async def open_bench(name, root, monkeypatch):
    if name == "opencode":
        shutil.rmtree(root := root.with_name("opencode-bench"), ignore_errors=True)
        root.mkdir()
    async with Model() as model:
        desk = DESKS[name](root, model)
        become(desk, monkeypatch)
        monkeypatch.chdir(root)
        bench = Bench(None, desk, model, await _first_session(desk))
        bench.use_command()
        try:
            yield bench
        finally:
            await bench.runtime.close()
