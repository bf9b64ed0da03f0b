"""An inbox that stands in for the hub, and records what an adapter gives it."""

import asyncio
from collections.abc import Mapping, Sequence

from platforms.base import ControlUsage, HomeSection, Invocation, Message, Place, Reply, Suggestion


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
        self.invocations: list[Invocation] = []
        self.replies: dict[str, Reply] = {}  # Set an entry to choose the reply to invocations with that text.
        self.suggestions: list[Suggestion] = []
        self.asked_to_suggest: list[tuple[Place, str, str, str]] = []  # the arguments of each call of `suggest`
        self.homes: dict[str, list[HomeSection]] = {}  # by person
        self.attached: list[str] = []  # the channels that have an agent
        self.people_with_a_role: set[str] = set()
        self.moves: list[tuple[str, str]] = []  # the old and the new id of each channel that has moved
        self.is_pairing = False
        self.failing = False  # Set this to make storing a message fail.
        self.storing = asyncio.Event()  # Clear this to keep messages and invocations from being stored.
        self.storing.set()

    async def channels(self) -> list[str]:
        return self.attached

    async def has_a_role(self, person: str) -> bool:
        return person in self.people_with_a_role

    async def channel_moved(self, old: str, new: str) -> None:
        self.moves.append((old, new))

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
        return (await self.respond(invocation)).text

    async def respond(self, invocation: Invocation) -> Reply:
        await self.storing.wait()
        self.invocations.append(invocation)
        echo = Reply(f"{invocation.author} said {invocation.text} ({invocation.token})")
        return self.replies.get(invocation.text, echo)

    async def suggest(self, place: Place, person: str, word: str, typed: str) -> list[Suggestion]:
        self.asked_to_suggest.append((place, person, word, typed))
        return self.suggestions

    async def home(self, person: str) -> list[HomeSection]:
        return self.homes.get(person, [])

    async def answer_in_channel(self, invocation: Invocation, answer: str) -> None:
        self.in_channel.append(answer)


class MemoryRecords:
    """Implements `platforms.base.Records`."""

    def __init__(self) -> None:
        self.texts: dict[str, str] = {}

    async def get(self, key: str) -> str | None:
        return self.texts.get(key)

    async def put(self, texts: Mapping[str, str], *, for_good: bool = False) -> None:
        self.texts.update(texts)
