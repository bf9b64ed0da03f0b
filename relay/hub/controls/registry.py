"""Declaring controls, recognising them in a message, and running one for a person."""

import difflib
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from platforms.base import ControlUsage, Invocation, Message, Place
from relay.errors import RelayError, UsageError
from relay.hub import outbox
from relay.hub.bindings import bindings
from relay.hub.core import access, audit, directories, notices, threads
from relay.hub.core.access import NotAllowed, Policy
from relay.store.database import Transaction
from relay.store.tables import EXTERNAL, Binding, Command, Gate, Role, Session, Thread


@dataclass(frozen=True, slots=True)
class Call:
    tx: Transaction
    policy: Policy
    binding: Binding
    actor: str
    role: Role
    args: str = ""
    prefix: str = "/agent"
    invocation: Invocation | None = None  # None for a message or the CLI
    gate: Gate | None = None
    message: Message | None = None
    named: bool = False  # the person said which agent

    @property
    def own_thread(self) -> Thread | None:
        """If it was written in a thread that has a session of its own."""
        return threads.with_own_session(self.tx, self.binding, self.thread)

    @property
    def session(self) -> Session:
        return self.tx.get_one(Session, own.session_id) if (own := self.own_thread) else self.binding.session

    def in_reach(self, commands: Iterable[Command]) -> list[Command]:
        return [each for each in commands if each.thread == self.thread] if self.own_thread else list(commands)

    def switched(self, word: str, now: bool) -> bool:
        if self.args.lower() not in ("", "on", "off"):
            raise UsageError(f"Nothing was done: `/{word}` takes on or off.")
        return self.args.lower() == "on" if self.args else now

    @property
    def key(self) -> str:
        """Of the input that it came in. The CLI has none."""
        return self.message.id if self.message else self.invocation.key if self.invocation else ""

    @property
    def thread(self) -> str | None:
        if self.message:
            return self.message.thread or self.message.id
        return self.invocation.place.thread if self.invocation else None

    @property
    def mentions(self) -> list[str]:
        source = self.message or self.invocation
        return list(source.mentions) if source else []

    @property
    def token(self) -> str | None:
        return self.invocation.token if self.invocation else None

    def unless_in_a_message(self, answer: str) -> str:
        """For an answer that a post is about to make needless. A slash command or a click must have one."""
        return "" if self.message else answer


@dataclass(frozen=True, slots=True)
class Control:
    word: str
    args: str  # as help shows them; brackets make them optional
    role: Role
    summary: str
    act: Callable[[Call], str]
    announced: bool  # the channel hears of it even when the answer is private
    after_detach: bool
    rare: bool
    whole_channel: bool  # it needs no agent's name


CONTROLS: dict[str, Control] = {}
_AS_ON_BUTTONS = {"stop": "interrupt", "skip": "cancel"}


def control(
    usage: str,
    role: Role,
    summary: str,
    *,
    announced: bool = False,
    after_detach: bool = False,
    rare: bool = False,
    whole_channel: bool = False,
) -> Callable[[Callable[[Call], str]], Callable[[Call], str]]:
    def declare(act: Callable[[Call], str]) -> Callable[[Call], str]:
        word, _, args = usage.partition(" ")
        CONTROLS[word] = Control(word, args, role, summary, act, announced, after_detach, rare, whole_channel)
        return act

    return declare


def _first_word(line: str) -> tuple[str, str]:
    word, rest = [*line.split(None, 1), "", ""][:2]
    return word.lower(), rest.strip()


def split_line(line: str) -> tuple[str, str]:
    word, args = _first_word(line)
    name = word.removeprefix("/") if word else "help"
    return _AS_ON_BUTTONS.get(name, name), args


def parse(text: str, prefix: str, *, mentioned: bool) -> tuple[str, str] | None:
    """The word and arguments, if a message's text is a control and not a prompt."""
    first, rest = _first_word(text)
    if first == prefix.lower():
        return split_line(rest)
    line = split_line(text)
    return line if mentioned and (first.startswith("/") or not rest) and line[0] in CONTROLS else None


def run(call: Call, word: str, *, answer_is_public: bool = False) -> str:
    """A `RelayError` from here is the answer too, and means that nothing was changed."""
    if not (declared := CONTROLS.get(word)):
        near = "".join(f" Did you mean `{match}`?" for match in difflib.get_close_matches(word, CONTROLS, 1))
        raise UsageError(f"There is no such control.{near} To prompt, use `{call.prefix} ask TEXT`; `help` lists all.")
    if not access.at_least(call.role, declared.role):
        raise NotAllowed(notices.needs_role(call.binding, f"use `{word}`", declared.role))
    if call.binding.detached_at is not None and not declared.after_detach:
        if bindings.by_name(bindings.attached_in(call.tx, call.binding.channel), call.binding.name):
            raise RelayError(
                f"Nothing was done: {directories.belongs_elsewhere(call.binding.directory, call.binding.name)}"
            )
        raise RelayError(f"{call.binding.name} is detached. Attach it again with `relay attach` on its machine.")
    if bool(call.args) != bool(declared.args) and not declared.args.startswith("["):
        raise UsageError(f"Nothing was done: `/{word}` takes {declared.args or 'nothing'} after it.")
    answer = declared.act(call)
    audit.record(call.tx, call.actor, f"control {word}", call.binding.channel)
    if declared.announced and not answer_is_public:
        if call.invocation:
            answer_in_channel(call.tx, call.invocation, call.binding.name, answer, call.binding.name * call.named)
        else:
            outbox.say(call.tx, Place(call.binding.channel), call.binding.name, answer)
    return answer


def answer_in_channel(tx: Transaction, invocation: Invocation, label: str, answer: str, part: str = "") -> None:
    """Once, even if it is both announced and too late to be given privately."""
    outbox.say(tx, invocation.place, label, answer, once=f"answer-{invocation.key}{part}")


def usages() -> list[ControlUsage]:
    return [
        ControlUsage(each.word, each.args or "[AGENT]" * (each.word != "help"), each.summary, each.rare)
        for _, each in sorted(CONTROLS.items())
    ]


def refuse_if_external(binding: Binding, word: str) -> None:
    if binding.session.runtime == EXTERNAL:
        raise RelayError(f"Nothing was done: {binding.name} is an external agent, which has no `/{word}`.")


def find_command(tx: Transaction, written: str) -> Command | None:
    number = re.fullmatch(r"#?([0-9]{1,15})", written.strip())
    return tx.get(Command, int(number[1])) if number else None
