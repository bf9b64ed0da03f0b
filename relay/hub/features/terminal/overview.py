"""In a direct conversation, `sessions` lists what is on a person's machines, and `pick` gives one a thread."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from sqlmodel import col, delete, func, select

from platforms.base import Button
from relay.common.text import count, duration
from relay.errors import RelayError, UsageError
from relay.hub import outbox
from relay.hub.bindings import bindings, machines, sessions, status
from relay.hub.control_kit import ArgKind, Audience, ChannelCall, channel_control, new_bridge_call, required
from relay.hub.core import buttons, directories, notices
from relay.hub.queue import bridge_calls
from relay.hub.queue.bridge_calls import FinishedCall
from relay.protocol.messages import LOCAL_BRIDGE, Found
from relay.protocol.tasks import ContinueSession, ListAllSessions
from relay.store.database import Transaction
from relay.store.tables import Binding, Bridge, Command, ListedSession, State

_MOST_LISTED = 15
_MOST_PENDING = 10
_TITLE_CHARS = 60
_STATES = {**status.AT_THE_DESK, "idle": "Idle at the desk"}


def _owns_a_machine(call: ChannelCall) -> bool:
    return call.is_direct and bool(machines.of_person(call.tx, call.policy, call.actor))


def _lists_machines(call: ChannelCall) -> bool:
    """Return whether `sessions` means this list. With an agent's name, it means that agent's own."""
    return not call.args and _owns_a_machine(call)


_REFUSAL = "Only an admin or a bridge's person may do that, in a direct conversation with me."


@dataclass(frozen=True)
class ForListed(buttons.Action):
    """The button continues this line of a list. After a restore, its id alone could be another line's."""

    listed_id: int
    created_at: int

    def token(self) -> str:
        return f"{self.listed_id}-{self.created_at}"

    @classmethod
    def from_token(cls, token: str) -> Self:
        listed_id, created_at = token.split("-")
        return cls(buttons.number_in(listed_id), buttons.number_in(created_at))


def _agents_on(tx: Transaction, channel: str, bridge: str) -> list[Binding]:
    return [each for each in bindings.attached_in(tx, channel) if each.session.bridge == bridge]


def _why_offline(tx: Transaction, bridge: str) -> str:
    row = tx.get(Bridge, bridge)
    return f"`{bridge}` is offline." if row and row.offline_since is not None else ""


def _check_not_too_many(call: ChannelCall) -> None:
    if len(bridge_calls.pending(call.tx, channel=call.channel)) >= _MOST_PENDING:
        raise RelayError(f"{_MOST_PENDING} controls are still waiting for your machines. Try again in a moment.")


@channel_control(
    "sessions",
    Audience("direct conversation", _lists_machines, _REFUSAL),
    "list the sessions on your machines, those that need you first",
)
def list_all(call: ChannelCall) -> str:
    _check_not_too_many(call)
    offline = []
    for bridge in machines.of_person(call.tx, call.policy, call.actor):
        if why := _why_offline(call.tx, bridge):
            offline.append(why)
            continue
        attached = tuple(each.directory for each in _agents_on(call.tx, call.channel, bridge))
        bridge_calls.add(call.tx, new_bridge_call(call, bridge, ListAllSessions(_MOST_LISTED, attached)))
    if offline:
        return f"{' '.join(offline)} Its sessions can be listed once it is back."
    return call.unless_in_a_message("The list will follow.")


def after_listing(finished: FinishedCall[ListAllSessions]) -> str:
    tx, call, found = finished.tx, finished.call, finished.result.found[:_MOST_LISTED]
    where = "the relay's machine" if call.bridge == LOCAL_BRIDGE else f"`{call.bridge}`"
    if not found:
        return (
            f"There is no session on {where} inside its `allowed_roots`. "
            "`relay init` there sets those, and `/start RUNTIME DIRECTORY` starts a session in them."
        )
    earlier = select(func.count()).select_from(ListedSession)
    first_number = tx.exec(earlier.filter_by(channel=call.channel, source_key=call.source_key)).one() + 1
    lines = [f"The sessions on {where}, inside its `allowed_roots`:", ""]
    offered: list[Button] = []
    for number, session in enumerate(found, first_number):
        lines.append(f"{number}. {_describe(tx, finished.place.channel, call.bridge, session, found)}")
        offered.append(_button_for(finished, number, session))
    if finished.result.left_out:
        lines += ["", f"Left out: {count(finished.result.left_out, 'older session')}."]
    lines += ["", "To go on with one, choose it below, or write `/pick NUMBER`."]
    # `switch` takes the same numbers.
    for agent in _agents_on(tx, finished.place.channel, call.bridge):
        agent.listed = [[] for _ in range(1, first_number)] + [[each.runtime, each.reference] for each in found]
    outbox.say(
        tx, finished.place, notices.NOBODYS_LABEL, "\n".join(lines), buttons=offered, in_a_room_only_for=call.author
    )
    return ""


def _describe(tx: Transaction, channel: str, bridge: str, found: Found, listed: Sequence[Found]) -> str:
    known = sessions.find(tx, bridge, found.runtime, found.reference)
    running = known and tx.exec(select(Command.id).filter_by(session_id=known.id, state=State.RUNNING)).first()
    if running:
        state = "**Waiting for approval**" if found.terminal == "waiting" else "Working for chat"
    elif found.terminal == "waiting":
        state = f"**{_STATES['waiting']}**"
    else:
        state = _STATES.get(found.terminal) or f"Last used {duration(tx.now - found.updated_at)} ago"
    title = notices.short_code(found.title, _TITLE_CHARS, "untitled")
    where = directories.shown_among(found.directory, [each.directory for each in listed])
    names = [each.name for each in bindings.thread_only_in(tx, channel) if known and each.session_id == known.id]
    label = f" ({names[-1]})" if names else ""  # Its alerts have this label.
    return f"{state}: {found.runtime} in {where}{label}, {title}"


def _button_for(finished: FinishedCall[ListAllSessions], number: int, found: Found) -> Button:
    tx, call = finished.tx, finished.call
    row = ListedSession(
        channel=finished.place.channel,
        source_key=call.source_key,
        number=number,
        bridge=call.bridge,
        runtime=found.runtime,
        reference=found.reference,
        directory=found.directory,
        created_at=tx.now,
    )
    tx.add(row)
    tx.flush()
    return buttons.make(f"Continue {number}", f"pick {number}", ForListed(row.id, int(row.created_at)))


@channel_control(
    "pick",  # People often write just "continue" to an agent, so that must stay a prompt.
    Audience("direct conversation", _owns_a_machine, _REFUSAL),
    "open a thread for one of the listed sessions",
    args=required(ArgKind.WORDS, "NUMBER"),
    button=ForListed,
    rare=True,
)
def continue_session(call: ChannelCall) -> str:
    listed = _line_meant(call)
    if listed.bridge not in machines.of_person(call.tx, call.policy, call.actor):
        raise RelayError("Nothing was done: that session's machine is no longer yours to use.")
    if why := _why_offline(call.tx, listed.bridge):
        raise RelayError(f"Nothing was done: {why} Try again once it is back.")
    _check_not_too_many(call)
    pending = new_bridge_call(call, listed.bridge, ContinueSession(listed.runtime, listed.reference))
    # Outside the roots, a session is allowed only in a directory where one of this conversation's agents works.
    for agent in _agents_on(call.tx, call.channel, listed.bridge):
        if agent.directory == listed.directory:
            pending.binding_id, pending.session_id = agent.id, agent.session_id
    bridge_calls.add(call.tx, pending)
    return call.unless_in_a_message("I will open a thread for it, or ping you in the one that it has.")


def _line_meant(call: ChannelCall) -> ListedSession:
    """Return the line whose button was clicked, or the line of the latest list that has the typed number."""
    if isinstance(call.action, ForListed):
        row = call.tx.get(ListedSession, call.action.listed_id)
        if not row or (row.channel, int(row.created_at)) != (call.channel, call.action.created_at):
            raise RelayError("That list is out of date, so nothing was done. `/sessions` makes a new one.")
        return row
    in_channel = select(ListedSession).filter_by(channel=call.channel).order_by(col(ListedSession.id).desc())
    latest = call.tx.exec(in_channel.limit(1)).first()
    lines = call.tx.exec(in_channel.filter_by(source_key=latest.source_key)).all() if latest else []
    row = next((each for each in lines if str(each.number) == call.args.strip("#.")), None)
    if not row:
        raise UsageError("Nothing was done: `/pick` takes a number from the list. `/sessions` shows that list.")
    return row


def prune(tx: Transaction, before: float) -> None:
    tx.exec(delete(ListedSession).where(col(ListedSession.created_at) < before))
