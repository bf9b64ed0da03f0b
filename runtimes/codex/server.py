"""A connection to one `codex app-server`, which routes each message to the session that it concerns."""

import asyncio
import re
import secrets
from collections.abc import Callable

from runtimes.base import AgentLost
from runtimes.codex.messages import Message, Signal, UnreadableEnd, id_in, parse_notification, parse_request
from runtimes.codex.progress import quota_of
from runtimes.codex.records import PARSER
from runtimes.codex.records.items import CodexTurn
from runtimes.codex.records.notifications import RateLimitsUpdated, TurnCompleted, TurnStarted
from runtimes.codex.records.responses import (
    Config,
    ConfigResponse,
    JoinedThread,
    StatusResponse,
    Thread,
    ThreadResponse,
)
from runtimes.jsonrpc import Connection, RequestId, Respond, RpcError, Transport
from runtimes.keeper.process import KeptProcess
from runtimes.program import Program
from runtimes.records import Malformed, R

_OVERRIDES = [
    "thread_unload_delay_secs=0",  # by default a released session stays locked for another minute
    "features.goals=false",  # an active goal would start turn after turn that nobody in chat asked for
]
_THREAD_ID = re.compile(r'(?<!\\)"threadId":\s*"([^"]+)"')
_NOTIFICATION_SECONDS = 10

Listener = Callable[[Message], bool]  # returns whether a running turn took the message


class AppServer:
    """A client of the relay's own app-server process or of the user's daemon. A `shared` one has other clients."""

    def __init__(self, transport: Transport, *, shared: bool = False, first_id: int = 1) -> None:
        self.users = 0
        self.retired = False  # it takes no more sessions or turns
        self.running: dict[str, str] = {}  # thread id -> turn id
        self.quota: str | None = None
        self.transport = transport
        self.rpc = Connection(transport, self, PARSER, first_id)
        self._shared = shared
        self._listeners: dict[str, Listener] = {}
        self._session_of: dict[str, str] = {}  # a turn's id, or a sub-agent's thread id -> the session's thread id
        self._sub_agents: dict[str, set[str]] = {}
        self._expected: dict[tuple[str, str], asyncio.Future[None]] = {}  # by method and thread id

    @classmethod
    async def start(cls, program: Program, *, is_kept: bool = False) -> "AppServer":
        options = []
        for override in _OVERRIDES:
            options += ["-c", override]
        async with program.starting("app-server", *options, is_kept=is_kept) as process:
            server = cls(process)
            try:
                await server.initialize()
            except RpcError as error:
                raise program.broken(error) from None
        return server

    @classmethod
    def of_earlier_relay(cls, process: KeptProcess) -> "AppServer":
        """Join a process that an earlier relay started. Each of its turns gets a client, and all hear every line."""
        server = cls(process, shared=True, first_id=2**32 + secrets.randbelow(2**48))
        server.users, server.retired = 1, True
        return server

    async def initialize(self) -> None:
        info = {"name": "agent_relay", "version": "1"}
        await self.call("initialize", clientInfo=info, capabilities={"experimentalApi": True})
        self.rpc.notify("initialized")

    @property
    def usable(self) -> bool:
        return not (self.retired or self.rpc.ended)

    async def call(self, method: str, **params: object) -> None:
        """Make a call whose result does not matter."""
        await self.rpc.call(method, params)

    async def fetch(self, method: str, response: type[R], **params: object) -> R:
        """Make a call, and return its result as a record."""
        return PARSER.parse(response, await self.rpc.call(method, params), method)

    async def read_thread(self, thread: str) -> Thread:
        return (await self.fetch("thread/read", ThreadResponse, threadId=thread)).thread

    async def join(self, thread: str, **overrides: object) -> JoinedThread:
        """Subscribe to a thread that the daemon has open. The daemon then repeats the thread's open requests."""
        newest_turn = {"limit": 1, "itemsView": "full"}
        joined = await self.fetch(
            "thread/resume", JoinedThread, threadId=thread, excludeTurns=True, initialTurnsPage=newest_turn, **overrides
        )
        if joined.running_turn:
            self._session_of.setdefault(joined.running_turn.id, self._session_of.get(thread, thread))
        return joined

    async def read_config(self) -> Config:
        return (await self.fetch("config/read", ConfigResponse)).config

    async def call_and_wait(self, method: str, notification: str, thread: str, **params: object) -> None:
        """Make a call, and wait for the notification which says that it has taken effect."""
        arrived = self._expected[notification, thread] = asyncio.get_running_loop().create_future()
        try:
            async with asyncio.timeout(_NOTIFICATION_SECONDS):
                response = await self.fetch(method, StatusResponse, threadId=thread, **params)
                if response.status != "notLoaded":
                    await arrived
        except TimeoutError:
            raise AgentLost(f"it did not finish {method}") from None
        finally:
            del self._expected[notification, thread]

    async def unload(self, thread: str) -> None:
        """Close the session and its sub-agents, so that another program can open it."""
        for sub_agent in self.sub_agents(thread):
            self.rpc.send("thread/unsubscribe", {"threadId": sub_agent})
        await self.call_and_wait("thread/unsubscribe", "thread/closed", thread)

    def listen(self, thread: str, listener: Listener) -> None:
        self._listeners[thread] = listener

    def forget(self, thread: str) -> None:
        self._listeners.pop(thread, None)
        for member in {thread} | self._sub_agents.pop(thread, set()):
            self.running.pop(member, None)
        self._session_of = {key: session for key, session in self._session_of.items() if session != thread}

    def sub_agents(self, thread: str) -> set[str]:
        return set(self._sub_agents.get(thread, ()))

    def add_sub_agent(self, thread: str, sub_agent: str) -> None:
        """Pass the sub-agent's messages to the listener of `thread`."""
        self._session_of[sub_agent] = thread
        self._sub_agents.setdefault(thread, set()).add(sub_agent)

    def on_notification(self, method: str, params: object) -> None:
        try:
            notification = parse_notification(method, params)
        except Malformed as error:
            self._on_malformed(method, id_in(params, "threadId"), error)
            return
        thread = notification.thread_id
        if isinstance(notification, TurnStarted):
            self._note_start(thread, notification.turn)
        elif isinstance(notification, TurnCompleted):
            self.running.pop(thread, None)
        elif isinstance(notification, RateLimitsUpdated):
            self.quota = quota_of(notification.rate_limits) or self.quota
        elif (expected := self._expected.get((method, thread))) and not expected.done():
            expected.set_result(None)
        self._deliver(thread, notification)

    def _on_malformed(self, method: str, thread: str, error: Malformed) -> None:
        """Tell the session if its result depends on the notification. The other kinds only report progress."""
        if method == "turn/completed" and thread:
            self.running.pop(thread, None)
            self._deliver(thread, UnreadableEnd(thread, error))
        elif method in ("turn/started", "turn/completed", "item/started", "item/completed"):
            self._deliver(thread, Signal.UNREADABLE)
            self._broadcast(Signal.OUTPUT_LOST)

    def on_request(self, request_id: RequestId, method: str, params: object, respond: Respond) -> None:
        request = parse_request(request_id, method, params, respond)
        is_taken = self._deliver(request.thread_id, request)
        # Nobody else can answer in the relay's own process, so the turn would hang for good.
        if not (is_taken or self._shared):
            respond(request.refusal)

    def on_unreadable(self, text: str) -> None:
        if thread := _THREAD_ID.search(text):
            self._deliver(thread[1], Signal.UNREADABLE)
        self._broadcast(Signal.OUTPUT_LOST)

    def on_end(self) -> None:
        for expected in self._expected.values():
            if not expected.done():
                expected.set_result(None)
        self._broadcast(Signal.DISCONNECTED)

    def _note_start(self, thread: str, turn: CodexTurn) -> None:
        self.running[thread] = turn.id
        session = self._session_of.setdefault(turn.root_turn_id or turn.id, thread)
        if session != thread:
            self.add_sub_agent(session, thread)

    def _deliver(self, thread: str, message: Message) -> bool:
        """Pass the message to the thread's session. Return whether a running turn took it."""
        listener = self._listeners.get(self._session_of.get(thread, thread))
        return bool(listener and listener(message))

    def _broadcast(self, message: Message) -> None:
        for listener in self._listeners.values():
            listener(message)
