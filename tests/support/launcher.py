"""Starts `relay` by forking a process that has done its imports, which would be most of a test's time.

The fork is a process of its own, with its own arguments, environment, directory and exit status.
"""

import asyncio
import contextlib
import functools
import gc
import importlib
import json
import os
import signal
import socket
import subprocess
import sys
import time

_IMPORTED = (
    "relay.cli",
    "relay.service.hub",
    "relay.service.bridge",
    "relay.bridge.worker",
    "relay.cli.clients.room",
    "relay.cli.commands.init_chat",
    "alembic.command",
    "sqlalchemy.dialects.sqlite",
    "platforms.slack.platform",
    "platforms.discord.platform",
    "runtimes.codex.runtime",
    "runtimes.codex.daemon",
    "runtimes.codex.opening",
    "runtimes.codex.shared_session",
    "runtimes.claude.runtime",
    "runtimes.pi.runtime",
    "runtimes.acp.runtime",
)
# These take seconds, so they wait until a test has their agent.
_FOR_AGENT = {"claude": "runtimes.claude.session", "pi": "runtimes.pi.session", "opencode": "acp", "my-agent": "acp"}


class Forked:
    def __init__(self, pid, ending):
        self.pid, self.returncode = pid, None
        self._ending = asyncio.create_task(self._end(*ending))

    async def _end(self, reader, writer):
        self.returncode = int(await reader.readline())
        writer.close()

    async def wait(self):
        await asyncio.shield(self._ending)
        return self.returncode

    def send_signal(self, number):
        if self.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                os.kill(self.pid, number)


@functools.cache
def _launcher():
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    with theirs:
        return ours, subprocess.Popen([sys.executable, "-P", __file__], stdin=theirs, env={"LANG": "C.UTF-8"})


async def fork_relay(arguments, env, cwd, streams, agents):
    """Start `relay` with these arguments. `streams` are its standard input, output and error."""
    ours, theirs = socket.socketpair()
    with theirs:
        modules = [*_IMPORTED, *(_FOR_AGENT[agent] for agent in agents if agent in _FOR_AGENT)]
        order = json.dumps([modules, list(map(str, arguments)), env, str(cwd)]).encode()
        socket.send_fds(_launcher()[0], [order], [*(stream.fileno() for stream in streams), theirs.fileno()])
    reader, writer = await asyncio.open_connection(sock=ours)
    return Forked(int(await reader.readline()), (reader, writer))


def _next_fork():
    """Fork for each order, and return only in the fork. A process in between reports its id and its exit status."""
    orders = socket.socket(fileno=os.dup(0))
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while True:
        order, descriptors, _, _ = socket.recv_fds(orders, 2**18, 4)
        if not order:  # the tests have ended
            os._exit(0)
        modules, *order = json.loads(order)
        *streams, report = descriptors
        gc.disable()
        for module in modules:
            importlib.import_module(module)
        gc.freeze()
        gc.enable()
        if not os.fork():
            break
        for descriptor in (*streams, report):
            os.close(descriptor)
    orders.close()
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    pid = os.fork()
    for number, stream in enumerate(streams):
        if not pid:
            os.dup2(stream, number)
        os.close(stream)
    if not pid:
        os.close(report)
        return order
    with contextlib.suppress(OSError):
        os.write(report, b"%d\n" % pid)
        os.write(report, b"%d\n" % os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
    os._exit(0)


if __name__ == "__main__":
    sys.argv[1:], environment, directory = _next_fork()
    os.environ.clear()
    os.environ.update(environment)
    os.chdir(directory)
    if ahead := float(environment.get("CLOCK_AHEAD", 0)):
        true_time = time.time
        time.time = lambda: true_time() + ahead
    sys.modules["relay.cli"].main()
