"""What a channel has settled. Every agent there is told."""

from collections.abc import Sequence

from sqlmodel import select

from relay.errors import RelayError
from relay.hub import outbox
from relay.hub.core import audit, notices
from relay.store.database import Transaction
from relay.store.queries import decisions as queries
from relay.store.queries.decisions import StandingDecision
from relay.store.tables import Command, Decision

MOST_CHARS, MOST_ACTIVE, MOST_BY_AGENTS = 500, 20, 10


def active(tx: Transaction, channel: str) -> list[StandingDecision]:
    return queries.standing(tx, channel)


def source_of(decided: Decision | StandingDecision) -> str:
    return f"the agent {decided.agent}, in #{decided.command_id}" if decided.agent else notices.person(decided.person)


def record(tx: Transaction, channel: str, person: str, text: str, answer_to: Command | None = None) -> Decision:
    text, standing = " ".join(text.split()), active(tx, channel)
    if len(text) > MOST_CHARS:
        raise RelayError(f"Not recorded: a decision may have {MOST_CHARS} characters, and that has {len(text):,}.")
    by_agents = [each for each in standing if each.agent]
    if len(standing) >= MOST_ACTIVE or (answer_to and len(by_agents) >= MOST_BY_AGENTS):
        limits = f"{MOST_ACTIVE} decisions may stand, {MOST_BY_AGENTS} of them agents'"
        raise RelayError(f"Not recorded: {limits}. `/decisions` lists them, and `/undecide NUMBER` revokes one.")
    decided = Decision(channel=channel, text=text, person=person, created_at=tx.now)
    if answer_to:
        decided.agent, decided.command_id = answer_to.binding.name, answer_to.id
    tx.add(decided)
    tx.flush()
    audit.record(tx, person, "decided", channel, decided.command_id, f"decision {decided.id}, by {source_of(decided)}")
    return decided


def record_agents(tx: Transaction, command: Command, texts: Sequence[str]) -> None:
    """It cannot repeat one, or bring back one that a person has revoked."""
    numbers, refusal = [], ""
    for text in dict.fromkeys(" ".join(each.split()) for each in texts[:MOST_ACTIVE]):
        if text and not tx.exec(select(Decision.id).filter_by(channel=command.channel, text=text)).first():
            try:
                numbers.append(str(record(tx, command.channel, command.author, text, command).id))
            except RelayError as error:
                refusal = str(error)
    recorded = f"Recorded as the agent's own: decision {', '.join(numbers)}. `/undecide NUMBER` revokes one."
    if said := notices.paragraphs(recorded * bool(numbers), refusal):
        outbox.reply(tx, command, said)


def revoke(tx: Transaction, actor: str, decision_id: int) -> None:
    decided = tx.get_one(Decision, decision_id)
    decided.revoked_at = tx.now
    audit.record(tx, actor, "undecided", decided.channel, detail=f"decision {decided.id}")
