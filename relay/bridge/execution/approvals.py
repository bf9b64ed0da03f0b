"""Putting a turn's requests to people in chat, one at a time."""

import asyncio
import re
import secrets
from typing import Any

from relay.bridge.execution.attempt import Attempt
from relay.bridge.hub_client.client import redacted_request
from relay.common import tasks
from relay.protocol.messages import Asked, Withdrawn
from runtimes.base import Answer, Declined, Request

_SECRET = r"pass(word|phrase|code)|(api|access|secret|private|ssh)[ _-]?key|token|secret|credentials?|(?-i:PIN)"
# The secret itself must end the phrase: "the token for the registry" is one, and "the token format" is not.
_NAMED = rf"(?<![a-z])({_SECRET})(?=\s*($|[.?:,(]|(for|of|to|so|here|below|that|and)\b))"
_WANTING = r"\b(enter|paste|provide|give me|share|send|tell me|need|type(?= (in|your|the)\b))\b|\bwhat('s| is| are)"
_ASKS_FOR_ONE = re.compile(rf"(^|({_WANTING}) )([\w'\u2019-]+[ _]){{0,3}}{_NAMED}", re.IGNORECASE)
_NO_SECRETS = "Chat is no place for a secret. Ask the user to put it in a file or the environment."


def wants_a_secret(request: Request) -> bool:
    """Few runtimes say so."""
    return request.secret or (request.kind == "question" and bool(_ASKS_FOR_ONE.search(request.detail[:5000])))


class ApprovalAsker:
    def __init__(self, attempt: Attempt) -> None:
        self.turn_has_ended = False
        self._attempt, self._one_at_a_time = attempt, asyncio.Lock()

    @property
    def waiting(self) -> bool:
        return self._one_at_a_time.locked()

    async def ask(self, request: Request) -> Answer:
        if wants_a_secret(request):
            self._attempt.report_afterwards(Declined("for a secret (chat is no place for one)", request.detail))
            return Answer("decline", text=_NO_SECRETS)
        async with self._one_at_a_time:
            # Some agents cannot stop while a request is open.
            interrupt = asyncio.Event() if self.turn_has_ended else self._attempt.interrupt
            await self._attempt.secrets.catch_up()
            answer = Answer("decline") if interrupt.is_set() else await self._put(request, interrupt)
            makes_it_a_writer = answer.allows and request.kind != "question" and not self.turn_has_ended
            return Answer("decline") if makes_it_a_writer and not await self._attempt.wait_for_directory() else answer

    async def _put(self, request: Request, interrupt: asyncio.Event) -> Answer:
        attempt, hub_client, key, shown = (
            self._attempt,
            self._attempt.hub_client,
            secrets.token_hex(8),
            redacted_request(request),
        )
        assert attempt.assignment.command
        answer = hub_client.pending_answers[key] = asyncio.Future[Answer]()
        asked = Asked(key, attempt.assignment.command, hub_client.life, shown, shown != request, self.turn_has_ended)
        told, interrupted = hub_client.in_background(attempt.report(asked)), asyncio.create_task(interrupt.wait())

        async def withdraw() -> None:
            await told
            await attempt.report(Withdrawn(key))

        try:
            either: list[asyncio.Future[Any]] = [answer, interrupted]
            await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
            return answer.result() if answer.done() and not interrupt.is_set() else Answer("decline")
        finally:
            del hub_client.pending_answers[key]
            if not answer.done():
                hub_client.in_background(withdraw())
            await tasks.cancel([interrupted])
