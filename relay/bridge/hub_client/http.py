"""The hub, reached over HTTP."""

import asyncio
import contextlib
import io
import json
import ssl
import time
from collections.abc import AsyncIterator, Callable, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import aiohttp

from relay.common.text import excerpt
from relay.errors import CallRefused, SetUpError
from relay.protocol import http, messages
from relay.protocol.messages import ErrandResult, FileRef, HubUnavailable, Poll, Report, Start, Watch, Work
from runtimes.base import PastTurn

_TIMEOUT = aiohttp.ClientTimeout(total=600, connect=5, sock_read=http.LONGEST_POLL_SECONDS + 10)
_LONGEST_PAUSE_SECONDS = 60


class Rejected(SetUpError):
    """No call will work until a person mends the token, the address or a version."""


def _trusting(ca_file: Path | None) -> ssl.SSLContext | bool:
    try:
        return ssl.create_default_context(cafile=ca_file) if ca_file else True
    except OSError as error:
        raise SetUpError(f"Cannot use {ca_file} as a CA: {error.strerror}. Name a PEM file of certificates.") from None


class RemoteHub:
    def __init__(
        self, client: aiohttp.ClientSession, addresses: Sequence[str], token: str, reread_token: Callable[[], str]
    ) -> None:
        self._client, self._addresses, self._token, self._reread_token = client, list(addresses), token, reread_token
        self.rejection: asyncio.Future[Rejected] = asyncio.Future()
        self.is_known, self._quiet_until = False, 0.0

    @classmethod
    @contextlib.asynccontextmanager
    async def at(
        cls, addresses: Sequence[str], ca_file: Path | None, token: str, reread_token: Callable[[], str] = str
    ) -> AsyncIterator["RemoteHub"]:
        """The addresses are a hub's and its standbys'."""
        if not (token.isascii() and token.isprintable()):
            raise SetUpError("RELAY_TOKEN has a character that no token has. Paste it again.")
        connector = aiohttp.TCPConnector(ssl=_trusting(ca_file))
        async with aiohttp.ClientSession(connector=connector, timeout=_TIMEOUT) as client:
            yield cls(client, addresses, token, reread_token)

    async def call(self, name: str, value: object = None) -> bytes:
        return await self._request("POST", name, data=http.encode(value))

    async def _request(self, method: str, path: str, **options: Any) -> bytes:
        await asyncio.sleep(max(self._quiet_until - time.monotonic(), 0))
        failures = []
        for address in list(self._addresses):
            if self.rejection.done():
                raise HubUnavailable(str(self.rejection.result()))
            try:
                return await self._request_at(address, method, path, options)
            except HubUnavailable as error:
                failures.append(str(error))
                self._addresses.sort(key=address.__eq__)
            except Rejected as rejected:
                if not self.rejection.done():
                    self.rejection.set_result(rejected)
                raise HubUnavailable(str(rejected)) from None  # so that whatever it was is kept
        raise HubUnavailable(" ".join(failures))

    async def _request_at(self, address: str, method: str, path: str, options: dict[str, Any]) -> bytes:
        token, parts = self._token, urlsplit(address)
        # As a stream, since a body can be megabytes.
        stream = {"data": io.BytesIO(options["data"])} if "data" in options else {}
        headers = {"Authorization": f"Bearer {token}", http.VERSION_HEADER: str(messages.VERSION)}
        is_direct = parts.scheme == "http" or proxy_bypass(parts.hostname or "")
        given: dict[str, Any] = (
            options | stream | {"headers": headers, "proxy": None if is_direct else getproxies().get("https")}
        )
        try:
            url = f"{address}{http.PREFIX}{path}"
            async with self._client.request(method, url, allow_redirects=False, **given) as response:
                body = await response.read()
        except aiohttp.ClientConnectorCertificateError as error:
            why = getattr(error.certificate_error, "verify_message", "")
            raise self._strange(f"The certificate of {address} is not trusted ({why}). See --ca-file.") from None
        except (aiohttp.ClientError, TimeoutError) as error:
            raise HubUnavailable(f"The hub at {address} does not answer: {str(error) or 'timed out'}.") from None
        if response.status == 429:
            pause = response.headers.get("Retry-After", "")
            self._quiet_until = time.monotonic() + min(int(pause) if pause.isdecimal() else 1, _LONGEST_PAUSE_SECONDS)
        if response.status >= 500 or response.status in (408, 429):
            raise HubUnavailable(f"The hub at {address} answered {response.status}: {_refusal_in(body)}")
        if not (stated := response.headers.get(http.VERSION_HEADER, "")).isdecimal():
            if response.status == 413:
                raise CallRefused("too_large", "The hub's proxy takes no request this big. Raise its limit.")
            raise self._strange(f"{address} answered {response.status}, but not as a hub. Check the address.")
        if int(stated) != messages.VERSION:
            raise Rejected(http.mismatch(hub=int(stated)))
        self.is_known = True
        if response.status == 401:
            if (fresh := self._token if self._token != token else self._reread_token()) not in ("", token):
                self._token = fresh
                return await self._request_at(address, method, path, options)
            raise Rejected(f"The hub refused the token. {_refusal_in(body)}")
        if not response.ok:
            raise _refusal_in(body)
        return body

    def _strange(self, message: str) -> Exception:
        """Later on, it is more likely a hotel's network than a mistake."""
        return HubUnavailable(message) if self.is_known else Rejected(message)

    async def poll(self, poll: Poll) -> Work:
        return http.decode(Work, await self.call("poll", poll))

    async def start(self, start: Start) -> str | None:
        prompt = json.loads(await self.call("start", start))
        return None if prompt is None else str(prompt)

    async def report(self, report: Report) -> bool:
        return http.decode(bool, await self.call("report", report))

    async def finish_errand(self, result: ErrandResult) -> None:
        await self.call("finish_errand", result)

    async def finish_inquiry(self, result: ErrandResult) -> None:
        await self.call("finish_inquiry", result)

    async def mirror(self, watch: Watch, turn: PastTurn) -> int | None:
        return int(json.loads(await self.call("mirror", http.Mirror(watch, turn))) or 0) or None

    async def get_file(self, file: str) -> bytes:
        return await self._request("GET", f"files/{file}")

    async def put_file(self, file: FileRef, data: bytes) -> None:
        await self._request("PUT", f"files/{file.id}", params={"name": file.name}, data=data)


def _refusal_in(body: bytes) -> CallRefused:
    with contextlib.suppress(ValueError, LookupError, TypeError):
        refusal = json.loads(body)
        return CallRefused(str(refusal["code"]), str(refusal["error"]))
    return CallRefused("unknown", excerpt(body.decode(errors="replace"), 100))
