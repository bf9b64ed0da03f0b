"""A bench on which the agent has the relay's plugin, and the runtime listens for it."""

import asyncio
import contextlib
import os

from runtimes.base import Blocked, Extras
from tests.contract.runtime_bench import open_bench
from tests.support.loopback import until
from tests.support.shared_terminals import Observer, Person

UNTIL_GO = "touch started; until [ -e go ]; do sleep 0.1; done"


class PluginBench:
    def __init__(self, bench, folder):
        self.bench, self.folder = bench, folder
        self.model, self.desk, self.project = bench.model, bench.desk, bench.desk.project
        self.reference = bench.reference
        self.observer = Observer(bench.runtime, folder)
        self.person, self.events, self.interrupt = Person(), [], asyncio.Event()
        self.stack = contextlib.AsyncExitStack()

    @property
    def runtime(self):
        return self.bench.runtime

    async def open_terminal(self, *options, **variables):
        """Open the session in a terminal until the test ends, and wait for its plugin."""
        count = len(self.observer.terminals)
        terminal = await self.stack.enter_async_context(self.desk.in_terminal(self.reference, *options, **variables))
        await until(lambda: len(self.observer.terminals) > count)
        return terminal

    async def quit_terminals(self):
        await self.stack.aclose()
        await self.observer.sees()

    async def restart_relay(self):
        await self.observer.stop()
        self.bench.use_command()
        self.observer = Observer(self.runtime, self.folder)
        await until((self.folder / f"{self.desk.name}.address").exists)

    async def session(self):
        """Open the session as the bridge does before a turn."""
        session = await self.bench.open(self.reference)
        await session.ready()
        return session

    async def refusal(self):
        """Return why a message has to wait."""
        try:
            await self.session()
        except Blocked as blocked:
            return blocked.problem.message
        raise AssertionError("a message would run")

    def start(self, session, text, tag=None, **extras):
        tag = tag or os.urandom(4).hex()
        prompt = f"[relay {tag}] From someone\n{text}"
        extras = Extras(ask=self.person, **extras)
        return asyncio.create_task(session.turn(prompt, tag, self.events.append, self.interrupt, extras))

    async def send(self, text, tag=None, **extras):
        """Start a turn from chat, and return its task."""
        return self.start(await self.session(), text, tag, **extras)

    async def run(self, text, tag=None, **extras):
        return await (await self.send(text, tag, **extras))

    def watch(self):
        task = asyncio.create_task(self.runtime.watch(self.reference, self.person))
        self.stack.callback(task.cancel)

    def events_of(self, kind):
        return [event for event in self.events if isinstance(event, kind)]


@contextlib.asynccontextmanager
async def open_plugin_bench(name, root, monkeypatch):
    async with open_bench(name, root, monkeypatch) as bench:
        if name != "codex":  # its daemon needs none
            await bench.runtime.install_plugin(root / "terminals")
        shared = PluginBench(bench, root / "terminals")
        try:
            yield shared
        finally:
            await shared.stack.aclose()
            await shared.observer.stop()
