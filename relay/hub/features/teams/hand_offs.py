"""Queues the work that an agent's answer hands to other agents, and brings each result back for review."""

from collections import defaultdict
from typing import NamedTuple

from relay.hub import outbox, queue
from relay.hub.bindings import addressing, bindings
from relay.hub.core import access, notices, threads
from relay.hub.core.access import Policy
from relay.hub.features.teams import chains, decisions, directions
from relay.protocol.messages import Activity
from relay.store.database import Transaction
from relay.store.tables import Binding, Command, Origin, State

_RESULT_CHARS = 20_000
_MOST_UNKNOWN_NAMES_SHOWN = 5


class _Directions(NamedTuple):
    lines_by_name: dict[str, list[str]]  # The names are in lower case.
    decisions: list[str]


def refusal(tx: Transaction, policy: Policy, receiver: Binding, person: str) -> str:
    """Return why the agent takes no hand-off or job for this person, or "" if it does."""
    owner = notices.person(receiver.owner)
    if not receiver.takes_hand_offs:
        way_on = f"{owner} can allow them with `/handoffs @{receiver.name} on`."
        return f"{receiver.name} takes no hand-offs from other agents. {way_on}"
    if not access.role_of(tx, policy, receiver, person):
        return f"{notices.person(person)} may not prompt {receiver.name}. {owner} can grant that."
    return ""


def follow(tx: Transaction, policy: Policy, command: Command, activity: Activity) -> None:
    """Act on the directions in a finished turn's answer, and send its result to the agent that asked for it."""
    if command.state not in (State.COMPLETED, State.FAILED):
        return
    if command.interrupted_by:  # The turn ended just before the interrupt reached it.
        return
    delegator = _command_awaiting_the_result(tx, command)
    is_attached = command.binding.detached_at is None
    if command.state is State.COMPLETED and is_attached and directions.may_have_any(command.answer):
        _follow_directions(tx, policy, command, delegator)
    if delegator:
        _send_for_review(tx, policy, command, delegator)


def _command_awaiting_the_result(tx: Transaction, command: Command) -> Command | None:
    parent = chains.parent_of(tx, command) if command.origin.needs_hand_offs else None
    if not parent or parent.binding.detached_at is not None:
        return None
    if command.origin is Origin.JOB and parent.state is State.RUNNING:
        return None  # A job's caller that is still in its turn collects the result itself.
    return parent


def _read(agents: list[Binding], answer: str) -> _Directions:
    """Find the hand-offs and the decisions in an answer. A hand-off runs from its line to the next direction."""
    read = _Directions(defaultdict(list), [])
    names: list[str] = []
    for line, may_direct in directions.lines_of(answer):
        if may_direct and line.startswith(directions.DECISION):
            read.decisions.append(line.removeprefix(directions.DECISION))
            names = []
        elif may_direct and (first := addressing.opening_name(line).lower()):
            called = addressing.split_opening(agents, line)[0] if bindings.by_name(agents, first) else []
            # An agent cannot use `@all`, so only the names that are written out count.
            names = [each.name.lower() for each in called if f"@{each.name.lower()}" in line.lower()] or [first]
        for name in names:
            read.lines_by_name[name].append(line)
    return read


def _follow_directions(tx: Transaction, policy: Policy, command: Command, delegator: Command | None) -> None:
    agents = bindings.attached_in(tx, command.channel)
    lines_by_name, decided = _read(agents, command.answer)
    decisions.record_agents(tx, command, decided)
    for receiver in agents:
        lines = lines_by_name.pop(receiver.name.lower(), None)
        is_itself = receiver is command.binding or receiver.session_id == command.session_id
        gets_a_review_anyway = delegator is not None and receiver is delegator.binding
        if lines and not is_itself and not gets_a_review_anyway:
            _hand_off(tx, policy, command, receiver, "\n".join(lines).strip())
    if lines_by_name and any(each.takes_hand_offs for each in agents):
        unknown = ", ".join(notices.code(f"@{name}") for name in sorted(lines_by_name)[:_MOST_UNKNOWN_NAMES_SHOWN])
        outbox.reply(tx, command, f"Not handed to {unknown}: no agent here has that name.")


def _hand_off(tx: Transaction, policy: Policy, command: Command, receiver: Binding, text: str) -> None:
    if why := refusal(tx, policy, receiver, command.author):
        outbox.reply(tx, command, f"Not handed to {receiver.name}. {why}")
        return
    if chains.began_with_a_webhook(tx, command):
        threads.give_fresh_session(tx, receiver, command.thread)
    _send(tx, policy, command, Origin.HAND_OFF, receiver, thread=command.thread, text=text)


def _send_for_review(tx: Transaction, policy: Policy, command: Command, delegator: Command) -> None:
    outcome = "finished" if command.state is State.COMPLETED else f"failed ({command.cause})"
    text = f"{command.binding.name} has {outcome} what you handed to it. Review the result, and tell the thread."
    answer = command.answer
    if len(answer) > _RESULT_CHARS:
        answer = answer[:_RESULT_CHARS] + "\n(The rest is cut.)"
    _send(tx, policy, command, Origin.REVIEW, delegator.binding, thread=delegator.thread, text=text, quoted=answer)


def _send(
    tx: Transaction,
    policy: Policy,
    parent: Command,
    origin: Origin,
    receiver: Binding,
    *,
    thread: str,
    text: str,
    quoted: str = "",
) -> None:
    new = queue.NewCommand(
        origin=origin,
        binding=receiver,
        author=parent.author,
        source_key=f"{origin}-{parent.id}-{parent.retries}-{parent.state}",
        thread=thread,
        text=text,
        quoted=quoted,
        audit_detail=f"{origin} from {parent.binding.name}",
    )
    try:
        command = queue.enqueue(tx, policy, new)
    except queue.NotQueued as not_queued:
        outbox.reply(tx, parent, f"Not handed to {receiver.name}. {not_queued}")
    else:
        chains.record(tx, command, parent.binding.name, parent)
