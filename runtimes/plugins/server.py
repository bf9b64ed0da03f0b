"""The socket that plugins poll. It takes reports and hands out orders, and has no route that prompts or answers."""

import asyncio
import contextlib
import json
import socket
from pathlib import Path
from typing import TYPE_CHECKING

from aiohttp import web
from filelock import FileLock, Timeout

from runtimes.base import AgentLost
from runtimes.keeper.program import MAX_LINE_BYTES
from runtimes.plugins import claims
from runtimes.plugins.address import bound_socket
from runtimes.plugins.messages import VERSION, Report
from runtimes.plugins.terminal import ConnectedTerminal
from runtimes.records import Malformed, Parser
from runtimes.system import identity_of, peer_of

if TYPE_CHECKING:
    from runtimes.plugins.registry import TerminalRegistry

POLL_SECONDS = 25
SILENCE_SECONDS = 15  # a terminal that has had no poll open for this long is disconnected
_CHECK_SECONDS = 0.25
_LOCK_RETRY_SECONDS = 1


def _pid_of_peer(request: web.Request) -> int:
    """Return the caller's pid, as the kernel gives it. Refuse another user's process."""
    connection = request.get_extra_info("socket")
    if connection is None:
        raise web.HTTPForbidden(text="The connection has closed.")
    if not (pid := peer_of(connection)):
        raise web.HTTPForbidden(text="Only the relay's own user may connect.")
    return pid


class PluginServer:
    """Serves one runtime's socket."""

    def __init__(self, registry: "TerminalRegistry", folder: Path) -> None:
        self._registry = registry
        self._folder = folder
        self._parser = Parser(f"the {registry.agent.advice.title} plugin")
        self._polls: dict[ConnectedTerminal, web.Request] = {}  # each terminal's latest poll, while it is open
        self._silences: dict[ConnectedTerminal, asyncio.Task[None]] = {}

    async def run(self) -> None:
        """Serve until cancelled. If another relay has the folder, leave its socket alone and wait for it to end."""
        name = self._registry.agent.name
        lock = FileLock(self._folder / f"{name}.lock", mode=0o600)
        while not _try_to_take(lock):
            await asyncio.sleep(_LOCK_RETRY_SECONDS)
        try:
            claims.remove_all(self._folder, name)
            with bound_socket(self._folder, name) as listener:
                await self._serve(listener)
        finally:
            lock.release()

    async def _serve(self, listener: socket.socket) -> None:
        app = web.Application(client_max_size=MAX_LINE_BYTES)
        app.router.add_post(f"/v{VERSION}/poll", self._poll)
        app.router.add_post(f"/v{VERSION}/report", self._report)
        runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=0.05)
        await runner.setup()
        try:
            await web.SockSite(runner, listener).start()
            await asyncio.Future()
        finally:
            await runner.cleanup()
            for task in self._silences.values():
                task.cancel()

    async def _read(self, request: web.Request) -> tuple[int, Report]:
        pid = _pid_of_peer(request)
        try:
            return pid, self._parser.parse(Report, json.loads(await request.read()), "report")
        except (ValueError, RecursionError):
            raise web.HTTPBadRequest(text="The body must be a report, in JSON.") from None
        except Malformed as error:
            raise web.HTTPBadRequest(text=f"{error}. Run `relay plugin install` again.") from None

    async def _report(self, request: web.Request) -> web.Response:
        pid, report = await self._read(request)
        if report.state == "closed":
            self._registry.note_closed(pid, report)
        elif terminal := self._registry.terminal_of(pid, report):
            terminal.update(report)
            self._registry.publish()
        else:
            # Only a poll connects a terminal, because only a poll's report is sure to cover every earlier order.
            raise web.HTTPConflict(text="This terminal is not connected. Poll first.")
        return web.json_response({})

    async def _poll(self, request: web.Request) -> web.Response:
        pid, report = await self._read(request)
        if report.state == "closed":
            raise web.HTTPBadRequest(text="A session that is closed has nothing to poll for.")
        terminal = self._registry.terminal_of(pid, report)
        is_new = terminal is None
        terminal = terminal or await self._registry.connect(pid, report)
        if not terminal:
            raise web.HTTPForbidden(text="This process is not a terminal that has the session open.")
        self._polls[terminal] = request
        if silence := self._silences.pop(terminal, None):
            silence.cancel()
        try:
            terminal.update(report)
            self._registry.publish()
            if not is_new:  # the first answer comes at once, so that the plugin knows that it is connected
                with contextlib.suppress(TimeoutError, AgentLost):
                    async with asyncio.timeout(POLL_SECONDS):
                        await terminal.until(lambda: terminal.orders or self._polls.get(terminal) is not request)
            is_current = self._polls.get(terminal) is request and not terminal.is_gone
            orders = terminal.hand_out() if is_current else []
            return web.json_response({"orders": [order.model_dump() for order in orders]})
        finally:
            if self._polls.get(terminal) is request:
                del self._polls[terminal]
                self._silences[terminal] = asyncio.create_task(self._disconnect_if_silent(terminal))

    async def _disconnect_if_silent(self, terminal: ConnectedTerminal) -> None:
        """Disconnect the terminal once its process has ended, or it has been silent too long. A poll cancels this."""
        for _ in range(round(SILENCE_SECONDS / _CHECK_SECONDS)):
            if terminal.is_gone or identity_of(terminal.pid) != terminal.identity:
                break
            await asyncio.sleep(_CHECK_SECONDS)
        del self._silences[terminal]
        self._registry.disconnect(terminal)


def _try_to_take(lock: FileLock) -> bool:
    try:
        lock.acquire(blocking=False)
    except Timeout:
        return False
    return True
