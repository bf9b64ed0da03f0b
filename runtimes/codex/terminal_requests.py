"""Let chat answer the requests of a turn that was typed in the terminal. Only a person's answer is passed on."""

import asyncio
import contextlib
from dataclasses import replace

from runtimes.base import AgentLost, Answer, Blocked, Extras, Onlooker, PastTurn, Request
from runtimes.codex import requests
from runtimes.codex.daemon import Daemon
from runtimes.codex.messages import Message, ServerRequest, Signal, UnreadableEnd
from runtimes.codex.records.items import Item
from runtimes.codex.records.notifications import ItemStarted, RequestResolved, TurnCompleted, TurnStarted
from runtimes.codex.records.responses import LoadedThreads, Thread
from runtimes.codex.server import AppServer
from runtimes.jsonrpc import RequestId, RpcError
from runtimes.turns import Turn


async def _running_sub_agents(server: AppServer, reference: str) -> list[str]:
    """Return the session's sub-agents that have a turn running, including those that other sub-agents started."""
    threads: list[Thread] = []
    for thread_id in (await server.fetch("thread/loaded/list", LoadedThreads)).data:
        with contextlib.suppress(RpcError):  # it has just been closed
            threads.append(await server.read_thread(thread_id))
    descendants: list[Thread] = []
    parents = {reference}
    while children := [thread for thread in threads if thread.parent_thread_id in parents]:
        descendants += children
        parents = {child.id for child in children}
    return [thread.id for thread in descendants if thread.status.is_active]


class Forwarder:
    """Puts the requests of one turn, and those of the session's sub-agents, to an onlooker."""

    def __init__(self, reference: str, turn: PastTurn, onlooker: Onlooker) -> None:
        self.turn = turn  # the watch keeps this up to date
        self._reference = reference
        self._onlooker = onlooker
        self._inbox = asyncio.Queue[Message]()
        self._items: dict[str, Item] = {}
        self._running: set[str] = set()  # the ids of the threads that have a turn running

    async def run(self, daemon: Daemon) -> None:
        """Forward requests until the turn and the sub-agents have ended, or the call is cancelled.

        Staying connected between turns would keep the daemon from ever closing the session.
        """
        with contextlib.suppress(AgentLost, RpcError, Blocked):
            if server := await daemon.connect_if_loaded(self._reference):
                try:
                    server.listen(self._reference, self._receive)
                    directory = await self._join(server, self._reference)
                    for sub_agent in await _running_sub_agents(server, self._reference):
                        server.add_sub_agent(self._reference, sub_agent)
                        await self._join(server, sub_agent)
                    await self._forward(server, directory)
                finally:
                    await daemon.leave(server)

    def _receive(self, message: Message) -> bool:
        self._inbox.put_nowait(message)
        return True

    async def _join(self, server: AppServer, thread: str) -> str:
        """Subscribe to the thread, and return its directory."""
        joined = await server.join(thread)
        self._items |= joined.open_items
        if joined.thread.status.is_active:
            self._running.add(thread)
        return joined.cwd

    async def _forward(self, server: AppServer, directory: str) -> None:
        asking: dict[RequestId, asyncio.Task[None]] = {}
        try:
            while self._running and (message := await self._inbox.get()) is not Signal.DISCONNECTED:
                match message:
                    case ItemStarted():
                        self._items[message.item.id] = message.item
                    case RequestResolved() if message.request_id in asking:
                        asking.pop(message.request_id).cancel()
                    case TurnStarted() if message.thread_id != self._reference:
                        self._running.add(message.thread_id)
                    case TurnStarted() if message.turn.id != self.turn.id:
                        return
                    case TurnCompleted() | UnreadableEnd():
                        self._running.discard(message.thread_id)
                    case ServerRequest() if message.id not in asking and self._concerns_this_turn(message):
                        asking[message.id] = asyncio.create_task(self._ask_in_chat(server, message, directory))
        finally:
            for task in asking.values():
                task.cancel()

    def _concerns_this_turn(self, request: ServerRequest) -> bool:
        return request.thread_id != self._reference or request.turn_id in ("", self.turn.id)

    async def _ask_in_chat(self, server: AppServer, server_request: ServerRequest, directory: str) -> None:
        answers: list[Answer] = []

        async def ask(request: Request) -> Answer:
            answers.append(await self._onlooker.ask(self.turn, request))
            return answers[-1]

        turn = Turn(tag="0", emit=lambda event: None, interrupt=asyncio.Event(), extras=Extras(ask))
        result, answer = await requests.ask(turn, server_request, self._items, directory)
        if not answers:  # chat cannot show this request, so it is left to the terminal
            await self._onlooker.show(replace(self.turn, waiting=True))
            return
        if reason := turn.reason(answer):
            params = {
                "threadId": server_request.thread_id,
                "expectedTurnId": server_request.turn_id or None,
                "input": [{"type": "text", "text": reason}],
            }
            server.rpc.send("turn/steer", params)
        server_request.respond(result)
