"""One `codex app-server` process, and the routing of what it says to the session that it concerns."""

import asyncio
import re
from collections.abc import Callable
from dataclasses import dataclass

from runtimes.base import AgentLost
from runtimes.codex.doing import quota_of
from runtimes.codex.requests import REFUSALS
from runtimes.jsonrpc import Connection, RpcError, Transport
from runtimes.program import Program
from runtimes.records import Json

_OVERRIDES = [
    "thread_unload_delay_secs=0",  # by default a released session stays locked for another minute
    "features.goals=false",  # an active goal would start turn after turn that nobody in chat asked for
]
_THREAD_ID = re.compile(r'(?<!\\)"threadId":\s*"([^"]+)"')

# What a listener hears besides Codex's own notifications.
REQUEST, UNREADABLE, OUTPUT_LOST, ENDED = "relay/request", "relay/unreadable", "relay/outputLost", "relay/ended"


@dataclass(frozen=True, slots=True)
class Heard:
    method: str
    params: Json
    respond: Callable[[Json | None], None] = lambda result: None


class AppServer:
    def __init__(self, process: Transport, *, shared: bool = False) -> None:
        self._shared = shared  # it is the user's daemon
        self.users = 0
        self.retired = False  # it takes no more sessions or turns
        self.running: dict[str, str] = {}  # thread id -> turn id
        self.quota: str | None = None
        self.process = process
        self.rpc = Connection(process, self)
        self._listeners: dict[str, Callable[[Heard], bool]] = {}
        self._session_of: dict[str, str] = {}  # a turn's id, or a sub-agent's thread id -> the session's thread id
        self._sub_agents: dict[str, set[str]] = {}
        self._expected: dict[tuple[str, str], asyncio.Future[None]] = {}

    @classmethod
    async def start(cls, program: Program) -> "AppServer":
        options = [part for override in _OVERRIDES for part in ("-c", override)]
        async with program.starting("app-server", *options) as process:
            server = cls(process)
            try:
                await server.greet()
            except RpcError as error:
                raise program.broken(error) from None
        return server

    async def greet(self) -> None:
        info = {"name": "agent_relay", "version": "1"}
        await self.call("initialize", clientInfo=info, capabilities={"experimentalApi": True})
        self.rpc.notify("initialized")

    @property
    def usable(self) -> bool:
        return not (self.retired or self.rpc.ended)

    async def call(self, method: str, **params: object) -> Json:
        return await self.rpc.call(method, params)

    async def call_and_hear(self, method: str, notification: str, thread: str, **params: object) -> None:
        """Make a call that takes effect only by the time of a later notification."""
        heard = self._expected[notification, thread] = asyncio.get_running_loop().create_future()
        try:
            async with asyncio.timeout(10):
                answer = await self.call(method, threadId=thread, **params)
                if answer.get("status") != "notLoaded":
                    await heard
        except TimeoutError:
            raise AgentLost(f"it did not finish {method}") from None
        finally:
            del self._expected[notification, thread]

    async def unload(self, thread: str) -> None:
        for sub_agent in self.sub_agents(thread):
            self.rpc.send("thread/unsubscribe", {"threadId": sub_agent})
        await self.call_and_hear("thread/unsubscribe", "thread/closed", thread)

    def listen(self, thread: str, listener: Callable[[Heard], bool]) -> None:
        self._listeners[thread] = listener

    def forget(self, thread: str) -> None:
        self._listeners.pop(thread, None)
        for member in {thread} | self._sub_agents.pop(thread, set()):
            self.running.pop(member, None)
        self._session_of = {key: session for key, session in self._session_of.items() if session != thread}

    def sub_agents(self, thread: str) -> set[str]:
        return set(self._sub_agents.get(thread, ()))

    def on_notification(self, method: str, params: Json) -> None:
        thread = params.get("threadId", "")
        if method == "turn/started":
            self._note_start(thread, params["turn"])
        elif method == "turn/completed":
            self.running.pop(thread, None)
        elif method == "account/rateLimits/updated":
            self.quota = quota_of(params["rateLimits"]) or self.quota
        elif (expected := self._expected.get((method, thread))) and not expected.done():
            expected.set_result(None)
        self._tell(thread, Heard(method, params))

    def on_request(self, method: str, params: Json, respond: Callable[[Json | None], None]) -> None:
        taken = self._tell(params.get("threadId", ""), Heard(REQUEST, params | {"method": method}, respond))
        if not (taken or self._shared):  # nobody else can see our own process, so its turn would hang for good
            respond(REFUSALS.get(method))

    def on_unreadable(self, text: str) -> None:
        if thread := _THREAD_ID.search(text):
            self._tell(thread[1], Heard(UNREADABLE, {}))
        self._tell_all(Heard(OUTPUT_LOST, {}))

    def on_end(self) -> None:
        for expected in self._expected.values():
            if not expected.done():
                expected.set_result(None)
        self._tell_all(Heard(ENDED, {}))

    def _note_start(self, thread: str, turn: Json) -> None:
        self.running[thread] = turn["id"]
        session = self._session_of.setdefault(turn.get("rootTurnId") or turn["id"], thread)
        if session != thread:
            self._session_of[thread] = session
            self._sub_agents.setdefault(session, set()).add(thread)

    def _tell(self, thread: str, heard: Heard) -> bool:
        """Whether a turn took it."""
        listener = self._listeners.get(self._session_of.get(thread, thread))
        return bool(listener and listener(heard))

    def _tell_all(self, heard: Heard) -> None:
        for listener in self._listeners.values():
            listener(heard)
