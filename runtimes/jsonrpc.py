"""A JSON-RPC client, for an agent that sends one object per line or per WebSocket frame."""

import asyncio
import itertools
import json
import re
from collections.abc import AsyncIterator, Callable
from functools import partial
from typing import Any, Protocol

from runtimes.base import AgentLost
from runtimes.process import Unreadable
from runtimes.records import Json, Parser, Record

CALL_SECONDS = 60
_RESPONSE_ID = re.compile(r'\{\s*"id":\s*(\d+),\s*"(?:result|error)"')
_REQUEST_ID = re.compile(r'\{\s*(?:"method":\s*"[^"]*",\s*)?"id":\s*(\d+)')

RequestId = int | str
Respond = Callable[[Json | None], None]  # takes the result, or None to answer with an error


class RpcError(Exception):
    """The agent answered a call with an error."""


class _Error(Record):
    message: str


class _Envelope(Record):
    id: RequestId | None = None
    method: str | None = None
    params: Any = None
    result: Any = None
    error: _Error | None = None


class Transport(Protocol):
    """What carries the messages: a process's standard input and output, or a socket."""

    def send(self, message: Json) -> None: ...

    def messages(self) -> AsyncIterator[Json | Unreadable]: ...

    def loss(self) -> AgentLost: ...

    async def stop(self) -> None: ...

    async def kill(self) -> None: ...


class Handler(Protocol):
    """Receives everything that is not the response to a call."""

    def on_notification(self, method: str, params: object) -> None: ...

    def on_request(self, request_id: RequestId, method: str, params: object, respond: Respond) -> None: ...

    def on_unreadable(self, text: str) -> None: ...

    def on_end(self) -> None: ...


class Connection:
    """Matches responses to calls, and passes the agent's other messages to a handler."""

    def __init__(self, transport: Transport, handler: Handler, parser: Parser, first_id: int = 1) -> None:
        self.ended = False
        self._transport = transport
        self._handler = handler
        self._parser = parser
        self._ids = itertools.count(first_id)
        self._calls: dict[RequestId, asyncio.Future[object]] = {}
        self._reader = asyncio.create_task(self._read())

    async def call(self, method: str, params: Json, timeout: float = CALL_SECONDS) -> object:
        """Make a call, and return its result unparsed."""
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

    def expect(self, call_id: RequestId) -> asyncio.Future[object]:
        """Return a future for the result of a call that an earlier client made."""
        return self._calls.setdefault(call_id, asyncio.get_running_loop().create_future())

    def send(self, method: str, params: Json) -> int:
        """Make a call without waiting for its response."""
        call_id = next(self._ids)
        self._transport.send({"id": call_id, "method": method, "params": params})
        return call_id

    def notify(self, method: str) -> None:
        self._transport.send({"method": method})

    def loss(self) -> AgentLost:
        return self._transport.loss()

    async def _read(self) -> None:
        try:
            async for message in self._transport.messages():
                if isinstance(message, Unreadable):
                    self._on_unreadable(message.edges.decode(errors="replace"))
                else:
                    self._dispatch(message)
        finally:
            self.ended = True
            for call_id in self._calls:
                self._finish_call(call_id, self.loss())
            self._handler.on_end()

    def _dispatch(self, message: Json) -> None:
        envelope = self._parser.parse_or_skip(_Envelope, message, "JSON-RPC message")
        if envelope and envelope.method and envelope.id is None:
            self._handler.on_notification(envelope.method, envelope.params)
        elif envelope is None or envelope.id is None:
            self._on_unreadable(json.dumps(message))
        elif envelope.method:
            respond = partial(self._respond, envelope.id)
            self._handler.on_request(envelope.id, envelope.method, envelope.params, respond)
        elif envelope.error:
            self._finish_call(envelope.id, RpcError(envelope.error.message))
        elif "result" in message:
            self._finish_call(envelope.id, envelope.result)
        else:
            self._finish_call(envelope.id, self._parser.malformed("JSON-RPC response", "it has no result"))

    def _respond(self, request_id: RequestId, result: Json | None) -> None:
        if result is None:
            error = {"code": -32601, "message": "not supported by this client"}
            self._transport.send({"id": request_id, "error": error})
        else:
            self._transport.send({"id": request_id, "result": result})

    def _on_unreadable(self, text: str) -> None:
        """Fail the call or refuse the request that the text belongs to, so that neither side waits for ever."""
        if response := _RESPONSE_ID.match(text):
            self._finish_call(int(response[1]), AgentLost("its answer could not be read"))
            return
        if request := _REQUEST_ID.match(text):
            self._respond(int(request[1]), None)
        self._handler.on_unreadable(text)

    def _finish_call(self, call_id: RequestId, outcome: object) -> None:
        call = self._calls.get(call_id)
        if call is None or call.done():
            return
        if isinstance(outcome, Exception):
            call.set_exception(outcome)
        else:
            call.set_result(outcome)
