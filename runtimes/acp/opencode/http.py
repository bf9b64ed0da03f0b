"""Clients for OpenCode's API: at the HTTP port of a process that the relay started, or through a terminal's plugin."""

import base64
import contextlib
import re
from abc import ABC, abstractmethod

import aiohttp
import psutil

from runtimes.acp.opencode.records import PARSER
from runtimes.base import AgentLost
from runtimes.plugins.terminal import ConnectedTerminal
from runtimes.records import R

_TIMEOUT_SECONDS = 30
_ANY_ADDRESS = {"0.0.0.0": "127.0.0.1", "::": "::1"}


def _address(pid: int) -> str:
    """Return the URL on which the process, or a child that it launched, is listening."""
    with contextlib.suppress(psutil.Error):
        launcher = psutil.Process(pid)
        for process in (launcher, *launcher.children(recursive=True)):
            for socket in process.net_connections("tcp"):
                if socket.status == psutil.CONN_LISTEN and socket.laddr:
                    host = _ANY_ADDRESS.get(socket.laddr.ip, socket.laddr.ip)
                    host = f"[{host}]" if ":" in host else host
                    return f"http://{host}:{socket.laddr.port}"
    raise AgentLost("its HTTP port, which the relay reads its sessions from, was not found")


def _kind(method: str, path: str) -> str:
    """Name a call for the log, which must not have a session's id."""
    return f"{method} {re.sub(r'ses_[^/]+', 'ID', path)}"


class Api(ABC):
    """Calls one process's API. `query` is the URL's query string."""

    async def get(self, path: str, record: type[R], **query: str | int) -> R | None:
        """Return a record, or None if OpenCode has nothing at this path."""
        data = await self.call("GET", path, None, **query)
        return None if data is None else PARSER.parse(record, data, _kind("GET", path))

    async def get_list(self, path: str, record: type[R], **query: str | int) -> list[R]:
        return PARSER.parse_list(record, await self.call("GET", path, None, **query), _kind("GET", path))

    async def post(self, path: str, record: type[R], body: object, **query: str | int) -> R:
        return PARSER.parse(record, await self.call("POST", path, body, **query), _kind("POST", path))

    @abstractmethod
    async def call(self, method: str, path: str, body: object = None, **query: str | int) -> object:
        """Make a request, and return its JSON unparsed. Return None if the status is 404."""


class TerminalClient(Api):
    """Reads through a terminal's plugin, which serves only sessions, their messages and the list of agents."""

    def __init__(self, terminal: ConnectedTerminal) -> None:
        self._terminal = terminal

    async def call(self, method: str, path: str, body: object = None, **query: str | int) -> object:
        assert method == "GET", "a query changes nothing"
        return await self._terminal.query({"path": path, **query})


class HttpClient(Api):
    """Calls the HTTP port of a process that the relay started."""

    def __init__(self, pid: int, username: str, password: str) -> None:
        self._url = _address(pid)
        self._headers = {"Authorization": "Basic " + base64.b64encode(f"{username}:{password}".encode()).decode()}

    async def call(self, method: str, path: str, body: object = None, **query: str | int) -> object:
        timeout = aiohttp.ClientTimeout(_TIMEOUT_SECONDS)
        try:
            async with aiohttp.request(
                method, self._url + path, params=query, json=body, headers=self._headers, timeout=timeout
            ) as response:
                if response.status == 404:
                    return None
                if not response.ok:
                    raise AgentLost(f"its HTTP port answered {response.status}: {(await response.text())[:200]}")
                return await response.json()
        except (aiohttp.ClientError, TimeoutError, ValueError) as error:
            raise AgentLost(f"its HTTP port gave no answer ({type(error).__name__})") from None
