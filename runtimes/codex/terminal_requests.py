"""Let chat answer the requests of a turn that was typed in the terminal. Only a person's answer is passed on."""

import asyncio
import contextlib
from dataclasses import replace

from runtimes.base import AgentLost, Answer, Blocked, Extras, Onlooker, PastTurn, Request
from runtimes.codex import requests
from runtimes.codex.daemon import Daemon
from runtimes.codex.messages import Message, ServerRequest, Signal, UnreadableEnd
from runtimes.codex.records.items import Item
from runtimes.codex.records.notifications import ItemStarted, RequestResolved, TurnCompleted
from runtimes.codex.records.responses import OpenedThread
from runtimes.codex.server import AppServer
from runtimes.jsonrpc import RequestId, RpcError
from runtimes.turns import Turn


async def forward(daemon: Daemon, reference: str, turn: PastTurn, onlooker: Onlooker) -> None:
    """Forward the turn's requests to chat, until the turn ends or the call is cancelled.

    Staying connected between turns would keep the daemon from ever closing the session.
    """
    with contextlib.suppress(AgentLost, RpcError, Blocked):
        if server := await daemon.connect_if_loaded(reference):
            try:
                await _Forwarder(server, turn, onlooker).run(reference)
            finally:
                await daemon.leave(server)


class _Forwarder:
    def __init__(self, server: AppServer, turn: PastTurn, onlooker: Onlooker) -> None:
        self._server = server
        self._turn = turn
        self._onlooker = onlooker
        self._inbox = asyncio.Queue[Message]()
        self._items: dict[str, Item] = {}

    def _receive(self, message: Message) -> bool:
        self._inbox.put_nowait(message)
        return True

    async def run(self, reference: str) -> None:
        self._server.listen(reference, self._receive)
        resumed = await self._server.fetch("thread/resume", OpenedThread, threadId=reference, excludeTurns=True)
        asking: dict[RequestId, asyncio.Task[None]] = {}
        try:
            while (message := await self._inbox.get()) is not Signal.DISCONNECTED:
                match message:
                    case ItemStarted():
                        self._items[message.item.id] = message.item
                    case RequestResolved() if message.request_id in asking:
                        asking.pop(message.request_id).cancel()
                    case TurnCompleted() | UnreadableEnd() if message.thread_id == reference:
                        return
                    case ServerRequest() if message.thread_id != reference or message.turn_id == self._turn.id:
                        asking[message.id] = asyncio.create_task(self._ask_in_chat(message, resumed.cwd))
        finally:
            for task in asking.values():
                task.cancel()

    async def _ask_in_chat(self, server_request: ServerRequest, directory: str) -> None:
        answers: list[Answer] = []

        async def ask(request: Request) -> Answer:
            answers.append(await self._onlooker.ask(self._turn, request))
            return answers[-1]

        turn = Turn(tag="0", emit=lambda event: None, interrupt=asyncio.Event(), extras=Extras(ask))
        result, answer = await requests.ask(turn, server_request, self._items, directory)
        if not answers:  # chat cannot show this request, so it is left to the terminal
            await self._onlooker.show(replace(self._turn, waiting=True))
            return
        if reason := turn.reason(answer):
            params = {
                "threadId": server_request.thread_id,
                "expectedTurnId": server_request.turn_id or None,
                "input": [{"type": "text", "text": reason}],
            }
            self._server.rpc.send("turn/steer", params)
        server_request.respond(result)
