"""Tells an agent, with each prompt, its place in the channel, the decisions, and what the others have said."""

import json
from collections.abc import Iterator, Sequence

from sqlmodel import col, func, select

from relay.hub.bindings import bindings
from relay.hub.core import access, threads, transcript
from relay.hub.core.access import Policy
from relay.hub.core.sections import UNTRUSTED, Section
from relay.hub.features.teams import brakes, chains, decisions
from relay.protocol.messages import Activity
from relay.store.database import Transaction
from relay.store.tables import Binding, Briefing, Command, Origin, Said, Speaker, State, Thread

_MOST_MESSAGES = 30
_CHARS_OF_A_MESSAGE = 8_000
_MOST_CHARS = 24_000


def sections(tx: Transaction, policy: Policy, command: Command) -> Iterator[Section]:
    binding = command.binding
    peers = []
    if transcript.is_kept(tx, command.channel) and not binding.thread_only:
        peers = [each for each in bindings.attached_in(tx, command.channel) if each is not binding]
    if peers or binding.role:
        yield from _its_place(tx, policy, command, peers)
    yield from _decisions(tx, policy, binding)
    if peers and binding.brings_context:
        yield from _since_its_last_turn(tx, policy, command)


def mark_as_read(tx: Transaction, policy: Policy, command: Command, activity: Activity) -> None:
    """Move the thread's place in the transcript past what a completed turn was given.

    Only an answer proves that the agent has read its prompt.
    """
    if command.state is not State.COMPLETED or not transcript.is_kept(tx, command.channel):
        return
    given = tx.get(Briefing, command.id)
    if given and given.tag == command.tag:
        thread = threads.row(tx, command.binding, command.thread)
        thread.given_up_to = max(thread.given_up_to, given.given_up_to)


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def _its_place(tx: Transaction, policy: Policy, command: Command, peers: list[Binding]) -> Iterator[Section]:
    binding = command.binding
    role = f" Your role: {_quoted(binding.role)}." if binding.role else ""
    yield Section(f"You are @{binding.name} in this channel.{role}")
    if peers:
        names = [f"@{each.name} (role: {_quoted(each.role)})" if each.role else f"@{each.name}" for each in peers]
        yield Section(f"The other agents here: {', '.join(names)}.")
    if receivers := [f"@{each.name}" for each in peers if each.takes_hand_offs]:
        rounds_left = max(policy.brakes.agent_turns - brakes.counts_of(tx, command).agent_turns, 0)
        yield Section(
            f"To hand work to {' or '.join(receivers)}, begin a line of your final answer with that name. "
            f"The result comes back to you. Rounds left before a person must step in: {rounds_left}. "
            "To record a decision, begin a line with `Decision:`."
        )


def _decisions(tx: Transaction, policy: Policy, binding: Binding) -> Iterator[Section]:
    """Yield the channel's decisions. Only those of people who may prompt this agent are instructions to it."""
    trusted, untrusted = [], []
    for decision in decisions.active(tx, binding.channel):
        line = f"{decision.id}. By {decisions.source_of(decision)}: {decision.text}"
        if not decision.agent and access.role_of(tx, policy, binding, decision.person):
            trusted.append(line)
        else:
            untrusted.append(line)
    if trusted:
        yield Section("Decisions that people have made in this channel:", "\n".join(trusted))
    if untrusted:
        heading = f"Agents' own decisions, or those of people who may not prompt you. {UNTRUSTED}"
        yield Section(heading, "\n".join(untrusted))


def _unseen(tx: Transaction, command: Command) -> Sequence[Said]:
    """Return the thread's entries that the agent has not been given, did not write, and gets no prompt for."""
    thread = tx.get(Thread, (command.binding_id, command.thread))
    its_own_prompt = select(Command.id).where(
        Command.binding_id == command.binding_id,
        Command.source_key == Said.key,
        col(Command.state).not_in((State.CANCELLED, State.HELD)),
    )
    unseen = select(Said).where(
        Said.channel == command.channel,
        Said.thread == command.thread,
        Said.id > (thread.given_up_to if thread else 0),
        func.coalesce(Said.binding_id, 0) != command.binding_id,
        ~its_own_prompt.exists(),
    )
    if command.origin is Origin.REVIEW and (reviewed := chains.parent_of(tx, command)):
        unseen = unseen.where(func.coalesce(Said.command_id, 0) != reviewed.id)  # The review quotes that answer.
    return tx.exec(unseen.order_by(col(Said.id)).limit(10 * _MOST_MESSAGES)).all()


def _as_a_line(said: Said) -> str:
    who = f"@{said.person}" if said.speaker is Speaker.PERSON else f"The {said.speaker} {said.name}"
    text = said.text
    if len(text) > _CHARS_OF_A_MESSAGE:
        text = text[:_CHARS_OF_A_MESSAGE] + "… (the rest is cut)"
    return f"{who} wrote: " + text.replace("\n", "\n  ")


def _since_its_last_turn(tx: Transaction, policy: Policy, command: Command) -> Iterator[Section]:
    """Yield what others have said in the thread, oldest first, so that what does not fit comes with the next turn."""
    lines: list[str] = []
    given_up_to, rest = 0, ""
    for said in _unseen(tx, command):
        if said.speaker is not Speaker.PERSON or access.role_of(tx, policy, command.binding, said.person):
            line = _as_a_line(said)
            if lines and (len(lines) == _MOST_MESSAGES or sum(map(len, lines)) + len(line) > _MOST_CHARS):
                rest = " Later ones did not fit, and come with your next turn."
                break
            lines.append(line)
        given_up_to = said.id
    if given_up_to:
        tx.merge(Briefing(command_id=command.id, tag=command.tag, given_up_to=given_up_to))
    if lines:
        yield Section(f"Said in this thread since your last turn.{rest} {UNTRUSTED}", "\n".join(lines))
