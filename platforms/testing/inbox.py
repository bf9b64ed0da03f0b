"""An inbox that stands in for the hub, and records what an adapter gives it."""

import asyncio
from collections.abc import Sequence

from platforms.base import ControlUsage, Invocation, Message


class RecordingInbox:
    """Implements `platforms.base.Inbox`. A test can make its storing slow, or make it fail."""

    def __init__(self) -> None:
        self.controls: Sequence[ControlUsage] = (
            ControlUsage("status", "", "show the state"),
            ControlUsage("cancel", "[ID|all]", "drop a message"),
        )
        self.heard: list[str] = []  # "connected" for each connection and the text of each message, in order
        self.messages: list[Message] = []
        self.changes: list[tuple[str, str | None, str | None]] = []  # a channel, a message's id and its new text
        self.in_channel: list[str] = []  # the answers that could not be given privately
        self.caught_up_after: list[int] = []  # for each call of `caught_up`, how many messages had come
        self.failing = False  # Set this to make storing a message fail.
        self.storing = asyncio.Event()  # Clear this to keep messages and invocations from being stored.
        self.storing.set()

    def connected(self) -> None:
        self.heard.append("connected")

    async def caught_up(self) -> None:
        self.caught_up_after.append(len(self.messages))

    async def message(self, message: Message) -> None:
        self.heard.append(message.text)
        self.messages.append(message)
        await self.storing.wait()
        if self.failing:
            raise OSError("the disk is full")

    async def edited(self, message: Message) -> None:
        self.changes.append((message.channel, message.id, message.text))

    async def deleted(self, channel: str, message_id: str) -> None:
        self.changes.append((channel, message_id, None))

    async def thread_deleted(self, channel: str) -> None:
        self.changes.append((channel, None, None))

    async def invoked(self, invocation: Invocation) -> str:
        await self.storing.wait()
        return f"{invocation.author} said {invocation.text} ({invocation.token})"

    async def answer_in_channel(self, invocation: Invocation, answer: str) -> None:
        self.in_channel.append(answer)
