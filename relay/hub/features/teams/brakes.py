"""Limits on how long agents go on by themselves, and how fast anyone uses up a quota. They are a channel's."""

from datetime import UTC, datetime

from sqlalchemy import ColumnElement
from sqlmodel import col, func, select

from relay.common.text import count, duration
from relay.hub import outbox, queue
from relay.hub.core import access, clocks, notices
from relay.hub.core.access import RELAY, Policy
from relay.protocol.messages import Activity
from relay.store.database import Transaction
from relay.store.tables import BY_AGENTS, EXTERNAL, JOB, Channel, Command, Job, State

_HOUR, _PERSON_TURNS_WITH_HAND_OFFS = 3600, 60
_RECENT_TURNS, _REMEMBERED = 2, 500


def _was_started_by_a_script(command: Command) -> bool:
    """A job that no turn started is no loop of agents, so it meets only the hourly limit."""
    return command.origin == JOB and not command.parent_id


def _was_started_by_an_agent(command: Command) -> bool:
    return command.origin in BY_AGENTS and not _was_started_by_a_script(command)


def counts_of(tx: Transaction, command: Command) -> Channel | Job:
    """Return the row that counts this turn. A script's job has its own, since no person may speak to reset it."""
    root = tx.get_one(Command, command.root_id) if command.root_id else command
    return tx.get_one(Job, root.id) if _was_started_by_a_script(root) else tx.get_one(Channel, command.channel)


def _of_its_kind(command: Command) -> list[ColumnElement[bool]]:
    by_agents = col(Command.origin).in_(BY_AGENTS)
    return [col(Command.channel) == command.channel, by_agents if command.origin in BY_AGENTS else ~by_agents]


def _hourly_limit(policy: Policy, channel: Channel, command: Command) -> int | None:
    if command.origin in BY_AGENTS:
        return policy.brakes.agent_turns_an_hour
    return policy.brakes.person_turns_an_hour or (_PERSON_TURNS_WITH_HAND_OFFS if channel.has_hand_offs else None)


def _free_at(tx: Transaction, command: Command, limit: int) -> float | None:
    """None while the last hour has room."""
    in_the_last_hour = col(Command.counted_at).between(tx.now - _HOUR + 0.001, tx.now + clocks.TOLERANCE_SECONDS)
    counted = select(Command.counted_at).where(*_of_its_kind(command), in_the_last_hour)
    if len(times := tx.exec(counted.order_by(col(Command.counted_at).desc()).limit(limit)).all()) < limit:
        return None
    timed = Command.state == State.HELD, col(Command.held_until).is_not(None)
    ahead = tx.exec(select(func.count()).where(*_of_its_kind(command), *timed)).one()
    return (times[-1 - ahead % limit] or 0) + _HOUR * (1 + ahead // limit)


def _why_agents_must_stop(policy: Policy, counts: Channel | Job) -> str:
    limits, turns = policy.brakes, counts.agent_turns
    if turns >= limits.agent_turns:
        since = "because of one job" if isinstance(counts, Job) else "since a person last spoke"
        return f"Agents have started {count(turns, 'turn')} {since}, which is the limit."
    if counts.stalled >= limits.without_progress:
        return f"{count(counts.stalled, 'turn')} in a row showed no progress: no new change, test result or failure."
    if turns and not turns % limits.checkpoint and counts.stalled >= min(_RECENT_TURNS, limits.checkpoint):
        return f"This is the checkpoint after {count(turns, 'agent turn')}, and the latest showed no progress."
    return ""


def _hold(tx: Transaction, policy: Policy, command: Command, why: str, until: float | None = None) -> None:
    queue.move(tx, command, State.HELD, RELAY, f"brake: {why}")
    command.waits_for, command.held_until = why, until
    end = "until a person chooses"
    if until:
        end = f"until {datetime.fromtimestamp(until, UTC):%H:%M} UTC, in {duration(until - tx.now)}, and then runs"
    text = f"**Held by a brake.** {why} This is kept {end}. {notices.choose('Continue', command)}"
    ping = access.who_can_decide(tx, policy, command)
    outbox.reply(tx, command, text, notices.run_or_skip("Continue", command), ping=ping)


def hold_if_tripped(tx: Transaction, policy: Policy, command: Command) -> bool:
    """Otherwise it is counted, once. A person's Continue lets this command by, and resets nothing."""
    channel = tx.get_one(Channel, command.channel)
    if command.counted_at is not None or not (limit := _hourly_limit(policy, channel, command)):
        return False
    if not command.decisions:
        if why := _was_started_by_an_agent(command) and _why_agents_must_stop(policy, counts_of(tx, command)):
            _hold(tx, policy, command, why)
            return True
        if until := _free_at(tx, command, limit):
            who = "Agents and scripts" if command.origin in BY_AGENTS else "People"
            why = f"{who} have started {count(limit, 'turn')} here in an hour, which is the limit."
            _hold(tx, policy, command, why, until)
            return True
    command.counted_at = tx.now
    if _was_started_by_an_agent(command):
        counts_of(tx, command).agent_turns += 1
    return False


def note_turn(tx: Transaction, command: Command, activity: Activity | None) -> None:
    if not (activity and activity.evidence) and command.origin not in BY_AGENTS:
        return
    if command.session.runtime == EXTERNAL:  # no bridge watches it, so nothing is known either way
        return
    channel, activity = tx.get_one(Channel, command.channel), activity or Activity()
    news = set(activity.evidence) - {activity.baseline, *channel.evidence}
    seen = dict.fromkeys([*activity.evidence[:100], activity.baseline, *channel.evidence])
    channel.evidence = list(filter(None, seen))[:_REMEMBERED]
    counts = counts_of(tx, command)
    counts.stalled = 0 if news else counts.stalled + _was_started_by_an_agent(command)


def release_due(tx: Transaction) -> None:
    due = select(Command).where(Command.state == State.HELD, col(Command.held_until) <= tx.now)
    for command in tx.exec(due).all():
        queue.move(tx, command, State.QUEUED, RELAY, "the hour is over")
