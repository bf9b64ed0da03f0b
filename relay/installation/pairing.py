"""Learn who the admin is, from a one-time code that they send to the bot."""

import asyncio
import contextlib
import hmac
import re
import secrets
from collections.abc import Callable, Sequence
from typing import Any

from platforms.base import (
    ControlUsage,
    HomeSection,
    Invocation,
    Message,
    Place,
    Platform,
    PlatformError,
    Reply,
    SendsPrivately,
    Suggestion,
)
from relay.common import tasks
from relay.errors import RelayError
from relay.hub.controls import completions

CODE_LIFETIME_SECONDS = 600
MAX_GUESSES = 5
_LETTERS = "ABCDEFGHJKMNPQRSTUVWXYZ23456789"  # Characters that look alike, such as O and 0, are left out.
_BUSY = "The relay is being set up. Try again when that is done."


class Pairing:
    """An inbox that listens only for the code. Catch-up later finds whatever else was written meanwhile."""

    is_pairing = True

    def __init__(self) -> None:
        letters = "".join(secrets.choice(_LETTERS) for _ in range(8))
        self.code = f"{letters[:4]}-{letters[4:]}"
        self.controls: Sequence[ControlUsage] = completions.usages()
        self._connected = asyncio.Event()
        self._guesses = 0
        self._sender: asyncio.Future[Message] = asyncio.Future()

    async def learn(
        self, platform: Platform, show: Callable[[str], None], seconds: float = CODE_LIFETIME_SECONDS
    ) -> Message:
        """Return the message that has the code. `show` is called with the code once the bot is connected."""
        listening = asyncio.create_task(platform.listen(self))
        showing = asyncio.create_task(self._connected.wait())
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

    async def channels(self) -> list[str]:
        return []

    async def has_a_role(self, person: str) -> bool:
        return False

    async def channel_moved(self, old: str, new: str) -> None:
        """Leave the move to the relay, which hears of it too."""

    def connected(self) -> None:
        self._connected.set()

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
        elif self._guesses == MAX_GUESSES:
            self._sender.set_exception(RelayError(f"{MAX_GUESSES} wrong codes were sent. Run `relay init` again."))

    async def edited(self, message: Message) -> None:
        """Ignore edits, which would otherwise be guesses that are not counted."""

    async def deleted(self, channel: str, message_id: str) -> None:
        """Ignore deletions, since nothing is stored that could be cancelled."""

    async def thread_deleted(self, channel: str) -> None:
        pass

    async def invoked(self, invocation: Invocation) -> str:
        return _BUSY

    async def respond(self, invocation: Invocation) -> Reply:
        return Reply(_BUSY)

    async def suggest(self, place: Place, person: str, word: str, typed: str) -> list[Suggestion]:
        return []

    async def home(self, person: str) -> list[HomeSection]:
        return []

    async def answer_in_channel(self, invocation: Invocation, answer: str) -> None:
        """Post nothing, since nobody is known yet who may make the bot post."""
