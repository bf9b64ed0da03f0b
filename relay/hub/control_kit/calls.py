"""What a control's function is given: who used it, where, and with which arguments."""

from collections.abc import Iterable
from dataclasses import dataclass

from platforms.base import Form, Invocation, Message, Place
from relay.errors import RelayError, UsageError
from relay.hub import outbox
from relay.hub.bindings import bindings
from relay.hub.core import access, notices, threads
from relay.hub.core.access import LOCAL_OPERATOR, NotAllowed, Policy
from relay.hub.core.buttons import WITH_FORM, Action
from relay.store.database import Transaction
from relay.store.tables import EXTERNAL, Binding, Command, Gate, Role, Session, Thread


class NeedsText(RelayError):
    """The control opens a form. The error's text says what to type instead, for a platform that has no forms."""

    def __init__(self, form: Form, what_to_type: str) -> None:
        super().__init__(what_to_type)
        self.form = form


@dataclass(frozen=True, kw_only=True)
class ChannelCall:
    """One use of a control in a channel, before it is known which agent it is for.

    It came in a `message`, or in an `invocation`, which is a slash command or a click. From the CLI it has neither.
    """

    tx: Transaction
    policy: Policy
    channel: str
    actor: str
    word: str
    args: str = ""
    prefix: str = "/agent"  # This is the platform's slash command.
    message: Message | None = None
    invocation: Invocation | None = None
    gate: Gate | None = None  # A command that the control queues waits behind this.
    action: Action | None = None  # For a click, this is what the button was made for.

    @property
    def source_key(self) -> str:
        """The id of the input that the control came in."""
        if self.message:
            return self.message.id
        return self.invocation.key if self.invocation else ""

    @property
    def thread(self) -> str | None:
        """The thread in which the control is answered."""
        if self.message:
            return self.message.thread or self.message.id
        return self.invocation.place.thread if self.invocation else None

    @property
    def place(self) -> Place:
        return Place(self.channel, self.thread)

    @property
    def is_direct(self) -> bool:
        """Whether it was used in a direct conversation or a room. Others may read a room: see relay/room/privacy.py."""
        source = self.message or self.invocation
        return bool(source and source.direct)

    @property
    def mentions(self) -> list[str]:
        source = self.message or self.invocation
        return list(source.mentions) if source else []

    @property
    def wants_a_form(self) -> bool:
        """Whether it came from a button that asks for text, or from the shortcut on a message."""
        if self.invocation and self.invocation.about:
            return not self.args
        return bool(self.action) and self.args == WITH_FORM

    def form(self, title: str, label: str, initial: str = "") -> Form:
        """Return a form that runs this control again, for the same thing, with the text that the person enters."""
        assert self.invocation
        return Form(title, label, self.word, self.invocation.token, self.invocation.about, initial)

    def unless_in_a_message(self, answer: str) -> str:
        """Drop an answer that a later post makes needless. A slash command or a click must still be answered."""
        return "" if self.message else answer

    def for_everyone(self, label: str, answer: str) -> str:
        """Make an answer public. A message's answer is so already, but a slash command's must be posted."""
        if self.message:
            return answer
        outbox.say(self.tx, self.place, label, answer)
        return AlreadyShown(answer)

    def on_or_off(self, current: bool) -> bool:
        """Return the setting that the argument asks for, or the current one if there is no argument."""
        if self.args.lower() not in ("", "on", "off"):
            raise UsageError(f"Nothing was done: `/{self.word}` takes on or off.")
        return self.args.lower() == "on" if self.args else current

    def for_agent(self, binding: Binding, role: Role, *, is_named: bool = False) -> "ControlCall":
        return ControlCall(**vars(self), binding=binding, role=role, is_named=is_named)


@dataclass(frozen=True, kw_only=True)
class ControlCall(ChannelCall):
    """One use of a control for one agent, by a person whose role is high enough."""

    binding: Binding
    role: Role
    is_named: bool = False  # The person wrote the agent's name.

    @property
    def own_thread(self) -> Thread | None:
        """The thread that the control was written in, if that thread has a session of its own."""
        return threads.with_own_session(self.tx, self.binding, self.thread)

    @property
    def session(self) -> Session:
        own_thread = self.own_thread
        return self.tx.get_one(Session, own_thread.session_id) if own_thread else self.binding.session

    def agents_meant(self) -> list[Binding]:
        """Return the named agent, the thread's own, or else all of the channel's.

        This is for a control whose scope is the channel.
        """
        if self.is_named:
            return [self.binding]
        reachable = bindings.reachable_from(self.tx, self.channel, self.thread)
        return [each for each in reachable if each.thread_only] or reachable

    def one_agent(self) -> Binding:
        """Return the agent that is named, the only one or the default one. This is for a channel's control too."""
        agents = [self.binding] if self.is_named else bindings.attached_in(self.tx, self.channel)
        if not agents or agents[0].thread_only:
            raise RelayError("Nothing was done: that needs an agent which is attached to the channel.")
        if len(agents) > 1 and not (agents := [each for each in agents if each.is_default]):
            names = ", ".join(notices.code(f"@{each.name}") for each in bindings.attached_in(self.tx, self.channel))
            raise UsageError(f"Nothing was done: which agent? Write one of these right after the control: {names}.")
        return agents[0]

    def in_reach(self, commands: Iterable[Command]) -> list[Command]:
        """In a thread that has its own session, keep only that thread's commands."""
        return [each for each in commands if each.thread == self.thread] if self.own_thread else list(commands)

    def check_role(self, needed: Role, what: str, binding: Binding | None = None) -> None:
        """Raise unless the person has this role for the call's agent, or for the given one."""
        role = access.role_of(self.tx, self.policy, binding, self.actor) if binding else self.role
        if not access.at_least(role, needed):
            raise NotAllowed(notices.needs_role(binding or self.binding, what, needed))

    def check_not_in_own_thread(self) -> None:
        if self.own_thread:
            raise RelayError("Nothing was done: this thread has a session of its own. Use that control outside it.")

    def check_may_change_session(self) -> None:
        """Raise if the agent stands for one unattached session. All of its threads must go on reaching that one."""
        if self.binding.thread_only and self.binding.owner != LOCAL_OPERATOR:
            raise RelayError(
                f"Nothing was done: {self.binding.name} always reaches this one session. "
                "Outside this thread, `/sessions` lists the others, and `/help start` says how to start one."
            )

    def check_not_external(self) -> None:
        if self.binding.session.runtime == EXTERNAL:
            raise RelayError(
                f"Nothing was done: {self.binding.name} is an external agent, which has no `/{self.word}`."
            )


class AlreadyShown(str):
    """A control's answer that only repeats what a post says. It is left out where the platform allows that."""
