"""Compares the processor time of `relay sessions` and `relay attach` with 2,000 sessions for each agent and with 20."""

import contextlib
import os
import resource
import sqlite3
import uuid
from functools import partial

from benchmarks.harness import compare, installed_relay, interleaved, show
from runtimes.testing.steps import say

_AGENTS = ("codex", "claude", "pi", "opencode")
_PROMPT = "Explain this. " * 20
_LONG_ANSWER = "It works like this. " * 5_000


def _copy_the_file(home, reference, copies):
    """Make copies that are a minute apart, since Codex pages through its sessions by their times."""
    (file,) = home.rglob(f"*{reference}.jsonl")
    text = file.read_text()
    for number in range(1, copies + 1):
        other = reference[:19] + str(uuid.uuid4())[19:]
        (copy := file.with_name(file.name.replace(reference, other))).write_text(text.replace(reference, other))
        written_at = file.stat().st_mtime - 60 * number
        os.utime(copy, (written_at, written_at))


def _copy_the_row(home, reference, copies):
    (database,) = home.rglob("opencode*.db")
    with contextlib.closing(sqlite3.connect(database)) as connection, connection:
        names = [name for _, name, *_ in connection.execute("PRAGMA table_info(session)")]
        columns = ", ".join("?" if name == "id" else f'"{name}"' for name in names)
        ids = [(reference[:-12] + uuid.uuid4().hex[:12], reference) for _ in range(copies)]
        connection.executemany(f"INSERT INTO session SELECT {columns} FROM session WHERE id = ?", ids)


async def _fill(rig, number):
    """Give each agent one real session, and copies of it. Return the id of Claude Code's."""
    references = {}
    rig.model.on("Explain this", say(_LONG_ANSWER))
    for desk in rig.install(*_AGENTS):
        references[desk.name] = await desk.exec(_PROMPT)
        copy = _copy_the_row if desk.name == "opencode" else _copy_the_file
        copy(desk.home, references[desk.name], number - 1)
    return references["claude"]


def _children_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


async def _cost_of(rig, *arguments):
    """Return the processor time of a `relay` command, with that of the agents which it starts."""
    before = _children_seconds()
    await rig.relay(*arguments)
    return _children_seconds() - before


async def sessions(few=20, many=2_000):
    async with installed_relay() as large, installed_relay() as small:
        references = {large: await _fill(large, many), small: await _fill(small, few)}
        show(f"The first listing of {many:,} sessions each", f"{await _cost_of(large, 'sessions'):.1f} s")
        assert len(await large.json("sessions")) == many * len(_AGENTS)

        async def attach(rig):
            seconds = await _cost_of(rig, "attach", "room:dev", "--session", references[rig])
            await rig.relay("detach", "room:dev")
            return seconds

        for case, measure in [("relay sessions", lambda rig: _cost_of(rig, "sessions")), ("relay attach", attach)]:
            times = await interleaved(5, partial(measure, large), partial(measure, small), warm_up=1)
            compare(f"{case}, {many:,} sessions each against {few}", *times)
