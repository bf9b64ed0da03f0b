"""Start one ACP agent's process, and speak the client's side of the protocol with it."""

import contextlib
import re
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping

from runtimes.acp.records import AgentInfo, Capabilities, Initialized, PermissionRequest, Version
from runtimes.base import Cause, Declined, Event, OutputLost, Problem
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
    """Connects the ACP library to the agent's process."""

    def __init__(self, agent: "Agent") -> None:
        self._agent = agent
        self._messages = agent.process.messages()

    async def send(self, message: Json) -> None:
        self._agent.process.send(message)

    async def receive(self) -> Json | None:
        async for message in self._messages:
            if not isinstance(message, Unreadable):
                return message
            if response := _RESPONSE_START.match(message.edges):
                # Pass on an unusable response, so that the call does not wait for ever.
                outcome = "unreadable" if response[2] == b"result" else {"message": "its error could not be read"}
                return {"id": int(response[1]), response[2].decode(): outcome}
            self._agent.on_event(OutputLost())
        return None

    async def close(self) -> None:
        await self._agent.process.stop()


class Agent:
    """A running ACP agent. The session that it has open sets the three callbacks."""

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
        self._connection = Connection(self._handle, _Transport(self))

    @classmethod
    @contextlib.asynccontextmanager
    async def starting(
        cls, program: Program, directory: str, session: str, environment: Mapping[str, str]
    ) -> AsyncIterator["Agent"]:
        """Start and initialise the agent. As with `Program.starting`, it is killed if the block fails."""
        await load_module("acp")
        async with program.starting(directory=directory, environment=environment, session=session) as process:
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
        initialized = self.parser.parse(Initialized, response, "initialize")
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
