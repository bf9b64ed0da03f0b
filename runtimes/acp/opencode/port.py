"""The HTTP port of an OpenCode process that the relay started."""

import base64
import contextlib
from typing import Any

import aiohttp
import psutil

from runtimes.acp.agent import Agent
from runtimes.base import AgentLost

_SECONDS = 30
_ANY_ADDRESS = {"0.0.0.0": "127.0.0.1", "::": "::1"}


def _address(pid: int) -> str:
    with contextlib.suppress(psutil.Error):
        launcher = psutil.Process(pid)
        for process in (launcher, *launcher.children(recursive=True)):
            for socket in process.net_connections("tcp"):
                if socket.status == psutil.CONN_LISTEN and socket.laddr:
                    host = _ANY_ADDRESS.get(socket.laddr.ip, socket.laddr.ip)
                    return f"http://{f'[{host}]' if ':' in host else host}:{socket.laddr.port}"
    raise AgentLost("its HTTP port, which the relay reads its sessions from, was not found")


class Port:
    def __init__(self, agent: Agent) -> None:
        self._url = _address(agent.process.pid)
        self._headers = {"Authorization": "Basic " + base64.b64encode(f"opencode:{agent.password}".encode()).decode()}

    async def call(self, method: str, path: str, body: object = None, **query: str | int) -> Any:
        """None for something that it does not have."""
        timeout = aiohttp.ClientTimeout(_SECONDS)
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
