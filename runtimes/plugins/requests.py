"""Put a terminal's open requests to chat. The first answer wins: one from the terminal withdraws the request here."""

import asyncio
import contextlib
import logging
from collections.abc import Awaitable, Callable

from runtimes.base import AgentLost, Answer, Blocked, Onlooker, PastTurn, Request
from runtimes.plugins.agent import PluginAgent
from runtimes.plugins.messages import AnswerOrder, OpenRequest
from runtimes.plugins.terminal import ConnectedTerminal
from runtimes.turns import Ask, asking_with_id

log = logging.getLogger(__name__)

_LOOK_AGAIN_SECONDS = 0.5


async def forward(agent: PluginAgent, terminal: ConnectedTerminal, tag: str, ask: Ask) -> None:
    """Ask each request with this tag, until the terminal has gone or the call is cancelled."""
    asking: dict[str, asyncio.Task[None]] = {}

    def open_now() -> dict[str, OpenRequest]:
        return {request.id: request for request in terminal.report.requests if request.tag == tag}

    try:
        with contextlib.suppress(AgentLost):
            while True:
                await terminal.until(lambda: open_now().keys() != asking.keys())
                requests = open_now()
                for answered in asking.keys() - requests.keys():
                    asking.pop(answered).cancel()
                for request in requests.values():
                    if request.id not in asking:
                        asking[request.id] = asyncio.create_task(_ask(agent, terminal, request, ask))
    finally:
        for task in asking.values():
            task.cancel()


async def forward_to_onlooker(
    agent: PluginAgent,
    terminal: ConnectedTerminal,
    onlooker: Onlooker,
    latest_turn: Callable[[], Awaitable[PastTurn | None]],
) -> None:
    """Ask the requests of the turns that were typed at the terminal."""

    async def ask(request: Request) -> Answer:
        while True:
            with contextlib.suppress(Blocked, AgentLost):
                if turn := await latest_turn():
                    break
            await asyncio.sleep(_LOOK_AGAIN_SECONDS)  # the agent has not stored the turn yet
        return await onlooker.ask(turn, request)

    await forward(agent, terminal, "", ask)


async def _ask(agent: PluginAgent, terminal: ConnectedTerminal, request: OpenRequest, ask: Ask) -> None:
    try:
        answer = await agent.decide(
            terminal, request.data, asking_with_id(ask, f"{terminal.report.instance} {request.id}")
        )
    except Exception:  # nobody awaits this task, and the terminal can still answer
        log.exception("A terminal's request could not be put to chat.")
        return
    if answer is not None:
        terminal.send(AnswerOrder(request=request.id, data=answer))
