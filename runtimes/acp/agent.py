"""One ACP agent's process, and the client's side of the protocol."""

import contextlib
import secrets
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from typing import Any

from runtimes.base import Cause, Declined, Event, OutputLost, Problem
from runtimes.process import AgentProcess, Unreadable
from runtimes.program import Program, load_module
from runtimes.records import Json
from runtimes.turns import Advice

_VERSION = 1


class Refusal(Exception):
    """The agent answered a call with an error."""

    def __init__(self, code: int, message: str, data: object) -> None:
        details = data.get("details") if isinstance(data, dict) else data
        super().__init__(f"{message}: {details}" if details else message)
        self.wants_login = code == -32000


class _Transport:
    def __init__(self, agent: "Agent") -> None:
        self._agent, self._messages = agent, agent.process.messages()

    async def send(self, message: Json) -> None:
        self._agent.process.send(message)

    async def receive(self) -> Json | None:
        async for message in self._messages:
            if not isinstance(message, Unreadable):
                return message
            self._agent.on_event(OutputLost())
        return None

    async def close(self) -> None:
        await self._agent.process.stop()


class Agent:
    def __init__(self, program: Program, process: AgentProcess, password: str) -> None:
        # The library's untyped layer: its typed one rejects the updates that agents add of their own.
        from acp.connection import Connection

        self.title, self.process, self.password = program.title, process, password
        self.advice = Advice(self.title, f"Log in to {self.title} in a terminal on the agent's machine.")
        self.hello: Json = {}
        self.on_update: Callable[[str, Json], None] = lambda session, update: None
        self.on_event: Callable[[Event], None] = lambda event: None
        self.on_request: Callable[[Json], Awaitable[Json]] | None = None
        self._connection = Connection(self._handle, _Transport(self))

    @classmethod
    @contextlib.asynccontextmanager
    async def starting(
        cls, program: Program, directory: str, session: str = "", environment: Mapping[str, str] = {}
    ) -> AsyncIterator["Agent"]:
        await load_module("acp")
        # OpenCode also listens on a port, by default for anyone. Any table's command may turn out to be OpenCode.
        password = secrets.token_urlsafe(24)
        environment = {**environment, "OPENCODE_SERVER_USERNAME": "opencode", "OPENCODE_SERVER_PASSWORD": password}
        async with program.starting(directory=directory, environment=environment, session=session) as process:
            agent = cls(program, process, password)
            client = {"name": "agent-relay", "version": "1"}
            try:
                agent.hello = await agent.call(
                    "initialize", protocolVersion=_VERSION, clientCapabilities={}, clientInfo=client
                )
            except Refusal as refusal:
                raise program.broken(refusal) from None
            if (version := agent.hello.get("protocolVersion")) != _VERSION:
                raise program.broken(f"it speaks version {version} of ACP, and the relay version {_VERSION}")
            yield agent

    def can(self, ability: str) -> bool:
        stated = self.hello.get("agentCapabilities") or {}
        if ability == "load":
            return bool(stated.get("loadSession"))
        if ability == "image":
            return bool((stated.get("promptCapabilities") or {}).get("image"))
        return (stated.get("sessionCapabilities") or {}).get(ability) is not None

    async def call(self, method: str, **params: object) -> Json:
        from acp import RequestError

        try:
            result = await self._connection.send_request(method, params)
        except RequestError as error:
            raise Refusal(error.code, str(error), error.data) from None
        except ConnectionError:
            raise self.process.loss() from None
        return result if isinstance(result, dict) else {}

    async def cancel(self, session: str) -> None:
        with contextlib.suppress(ConnectionError):
            await self._connection.send_notification("session/cancel", {"sessionId": session})

    def problem_of(self, refusal: Refusal) -> Problem:
        return self.advice.problem(Cause.LOGIN if refusal.wants_login else Cause.OTHER, str(refusal))

    async def _handle(self, method: str, params: Any, is_notification: bool) -> Json | None:
        from acp import RequestError

        try:
            if method == "session/update":
                self.on_update(params["sessionId"], params["update"])
            elif method == "session/request_permission":
                return await self.on_request(params) if self.on_request else {"outcome": {"outcome": "cancelled"}}
        except (LookupError, TypeError, AttributeError, ValueError):
            self.on_event(OutputLost())
        if is_notification:
            return None
        self.on_event(Declined("for something that the relay does not know", method))
        raise RequestError.method_not_found(method)
