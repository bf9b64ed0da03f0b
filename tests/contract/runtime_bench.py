"""The contract tests' bench for the built-in runtimes, whose programs tests/support/desks.py sets up."""

import contextlib
import re
import shutil
from functools import partial

import pytest

from relay.config import adapters
from runtimes import testing
from runtimes.testing.bench import FIRST_PROMPT, use_environment
from tests.support.desks import DESKS

UNTESTED_PRESETS = {"gemini", "grok", "codebuddy"}
RUNTIMES = [
    pytest.param(name, marks=() if name == "codex" else pytest.mark.slow)
    for name in adapters.installed(adapters.RUNTIMES)
    if name not in UNTESTED_PRESETS
]


_first_turns = {}


class DeskDriver(testing.AgentDriver):
    def __init__(self, name, root, model):
        self.desk = DESKS[name](root, model)
        super().__init__(root, model)
        self.env = self.desk.env
        self.retried_statuses = (500,) if name == "codex" else (429, 500)  # Codex gives up on a 429 at once
        self.lists_titles = name == "opencode"

    def create_runtime(self, *command):
        adapter = adapters.load(adapters.RUNTIMES, self.desk.name)
        settings = {"command": list(map(str, command))} if command else {}
        return adapter.create(adapter.settings(**settings))

    def create_runtime_with_program(self, program):
        return self.create_runtime(program)

    async def start_session(self, prompt):
        if self.desk.name == "opencode" and prompt == FIRST_PROMPT:
            return await self._first_opencode_session()
        return await self.desk.exec(prompt)

    async def _first_opencode_session(self):
        """OpenCode takes many seconds over it, so its store is copied from an earlier test's in the same directory."""
        store, copy = self.home / ".local", self.home.parent.with_name("opencode-store")
        if _first_turns:
            shutil.copytree(copy, store)
            self.model.requests[:] = _first_turns["requests"]
        else:
            _first_turns.update(reference=await self.desk.exec(FIRST_PROMPT), requests=list(self.model.requests))
            shutil.copytree(store, copy)
        return _first_turns["reference"]

    async def continue_session(self, reference, prompt):
        assert await self.desk.can_resume(reference, prompt)

    async def start_session_that_never_asks(self, prompt):
        return await self.desk.exec(*self.desk.UNASKED, prompt)

    async def start_sessions_of_every_permission(self):
        return await self.desk.sessions_of_every_reach()

    async def start_session_that_asks(self):
        return await self.desk.session_that_asks()

    async def start_session_elsewhere(self, prompt, directory):
        return await self.desk.exec(*self.desk.OTHER_MODEL, *self.desk.UNASKED, prompt, cwd=directory)

    def cannot_change_files(self, info):
        return "not change" in info.permissions  # OpenCode's plan mode can still run commands, so it is not read-only

    def enable_retries(self):
        self.desk.retry_slowly()

    def hold_session(self, reference):
        return self.desk.holding(reference)

    def add_instructions(self, text):
        (self.project / self.desk.INSTRUCTIONS).write_text(text)

    def add_skill(self, name, description, text):
        folder = self.desk.folder / "skills" / name
        folder.mkdir(parents=True)
        (folder / "SKILL.md").write_text(f"---\nname: {name}\ndescription: {description}\n---\n{text}")

    def settings_files(self):
        return [file for file in self.desk.folder.glob("*.*") if re.match("settings|config|opencode", file.name)]


class DeskBench(testing.Bench):
    """Adds what the tests of one particular agent need."""

    @property
    def desk(self):
        return self.driver.desk

    def use_command(self, *command):
        self.runtime = self.driver.create_runtime(*command)


def become(desk, monkeypatch):
    """Give this process the desk's environment, and nothing of the machine's."""
    use_environment(desk.env, monkeypatch)


@contextlib.asynccontextmanager
async def open_bench(name, root, monkeypatch):
    if name == "opencode":
        root = root.with_name("opencode-bench")
        shutil.rmtree(root, ignore_errors=True)
        root.mkdir()
    async with testing.open_bench(partial(DeskDriver, name), root, monkeypatch) as plain:
        bench = DeskBench(plain.runtime, plain.driver, plain.model, plain.reference)
        try:
            yield bench
        finally:
            await bench.runtime.close()  # a test may have replaced the first one
