"""The tests that every runtime must pass."""

import asyncio
import time

import pytest

from runtimes.base import (
    AgentLost,
    Blocked,
    Cause,
    Cut,
    Event,
    Finished,
    MayBeRunning,
    NeverReceived,
    OpenSession,
    Retrying,
)
from runtimes.testing.bench import FIRST_PROMPT, Bench, UsesBench, run, until
from runtimes.testing.steps import Refuse, say, shell

_UNKNOWN = "00000000-0000-4000-8000-000000000000"


async def _start_a_long_command(
    bench: Bench, interrupt: asyncio.Event | None = None
) -> tuple[OpenSession, asyncio.Task[Finished]]:
    session = await bench.open(await bench.driver.start_session_that_never_asks("hello"))
    bench.model.on("sleep", shell("(setsid sleep 601 >/dev/null 2>&1 &); sleep 600"))
    turn = run(session, "sleep", "slept", interrupt)
    await until(lambda: bench.running("sleep", "600") and bench.running("sleep", "601"), "the commands start")
    return session, turn


class RuntimeContract(UsesBench):
    """Tests `Runtime` and `OpenSession` on the agent's real program."""

    async def test_a_stored_session_is_listed_and_described(self, bench: Bench) -> None:
        (listed,) = await bench.runtime.list_sessions()
        info = await bench.runtime.validate(bench.reference)

        assert listed.reference == bench.reference
        assert listed.first_prompt == ("A title" if bench.driver.lists_titles else FIRST_PROMPT)
        assert listed.directory == info.directory == str(bench.driver.project)

    async def test_a_session_that_another_program_has_can_be_read_but_not_opened(self, bench: Bench) -> None:
        async with bench.driver.hold_session(bench.reference):
            assert len(await bench.runtime.list_sessions()) == 1
            assert (await bench.runtime.validate(bench.reference)).directory == str(bench.driver.project)
            with pytest.raises(Blocked) as blocked:
                await bench.open()
            assert await bench.runtime.peek(bench.reference, "unknown") == MayBeRunning()
        assert blocked.value.problem.cause is Cause.BUSY

    async def test_an_unknown_reference_opens_and_creates_nothing(self, bench: Bench) -> None:
        for reference in ("", "../nonsense", _UNKNOWN):
            with pytest.raises(Blocked) as blocked:
                await bench.runtime.open(reference, lambda directory: None)
            assert blocked.value.problem.cause is Cause.SESSION
        assert len(await bench.runtime.list_sessions()) == 1

    async def test_the_history_tells_what_became_of_each_tag(self, bench: Bench) -> None:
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
        for number in range(12):  # more than one page of a paged history
            await run(session, "filler", f"filler-{number}")
        await session.release()

        session = await bench.open()
        assert await session.look_up("worked") == Finished("completed", "echo: works")
        assert await session.look_up("failed") == failed
        assert failed.problem and failed.problem.cause is Cause.LOGIN
        assert isinstance(await session.look_up("cut"), Cut)
        assert await session.look_up("0a1b2c3d4e5f") == NeverReceived()

    async def test_an_interrupt_set_before_the_turn_begins_stops_it(self, bench: Bench) -> None:
        session, interrupt = await bench.open(), asyncio.Event()
        interrupt.set()
        for number in range(10):
            bench.model.hold("endless")
            assert (await run(session, "endless", f"tag-{number}", interrupt)).status == "interrupted"

    async def test_release_frees_one_session_while_another_stays_open(self, bench: Bench) -> None:
        other = await bench.open(await bench.driver.start_session("another"))
        await (await bench.open()).release()
        await bench.driver.continue_session(bench.reference, "in a terminal")
        assert (await run(other, "still here")).answer == "echo: still here"

    async def test_a_new_session_is_stored_empty_with_the_same_permissions(self, bench: Bench) -> None:
        for like in await bench.driver.start_sessions_of_every_permission():
            old = await bench.runtime.validate(like)
            session = await bench.open(await bench.runtime.new(like, time.time(), old.directory))
            assert (session.info.directory, session.info.permissions) == (old.directory, old.permissions)
            await run(session, "fresh")
            assert bench.prompts() == ["fresh"]
            await session.release()
            assert (await bench.runtime.validate(session.info.reference)).permissions == old.permissions

    async def test_a_new_session_after_a_lost_one_cannot_change_files(self, bench: Bench) -> None:
        reference = await bench.runtime.new(_UNKNOWN, time.time(), str(bench.driver.project))
        assert bench.driver.cannot_change_files(await bench.runtime.validate(reference))

    async def test_a_probe_asks_the_provider_and_leaves_no_trace(self, bench: Bench) -> None:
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
        assert bench.prompts() == [FIRST_PROMPT, "next"]
        assert len(await bench.runtime.list_sessions()) == 1

    async def test_a_session_works_in_its_own_directory_with_its_history_and_model(self, bench: Bench) -> None:
        elsewhere = bench.driver.home / "elsewhere"
        elsewhere.mkdir()
        reference = await bench.driver.start_session_elsewhere("far away", elsewhere)
        model = bench.model.requests[-1].body["model"]
        bench.model.on("where", shell("pwd"), say("there"))

        await run(await bench.open(reference), "where")
        assert str(elsewhere) in bench.model.requests[-1].tool_output
        assert (bench.prompts(), bench.model.requests[-1].body["model"]) == (["far away", "where"], model)

        await run(await bench.open(await bench.runtime.new(reference, time.time(), str(elsewhere))), "afresh")
        assert (bench.prompts(), bench.model.requests[-1].body["model"]) == (["afresh"], model)
        assert model != bench.model.requests[0].body["model"]

    async def test_a_refused_directory_starts_nothing(self, bench: Bench) -> None:
        def refuse(directory: str) -> None:
            raise Blocked(Cause.DIRECTORY, directory)

        with pytest.raises(Blocked, match=str(bench.driver.project)):
            await bench.runtime.open(bench.reference, refuse)
        assert bench.running() == []

    async def test_text_that_a_terminal_would_act_on_reaches_the_model_unchanged(self, bench: Bench) -> None:
        secret = bench.driver.project / "secret.txt"
        secret.write_text("THE-FILE'S-CONTENT")
        session = await bench.open(await bench.driver.start_session_that_never_asks("hello"))
        texts = [f"@{secret}", "see @secret.txt", "/clear", "/new", " /compact", "/unknown", "!touch ran"]
        texts += ["/init !`touch ran`", "/review @secret.txt", "line\u2028separator"]
        for text in texts:
            assert (await run(session, text)).status == "completed"

        assert bench.prompts() == ["hello", *texts]
        assert "THE-FILE" not in bench.last_request
        assert not (bench.driver.project / "ran").exists()
        assert len(await bench.runtime.list_sessions()) == 2

    async def test_an_interrupt_ends_the_shell_command_and_the_session_goes_on(self, bench: Bench) -> None:
        interrupt = asyncio.Event()
        session, turn = await _start_a_long_command(bench, interrupt)
        interrupt.set()

        assert (await turn).status == "interrupted"
        await until(lambda: not bench.running("sleep", "600"), "the command ends")
        assert (await run(session, "next")).answer == "echo: next"
        await session.release()
        assert bench.running() == []

    async def test_a_killed_agent_leaves_no_command_and_its_history_says_how_far_it_got(self, bench: Bench) -> None:
        session, turn = await _start_a_long_command(bench)
        bench.agent.kill()

        with pytest.raises(AgentLost):
            await turn
        assert bench.running() == []
        assert not await session.usable()
        await session.release()
        session = await bench.open(session.info.reference)
        assert isinstance(await session.look_up("slept"), Cut)
        assert (await run(session, "next")).answer == "echo: next"
        assert isinstance(await session.look_up("slept"), Cut)
        assert len([request for request in bench.model.turns() if request.prompt.endswith("sleep")]) == 1

    async def test_the_users_instructions_and_skills_reach_the_model(self, bench: Bench) -> None:
        bench.driver.add_instructions("Always mention the heron.")
        bench.driver.add_skill("stripes", "Counts the stripes of zebras", "Count.")

        await run(await bench.open(await bench.runtime.new(None, time.time(), str(bench.driver.project))), "hello")

        assert "Always mention the heron." in bench.last_request
        assert "Counts the stripes of zebras" in bench.last_request

    @pytest.mark.parametrize(("status", "cause"), [(429, Cause.USAGE_LIMIT), (500, Cause.PROVIDER)])
    async def test_a_retry_is_reported_while_it_goes_on(self, bench: Bench, status: int, cause: Cause) -> None:
        if status not in bench.driver.retried_statuses:
            pytest.skip(f"{status} is not among the driver's `retried_statuses`")
        bench.driver.enable_retries()
        session, interrupt = await bench.open(), asyncio.Event()
        events: list[Event] = []
        bench.model.override = Refuse(status, {"message": f"{status} from the script"}, retry=True)
        turn = run(session, "hello", interrupt=interrupt, events=events)

        await until(lambda: events, "the retry is reported")
        assert not turn.done()
        assert isinstance(events[0], Retrying)
        assert events[0].problem.cause is cause
        interrupt.set()
        assert (await turn).status == "interrupted"

    @pytest.mark.parametrize("script", [None, "exit 3", "echo '<html>'"], ids=["missing", "exits", "prints nonsense"])
    async def test_a_program_that_does_not_work_blocks_the_session(self, bench: Bench, script: str | None) -> None:
        program = bench.driver.home / "program"
        if script:
            program.write_text(f"#!/bin/sh\n{script}\n")
            program.chmod(0o755)
        bench.runtime = bench.driver.create_runtime_with_program(program)

        with pytest.raises(Blocked) as blocked:
            await bench.open()
        assert blocked.value.problem.cause is Cause.PROGRAM
        assert bench.running() == []
