"""Puts a turn's approval requests and questions to people in chat, and waits for their answers."""

import asyncio
import os
import re
import secrets
from dataclasses import replace
from pathlib import Path
from typing import Any

from relay.bridge.execution import evidence
from relay.bridge.execution.attempt import Attempt
from relay.bridge.hub_client.client import redacted_request
from relay.common import tasks
from relay.protocol.messages import Asked, Withdrawn
from runtimes.base import Answer, Declined, PermissionMode, Request

_SECRET_NOUN = r"pass(word|phrase|code)|(api|access|secret|private|ssh)[ _-]?key|token|secret|credentials?|(?-i:PIN)"
# The noun must end its phrase: "the token for the registry" is a secret, and "the token format" is not.
_NAMES_A_SECRET = rf"(?<![a-z])({_SECRET_NOUN})(?=\s*($|[.?:,(]|(for|of|to|so|here|below|that|and)\b))"
_ASKING_VERB = r"\b(enter|paste|provide|give me|share|send|tell me|need|type(?= (in|your|the)\b))\b|\bwhat('s| is| are)"
_ASKS_FOR_A_SECRET = re.compile(rf"(^|({_ASKING_VERB}) )([\w'\u2019-]+[ _]){{0,3}}{_NAMES_A_SECRET}", re.IGNORECASE)
_NO_SECRETS = "Chat is no place for a secret. Ask the user to put it in a file or the environment."
_READ_ONLY = "This turn is read-only. Change nothing, and say what you would have done."


def wants_a_secret(request: Request) -> bool:
    """Return whether a request asks for a secret. Few runtimes say so, so a question's wording is checked too."""
    return request.secret or (request.kind == "question" and bool(_ASKS_FOR_A_SECRET.search(request.detail[:5000])))


def _with_real_paths(request: Request) -> Request:
    """Follow the links in the request's paths, so that allowing a file does not allow what it is later linked to."""
    paths = {os.path.realpath(Path(request.directory, path)) for path in request.files if "\0" not in path}
    return replace(request, files=tuple(sorted(paths)))


class ApprovalAsker:
    """Sends one turn's requests to the hub, one at a time.

    Background work can outlast its turn and still ask. Once `turn_has_ended` is set, a request ignores the turn's
    interrupt and needs no write lock.
    """

    def __init__(self, attempt: Attempt) -> None:
        self.turn_has_ended = False
        self._attempt = attempt
        self._one_at_a_time = asyncio.Lock()

    @property
    def is_waiting(self) -> bool:
        return self._one_at_a_time.locked()

    async def ask(self, request: Request) -> Answer:
        """Return a person's answer. Decline a request for a secret, and any request once the turn is interrupted."""
        if wants_a_secret(request):
            self._attempt.report_afterwards(Declined("for a secret (chat is no place for one)", request.detail))
            return Answer("decline", text=_NO_SECRETS)
        chosen = self._attempt.assignment.order.mode
        if chosen and chosen.mode is PermissionMode.READ_ONLY and request.kind != "question":
            self._attempt.report_afterwards(Declined(f"{request.what} in a read-only turn", request.detail))
            # A plan that is declined with a reason would be revised, and then come back.
            return Answer("decline", text="" if request.kind == "plan" else _READ_ONLY)
        key = self._key_for(request)
        async with self._one_at_a_time:
            # An interrupt declines the request, because some agents cannot stop while one is open.
            interrupt = asyncio.Event() if self.turn_has_ended else self._attempt.interrupt
            await self._attempt.secrets.catch_up()
            if interrupt.is_set():
                return Answer("decline")
            answer = await self._ask_in_chat(key, _with_real_paths(replace(request, id="")), interrupt)
            # An approval lets even a read-only session write, so the turn must first get the write lock.
            lets_turn_write = answer.allows and request.kind != "question" and not self.turn_has_ended
            if lets_turn_write and not await self._attempt.wait_for_directory():
                return Answer("decline")
            return answer

    def _key_for(self, request: Request) -> str:
        """Return a new key, or the one that this same request had before the relay restarted."""
        if not request.id:
            return secrets.token_hex(8)
        prefix = evidence.fingerprint(self._attempt.assignment.tag, request.id, request.kind, request.detail)
        earlier = self._attempt.earlier_requests
        if key := next((key for key in reversed(earlier) if key.startswith(prefix)), None):
            earlier.remove(key)
        return key or prefix + secrets.token_hex(4)

    async def _ask_in_chat(self, key: str, request: Request, interrupt: asyncio.Event) -> Answer:
        """Report the request, and wait for its answer. Withdraw it if the wait ends without one."""
        attempt = self._attempt
        hub_client = attempt.hub_client
        assert attempt.assignment.command
        shown = redacted_request(request)
        asked = Asked(
            key=key,
            command=attempt.assignment.command,
            life=hub_client.life,
            request=shown,
            masked=shown != request,
            late=self.turn_has_ended,
        )
        answer = asyncio.Future[Answer]()
        hub_client.pending_answers[key] = answer
        reported = hub_client.in_background(attempt.report(asked))
        interrupted = asyncio.create_task(interrupt.wait())

        async def withdraw() -> None:
            await reported
            await attempt.report(Withdrawn(key))

        try:
            either: list[asyncio.Future[Any]] = [answer, interrupted]
            await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
            return answer.result() if answer.done() and not interrupt.is_set() else Answer("decline")
        finally:
            del hub_client.pending_answers[key]
            if not (answer.done() or attempt.is_left_running):
                hub_client.in_background(withdraw())
            await tasks.cancel([interrupted])
