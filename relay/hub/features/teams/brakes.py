"""Limits how long a channel's agents go on by themselves, and how many turns start there in an hour."""

from dataclasses import replace
from datetime import UTC, datetime

from sqlmodel import col, func, select

from relay.common.text import count, duration
from relay.hub import outbox, queue
from relay.hub.core import access, buttons, clocks, notices
from relay.hub.core.access import RELAY, Policy
from relay.hub.features.teams import chains
from relay.protocol.messages import Activity, Order
from relay.store.database import Transaction
from relay.store.queries.waits import Wait
from relay.store.tables import EXTERNAL, BrakeCount, Channel, Command, CommandWait, CountedTurn, Origin, State

_HOUR = 3600
_PERSON_TURNS_WITH_HAND_OFFS = 60
_STALLED_TURNS_AT_A_CHECKPOINT = 2
_EVIDENCE_KEPT, _EVIDENCE_FROM_ONE_TURN = 500, 100
_NO_JOB = 0


def _is_a_scripts_job(tx: Transaction, command: Command) -> bool:
    return command.origin is Origin.JOB and not chains.parent_of(tx, command)


def _was_started_by_an_agent(tx: Transaction, command: Command) -> bool:
    """Return whether it could be part of a loop of agents. A script's job is not, so only the hourly limit holds it."""
    return command.origin.is_automatic and not _is_a_scripts_job(tx, command)


def _row(tx: Transaction, channel: str, job_id: int) -> BrakeCount:
    counts = tx.get(BrakeCount, (channel, job_id))
    if not counts:
        counts = BrakeCount(channel=channel, job_id=job_id)
        tx.add(counts)
        tx.flush()
    return counts


def counts_of(tx: Transaction, command: Command) -> BrakeCount:
    """Return the counts that apply to this command.

    They are the channel's, and begin again whenever a person has prompted an agent there. The chain of a script's job,
    a schedule or a trigger has its own, since there may be no person to reset them.
    """
    root = tx.get_one(Command, chains.root_id_of(tx, command))
    if root.origin.starts_by_itself or _is_a_scripts_job(tx, root):
        return _row(tx, command.channel, root.id)
    counts = _row(tx, command.channel, _NO_JOB)
    by_people = select(Command.id).where(
        Command.channel == command.channel,
        Command.id > counts.reset_by,
        col(Command.origin).in_([origin for origin in Origin if origin.resets_brakes]),
    )
    if latest := tx.exec(by_people.order_by(col(Command.id).desc()).limit(1)).first():
        counts.reset_by = latest
        counts.agent_turns = counts.stalled = 0
    return counts


def _hourly_limit(tx: Transaction, policy: Policy, command: Command) -> int | None:
    if command.origin.starts_by_itself:  # It has limits of its own, and must not use up the turns of people.
        return None
    if command.origin.is_automatic:
        return policy.brakes.agent_turns_an_hour
    if policy.brakes.person_turns_an_hour:
        return policy.brakes.person_turns_an_hour
    return _PERSON_TURNS_WITH_HAND_OFFS if tx.get_one(Channel, command.channel).has_hand_offs else None


def _when_the_hour_has_room(tx: Transaction, command: Command, limit: int) -> float | None:
    """Return when the hourly limit will let the command run, or None if it may run now."""
    is_automatic = command.origin.is_automatic
    in_the_last_hour = select(CountedTurn.counted_at).where(
        CountedTurn.channel == command.channel,
        CountedTurn.is_automatic == is_automatic,
        col(CountedTurn.counted_at).between(tx.now - _HOUR + 0.001, tx.now + clocks.TOLERANCE_SECONDS),
    )
    newest_first = tx.exec(in_the_last_hour.order_by(col(CountedTurn.counted_at).desc()).limit(limit)).all()
    if len(newest_first) < limit:
        return None
    held_for_the_hour = select(func.count()).where(
        Command.channel == command.channel,
        Command.state == State.HELD,
        col(Command.origin).in_([origin for origin in Origin if origin.is_automatic == is_automatic]),
        CommandWait.command_id == Command.id,
        col(CommandWait.until).is_not(None),
    )
    # Each command that is held ahead of this one takes the place of the oldest counted turn.
    whole_hours, places_taken = divmod(tx.exec(held_for_the_hour).one(), limit)
    return newest_first[-1 - places_taken] + _HOUR * (1 + whole_hours)


def _why_agents_must_stop(policy: Policy, counts: BrakeCount) -> str:
    limits, turns = policy.brakes, counts.agent_turns
    if turns >= limits.agent_turns:
        since = "because of one job" if counts.job_id else "since a person last spoke"
        return f"Agents have started {count(turns, 'turn')} {since}, which is the limit."
    if counts.stalled >= limits.without_progress:
        return f"{count(counts.stalled, 'turn')} in a row showed no progress: no new change, test result or failure."
    is_checkpoint = turns > 0 and turns % limits.checkpoint == 0
    if is_checkpoint and counts.stalled >= min(_STALLED_TURNS_AT_A_CHECKPOINT, limits.checkpoint):
        return f"This is the checkpoint after {count(turns, 'agent turn')}, and the latest showed no progress."
    return ""


def _reason_to_wait(tx: Transaction, policy: Policy, command: Command, hourly_limit: int) -> Wait | None:
    if _was_started_by_an_agent(tx, command) and (reason := _why_agents_must_stop(policy, counts_of(tx, command))):
        return Wait(reason)
    if until := _when_the_hour_has_room(tx, command, hourly_limit):
        who = "Agents and scripts" if command.origin.is_automatic else "People"
        return Wait(
            f"{who} have started {count(hourly_limit, 'turn')} here in an hour, which is the limit.", until=until
        )
    return None


def _hold(tx: Transaction, policy: Policy, command: Command, wait: Wait) -> None:
    queue.hold(tx, command, RELAY, f"brake: {wait.reason}", wait)
    how_long = "until a person chooses"
    if wait.until:
        clock_time = f"{datetime.fromtimestamp(wait.until, UTC):%H:%M} UTC"
        how_long = f"until {clock_time}, in {duration(wait.until - tx.now)}, and then runs"
    text = (
        f"**Held by a brake,** which keeps agents from running on unchecked. {wait.reason} "
        f"This is kept {how_long}. {notices.choose('Continue', command)}"
    )
    ping = access.who_can_decide(tx, policy, command)
    outbox.reply(tx, command, text, buttons.run_or_skip("Continue", command), ping=ping)


def hold_or_count(tx: Transaction, policy: Policy, command: Command) -> None:
    """Hold the command if it is past a limit. Otherwise count it, once.

    A person's Continue lets that one command by, and resets nothing.
    """
    hourly_limit = _hourly_limit(tx, policy, command)
    if not hourly_limit or tx.get(CountedTurn, command.id) is not None:
        return
    if not command.retries and (wait := _reason_to_wait(tx, policy, command, hourly_limit)):
        _hold(tx, policy, command, wait)
        return
    is_automatic = command.origin.is_automatic
    tx.add(CountedTurn(command_id=command.id, channel=command.channel, is_automatic=is_automatic, counted_at=tx.now))
    if _was_started_by_an_agent(tx, command):
        counts_of(tx, command).agent_turns += 1


def add_to_order(tx: Transaction, command: Command, order: Order) -> Order:
    """Ask the bridge for evidence of progress wherever agents can start each other's turns."""
    if command.origin.is_automatic or tx.get_one(Channel, command.channel).has_hand_offs:
        return replace(order, wants_evidence=True)
    return order


def count_progress(tx: Transaction, policy: Policy, command: Command, activity: Activity) -> None:
    """Count a turn that an agent started as stalled, unless it left evidence that the channel has not seen before."""
    if not (activity.evidence or command.origin.is_automatic):
        return
    if command.session.runtime == EXTERNAL:  # No bridge watches it, so nothing is known either way.
        return
    channel_counts = _row(tx, command.channel, _NO_JOB)
    has_progressed = bool(set(activity.evidence) - {activity.baseline, *channel_counts.evidence})
    newest_first = [*activity.evidence[:_EVIDENCE_FROM_ONE_TURN], activity.baseline, *channel_counts.evidence]
    channel_counts.evidence = [each for each in dict.fromkeys(newest_first) if each][:_EVIDENCE_KEPT]
    counts = counts_of(tx, command)
    if has_progressed:
        counts.stalled = 0
    elif _was_started_by_an_agent(tx, command):
        counts.stalled += 1


def release_due(tx: Transaction) -> None:
    """Queue the commands again whose wait for an hourly limit is over."""
    due = select(Command).join(CommandWait).where(Command.state == State.HELD, col(CommandWait.until) <= tx.now)
    for command in tx.exec(due).all():
        queue.requeue(tx, command, RELAY, "the hour is over")
