"""Describes what the contract tests need from a fake chat service."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

import pytest

RETRY_AFTER_SECONDS = 70


class Fault(Enum):
    """A way for the service to fail one attempt to post."""

    LOSE_REQUEST = auto()  # Drop the connection without making the post.
    LOSE_RESPONSE = auto()  # Make the post, and then drop the connection.
    SERVER_ERROR = auto()  # Answer as the service does when it is broken, such as with HTTP 503.
    RATE_LIMIT = auto()  # Ask the bot to wait for `RETRY_AFTER_SECONDS`.
    REFUSE = auto()  # Answer that the bot may not post in the channel.


@dataclass(frozen=True, slots=True)
class SeenPost:
    """One of the bot's posts, as a person sees it now."""

    id: str
    thread: str | None
    text: str  # everything that the post shows, including its label
    buttons: Sequence[str] = ()  # their labels


class FakeService(ABC):
    """Plays the people in a chat service that the adapter under test connects to, usually a server on loopback.

    Each test gets a new instance. Ids of people and channels are written with their platform, as the hub writes them.
    """

    settings: Mapping[str, Any]  # the adapter's config table, which points it at this service
    secrets: Mapping[str, str]
    channel: str  # a channel that the bot is in
    person: str  # the author of every message
    other_person: str
    other_name: str  # the name of `other_person`
    has_threads = True  # otherwise the tests of threads are skipped

    # Every service has these.

    @abstractmethod
    async def start(self) -> None:
        """Start the service. The attributes above must be set once this returns."""

    @abstractmethod
    async def stop(self) -> None:
        """Stop the service."""

    @abstractmethod
    async def say(self, text: str, *, thread: str | None = None, to_bot: bool = False) -> str:
        """Write a message as `person`, send it to the bot if that is connected, and return the message's id.

        `thread` is the id of a top-level message to reply to. With `to_bot`, put a mention of the bot before the text.
        """

    @abstractmethod
    def mention(self, person: str) -> str:
        """Return the service's own markup for mentioning this person in a message."""

    @abstractmethod
    async def posts(self) -> list[SeenPost]:
        """Return the bot's posts in `channel` and its threads, oldest first."""

    @abstractmethod
    def fail_next_post(self, fault: Fault, *, as_file: bool = False) -> None:
        """Make the next attempt to post fail. `as_file` says that the post will be a text sent as a file."""

    @abstractmethod
    async def drop_connection(self) -> None:
        """Cut the connection on which the bot receives messages."""

    # Each of these is needed if the adapter declares the capability that it names.

    async def marks(self, message_id: str) -> Sequence[str]:
        """Return the bot's reactions to a message."""
        raise NotImplementedError("The adapter declares Reacts, so its FakeService needs `marks`.")

    async def private_texts(self, person: str) -> Sequence[str]:
        """Return the notices that only this person has been shown."""
        raise NotImplementedError("The adapter declares SendsPrivately, so its FakeService needs `private_texts`.")

    # Override these if the service has the feature. Otherwise their tests are skipped.

    async def edit(self, message_id: str, text: str) -> None:
        """Change a person's message, and tell the bot if that is connected."""
        pytest.skip("the FakeService has no `edit`")

    async def delete(self, message_id: str) -> None:
        """Delete a person's message, and tell the bot if that is connected."""
        pytest.skip("the FakeService has no `delete`")

    async def click(self, post_id: str, label: str) -> str:
        """Click a button as `person`, and return the answer that they are shown."""
        pytest.skip("the FakeService has no `click`")

    async def pinged(self) -> Sequence[str]:
        """Return the people whom the bot's posts have notified."""
        pytest.skip("the FakeService has no `pinged`")
