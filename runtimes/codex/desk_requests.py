"""Offering chat the requests of a turn that was typed at the terminal. Only a person's answer is ever passed on."""

import asyncio
import contextlib
from dataclasses import replace

from runtimes.base import AgentLost, Answer, Blocked, Extras, Onlooker, PastTurn, Request
from runtimes.codex import requests
from runtimes.codex.daemon import Daemon
from runtimes.codex.server import ENDED, REQUEST, AppServer, Heard
from runtimes.jsonrpc import RpcError
from runtimes.records import Json
from runtimes.turns import Turn


async def offer(daemon: Daemon, reference: str, turn: PastTurn, onlooker: Onlooker) -> None:
    """Until cancelled. Staying joined between turns would keep the daemon from ever letting the session go."""
    with contextlib.suppress(AgentLost, RpcError, Blocked):
        if server := await daemon.holding(reference):
            try:
                await _listen(server, reference, turn, onlooker)
            finally:
                await daemon.leave(server)


async def _listen(server: AppServer, reference: str, turn: PastTurn, onlooker: Onlooker) -> None:
    inbox, items, asking = asyncio.Queue[Heard](), dict[str, Json](), dict[object, asyncio.Task[None]]()

    def hear(heard: Heard) -> bool:
        inbox.put_nowait(heard)
        return True

    server.listen(reference, hear)
    directory = (await server.call("thread/resume", threadId=reference, excludeTurns=True))["cwd"]
    try:
        while (heard := await inbox.get()).method != ENDED:
            params = heard.params
            if heard.method == "item/started":
                items[params["item"]["id"]] = params["item"]
            elif heard.method == "serverRequest/resolved" and params["requestId"] in asking:
                asking.pop(params["requestId"]).cancel()
            elif heard.method == "turn/completed" and params["threadId"] == reference:
                return
            elif heard.method == REQUEST and (params["threadId"] != reference or params.get("turnId") == turn.id):
                asking[params["requestId"]] = asyncio.create_task(_put(server, heard, items, directory, turn, onlooker))
    finally:
        for task in asking.values():
            task.cancel()


async def _put(
    server: AppServer, heard: Heard, items: dict[str, Json], directory: str, turn: PastTurn, onlooker: Onlooker
) -> None:
    answers: list[Answer] = []

    async def ask(request: Request) -> Answer:
        answers.append(await onlooker.ask(turn, request))
        return answers[-1]

    asker = Turn("0", lambda declined: None, asyncio.Event(), Extras(ask))
    result, answer = await requests.put(asker, heard.params, items, directory)
    if not answers:  # chat cannot show it
        await onlooker.show(replace(turn, waiting=True))
        return
    if reason := asker.reason(answer):
        where = {"threadId": heard.params["threadId"], "expectedTurnId": heard.params.get("turnId")}
        server.rpc.send("turn/steer", where | {"input": [{"type": "text", "text": reason}]})
    heard.respond(result)
