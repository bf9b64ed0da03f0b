"""The fixture of the contract tests: a runtime in this process, its real program, and one stored session."""

import asyncio
import contextlib
import json
import os
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import psutil
import pytest
import pytest_asyncio

from runtimes.base import Alive, Doing, Event, Finished, OpenSession, Runtime
from runtimes.testing.driver import AgentDriver
from runtimes.testing.model import Model

FIRST_PROMPT = "the first prompt"


@dataclass
class Bench:
    """Everything that one test works with. `reference` is a session that has had the turn `FIRST_PROMPT`."""

    runtime: Runtime
    driver: AgentDriver
    model: Model
    reference: str

    async def open(self, reference: str | None = None) -> OpenSession:
        """Open a session, by default the bench's own."""
        return await self.runtime.open(reference or self.reference, lambda directory: None)

    def prompts(self) -> list[str]:
        """Return the prompts in the model's last request, without the marks that adapters add."""
        return [text.rpartition("]\n")[2] for text in self.model.requests[-1].said]

    @property
    def last_request(self) -> str:
        return json.dumps(self.model.requests[-1].body)

    def running(self, *command: str) -> list[psutil.Process]:
        """Return the processes with this command line, or all, that have the scratch home and so are this test's."""
        processes = []
        for process in psutil.process_iter():
            with contextlib.suppress(psutil.Error):
                is_ours = process.environ().get("HOME") == str(self.driver.home) and process.pid != os.getpid()
                if is_ours and (not command or process.cmdline() == list(command)):
                    processes.append(process)
        return processes

    @property
    def agent(self) -> psutil.Process:
        """The agent's process. Exactly one must be running."""
        (process,) = set(self.running()) & set(psutil.Process().children())
        return process


def run(
    session: OpenSession,
    prompt: str,
    tag: str | None = None,
    interrupt: asyncio.Event | None = None,
    events: list[Event] | None = None,
) -> asyncio.Task[Finished]:
    """Start a turn. Its events, apart from progress, are appended to `events`."""

    def emit(event: Event) -> None:
        if events is not None and not isinstance(event, Alive | Doing):
            events.append(event)

    return asyncio.create_task(session.turn(prompt, tag or os.urandom(6).hex(), emit, interrupt or asyncio.Event()))


async def until(condition: Callable[[], object], what: str, timeout: float = 30) -> None:
    """Wait until the condition is true. `what` describes it if it never is."""
    deadline = asyncio.get_running_loop().time() + timeout
    while not condition():
        if asyncio.get_running_loop().time() > deadline:
            raise AssertionError(f"never happened: {what}")
        await asyncio.sleep(0.02)


def use_environment(environment: dict[str, str], monkeypatch: pytest.MonkeyPatch) -> None:
    """Give this process these variables and none of the machine's, until the test ends."""
    for name in list(os.environ):
        if not name.startswith("PYTEST"):
            monkeypatch.delenv(name)
    for name, value in environment.items():
        monkeypatch.setenv(name, value)


@contextlib.asynccontextmanager
async def open_bench(
    make_driver: Callable[[Path, Model], AgentDriver], root: Path, monkeypatch: pytest.MonkeyPatch
) -> AsyncIterator[Bench]:
    """Start the model, set up the agent under `root`, and store its first session."""
    async with Model() as model:
        driver = make_driver(root, model)
        use_environment(driver.env, monkeypatch)
        monkeypatch.chdir(root)
        reference = await driver.start_session(FIRST_PROMPT)
        bench = Bench(driver.create_runtime(), driver, model, reference)
        try:
            yield bench
        finally:
            await bench.runtime.close()


class UsesBench:
    """The base of the contract classes. A subclass sets `driver_class`, or overrides the fixture."""

    pytestmark = pytest.mark.asyncio
    driver_class: ClassVar[type[AgentDriver]]

    @pytest_asyncio.fixture
    async def bench(self, tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> AsyncIterator[Bench]:
        async with open_bench(self.driver_class, tmp_path, monkeypatch) as bench:
            yield bench
