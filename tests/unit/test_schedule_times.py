"""How a schedule's time is read, and that a year of its runs happen once each, on a clock that the test moves."""

import itertools
from collections import Counter
from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from sqlmodel import update

from relay.errors import UsageError
from relay.hub.features.schedules import managing, operating, reading, rules, running
from relay.store.database import Store
from relay.store.tables import Command, Post, State
from tests.support.hub import POLICY, Hub
from tests.support.quick_store import write_empty_database

BERLIN = "Europe/Berlin"
A_FRIDAY = datetime(2027, 1, 1, 10, tzinfo=ZoneInfo(BERLIN)).timestamp()


def runs_of(written):
    text, zone = reading.split_zone(written)
    rule = reading.read(text, zone or BERLIN, A_FRIDAY)
    reading.check(rule, A_FRIDAY)
    return [
        f"{datetime.fromtimestamp(run, ZoneInfo(BERLIN)):%a %H:%M:%S}" for run in rules.next_runs(rule, A_FRIDAY, 2)
    ]


@pytest.mark.parametrize(
    ("written", "runs"),
    [
        ("in 90s", ["Fri 10:01:30"]),
        ("in 2h", ["Fri 12:00:00"]),
        ("In 2 hours", ["Fri 12:00:00"]),
        ("tomorrow 9:00", ["Sat 09:00:00"]),
        ("tomorrow at 9.30 pm", ["Sat 21:30:00"]),
        ("2027-01-05 12am", ["Tue 00:00:00"]),
        ("weekdays 9am", ["Mon 09:00:00", "Tue 09:00:00"]),
        ("Weekdays\u00a09 AM.", ["Mon 09:00:00", "Tue 09:00:00"]),
        ("every Monday and Thursday at noon", ["Mon 12:00:00", "Thu 12:00:00"]),
        ("daily 9:00 America/New_York", ["Fri 15:00:00", "Sat 15:00:00"]),
        ("every 30m", ["Fri 10:30:00", "Fri 11:00:00"]),
        ("every hour", ["Fri 11:00:00", "Fri 12:00:00"]),
        ("0 9 * * 1-5", ["Mon 09:00:00", "Tue 09:00:00"]),
        ("*/5 * * * *", ["Fri 10:05:00", "Fri 10:10:00"]),
    ],
)
def test_a_time_is_read_as_people_mean_it(written, runs):
    assert runs_of(written) == runs


@pytest.mark.parametrize(
    ("written", "reason"),
    [
        ("9:00", "once or every day"),
        ("monday 9am", "once or every week"),
        ("next friday 9am", "different days"),
        ("tomorrow 9", "morning or the evening"),
        ("tomorrow midnight", "begin the day or end it"),
        ("daily 9am EST", "several time zones"),
        ("daily 9am Europe/Nowhere", "no time zone"),
        ("today 9:00", "has passed"),
        ("0 0 30 2 *", "cron expression|never comes"),
        ("2027-03-28 2:30", "clocks change"),
        ("every 1m", "at least 5m apart"),
        ("0,1 9 * * *", "at least 5m apart"),
        ("* * * * * *", "five fields"),
        ("every 2 weeks", "every 14d"),
        ("every morning", "no time of day"),
        ("daily 9am and 5pm", "more than one time"),
        ("whenever", "Write it like"),
        ("", "Write it like"),
    ],
)
def test_a_time_that_is_unclear_or_impossible_is_refused(written, reason):
    with pytest.raises(UsageError, match=reason):
        runs_of(written)


def add(hub, when, zone=BERLIN):
    new = managing.NewSchedule(when=when, text=when)
    return hub.run(operating.add, POLICY, "slack:UOWNER", "slack:C1", agent="", new=new, zone=zone)


def run_due_and_finish(tx):
    seconds = running.run_due(tx, POLICY)
    tx.exec(update(Command).filter_by(state=State.QUEUED).values(state=State.COMPLETED))
    return seconds


@pytest.mark.parametrize(
    ("zone", "clock", "day_that_lacks_it"),
    [(BERLIN, "02:30", "03-28"), ("America/New_York", "01:30", None), ("America/New_York", "02:30", "03-14")],
)
def test_a_daily_schedule_runs_once_on_each_day_of_a_year_with_restarts(tmp_path, zone, clock, day_that_lacks_it):
    hub = Hub(path := write_empty_database(tmp_path / "relay.db"))
    hub.now = datetime(2027, 1, 1, tzinfo=ZoneInfo(zone)).timestamp()
    end = datetime(2028, 1, 1, tzinfo=ZoneInfo(zone)).timestamp()
    add(hub, f"daily {clock}", zone)

    for number in itertools.count():
        hub.now += hub.run(run_due_and_finish)
        if hub.now >= end:
            break
        hub.run(run_due_and_finish)
        if number % 9 == 0:
            hub.store.close()
            hub.store = Store(path, lambda: hub.now)
            hub.run = hub.store.run_now
        hub.now += 1800  # Where the clocks go back, the next look is in the hour that comes twice.

    runs = [datetime.fromtimestamp(at, ZoneInfo(zone)) for at in hub.all(Command.written_at)]
    hub.store.close()
    assert Counter(run.date() for run in runs) == {date(2027, 1, 1) + timedelta(days): 1 for days in range(365)}
    at_other_times = {f"{run:%m-%d}": f"{run:%H:%M}" for run in runs if f"{run:%H:%M}" != clock}
    assert at_other_times == ({day_that_lacks_it: "03:00"} if day_that_lacks_it else {})


def test_after_a_sleep_only_the_latest_missed_run_happens(hub):
    add(hub, "every 30m")
    hub.now += 5 * 3600 + 600

    for _ in range(2):
        hub.run(run_due_and_finish)

    assert hub.all(Command.text) == ["every 30m"]
    assert "Earlier runs were missed" in hub.all(Post.text)[-1]


def test_a_missed_run_that_is_stale_is_only_reported(hub):
    hub.now = datetime(2027, 1, 1, 8, tzinfo=UTC).timestamp()
    add(hub, "daily 9:00", "UTC")
    hub.now += 3600 + POLICY.stale_after + 1

    hub.run(run_due_and_finish)

    assert hub.all(Command.text) == []
    assert "did not run on Fri 1 Jan at 09:00" in hub.all(Post.text)[-1]


def test_a_run_does_not_happen_again_when_the_clock_is_set_back(hub):
    hub.now = datetime(2027, 1, 1, 8, tzinfo=UTC).timestamp()
    add(hub, "daily 9:00", "UTC")

    for step in (3600, -1800, 1800):
        hub.now += step
        hub.run(run_due_and_finish)

    assert hub.all(Command.text) == ["daily 9:00"]


def test_runs_do_not_pile_up_behind_one_that_has_not_finished(hub):
    add(hub, "every 5m")

    for _ in range(4):
        hub.now += 300
        hub.run(running.run_due, POLICY)

    assert hub.all(Command.state) == [State.QUEUED]
    assert sum("is skipped" in text for text in hub.all(Post.text)) == 1
