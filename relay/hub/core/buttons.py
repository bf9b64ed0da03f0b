"""Typed actions for buttons.

A button runs a control. Its action says what the button was made for, so that a click on an old button cannot act on
something newer. The action travels in the button's token, and the control declares which type of action it takes.
Buttons stay in chat for good, so the format of a token must never change.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Self

from sqlmodel import col, select

from platforms.base import WITH_FORM as WITH_FORM
from platforms.base import Button
from relay.store.database import Transaction
from relay.store.tables import Command, Request

_MOST_DIGITS = 15  # A longer number may not fit a database's integer.


class Action(ABC):
    """What a button was made for. A subclass is a frozen dataclass, so that two actions can be compared."""

    # Whether the button shows which agent it is for, through `command` or through a command's id in its control.
    # Otherwise the agent is found as it is for a typed control.
    shows_its_agent: ClassVar[bool] = False

    @abstractmethod
    def token(self) -> str: ...

    @classmethod
    @abstractmethod
    def from_token(cls, token: str) -> Self:
        """Read what `token` wrote. Raise `ValueError` for anything else."""

    def command(self, tx: Transaction, channel: str) -> Command | None:
        """Return the command whose agent and thread the button is for. This is None if that command is gone."""
        return None


def make(label: str, control: str, action: Action) -> Button:
    return Button(label, control, action.token())


def number_in(written: str) -> int:
    """Read a number in a token, or raise `ValueError`."""
    if len(written) > _MOST_DIGITS:
        raise ValueError("The number is too long.")
    return int(written)


def _latest_command(tx: Transaction, channel: str, session_id: int) -> Command | None:
    of_session = select(Command).filter_by(session_id=session_id, channel=channel)
    return tx.exec(of_session.order_by(col(Command.id).desc()).limit(1)).first()


@dataclass(frozen=True)
class ForAttempt(Action):
    """The button works until its command is retried. The control's argument is the command's id."""

    shows_its_agent = True
    retries: int

    def token(self) -> str:
        return str(self.retries)

    @classmethod
    def from_token(cls, token: str) -> Self:
        return cls(number_in(token))


@dataclass(frozen=True)
class ForRequest(Action):
    """The button answers this request."""

    shows_its_agent = True
    key: str

    def token(self) -> str:
        return self.key

    @classmethod
    def from_token(cls, token: str) -> Self:
        return cls(token)

    def command(self, tx: Transaction, channel: str) -> Command | None:
        request = tx.get(Request, self.key)
        return request.command if request and request.command.channel == channel else None


@dataclass(frozen=True)
class ForSession(Action):
    """The button works until this session is replaced."""

    shows_its_agent = True
    session_id: int

    def token(self) -> str:
        return str(self.session_id)

    @classmethod
    def from_token(cls, token: str) -> Self:
        return cls(number_in(token))

    def command(self, tx: Transaction, channel: str) -> Command | None:
        return _latest_command(tx, channel, self.session_id)


@dataclass(frozen=True)
class ForTerminal(Action):
    """The button works while this terminal has the session."""

    shows_its_agent = True
    session_id: int
    terminal: str

    def token(self) -> str:
        return f"{self.session_id} {self.terminal}"

    @classmethod
    def from_token(cls, token: str) -> Self:
        session_id, _, terminal = token.partition(" ")
        return cls(number_in(session_id), terminal)

    def command(self, tx: Transaction, channel: str) -> Command | None:
        return _latest_command(tx, channel, self.session_id)


def for_command(label: str, word: str, command: Command) -> Button:
    """Return a button that runs the control `word` on the command's present attempt."""
    return make(label, f"{word} {command.id}", ForAttempt(command.retries))


def run_or_skip(run_label: str, command: Command) -> list[Button]:
    return [for_command(run_label, "retry", command), for_command("Skip", "cancel", command)]
