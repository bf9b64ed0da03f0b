"""Start one ACP agent's process, and speak the client's side of the protocol with it."""

import asyncio
import contextlib
import re
import secrets
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping

from runtimes.acp.records import AgentInfo, Capabilities, Initialized, PermissionRequest, Version
from runtimes.base import Cause, Declined, Event, OutputLost, Problem
from runtimes.keeper.rejoining import RejoinedProcess, json_rpc_request, json_rpc_response
from runtimes.process import AgentProcess, Unreadable
from runtimes.program import Program, load_module
from runtimes.records import Json, R
from runtimes.turns import Advice

CANCELLED: Json = {"outcome": {"outcome": "cancelled"}}
_VERSION = 1
_LOGIN_REQUIRED = -32000
_RESPONSE_START = re.compile(rb'\{\s*(?:"jsonrpc":\s*"2.0",\s*)?"id":\s*(\d+),\s*"(result|error)"')


class Refusal(Exception):
    """The agent answered a call with an error."""

    def __init__(self, code: int, message: str, data: object) -> None:
        details = data.get("details") if isinstance(data, dict) else data
        super().__init__(f"{message}: {details}" if details else message)
        self.wants_login = code == _LOGIN_REQUIRED


class _Transport:
    """Connects the ACP library to the agent's process.

    The library numbers its calls from 0. After a rejoin they get other ids, since an earlier relay's may be open.
    """

    def __init__(self, agent: "Agent") -> None:
        self.earlier_calls: dict[object, asyncio.Future[Json | None]] = {}  # None means that the process has ended
        self._agent = agent
        self._messages = agent.process.messages()
        self._first_id = 2**20 + secrets.randbelow(2**30) if isinstance(agent.process, RejoinedProcess) else 0

    async def send(self, message: Json) -> None:
        if json_rpc_request(message) is not None:
            message = message | {"id": self._first_id + message["id"]}
            if message["method"] == "session/prompt":
                self._agent.on_prompt(message["id"])
        self._agent.process.send(message)

    async def receive(self) -> Json | None:
        async for line in self._messages:
            message = self._from_unreadable(line) if isinstance(line, Unreadable) else line
            if message is None:
                continue
            if json_rpc_request(message) is not None and isinstance(message.get("params"), dict):
                message["params"]["requestId"] = str(message["id"])  # the library does not pass it on
            answered = json_rpc_response(message)
            if type(answered) is not int:
                return message
            if not (earlier := self.earlier_calls.pop(answered, None)):
                return message | {"id": answered - self._first_id}
            if not earlier.done():
                earlier.set_result(message)
        for earlier in self.earlier_calls.values():
            if not earlier.done():
                earlier.set_result(None)
        return None

    def _from_unreadable(self, line: Unreadable) -> Json | None:
        """Return a response in place of an unusable one, so that the call does not wait for ever."""
        if response := _RESPONSE_START.match(line.edges):
            outcome = "unreadable" if response[2] == b"result" else {"message": "its error could not be read"}
            return {"id": int(response[1]), response[2].decode(): outcome}
        self._agent.on_event(OutputLost())
        return None

    async def close(self) -> None:
        await self._agent.process.stop()


class Agent:
    """A running ACP agent. The session that it has open sets the four callbacks."""

    def __init__(self, process: AgentProcess, environment: Mapping[str, str]) -> None:
        # This is the library's untyped layer. Its typed one rejects the kinds of update that agents add themselves.
        from acp.connection import Connection

        self.process = process
        self.parser = process.parser
        self.title = process.parser.agent
        self.environment = environment  # the variables that the relay added
        self.advice = Advice(self.title, f"Log in to {self.title} in a terminal on the agent's machine.")
        self.info = AgentInfo()
        self._capabilities = Capabilities()
        self.on_update: Callable[[object], None] = lambda params: None
        self.on_event: Callable[[Event], None] = lambda event: None
        self.on_request: Callable[[PermissionRequest], Awaitable[Json]] | None = None
        self.on_prompt: Callable[[int], None] = lambda call_id: None
        self._transport = _Transport(self)
        self._connection = Connection(self._handle, self._transport)

    @classmethod
    @contextlib.asynccontextmanager
    async def starting(
        cls, program: Program, directory: str, session: str, environment: Mapping[str, str], *, is_kept: bool
    ) -> AsyncIterator["Agent"]:
        """Start and initialise the agent. As with `Program.starting`, it is killed if the block fails."""
        await load_module("acp")
        async with program.starting(
            directory=directory, environment=environment, session=session, is_kept=is_kept
        ) as process:
            agent = cls(process, environment)
            await agent._initialize(program)
            yield agent

    async def _initialize(self, program: Program) -> None:
        client = {"name": "agent-relay", "version": "1"}
        try:
            response = await self.call("initialize", protocolVersion=_VERSION, clientCapabilities={}, clientInfo=client)
        except Refusal as refusal:
            raise program.broken(refusal) from None
        version = self.parser.parse(Version, response, "initialize").protocol_version
        if version != _VERSION:
            raise program.broken(f"it speaks version {version} of ACP, and the relay version {_VERSION}")
        self.take_handshake(self.parser.parse(Initialized, response, "initialize"))

    def handshake(self) -> Json:
        """Return what the agent said of itself, in the form of `Initialized`."""
        return {"agent_info": self.info.model_dump(), "agent_capabilities": self._capabilities.model_dump()}

    def take_handshake(self, initialized: Initialized) -> None:
        self.info = initialized.agent_info or AgentInfo()
        self._capabilities = initialized.agent_capabilities or Capabilities()

    def can(self, ability: str) -> bool:
        """Return whether the agent has an ability: "load", "image", or a session capability such as "list"."""
        if ability == "load":
            return bool(self._capabilities.load_session)
        if ability == "image":
            prompts = self._capabilities.prompt_capabilities
            return bool(prompts and prompts.image)
        return (self._capabilities.session_capabilities or {}).get(ability) is not None

    async def call(self, method: str, **params: object) -> object:
        """Make a call, and return its result unparsed. A result of null counts as an empty object."""
        from acp import RequestError

        try:
            result = await self._connection.send_request(method, params)
        except RequestError as error:
            raise Refusal(error.code, str(error), error.data) from None
        except ConnectionError:
            raise self.process.loss() from None
        return {} if result is None else result

    async def fetch(self, method: str, response: type[R], **params: object) -> R:
        """Make a call, and return its result as a record."""
        return self.parser.parse(response, await self.call(method, **params), method)

    def expect(self, call_id: object) -> asyncio.Future[Json | None]:
        """Return a future for the response to a call that an earlier relay made. Give it to `result_of`."""
        return self._transport.earlier_calls.setdefault(call_id, asyncio.Future())

    async def result_of(self, expected: asyncio.Future[Json | None]) -> object:
        response = await expected
        if response is None:
            raise self.process.loss()
        if isinstance(error := response.get("error"), dict):
            raise Refusal(error.get("code", 0), str(error.get("message")), error.get("data"))
        return response.get("result") or {}

    async def cancel(self, session: str) -> None:
        with contextlib.suppress(ConnectionError):
            await self._connection.send_notification("session/cancel", {"sessionId": session})

    def problem_of(self, refusal: Refusal) -> Problem:
        return self.advice.problem(Cause.LOGIN if refusal.wants_login else Cause.OTHER, str(refusal))

    async def _handle(self, method: str, params: object, is_notification: bool) -> Json | None:
        from acp import RequestError

        if is_notification:
            if method == "session/update":
                self.on_update(params)
            return None
        if method != "session/request_permission":
            self.on_event(Declined("for something that the relay does not know", method))
            raise RequestError.method_not_found(method)
        request = self.parser.parse_or_skip(PermissionRequest, params, method)
        if request is None:
            self.on_event(Declined("for something that the relay could not read", method))
        return await self.on_request(request) if request and self.on_request else CANCELLED
