"""Run turns in a Codex session that chat has put in a mode."""

import contextlib
from collections.abc import Awaitable, Callable

from runtimes.base import AgentLost, Blocked, SessionInfo
from runtimes.codex import opening
from runtimes.codex.server import AppServer
from runtimes.codex.session import CodexSession
from runtimes.jsonrpc import RpcError


class CodexModeSession(CodexSession):
    """An open session that gets its own settings back when it is released."""

    def __init__(self, server: AppServer, info: SessionInfo, leave: Callable[[AppServer], Awaitable[None]]) -> None:
        super().__init__(server, info, leave)
        self._opened_with = info.permissions

    async def usable(self) -> bool:
        # An approved plan ends plan mode, and the next message must begin in it again.
        return self.info.permissions == self._opened_with and await super().usable()

    async def release(self) -> None:
        await release_from_mode(self._server, self._thread, super().release(), self._leave)


async def release_from_mode(
    server: AppServer, thread: str, releasing: Awaitable[None], leave: Callable[[AppServer], Awaitable[None]]
) -> None:
    """Release a session, and then store its own settings again through the same server."""
    server.users += 1
    try:
        await releasing
        with contextlib.suppress(AgentLost, Blocked, RpcError):  # the next resume tries again
            await opening.leave_mode(server, thread)
    finally:
        await leave(server)
