"""JSON-RPC, one object to a line, over an agent's standard input and output or its like."""

import asyncio
import itertools
import json
import re
from collections.abc import AsyncIterator, Callable
from functools import partial
from typing import Protocol

from runtimes.base import AgentLost
from runtimes.process import Unreadable
from runtimes.records import Json

CALL_SECONDS = 60
_RESPONSE_ID = re.compile(r'\{\s*"id":\s*(\d+),\s*"(?:result|error)"')
_REQUEST_ID = re.compile(r'\{\s*(?:"method":\s*"[^"]*",\s*)?"id":\s*(\d+)')


class RpcError(Exception):
    """The agent answered a call with an error."""


class Transport(Protocol):
    def send(self, message: Json) -> None: ...

    def messages(self) -> AsyncIterator[Json | Unreadable]: ...

    def loss(self) -> AgentLost: ...

    async def stop(self) -> None: ...

    async def kill(self) -> None: ...


class Peer(Protocol):
    def on_notification(self, method: str, params: Json) -> None: ...

    def on_request(self, method: str, params: Json, respond: Callable[[Json | None], None]) -> None:
        """`respond` takes the result, or None for an error answer."""

    def on_unreadable(self, text: str) -> None: ...

    def on_end(self) -> None: ...


class Connection:
    def __init__(self, process: Transport, peer: Peer) -> None:
        self.ended = False
        self._process, self._peer = process, peer
        self._ids = itertools.count(1)
        self._calls: dict[int, asyncio.Future[Json]] = {}
        self._reader = asyncio.create_task(self._read())

    async def call(self, method: str, params: Json, timeout: float = CALL_SECONDS) -> Json:
        if self.ended:
            raise self.loss()
        call_id = self.send(method, params)
        self._calls[call_id] = asyncio.get_running_loop().create_future()
        try:
            async with asyncio.timeout(timeout):
                return await self._calls[call_id]
        except TimeoutError:
            raise AgentLost(f"it did not answer {method} within {timeout:g} seconds") from None
        finally:
            del self._calls[call_id]

    def send(self, method: str, params: Json) -> int:
        """Make a call without waiting for its answer."""
        call_id = next(self._ids)
        self._process.send({"id": call_id, "method": method, "params": params})
        return call_id

    def notify(self, method: str) -> None:
        self._process.send({"method": method})

    def loss(self) -> AgentLost:
        return self._process.loss()

    async def _read(self) -> None:
        try:
            async for message in self._process.messages():
                if isinstance(message, Unreadable):
                    self._unreadable(message.edges.decode(errors="replace"))
                    continue
                try:
                    self._dispatch(message)
                except (ValueError, LookupError, TypeError, AttributeError):
                    self._unreadable(json.dumps(message))
        finally:
            self.ended = True
            for call_id in self._calls:
                self._answer(call_id, self.loss())
            self._peer.on_end()

    def _dispatch(self, message: Json) -> None:
        if "method" not in message:
            error = message.get("error")
            self._answer(message["id"], RpcError(error["message"]) if error else message["result"])
        elif "id" not in message:
            self._peer.on_notification(message["method"], message.get("params") or {})
        else:
            try:
                self._peer.on_request(
                    message["method"],
                    (message.get("params") or {}) | {"requestId": message["id"]},
                    partial(self._respond, message["id"]),
                )
            except Exception:
                self._respond(message["id"], None)
                raise

    def _respond(self, request_id: object, result: Json | None) -> None:
        refusal = {"error": {"code": -32601, "message": "not supported by this client"}}
        self._process.send({"id": request_id} | (refusal if result is None else {"result": result}))

    def _unreadable(self, text: str) -> None:
        if response := _RESPONSE_ID.match(text):
            self._answer(int(response[1]), AgentLost("its answer could not be read"))
            return
        if request := _REQUEST_ID.match(text):
            self._respond(int(request[1]), None)
        self._peer.on_unreadable(text)

    def _answer(self, call_id: int, outcome: Json | Exception) -> None:
        call = self._calls.get(call_id)
        if call is None or call.done():
            return
        if isinstance(outcome, Exception):
            call.set_exception(outcome)
        else:
            call.set_result(outcome)
