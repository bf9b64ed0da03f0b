"""Records what a channel has settled. Every agent there is told of it with each prompt."""

from collections.abc import Sequence

from sqlmodel import select

from relay.errors import RelayError
from relay.hub import outbox
from relay.hub.core import audit, notices
from relay.hub.features.teams import chains
from relay.store.database import Transaction
from relay.store.queries import decisions as queries
from relay.store.queries.decisions import StandingDecision
from relay.store.tables import Command, Decision

MOST_CHARS = 500
MOST_ACTIVE = 20
MOST_BY_AGENTS = 10


def active(tx: Transaction, channel: str) -> list[StandingDecision]:
    return queries.standing(tx, channel)


def source_of(decision: Decision | StandingDecision) -> str:
    """Return who made the decision, in words."""
    if decision.agent:
        return f"the agent {decision.agent}, in #{decision.command_id}"
    return notices.person(decision.person)


def record(tx: Transaction, channel: str, person: str, text: str, answer_to: Command | None = None) -> Decision:
    """Record a person's decision or, with `answer_to`, one from an agent's answer to that command."""
    text = " ".join(text.split())
    if len(text) > MOST_CHARS:
        raise RelayError(f"Not recorded: a decision may have {MOST_CHARS} characters, and that has {len(text):,}.")
    standing = active(tx, channel)
    by_agents = [each for each in standing if each.agent]
    if len(standing) >= MOST_ACTIVE or (answer_to and len(by_agents) >= MOST_BY_AGENTS):
        limits = f"{MOST_ACTIVE} decisions may stand, {MOST_BY_AGENTS} of them agents'"
        raise RelayError(f"Not recorded: {limits}. `/decisions` lists them, and `/undecide NUMBER` revokes one.")
    decision = Decision(channel=channel, text=text, person=person, created_at=tx.now)
    if answer_to:
        decision.agent, decision.command_id = answer_to.binding.name, answer_to.id
    tx.add(decision)
    tx.flush()
    detail = f"decision {decision.id}, by {source_of(decision)}"
    audit.record(tx, person, "decided", channel, decision.command_id, detail)
    return decision


def record_agents(tx: Transaction, command: Command, texts: Sequence[str]) -> None:
    """Record the decisions in an agent's answer. An agent cannot repeat one, or bring back one that was revoked."""
    if texts and chains.began_with_a_webhook(tx, command):  # A decision goes into every agent's later prompts.
        refusal = "Not recorded: work that a webhook started makes no decisions. A person can, with `/decide TEXT`."
        outbox.reply(tx, command, refusal)
        return
    numbers, refusal = [], ""
    for written in texts[:MOST_ACTIVE]:
        text = " ".join(written.split())
        if not text or tx.exec(select(Decision.id).filter_by(channel=command.channel, text=text)).first():
            continue
        try:
            numbers.append(str(record(tx, command.channel, command.author, text, command).id))
        except RelayError as error:
            refusal = str(error)
    recorded = ""
    if numbers:
        recorded = f"Recorded as the agent's own: decision {', '.join(numbers)}. `/undecide NUMBER` revokes one."
    if recorded or refusal:
        outbox.reply(tx, command, notices.paragraphs(recorded, refusal))


def revoke(tx: Transaction, actor: str, decision_id: int) -> None:
    decision = tx.get_one(Decision, decision_id)
    decision.revoked_at = tx.now
    audit.record(tx, actor, "undecided", decision.channel, detail=f"decision {decision.id}")
