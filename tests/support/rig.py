"""Runs the product as its users do: `relay` processes and real agents, with loopback chat services and a model."""

import asyncio
import contextlib
import json
import os
import re
import signal
import sys
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile

import psutil
import tomlkit

from runtimes.testing.model import Model
from tests.support.codex import Codex
from tests.support.database import ReadsDatabase
from tests.support.desks import DESKS
from tests.support.discord import Discord
from tests.support.launcher import fork_relay
from tests.support.loopback import until
from tests.support.processes import running, running_keepers
from tests.support.quick_store import write_empty_database
from tests.support.room import Console
from tests.support.slack import Slack

RELAY = Path(sys.executable).with_name("relay")


def short_links_into(root):
    """Return the links that give the sockets under `root` a short address."""
    found = []
    for folder in Path("/tmp").glob("agent-relay-*"):
        with contextlib.suppress(OSError):  # Another test's folder may go at any moment.
            found += [link for link in folder.iterdir() if link.readlink().is_relative_to(root)]
    return found


@dataclass
class Ran:
    """The result of a `relay` command."""

    status: int
    out: str
    err: str


class Service:
    """A running `relay serve` or `relay bridge`, and its log so far."""

    def __init__(self, process, output, home):
        self.process, self.log, self._home = process, "", home
        self._reader = asyncio.create_task(self._read(output))

    async def _read(self, output):
        while chunk := await output.read(2**16):
            self.log += chunk.decode(errors="replace")

    @property
    def url(self):
        return re.search(r"http://\S+/\?token=\S+", self.log)[0]

    @property
    def is_alive(self):
        return self.process.returncode is None

    async def says(self, words, times=1, timeout=30):
        """Wait until the log contains `words`, and return the service."""
        await until(lambda: self.log.count(words) >= times or not self.is_alive, timeout, f"{words!r} in the log")
        if self.log.count(words) < times:
            await self.exited()
        assert self.log.count(words) >= times, self.log
        return self

    def keepers(self):
        return running_keepers(self._home)

    def agents(self, recursive=False):
        """Return the agents' processes: those under a keeper, and the relay's own children."""
        found = []
        for parent in [*self.keepers(), *([self.process] if self.is_alive else [])]:
            with contextlib.suppress(psutil.NoSuchProcess):
                found += psutil.Process(parent.pid).children(recursive)
        return found

    async def stop(self, how=signal.SIGTERM):
        self.process.send_signal(how)
        return await self.exited()

    async def kill(self):
        await self.stop(signal.SIGKILL)

    async def kill_with_agents(self):
        """End the relay, its keepers and their agents at once, as a power cut would."""
        processes = [*self.keepers(), *self.agents(recursive=True)]
        for end in (psutil.Process.suspend, psutil.Process.kill):
            for process in processes:
                with contextlib.suppress(psutil.NoSuchProcess):
                    end(process)
            self.process.send_signal(signal.SIGKILL)
        await self.exited()

    async def exited(self):
        await self._reader
        return await self.process.wait()


class Machine:
    """Runs `relay`. A subclass sets `env`, `config`, `config_file`, `root`, `project`, `program` and `services`."""

    def configure(self, **keys):
        self.config |= keys
        # On a busy machine any turn may be slow, and most tests count its posts.
        self.config["queue"] = {"progress_after": "1h", "ping_after": "1h"} | self.config.get("queue", {})
        self.config_file.write_text(tomlkit.dumps(self.config))

    async def _start(self, args, cwd, *streams):
        if not self.program:
            agents = [*(desk.name for desk in self._desks), *self.config.get("runtimes", ())]
            return await fork_relay(args, self.env, cwd, streams, agents)
        stdio = dict(zip(("stdin", "stdout", "stderr"), streams, strict=True))
        return await asyncio.create_subprocess_exec(self.program, *args, env=self.env, cwd=cwd, **stdio)

    async def run(self, *args, cwd=None, typed=""):
        """Run a `relay` command with `typed` as its input, and return its exit status and output."""
        with TemporaryFile() as given, TemporaryFile() as out, TemporaryFile() as err:
            os.pwrite(given.fileno(), typed.encode(), 0)
            process = await self._start(args, cwd or self.project, given, out, err)
            try:
                await asyncio.wait_for(process.wait(), 60)
            finally:
                if process.returncode is None:
                    process.send_signal(signal.SIGKILL)
            return Ran(process.returncode, *(os.pread(file.fileno(), 2**24, 0).decode() for file in (out, err)))

    async def relay(self, *args, **options):
        """Run a `relay` command that must succeed, and return its output."""
        ran = await self.run(*args, **options)
        assert ran.status == 0, ran
        return ran.out

    async def json(self, *args):
        return json.loads(await self.relay(*args, "--json"))

    async def launch(self, command="serve", *options):
        """Start a long-running `relay` command, without waiting for it to be ready."""
        reading, writing = os.pipe()
        output = asyncio.StreamReader()
        with TemporaryFile() as nothing, os.fdopen(writing, "wb") as log:
            process = await self._start([command, *options], self.root, nothing, log, log)
        protocol = asyncio.StreamReaderProtocol(output)
        await asyncio.get_running_loop().connect_read_pipe(lambda: protocol, os.fdopen(reading, "rb"))
        self.services.append(service := Service(process, output, self.env["HOME"]))
        return service


class Rig(Machine, ReadsDatabase):
    """One machine with the relay and its agents. `chat` is the default chat service, and `desk` the default agent."""

    def __init__(self, root, slack, discord, model):
        self.root, self.slack, self.discord, self.model = root, slack, discord, model
        self.codex = self.desk = Codex(root, model)
        self._desks = [self.codex]
        self.project = self.codex.project
        self.state = self.codex.home / ".local" / "state" / "agent-relay"
        self.config_file = self.codex.home / ".config" / "agent-relay" / "config.toml"
        self.config_file.parent.mkdir(parents=True)
        self.config = {"slack": slack.settings, "discord": discord.settings, "web": {"port": 0}}
        self.configure()
        self.servers = [slack, discord]
        self.use(slack)
        self.program = None  # an installed `relay` to run, in place of the launcher's fork
        self.services, self.reference, self.console = [], None, Console(self)

    @property
    def service(self):
        return self.services[-1]

    @property
    def usual_channel(self):
        return f"{self.chat.name}:{self.chat.DEV}" if self.chat else "room:dev"

    def use(self, *chats):
        """Give the relay the tokens of these services alone. The first is the default."""
        self.chats, self.chat = chats, chats[0] if chats else None
        self.env = {name: value for desk in self._desks for name, value in desk.env.items()}
        self.env["PATH"] = ":".join([*(desk.env["PATH"].partition(":")[0] for desk in self._desks), "/usr/bin:/bin"])
        self.env |= {name: value for chat in chats for name, value in chat.secrets.items()}
        return self.chat

    def add(self, server):
        """Use another chat service alone."""
        self.servers.append(server)
        self.configure(**{server.name: server.settings})
        return self.use(server)

    def install(self, *runtimes):
        """Put these agents alone on the relay's PATH. The first is the default."""
        self._desks = [self.codex if name == "codex" else DESKS[name](self.root, self.model) for name in runtimes]
        self.desk = self._desks[0]
        self.use(*self.chats)
        return self._desks if runtimes[1:] else self.desk

    def tamper(self, *arguments, **table):
        """Put tests/support/tamper.py between the relay and the agent. Return a function that sets its rules."""
        rules = self.root / "tamper.json"
        rules.write_text("{}")
        command = [sys.executable, Path(__file__).with_name("tamper.py"), rules, self.desk.program, *arguments]
        self.configure(runtimes={self.desk.name: {"command": list(map(str, command))} | table})

        def set_rules(**new):
            rules.with_suffix(".new").write_text(json.dumps(new))
            rules.with_suffix(".new").replace(rules)

        return set_rules

    async def attach(self, *options, channel=None, reference=None):
        """Run `relay attach`, by default with a new session of the default agent. Return what it prints."""
        if not self.state.exists() and self.config.keys().isdisjoint({"state_dir", "database_url"}):
            write_empty_database(self.state / "relay.db")
        channel = channel or self.usual_channel
        reference = reference or await self.desk.exec("remember the word pelican")
        self.reference = self.reference or reference
        chat = next((chat for chat in self.chats if channel.startswith(chat.name)), None)
        owner = ["--owner", chat.OWNER] if chat else []
        return await self.relay("attach", channel, "--session", reference, *owner, *options)

    async def serve(self, *chats):
        """Start the relay, and wait until it is connected to these services, by default to all that are in use."""
        service = await self.launch()
        ready = ["/?token=", *(f"] connected to {chat.name.title()}" for chat in chats or self.chats)]
        await until(lambda: all(words in service.log for words in ready) or service.process.returncode is not None)
        assert service.process.returncode is None, service.log
        return service

    async def start(self, *options, reference=None, **config):
        self.configure(**config)
        await self.attach(*options, reference=reference)
        await self.serve()

    def prompts(self):
        """Return the text of each message from chat that has reached the model, in order."""
        return [turn.prompt.partition("\n")[2] for turn in self.model.turns("[relay ")]

    def running(self, *command):
        return running(self.codex.home, *command)

    async def close(self):
        for service in self.services:
            if service.process.returncode is None:
                service.process.send_signal(signal.SIGKILL)
        for home in (self.codex.home, *self.root.glob("*/home")):
            for process in running(home):
                with contextlib.suppress(psutil.Error):
                    process.kill()
        for service in self.services:
            await service.exited()
        self._remove_short_links()

    def _remove_short_links(self):
        """Remove what a killed relay leaves in /tmp. Its next start would do that, but a test has none."""
        for link in short_links_into(self.root):
            link.unlink()
            link.parent.rmdir()

    def check_promises(self):
        """Check what must hold at the end of every test."""
        logs = "".join(service.log for service in self.services)
        chat = json.dumps([server.everything_shown for server in self.servers])
        sessions = [file.stem[-36:] for file in self.codex.home.glob(".codex/*sessions/**/*.jsonl")]
        sessions += filter(None, [self.reference])
        tokens = [token for server in self.servers for token in server.secrets.values()]
        secrets = (*tokens, "interaction-secret", *sessions)
        assert [secret for secret in secrets if secret in logs + chat] == []
        assert not (violations := [each for server in self.servers for each in server.violations]), violations
        assert "Traceback" not in logs, logs[max(logs.find("Traceback") - 300, 0) :][:8000]


@contextlib.asynccontextmanager
async def open_rig(root, kind=Rig):
    async with Slack() as slack, Discord() as discord, Model() as model:
        rig = kind(root, slack, discord, model)
        try:
            yield rig
        finally:
            await rig.close()
