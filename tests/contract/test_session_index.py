"""A listing stays true when it comes from the index, with each real agent whose sessions are files."""

import os
import shutil
import time
import uuid

import platformdirs
import pytest

from runtimes.testing import run
from tests.contract.runtime_bench import open_bench
from tests.support.loopback import until

pytestmark = pytest.mark.slow


@pytest.fixture(params=["codex", "claude", "pi"])
async def bench(request, tmp_path, monkeypatch):
    async with open_bench(request.param, tmp_path, monkeypatch) as bench:
        await bench.runtime.list_sessions()
        (bench.file,) = tmp_path.rglob(f"*{bench.reference}.jsonl")
        yield bench


async def listed(bench):
    return {session.reference for session in await bench.runtime.list_sessions()}


def add_an_old_copy(bench):
    other = bench.reference[:19] + str(uuid.uuid4())[19:]
    copy = bench.file.with_name(bench.file.name.replace(bench.reference, other))
    copy.write_text(bench.file.read_text().replace(bench.reference, other))
    os.utime(copy, (10**9, 10**9))
    return other


async def test_a_file_from_another_machine_is_listed_and_a_deleted_one_is_not(bench):
    other = add_an_old_copy(bench)
    assert await listed(bench) == await listed(bench) == {bench.reference, other}

    bench.file.unlink()

    assert await listed(bench) == {other}


async def test_a_new_turn_changes_its_sessions_time(bench):
    (before,) = await bench.runtime.list_sessions()
    await until(lambda: time.time() > before.updated_at + 1)  # Codex records whole seconds.
    session = await bench.open()
    await run(session, "again", "0a0b0c")
    await session.release()

    (after,) = await bench.runtime.list_sessions()

    assert after.updated_at > before.updated_at


async def test_an_index_that_is_damaged_or_cannot_be_written_changes_nothing(bench):
    other = add_an_old_copy(bench)
    await listed(bench)
    folder = platformdirs.user_cache_path("agent-relay") / "session-index"
    (index,) = folder.iterdir()
    index.write_text('{"half')
    assert await listed(bench) == {bench.reference, other}

    shutil.rmtree(folder)
    folder.write_text("")

    assert await listed(bench) == {bench.reference, other}
