"""What an ended turn sets off in other agents. It all happens in the transaction that ends the turn."""

from collections import defaultdict

from sqlmodel import col, select

from relay.hub import outbox, queue
from relay.hub.bindings import addressing, bindings
from relay.hub.core import access, clocks, notices, threads
from relay.hub.core.access import Policy
from relay.hub.features.teams import decisions, directions
from relay.store.database import Topic, Transaction
from relay.store.tables import HAND_OFF, JOB, REVIEW, Binding, Command, State

_RESULT_CHARS = 20_000


def refusal(tx: Transaction, policy: Policy, receiver: Binding, person: str) -> str:
    if not receiver.takes_hand_offs:
        how = f"{notices.person(receiver.owner)} can allow them with `/handoffs @{receiver.name} on`"
        return f"{receiver.name} takes no hand-offs. {how}."
    if not access.role_of(tx, policy, receiver, person):
        return (
            f"{notices.person(person)} may not prompt {receiver.name}. {notices.person(receiver.owner)} can grant that."
        )
    return ""


def _send(
    tx: Transaction,
    policy: Policy,
    parent: Command,
    receiver: Binding,
    origin: str,
    text: str,
    quoted: str = "",
    thread: str = "",
) -> None:
    if why := (refusal(tx, policy, receiver, parent.author) if origin == HAND_OFF else "") or queue.refusal(
        tx, receiver, text
    ):
        outbox.reply(tx, parent, f"Not handed to {receiver.name}. {why}")
        return
    command = Command(
        binding_id=receiver.id,
        session_id=threads.session_id_for(tx, receiver, thread or parent.thread),
        source_key=f"{origin}-{parent.id}-{parent.decisions}-{parent.state}",
        origin=origin,
        parent_id=parent.id,
        root_id=parent.root_id or parent.id,
        sender=parent.binding.name,
        author=parent.author,
        channel=parent.channel,
        thread=thread or parent.thread,
        text=text,
        quoted=quoted,
        written_at=clocks.now_in(tx, parent.channel),
        wanted_at=tx.now,
    )
    queue.add(tx, policy, command)


def _read(here: list[Binding], answer: str) -> tuple[dict[str, list[str]], list[str]]:
    """A hand-off runs from its line to the next direction. Gives the lines for each name, and the decisions."""
    handed: dict[str, list[str]] = defaultdict(list)
    decided, names = [], list[str]()
    for line, may_direct in directions.lines_of(answer):
        if may_direct and line.startswith(directions.DECISION):
            decided.append(line.removeprefix(directions.DECISION))
            names = []
        elif may_direct and (first := addressing.opening_name(line).lower()):
            called = addressing.split_opening(here, line)[0] if bindings.by_name(here, first) else []
            names = [each.name.lower() for each in called if f"@{each.name.lower()}" in line.lower()] or [first]
        for name in names:
            handed[name].append(line)
    return handed, decided


def _delegated_by(tx: Transaction, command: Command) -> Command | None:
    """A job's caller that is still in its turn collects the result itself."""
    parent = tx.get(Command, command.parent_id) if command.parent_id and command.origin in (HAND_OFF, JOB) else None
    if (
        not parent
        or parent.binding.detached_at is not None
        or (command.origin == JOB and parent.state is State.RUNNING)
    ):
        return None
    return parent


def follow(tx: Transaction, policy: Policy, command: Command, failure: str = "") -> None:
    if command.interrupted_by:  # it ended just before the interrupt reached it
        return
    delegator = parent.binding if (parent := _delegated_by(tx, command)) else None
    if not failure and command.binding.detached_at is None and directions.may_have_any(command.answer):
        here = bindings.attached_in(tx, command.channel)
        handed, decided = _read(here, command.answer)
        decisions.record_agents(tx, command, decided)
        for receiver in here:
            is_itself = receiver is command.binding or receiver.session_id == command.session_id
            if (
                receiver.name.lower() in handed and not is_itself and receiver is not delegator
            ):  # whose review turn comes anyway
                _send(tx, policy, command, receiver, HAND_OFF, "\n".join(handed[receiver.name.lower()]).strip())
        if any(each.takes_hand_offs for each in here) and (
            unknown := handed.keys() - {each.name.lower() for each in here}
        ):
            names = ", ".join(notices.code(f"@{name}") for name in sorted(unknown)[:5])
            outbox.reply(tx, command, f"Not handed to {names}: no agent here has that name.")
    if parent:
        what = f"failed ({failure})" if failure else "finished"
        text = f"{command.binding.name} has {what} what you handed to it. Review the result, and tell the thread."
        cut = "\n(The rest is cut.)" * (len(command.answer) > _RESULT_CHARS)
        _send(tx, policy, command, parent.binding, REVIEW, text, command.answer[:_RESULT_CHARS] + cut, parent.thread)


def end_chain(tx: Transaction, command: Command, actor: str) -> None:
    unfinished = col(Command.state).in_((*queue.WAITING, State.RUNNING))
    others = select(Command).where(Command.root_id == (command.root_id or command.id), Command.id != command.id)
    for other in tx.exec(others.where(unfinished)).all():
        if other.state is State.RUNNING:
            other.interrupted_by = other.interrupted_by or actor
            tx.wake(Topic.QUEUE)
        else:
            queue.cancel(tx, other, actor, f"{notices.person(actor)} interrupted its chain")
