"""What every runtime must do, tried on its real program."""

import asyncio
import time

import pytest

from runtimes.base import AgentLost, Blocked, Cause, Cut, Finished, MayBeRunning, NeverReceived, Retrying
from tests.contract.runtime_bench import RUNTIMES, open_bench, run
from tests.support.loopback import until
from tests.support.model import Refuse, say, shell


@pytest.fixture(params=RUNTIMES)
async def bench(request, tmp_path, monkeypatch):
    async with open_bench(request.param, tmp_path, monkeypatch) as bench:
        yield bench


async def test_listing_and_validating_work_while_another_program_has_the_session(bench):
    async with bench.desk.holding(bench.reference):
        (listed,) = await bench.runtime.list_sessions()
        info = await bench.runtime.validate(bench.reference)
        with pytest.raises(Blocked) as blocked:
            await bench.open()
        assert await bench.runtime.peek(bench.reference, "unknown") == MayBeRunning()

    assert listed.reference == bench.reference
    assert listed.first_prompt == ("A title" if bench.desk.name == "opencode" else "the first prompt")
    assert listed.directory == info.directory == str(bench.desk.project)
    assert blocked.value.problem.cause is Cause.BUSY


async def test_an_unknown_reference_opens_and_creates_nothing(bench):
    for reference in ("", "../nonsense", "00000000-0000-4000-8000-000000000000"):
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
        assert bench.heard() == ["fresh"]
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
    assert bench.heard() == ["the first prompt", "next"]
    assert len(await bench.runtime.list_sessions()) == 1


async def test_a_session_works_in_its_own_directory_with_its_history_and_model(bench):
    (elsewhere := bench.desk.home / "elsewhere").mkdir()
    reference = await bench.desk.exec(*bench.desk.OTHER_MODEL, *bench.desk.UNASKED, "far away", cwd=elsewhere)
    model = bench.model.requests[-1].body["model"]
    bench.model.on("where", shell("pwd"), say("there"))

    await run(await bench.open(reference), "where")
    assert str(elsewhere) in bench.model.requests[-1].tool_output
    assert (bench.heard(), bench.model.requests[-1].body["model"]) == (["far away", "where"], model)

    await run(await bench.open(await bench.runtime.new(reference, time.time(), str(elsewhere))), "afresh")
    assert (bench.heard(), bench.model.requests[-1].body["model"]) == (["afresh"], model)
    assert model != bench.model.requests[0].body["model"]


async def test_a_refused_directory_starts_nothing(bench):
    def refuse(directory):
        raise Blocked(Cause.DIRECTORY, directory)

    with pytest.raises(Blocked, match=str(bench.desk.project)):
        await bench.runtime.open(bench.reference, refuse)
    assert bench.running() == []


async def test_text_that_a_terminal_would_act_on_reaches_the_model_as_words(bench):
    (secret := bench.desk.project / "secret.txt").write_text("THE-FILE'S-CONTENT")
    session = await bench.open(await bench.desk.exec(*bench.desk.UNASKED, "hello"))
    texts = [f"@{secret}", "see @secret.txt", "/clear", "/new", " /compact", "/unknown", "!touch ran"]
    texts += ["/init !`touch ran`", "/review @secret.txt", "line\u2028separator"]
    for text in texts:
        assert (await run(session, text)).status == "completed"

    assert bench.heard() == ["hello", *texts]
    assert "THE-FILE" not in bench.last_request
    assert not (bench.desk.project / "ran").exists()
    assert len(await bench.runtime.list_sessions()) == 2


async def test_the_users_instructions_and_skills_reach_the_model(bench):
    (bench.desk.project / bench.desk.INSTRUCTIONS).write_text("Always mention the heron.")
    (skill := bench.desk.folder / "skills" / "stripes").mkdir(parents=True)
    (skill / "SKILL.md").write_text("---\nname: stripes\ndescription: Counts the stripes of zebras\n---\nCount.")

    await run(await bench.open(await bench.runtime.new(None, time.time(), str(bench.desk.project))), "hello")

    assert "Always mention the heron." in bench.last_request
    assert "Counts the stripes of zebras" in bench.last_request


@pytest.mark.parametrize(("status", "cause"), [(429, Cause.USAGE_LIMIT), (500, Cause.PROVIDER)])
async def test_a_retry_is_told_while_it_goes_on(bench, status, cause):
    if (bench.desk.name, status) == ("codex", 429):
        status, cause = 503, Cause.PROVIDER  # Codex gives up on a 429 at once
    bench.desk.retry_slowly()
    session, events, interrupt = await bench.open(), [], asyncio.Event()
    bench.model.override = Refuse(status, {"message": f"{status} from the script"}, retry=True)
    turn = run(session, "hello", interrupt=interrupt, events=events)

    await until(lambda: events)
    assert not turn.done()
    assert (type(events[0]), events[0].problem.cause) == (Retrying, cause)
    interrupt.set()
    assert (await turn).status == "interrupted"


async def start_a_long_command(bench, interrupt=None):
    session = await bench.open(await bench.session_that_never_asks())
    bench.model.on("sleep", shell("(setsid sleep 601 >/dev/null 2>&1 &); sleep 600"))
    turn = run(session, "sleep", "slept", interrupt)
    await until(lambda: bench.running("sleep", "600") and bench.running("sleep", "601"))
    return session, turn


async def test_an_interrupt_ends_the_shell_command_and_the_session_goes_on(bench):
    session, turn = await start_a_long_command(bench, interrupt := asyncio.Event())
    interrupt.set()

    assert (await turn).status == "interrupted"
    await until(lambda: not bench.running("sleep", "600"))
    assert (await run(session, "next")).answer == "echo: next"
    await session.release()
    assert bench.running() == []


async def test_a_killed_agent_leaves_no_command_and_its_history_says_how_far_it_got(bench):
    session, turn = await start_a_long_command(bench)
    agent = bench.agent
    agent.kill()

    with pytest.raises(AgentLost):
        await turn
    assert bench.running() == []
    assert not await session.usable()
    await session.release()
    session = await bench.open(session.info.reference)
    assert isinstance(await session.look_up("slept"), Cut)
    assert (await run(session, "next")).answer == "echo: next"
    assert isinstance(await session.look_up("slept"), Cut)
    assert len([turn for turn in bench.model.turns() if turn.prompt.endswith("sleep")]) == 1


async def test_a_program_that_does_not_work_is_named_with_the_cause(bench):
    program, working = bench.desk.home / "program", bench.runtime
    for script, cause in (
        (None, "was not found"),
        ("echo 'no licence here' >&2; exit 3", "exit status 3: no licence here"),
        ("echo '<html>'", "<html>"),
        ("yes gibberish", "gibberish"),
    ):
        if script:
            program.write_text(f"#!/bin/sh\n{script}\n")
            program.chmod(0o755)
        bench.use_command(program)
        for call in (
            lambda: bench.runtime.validate(bench.reference),
            bench.open,
            lambda: bench.runtime.new(bench.reference, time.time(), str(bench.desk.project)),
        ):
            with pytest.raises(Blocked, match=cause) as blocked:
                await call()
            assert blocked.value.problem.cause is Cause.PROGRAM
            assert f"[runtimes.{bench.desk.name}]" in str(blocked.value)
    assert len(await working.list_sessions()) == 1
    assert bench.running() == []
