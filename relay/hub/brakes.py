"""Limits on how long agents go on by themselves, and how fast anyone uses up a quota. They are a channel's."""

from datetime import UTC, datetime

from sqlalchemy import ColumnElement
from sqlmodel import col, func, select

from relay.hub import clocks, notices, outbox, queue
from relay.hub.access import RELAY, Policy
from relay.protocol import Activity
from relay.store.database import Transaction
from relay.store.tables import BY_AGENTS, EXTERNAL, Channel, Command, State
from relay.text import count, duration

_HOUR, _PERSON_TURNS_WITH_HAND_OFFS = 3600, 60
_RECENT_TURNS, _REMEMBERED = 2, 500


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


def _why_agents_must_stop(policy: Policy, channel: Channel) -> str:
    limits, turns = policy.brakes, channel.agent_turns
    if turns >= limits.agent_turns:
        return f"Agents have started {count(turns, 'turn')} since a person last spoke, which is the limit."
    if channel.stalled >= limits.without_progress:
        return f"{count(channel.stalled, 'turn')} in a row showed no progress: no new change, test result or failure."
    if turns and not turns % limits.checkpoint and channel.stalled >= min(_RECENT_TURNS, limits.checkpoint):
        return f"This is the checkpoint after {count(turns, 'agent turn')}, and the latest showed no progress."
    return ""


def _hold(tx: Transaction, command: Command, why: str, until: float | None = None) -> None:
    queue.move(tx, command, State.HELD, RELAY, f"brake: {why}")
    command.waits_for, command.held_until = why, until
    end = "until a person chooses"
    if until:
        end = f"until {datetime.fromtimestamp(until, UTC):%H:%M} UTC, in {duration(until - tx.now)}, and then runs"
    text = f"**Held by a brake.** {why} This is kept {end}. {notices.choose('Continue', command)}"
    outbox.reply(tx, command, text, notices.run_or_skip("Continue", command), ping=command.author)


def hold_if_tripped(tx: Transaction, policy: Policy, command: Command) -> bool:
    """Otherwise it is counted, once. A person's Continue lets this command by, and resets nothing."""
    channel, by_an_agent = tx.get_one(Channel, command.channel), command.origin in BY_AGENTS
    if command.counted_at is not None or not (limit := _hourly_limit(policy, channel, command)):
        return False
    if not command.decisions:
        if why := by_an_agent and _why_agents_must_stop(policy, channel):
            _hold(tx, command, why)
            return True
        if until := _free_at(tx, command, limit):
            who = "Agents" if by_an_agent else "People"
            _hold(tx, command, f"{who} have started {count(limit, 'turn')} here in an hour, which is the limit.", until)
            return True
    command.counted_at = tx.now
    channel.agent_turns += by_an_agent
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
    channel.stalled = 0 if news else channel.stalled + (command.origin in BY_AGENTS)


def release_due(tx: Transaction) -> None:
    due = select(Command).where(Command.state == State.HELD, col(Command.held_until) <= tx.now)
    for command in tx.exec(due).all():
        queue.move(tx, command, State.QUEUED, RELAY, "the hour is over")
