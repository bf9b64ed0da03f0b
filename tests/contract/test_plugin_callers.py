"""Who may connect to the sockets of pi and OpenCode. Scripts in pseudo-terminals play the callers."""

import contextlib
import json

import psutil
import pytest

from runtimes.acp.opencode.sharing import OpenCodePluginAgent
from runtimes.base import Blocked, Cause
from runtimes.pi.sharing import PiPluginAgent
from runtimes.plugins import claims
from runtimes.plugins.address import address_file
from runtimes.plugins.known import KnownTerminal, KnownTerminals
from runtimes.plugins.registry import TerminalRegistry
from runtimes.process import kill_all
from runtimes.system import identity_of
from runtimes.testing.bench import use_environment
from tests.support.desks import AGENTS
from tests.support.loopback import until
from tests.support.shared_terminals import Observer
from tests.support.terminal import WITH_JOBS, open_terminal

NODE = str(AGENTS / "bin" / "node")
# This takes pi's title, and polls once as soon as the test has made the file `go`.
CALLER = """
const fs = require("node:fs"), [title, socketPath, body] = process.argv.slice(2);
process.title = title;
fs.writeFileSync("pid", `${process.pid}`);
const waiting = setInterval(() => {
  if (!fs.existsSync("go")) return;
  clearInterval(waiting);
  const options = { socketPath, path: "/v1/poll", method: "POST" };
  require("node:http").request(options, ({ statusCode }) => fs.writeFileSync("status", `${statusCode}`)).end(body);
  setTimeout(() => {}, 60000);
}, 10);
"""
DETAILS = {"is_stored": True, "arguments": [], "tools": [], "typed_tools": [], "sees_images": True}


def no_stored_session(reference):
    raise Blocked(Cause.SESSION, "There is none.")


class Socket:
    def __init__(self, folder, agent):
        self.folder, self.name, self.registry = folder, agent.name, TerminalRegistry(agent)
        self.observe_terminals = self.registry.serve
        self.observer = Observer(self, folder)


class Callers:
    def __init__(self, root):
        self.root, self.stack, self.pid = root, contextlib.AsyncExitStack(), 0
        self.pi = Socket(root / "terminals", PiPluginAgent(no_stored_session))
        self.opencode = Socket(root / "terminals", OpenCodePluginAgent(None))
        (root / "caller.cjs").write_text(CALLER)

    async def poll(self, socket, *, claimed="mine", launcher=(), program=NODE, before=None):
        """Start a caller that reports the session "mine", and return the status that its poll gets."""
        address = address_file(socket.folder, socket.name)
        await until(address.exists)
        report = {"instance": "a", "number": 1, "session": "mine", "state": "idle", "details": DETAILS}
        body = json.dumps(report | {"directory": str(self.root)})
        command = (*launcher, program, "caller.cjs", socket.name, address.read_text(), body)
        opened = open_terminal(*command, cwd=self.root, env={"PATH": "/usr/bin:/bin"})
        terminal = await self.stack.enter_async_context(opened)
        self.pid = await self._number_in("pid")
        self.stack.callback(kill_all, [psutil.Process(self.pid)])
        if claimed:
            claims.claim_file(socket.folder, socket.name, self.pid, claimed).touch()
        if before:
            before(terminal.process.pid)
        (self.root / "go").touch()
        return await self._number_in("status")

    async def _number_in(self, name):
        file = self.root / name
        return int(await until(lambda: file.exists() and file.read_text()))

    def note_as_a_terminal_of_claude(self, pid):
        KnownTerminals(self.pi.folder, "claude").add(KnownTerminal("another", pid, identity_of(pid)))


@pytest.fixture
async def callers(tmp_path, monkeypatch):
    use_environment({"HOME": str(tmp_path), "PATH": "/usr/bin:/bin"}, monkeypatch)
    callers = Callers(tmp_path)
    async with callers.stack:
        yield callers
    await callers.pi.observer.stop()
    await callers.opencode.observer.stop()


async def test_a_foreground_program_with_its_claim_on_file_connects(callers):
    assert await callers.poll(callers.pi, launcher=(*WITH_JOBS, '"$@"; exit', "bash")) == 200


@pytest.mark.parametrize("claimed", ["", "another"])
async def test_a_script_with_pis_title_is_refused_without_a_claim_on_file_to_that_session(callers, claimed):
    assert await callers.poll(callers.pi, claimed=claimed) == 403
    assert await callers.pi.registry.find("mine") is None


async def test_a_script_with_opencodes_title_is_refused(callers):
    link = callers.root / "opencode"
    link.symlink_to(NODE)
    assert await callers.poll(callers.opencode, program=str(link)) == 403


async def test_a_background_job_is_refused(callers):
    assert await callers.poll(callers.pi, launcher=(*WITH_JOBS, '"$@" & wait', "bash")) == 403


async def test_a_command_of_another_agents_terminal_is_refused(callers):
    launcher = (*WITH_JOBS, '"$@"; exit', "bash")
    assert await callers.poll(callers.pi, launcher=launcher, before=callers.note_as_a_terminal_of_claude) == 403


async def test_a_terminals_command_is_refused_though_its_shell_has_ended(callers):
    launcher = ("bash", "-c", '("$@" <&1 &); exec sleep 60', "bash")
    assert await callers.poll(callers.pi, launcher=launcher, before=callers.note_as_a_terminal_of_claude) == 403
