"""Adds, describes, pauses and removes schedules. Chat, the CLI and the page all come here."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from sqlmodel import col, select

from platforms.base import Place
from relay.errors import RelayError, UsageError
from relay.hub import outbox, queue
from relay.hub.bindings import bindings
from relay.hub.core import access, audit, notices, profiles, read_only
from relay.hub.core.access import LOCAL_OPERATOR, RELAY, NotAllowed, Policy
from relay.hub.features.schedules import reading, rules
from relay.store.database import Topic, Transaction
from relay.store.tables import EXTERNAL, Binding, Command, Role, Schedule

MOST_IN_A_CHANNEL = 20
_MOST_CHARS = 4_000


@dataclass(frozen=True, slots=True, kw_only=True)
class NewSchedule:
    when: str
    text: str
    is_fresh: bool = False
    is_quiet: bool = False
    is_read_only: bool = False
    profile: str = ""


def add(tx: Transaction, policy: Policy, binding: Binding, author: str, new: NewSchedule, zone: str) -> Schedule:
    """Store a schedule. A zone that `when` names goes before the given one. With neither, `begin` must follow."""
    check_may_manage(tx, policy, binding, author)
    when, named_zone = reading.split_zone(new.when)
    zone = named_zone or zone
    rule = reading.read(when, zone or "UTC", tx.now)
    # Until the zone is known, `today` may still be a day earlier.
    reading.check(rule, tx.now if zone else tx.now - 86400)
    _check(tx, policy, binding, new)
    schedule = Schedule(
        channel=binding.channel,
        binding_id=binding.id,
        author=author,
        text=f"{read_only.OPTION} {new.text.strip()}" if new.is_read_only else new.text.strip(),
        written_when=when,
        is_fresh=new.is_fresh or bool(new.profile),  # A session keeps the model of its last turn.
        is_quiet=new.is_quiet,
        profile=new.profile.lower(),
        created_at=tx.now,
    )
    tx.add(schedule)
    tx.flush()
    if zone:
        begin(tx, schedule, zone)
    tx.wake(Topic.SCHEDULES)
    return schedule


def _check(tx: Transaction, policy: Policy, binding: Binding, new: NewSchedule) -> None:
    if not new.text.strip():
        raise UsageError("Nothing was scheduled: it has no text. Say what the agent should do.")
    if len(new.text) > _MOST_CHARS:
        raise UsageError(
            f"Nothing was scheduled: the text may have {_MOST_CHARS:,} characters. Put the rest in a file."
        )
    if binding.session.runtime == EXTERNAL and (new.is_fresh or new.is_read_only or new.profile):
        raise RelayError("Nothing was scheduled: an external agent has no fresh sessions, modes or profiles.")
    if new.profile:
        profiles.choice_of(policy, new.profile, binding.session.runtime)
    if len(in_channel(tx, binding.channel)) >= MOST_IN_A_CHANNEL:
        raise RelayError(
            f"Nothing was scheduled: a channel may have {MOST_IN_A_CHANNEL} schedules. "
            "`/schedule` lists them, and `/schedule remove NUMBER` removes one."
        )


def begin(tx: Transaction, schedule: Schedule, zone: str) -> None:
    """Give a new schedule its zone and its first run. Raise if its time is no good in that zone."""
    reading.check(reading.read(schedule.written_when, zone, schedule.created_at), schedule.created_at)
    schedule.zone = zone
    plan(tx, schedule, after=schedule.created_at)
    audit.record(tx, schedule.author, "schedule added", schedule.channel, detail=f"schedule {schedule.id}")


def rule_of(schedule: Schedule) -> rules.Rule:
    return reading.read(schedule.written_when, schedule.zone, schedule.created_at)


def why_unreadable(schedule: Schedule) -> str:
    """Say why the schedule's time can no longer be worked out, as may happen after a move or an upgrade."""
    try:
        rule_of(schedule)
    except ZoneInfoNotFoundError:
        return f"this machine has no time zone `{schedule.zone}`"
    except RelayError:
        return f"the relay no longer understands the time {notices.code(schedule.written_when)}"
    return ""


def plan(tx: Transaction, schedule: Schedule, *, after: float) -> None:
    schedule.next_at, schedule.planned_at = rule_of(schedule).next_after(after), tx.now
    tx.wake(Topic.SCHEDULES)
    tx.wake(Topic.VIEWS)


def in_channel(tx: Transaction, channel: str | None) -> Sequence[Schedule]:
    """Return the channel's schedules, or with None those of every channel."""
    query = select(Schedule).where(Schedule.zone != "").order_by(col(Schedule.id))
    return tx.exec(query.where(Schedule.channel == channel) if channel else query).all()


def find(tx: Transaction, number: int, channel: str | None = None) -> Schedule:
    schedule = tx.get(Schedule, number) if 0 < number < 2**53 else None
    if not schedule or not schedule.zone or channel not in (None, schedule.channel):
        how = "`/schedule`" if channel else "`relay schedule list`"
        raise UsageError(f"Nothing was done: no schedule has that number. {how} lists them.")
    return schedule


def agent_of(tx: Transaction, schedule: Schedule) -> Binding:
    """Return the agent that runs the schedule now, or the detached one that it was made for."""
    return bindings.itself_or_successor(tx, schedule.binding) or schedule.binding


def check_may_manage(tx: Transaction, policy: Policy, binding: Binding, person: str) -> None:
    if not access.may_operate(tx, policy, binding, person):
        raise NotAllowed(notices.needs_role(binding, f"make or change a schedule of {binding.name}", Role.OPERATOR))


def pause(tx: Transaction, schedule: Schedule, actor: str, why: str) -> None:
    """Stop the schedule's runs. `why` completes the sentence "It is paused, because ..."."""
    schedule.why_paused, schedule.next_at = why, None
    audit.record(tx, actor, "schedule paused", schedule.channel, detail=f"schedule {schedule.id}")
    tx.wake(Topic.VIEWS)


def pause_and_tell(tx: Transaction, schedule: Schedule, why: str, *, tells_owner: bool = False) -> None:
    """Pause a schedule that cannot go on, and ping its author, or with `tells_owner` the owner of its agent."""
    pause(tx, schedule, RELAY, why)
    binding = agent_of(tx, schedule)
    person = binding.owner if tells_owner or schedule.author == LOCAL_OPERATOR else schedule.author
    text = (
        f"{title(schedule)} is paused, because {why}. "
        f"`/schedule resume {schedule.id}` starts it again, and `/schedule remove {schedule.id}` removes it."
    )
    outbox.say(tx, Place(schedule.channel), binding.name, text, ping=person)


def remove(tx: Transaction, schedule: Schedule, actor: str) -> None:
    """Delete the schedule, and cancel its run if that has not begun."""
    last = tx.get(Command, schedule.last_command_id) if schedule.last_command_id else None
    if last and last.state in queue.WAITING:
        queue.cancel(tx, last, actor, "its schedule was removed")
    audit.record(tx, actor, "schedule removed", schedule.channel, detail=f"schedule {schedule.id}")
    tx.delete(schedule)
    tx.wake(Topic.VIEWS)


def title(schedule: Schedule) -> str:
    return f"Schedule {schedule.id} ({notices.short_code(schedule.text, 60)})"


def clock_time(schedule: Schedule, time: float) -> str:
    """Return a time as the schedule's zone has it. The year is left out for this year's times."""
    zone = ZoneInfo(schedule.zone)
    moment = datetime.fromtimestamp(time, zone)
    year = "" if moment.year == datetime.fromtimestamp(schedule.planned_at, zone).year else f" {moment.year}"
    return f"{moment:%a} {moment.day} {moment:%b}{year} at {moment:%H:%M}"


def when_in_words(schedule: Schedule) -> str:
    words = notices.code(schedule.written_when) if why_unreadable(schedule) else rule_of(schedule).in_words
    return f"{words}, in the time zone `{schedule.zone}`"


def options_of(schedule: Schedule) -> list[str]:
    options = {
        "in a fresh session": schedule.is_fresh,
        "read-only": read_only.is_in(schedule.text),
        "quietly unless there is something to report": schedule.is_quiet,
        f"with the profile `{schedule.profile}`": bool(schedule.profile),
    }
    return [words for words, applies in options.items() if applies]


def next_runs(schedule: Schedule) -> str:
    if schedule.next_at is None:
        return ""
    runs = [schedule.next_at, *rules.next_runs(rule_of(schedule), schedule.next_at, 2)]
    return f"{'Next runs' if runs[1:] else 'It runs on'}: {'; '.join(clock_time(schedule, run) for run in runs)}."


def confirmation(tx: Transaction, schedule: Schedule) -> str:
    """Repeat a new schedule in words, so that its author can see that it was understood."""
    options = ", ".join(options_of(schedule))
    return notices.paragraphs(
        f"Schedule {schedule.id}: {agent_of(tx, schedule).name} will do this for {notices.person(schedule.author)} "
        f"{when_in_words(schedule)}:\n{notices.block(schedule.text)}",
        f"{next_runs(schedule)} {f'It runs {options}.' if options else ''}".strip(),
    )


def state_of(tx: Transaction, schedule: Schedule) -> str:
    """Say when the schedule runs next, or why it does not, and how its latest run went."""
    if schedule.next_at is None:
        state = f"Paused, because {schedule.why_paused}." if schedule.why_paused else "It has no run left."
    elif why := why_unreadable(schedule):
        state = f"It cannot run, because {why}."
    else:
        state = f"Next run: {clock_time(schedule, schedule.next_at)}."
    last = tx.get(Command, schedule.last_command_id) if schedule.last_command_id else None
    return f"{state} Latest run: #{last.id}, {last.state}." if last else state


def pause_all_after_restore(tx: Transaction) -> None:
    """A schedule in a backup may have run, or been removed, since the backup was made."""
    for schedule in tx.exec(select(Schedule).where(col(Schedule.next_at).is_not(None))).all():
        pause_and_tell(tx, schedule, "the relay was restored from a backup")
