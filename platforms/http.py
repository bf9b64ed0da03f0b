"""Makes HTTP calls to a chat service that has no client library here, and turns a failed one into a `PlatformError`."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import aiohttp

from platforms.base import NotSent, Unreachable
from platforms.clock import ServiceClock
from platforms.settings import proxy_for

Json = dict[str, Any]

_CONNECT_SECONDS = 10


@dataclass(frozen=True, slots=True)
class Answer:
    status: int
    headers: Mapping[str, str]
    body: Json  # This is empty unless the service sent a JSON object.


class Client:
    """Calls one service. It repeats no change and follows no redirect. No error has the address, or a token in it."""

    def __init__(self, service: str, headers: Mapping[str, str] | None = None) -> None:
        self.clock = ServiceClock()
        self._service = service
        self._headers = headers
        self._session: aiohttp.ClientSession | None = None

    async def call(self, method: str, url: Any, *, seconds: float = 30, **options: Any) -> Answer:
        """Return the service's answer, unless that says that the service is broken. `options` are aiohttp's."""
        if not self._session:
            self._session = aiohttp.ClientSession(
                headers=self._headers, trace_configs=[self.clock.trace], middlewares=[_without_repeating_a_put]
            )
        timeout = aiohttp.ClientTimeout(total=seconds, connect=_CONNECT_SECONDS)
        try:
            async with self._session.request(
                method, url, proxy=proxy_for(str(url)), timeout=timeout, allow_redirects=False, **options
            ) as response:
                data = await response.read()
        except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError) as error:
            raise NotSent(f"{self._service} could not be reached ({type(error).__name__})") from None
        except (aiohttp.ClientError, OSError) as error:
            raise Unreachable(f"{self._service} gave no answer ({type(error).__name__})") from None
        if response.status >= 500:
            raise Unreachable(f"{self._service} answered {response.status}")
        return Answer(response.status, response.headers, _as_object(data))

    async def close(self) -> None:
        if self._session:
            await self._session.close()


async def _without_repeating_a_put(
    request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
) -> aiohttp.ClientResponse:
    """aiohttp repeats a PUT whose connection was lost. The hub must hear of that loss, so this hides its kind."""
    try:
        return await send(request)
    except (aiohttp.ClientOSError, aiohttp.ServerDisconnectedError) as error:
        if request.method != "PUT" or isinstance(error, aiohttp.ClientConnectorError):
            raise
        raise aiohttp.ClientConnectionError from None


def _as_object(data: bytes) -> Json:
    try:
        body = json.loads(data)
    except ValueError:
        return {}
    return body if isinstance(body, dict) else {}
