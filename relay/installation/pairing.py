"""Learning who the admin is, from a one-time code that they send to the bot."""

import asyncio
import contextlib
import hmac
import re
import secrets
from collections.abc import Callable, Sequence
from typing import Any

from platforms.base import ControlUsage, Invocation, Message, Place, Platform, PlatformError, SendsPrivately
from relay.common import tasks
from relay.errors import RelayError
from relay.hub import controls

LASTS_SECONDS, MOST_GUESSES = 600, 5
_LETTERS = "ABCDEFGHJKMNPQRSTUVWXYZ23456789"  # none that looks like another
_BUSY = "The relay is being set up. Try again when that is done."


class Pairing:
    """It is the platform's inbox meanwhile. Catch-up later finds whatever else was written."""

    def __init__(self) -> None:
        self.code = "-".join("".join(secrets.choice(_LETTERS) for _ in range(4)) for _ in range(2))
        self.controls: Sequence[ControlUsage] = controls.usages()
        self._open, self._guesses = asyncio.Event(), 0
        self._sender: asyncio.Future[Message] = asyncio.Future()

    async def learn(self, platform: Platform, show: Callable[[str], None], seconds: float = LASTS_SECONDS) -> Message:
        """`show` is given the code once the bot can hear it."""
        listening = asyncio.create_task(platform.listen(self))
        showing = asyncio.create_task(self._open.wait())
        showing.add_done_callback(lambda task: None if task.cancelled() else show(self.code))
        try:
            either: list[asyncio.Future[Any]] = [listening, self._sender]
            await asyncio.wait(either, timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
            if listening.done():
                listening.result()
            if not self._sender.done():
                raise RelayError("The code has expired. Run `relay init` again, or give your id with --admin.")
            message = self._sender.result()
            if isinstance(platform, SendsPrivately):
                place = Place(message.channel, message.thread)
                with contextlib.suppress(PlatformError):
                    await platform.whisper(place, message.author, "You are now the admin.")
            return message
        finally:
            await tasks.cancel([listening, showing])

    def connected(self) -> None:
        self._open.set()

    async def caught_up(self) -> None:
        """Do nothing, since pairing waits only for new messages."""

    async def message(self, message: Message) -> None:
        guess = re.sub(r"[\s`*-]", "", message.text).upper()
        is_addressed = (message.direct or message.mentions_bot) and not message.not_input
        if self._sender.done() or not (is_addressed and re.fullmatch("[A-Z0-9]{8}", guess)):
            return
        self._guesses += 1
        if hmac.compare_digest(guess, self.code.replace("-", "")):
            self._sender.set_result(message)
        elif self._guesses == MOST_GUESSES:
            self._sender.set_exception(RelayError(f"{MOST_GUESSES} wrong codes were sent. Run `relay init` again."))

    async def edited(self, message: Message) -> None:
        """An edit would be a guess that is not counted."""

    async def deleted(self, channel: str, message_id: str) -> None:
        """Nothing is stored that could be cancelled."""

    async def thread_deleted(self, channel: str) -> None:
        pass

    async def invoked(self, invocation: Invocation) -> str:
        return _BUSY

    async def answer_in_channel(self, invocation: Invocation, answer: str) -> None:
        """Nobody is known yet who may make the bot post."""
