"""Measures how costs grow with the size of the store, a message, an answer, a catch-up and a session's history."""

import asyncio
import contextlib
import sqlite3
import statistics
import time
from functools import partial

from benchmarks.harness import (
    add_instant_agents,
    compare,
    installed_relay,
    interleaved,
    mebibytes,
    processor_seconds,
    round_trip,
    show,
    timed,
    watch_posts,
)
from benchmarks.idle import time_to_connect
from tests.support.chat import Hold
from tests.support.loopback import until

# For each table, what sets the copies of one command's rows apart.
_OWN = {
    "command": {
        "id": "n",
        "source_key": "'old' || n",
        "message_id": "'old' || n",
        "thread": "'old' || n",
        "fence": "-n",
    },
    "receipt": {"source_key": "'old' || source_key || n", "command_id": "command_id - 1 + n"},
    "audit": {"id": "NULL", "command_id": "n"},
    "post": {"id": "NULL", "key": "'old' || n", "thread": "'old' || n", "command_id": "n"},
    "reaction": {"command_id": "n"},
    "turn": {"id": "NULL", "command_id": "n"},
}


def multiply_the_command(database, total):
    """Copy the database's one command and all of its rows, in the same channel and session, until there are `total`."""
    numbers = f"WITH RECURSIVE numbers(n) AS (SELECT 2 UNION ALL SELECT n + 1 FROM numbers WHERE n < {total})"
    with contextlib.closing(sqlite3.connect(database)) as connection, connection:
        connection.execute("PRAGMA cache_size = -1000000")
        for table, own in _OWN.items():
            own_rows = "command_id" if table == "audit" else "true"
            columns = ", ".join(
                own.get(name, f'"{name}"') for _, name, *_ in connection.execute(f"PRAGMA table_info({table})")
            )
            connection.execute(f"CREATE TEMP TABLE first_{table} AS SELECT * FROM {table} WHERE {own_rows}")
            connection.execute(f"{numbers} INSERT INTO {table} SELECT {columns} FROM numbers CROSS JOIN first_{table}")


async def history(commands=1_000_000):
    """Compare a relay that has a long history with a fresh one."""
    async with installed_relay() as full, installed_relay() as empty:
        rigs, posts = (full, empty), {rig: watch_posts(rig.slack) for rig in (full, empty)}
        for rig in rigs:
            await rig.start()
            await round_trip(rig.slack, posts[rig])
            await rig.settled()
            await rig.service.stop()
        await asyncio.to_thread(multiply_the_command, full.state / "relay.db", commands)

        async def both(case, samples, measure):
            compare(
                f"{commands:,} commands, {case}",
                *await interleaved(samples, *(partial(measure, rig) for rig in rigs), warm_up=1),
            )

        await both("start-up", 8, time_to_connect)
        for rig in rigs:
            await (await rig.serve()).says("caught up")
        await both("Slack to Codex", 25, lambda rig: round_trip(rig.slack, posts[rig]))
        await both("relay status", 8, lambda rig: timed(rig.relay("status")))


async def _text(size, text_of):
    """Return the wall time, processor time and peak memory for the message that `text_of(size)` makes."""
    async with installed_relay() as rig:
        (channel,), costs = add_instant_agents(rig, 1), []
        service = await rig.serve()
        for _ in range(9):
            said = rig.slack.write(f"{rig.slack.MENTION} {text_of(size)}", channel=channel)
            began, before = time.monotonic(), processor_seconds(service)
            await rig.slack.deliver(said).reply()
            await rig.settled()
            costs.append((rig.slack.calls_to(rig.slack.POST)[-1].at - began, processor_seconds(service) - before))
        return *_medians(costs), mebibytes(service, "VmHWM")


async def _catch_up(messages):
    async with installed_relay() as rig:
        channels = add_instant_agents(rig, 1)
        for _ in range(messages):
            rig.slack.write("People talk among themselves.", channel=channels[0])
        rig.slack.fail("conversations.history", first_page := Hold())
        service = await rig.launch()
        await first_page.reached.wait()
        began, before = time.monotonic(), processor_seconds(service)
        first_page.released.set()
        await service.says(f"read={messages}", timeout=300)
        return time.monotonic() - began, processor_seconds(service) - before, mebibytes(service, "VmHWM")


async def _session(turns):
    async with installed_relay() as rig:
        reference, posts, costs = await rig.codex.start_session(), watch_posts(rig.slack), []
        async with rig.codex.holding(reference) as client:
            for _ in range(turns):
                await client.turn(reference, "hello")
        await rig.start(reference=reference, queue={"release_after": "100ms"})
        for _ in range(5):
            before = processor_seconds(rig.service)
            costs.append((await round_trip(rig.slack, posts), processor_seconds(rig.service) - before))
            await until(lambda: not rig.service.agents())
        return *_medians(costs), mebibytes(rig.service, "VmHWM")


def _medians(rows):
    return [statistics.median(column) for column in zip(*rows, strict=True)]


def _growth(small, large):
    ratios = [ten / one for one, ten in zip(small, large, strict=True)]
    times = " to ".join(f"{statistics.median(each) * 1000:.0f}" for each in (small, large))
    return f"x{statistics.median(ratios):.1f} (rounds {min(ratios):.1f} to {max(ratios):.1f}; {times} ms)"


async def tenfold():
    """Measure each kind of input at a usual size and at ten times that."""
    for case, usual, measure, rounds in [
        ("a message's characters", 10_000, lambda size: _text(size, lambda size: "Ten signs " * (size // 10 - 1)), 5),
        ("an answer's characters", 10_000, lambda size: _text(size, lambda size: f"answer {size}"), 9),
        ("a catch-up's messages", 500, _catch_up, 9),
        ("a session's turns", 20, _session, 3),
    ]:
        small, large = await interleaved(rounds, partial(measure, usual), partial(measure, 10 * usual), warm_up=0)
        small_columns, large_columns = zip(*small, strict=True), zip(*large, strict=True)
        wall, processor, memory = zip(small_columns, large_columns, strict=True)
        peaks = " to ".join(f"{statistics.median(each):.0f}" for each in memory)
        figures = f"time {_growth(*wall)}; processor {_growth(*processor)}; peak memory {peaks} MiB"
        show(f"Ten times {case}, from {usual:,}", figures)
