"""Pairs a forward with its author's next message. Discord lets nobody write a text in the forward itself."""

from dataclasses import replace

from platforms.base import Excerpt, Message
from platforms.discord import ids
from platforms.discord.posting import remember

_SOON_SECONDS = 60


class Forwards:
    """Remembers recent forwards. After a restart, only those that catch-up reads are known."""

    def __init__(self) -> None:
        self._latest: dict[str, str] = {}  # the id of each person's latest message in each place
        self._forwards: dict[str, Excerpt] = {}  # by their ids
        self._forward_before: dict[str, str] = {}  # by the id of the message that follows it

    def note(self, forward: Excerpt) -> None:
        remember(self._forwards, forward.id, forward)

    def forget(self, message_id: str) -> None:
        self._forwards.pop(message_id, None)

    def paired(self, message: Message) -> Message:
        """Return the message as a reply to the forward just before it, if there is one. It may be read many times."""
        author_here = f"{message.channel} {message.thread} {message.author}"
        previous = self._latest.get(author_here, "0")
        if int(message.id) > int(previous):
            remember(self._latest, author_here, message.id)
            if previous in self._forwards and message.written_at - ids.time_of(previous) <= _SOON_SECONDS:
                remember(self._forward_before, message.id, previous)
        forward = self._forwards.get(self._forward_before.get(message.id, ""))
        return replace(message, replies_to=forward) if forward and not message.replies_to else message
