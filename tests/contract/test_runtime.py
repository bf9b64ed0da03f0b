"""What every runtime must do, tried on its real program."""

import asyncio
import os
import time
from dataclasses import dataclass

import pytest

from relay import adapters
from runtimes.base import Blocked, Cause, Cut, Finished, MayBeRunning, NeverReceived
from tests.support.codex import Codex
from tests.support.model import Model, Refuse

DESKS = {"codex": Codex}


@dataclass
class Bench:
    runtime: object
    desk: object
    model: Model
    reference: str

    async def open(self, reference=None):
        return await self.runtime.open(reference or self.reference, lambda directory: None)


def run(session, prompt, tag="tag", interrupt=None):
    return asyncio.create_task(session.turn(prompt, tag, lambda event: None, interrupt or asyncio.Event()))


@pytest.fixture(params=adapters.installed(adapters.RUNTIMES))
async def bench(request, tmp_path, monkeypatch):
    async with Model() as model:
        desk = DESKS[request.param](tmp_path, model)
        for name in list(os.environ):
            if not name.startswith("PYTEST"):
                monkeypatch.delenv(name)
        for name, value in desk.env.items():
            monkeypatch.setenv(name, value)
        adapter = adapters.load(adapters.RUNTIMES, request.param)
        runtime = adapter.create(adapter.settings())
        yield Bench(runtime, desk, model, await desk.exec("the first prompt"))
        await runtime.close()


async def test_listing_and_validating_work_while_another_program_has_the_session(bench):
    async with bench.desk.holding(bench.reference):
        (listed,) = await bench.runtime.list_sessions()
        info = await bench.runtime.validate(bench.reference)
        with pytest.raises(Blocked) as blocked:
            await bench.open()
        assert await bench.runtime.peek(bench.reference, "unknown") == MayBeRunning()

    assert (listed.reference, listed.first_prompt) == (bench.reference, "the first prompt")
    assert listed.directory == info.directory == str(bench.desk.project)
    assert blocked.value.problem.cause is Cause.BUSY


@pytest.mark.parametrize("reference", ["", "../nonsense", "00000000-0000-4000-8000-000000000000"])
async def test_an_unknown_reference_opens_and_creates_nothing(bench, reference):
    with pytest.raises(Blocked) as blocked:
        await bench.runtime.open(reference, lambda directory: None)
    assert blocked.value.problem.cause is Cause.SESSION
    assert len(await bench.runtime.list_sessions()) == 1


async def test_the_history_tells_what_became_of_each_tag(bench):
    session = await bench.open()
    bench.model.on("fails", Refuse(401))
    gate, interrupt = bench.model.hold("is cut"), asyncio.Event()
    assert await run(session, "works", "worked") == Finished("completed", "echo: works")
    failed = await run(session, "fails", "failed")
    turn = run(session, "is cut", "cut", interrupt)
    await gate.reached.wait()
    assert await session.look_up("cut") == MayBeRunning()
    interrupt.set()
    assert (await turn).status == "interrupted"
    for number in range(12):  # more than a page
        await run(session, "filler", f"filler-{number}")
    await session.release()

    session = await bench.open()
    assert await session.look_up("worked") == Finished("completed", "echo: works")
    assert await session.look_up("failed") == failed
    assert failed.problem.cause is Cause.LOGIN
    assert isinstance(await session.look_up("cut"), Cut)
    assert await session.look_up("0a1b2c3d4e5f") == NeverReceived()


async def test_an_interrupt_set_before_the_turn_begins_stops_it(bench):
    session, interrupt = await bench.open(), asyncio.Event()
    interrupt.set()
    for number in range(10):
        bench.model.hold("endless")
        assert (await run(session, "endless", f"tag-{number}", interrupt)).status == "interrupted"


async def test_release_frees_one_session_while_another_stays_open(bench):
    other = await bench.open(await bench.desk.exec("another"))
    await (await bench.open()).release()
    assert await bench.desk.can_resume(bench.reference, "at the desk")
    assert (await run(other, "still here")).answer == "echo: still here"


async def test_a_new_session_is_stored_empty_with_the_same_permissions(bench):
    for like in await bench.desk.sessions_of_every_reach():
        old = await bench.runtime.validate(like)
        session = await bench.open(await bench.runtime.new(like, time.time(), old.directory))
        assert (session.info.directory, session.info.permissions) == (old.directory, old.permissions)
        await run(session, "fresh")
        assert bench.model.requests[-1].said == ["fresh"]
        await session.release()
        assert (await bench.runtime.validate(session.info.reference)).permissions == old.permissions


async def test_a_new_session_after_a_lost_one_starts_narrow(bench):
    reference = await bench.runtime.new("00000000-0000-4000-8000-000000000000", time.time(), str(bench.desk.project))
    assert "not change" in (await bench.runtime.validate(reference)).permissions


async def test_a_probe_asks_the_provider_and_leaves_no_trace(bench):
    bench.model.override = Refuse(401)
    with pytest.raises(Blocked) as blocked:
        await bench.runtime.probe(bench.reference)
    assert blocked.value.problem.cause is Cause.LOGIN
    bench.model.override = Refuse(500)  # which shows nothing about the account
    with pytest.raises(Blocked):
        await bench.runtime.probe(bench.reference)
    bench.model.override = None
    await bench.runtime.probe(bench.reference)

    await run(await bench.open(), "next")
    assert bench.model.requests[-1].said == ["the first prompt", "next"]
    assert len(await bench.runtime.list_sessions()) == 1
