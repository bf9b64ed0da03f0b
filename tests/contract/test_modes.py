"""Chat's permission modes with each real agent, judged by what then happens on disk."""

import asyncio
import os
import re
import time

import pytest

from runtimes import testing
from runtimes.base import Answer, Extras, PermissionMode, mark
from runtimes.claude.options import RESTRICTIONS as CLAUDE_RESTRICTIONS
from runtimes.testing.modes import can_create, open_in_mode
from runtimes.testing.steps import call, patch, say, shell
from tests.contract.plugin_bench import open_plugin_bench
from tests.contract.runtime_bench import RUNTIMES, open_bench
from tests.support.terminal import open_terminal

READ_ONLY, PLAN, ASK, ACCEPT_EDITS = PermissionMode


def using(*names):
    marks = {
        "codex": pytest.mark.slow,
        "claude": pytest.mark.slow,
        "pi": pytest.mark.slow,
        "opencode": pytest.mark.exhaustive,
    }
    chosen = [pytest.param(name, marks=marks[name] and [pytest.mark.slow, marks[name]]) for name in names]
    return pytest.mark.parametrize("bench", chosen, indirect=True)


@pytest.fixture
async def bench(request, tmp_path, monkeypatch):
    async with open_bench(request.param, tmp_path, monkeypatch) as bench:
        yield bench


@pytest.mark.parametrize("bench", RUNTIMES, indirect=True)
class TestModes(testing.ModesContract):
    @pytest.fixture
    async def bench(self, request, tmp_path, monkeypatch):
        async with open_bench(request.param, tmp_path, monkeypatch) as bench:
            yield bench


def write(bench, name):
    """Return a step that creates a file with the agent's own tool for that."""
    path = str(bench.driver.project / name)
    return {
        "codex": patch(name, "x"),
        "claude": call("Write", file_path=path, content="x"),
        "pi": call("write", path=path, content="x"),
        "opencode": call("write", filePath=path, content="x"),
    }[bench.desk.name]


async def turn(bench, session, *steps, answers=()):
    """Run a turn with these steps, and return its requests. Those beyond `answers` are declined."""
    tag, asked, verdicts = os.urandom(6).hex(), [], list(answers)

    async def ask(request):
        asked.append(request)
        return Answer(verdicts.pop(0) if verdicts else "decline")

    bench.model.on(tag, *steps, say("Finished."))
    result = await session.turn(
        f"{mark(tag)} From a test.\nwork", tag, lambda event: None, asyncio.Event(), Extras(ask=ask)
    )
    assert result.status == "completed", result
    return asked


def written(bench):
    return sorted(file.name for file in bench.driver.project.iterdir())


async def widening(bench, reference):
    return [each.mode for each in await bench.runtime.modes(reference) if each.widens]


@using("codex", "claude", "pi", "opencode")
async def test_read_only_stops_the_agents_own_tool_for_writing_and_lets_it_read(bench):
    (notes := bench.driver.project / "notes").write_text("the heron")
    read = {
        "codex": shell("cat notes"),
        "claude": call("Grep", pattern="her", output_mode="content"),
        "pi": call("read", path=str(notes)),
        "opencode": call("read", filePath=str(notes)),
    }[bench.desk.name]
    session = await open_in_mode(bench, await bench.driver.start_session_that_never_asks("hello"), READ_ONLY)

    await turn(bench, session, read, write(bench, "edited"))

    assert "the heron" in bench.last_request
    assert written(bench) == ["notes"]


@using("codex")
async def test_read_only_holds_for_a_command_that_a_rule_of_codex_allows(bench):
    (bench.desk.folder / "rules").mkdir()
    (bench.desk.folder / "rules" / "default.rules").write_text('prefix_rule(pattern=["touch"], decision="allow")\n')
    reference = await bench.desk.start_session(sandbox="workspace-write", approvalPolicy="on-request")

    assert not await can_create(bench, await open_in_mode(bench, reference, READ_ONLY), "ruled")


@using("codex", "claude", "opencode")
async def test_ask_makes_an_edit_wait_for_approval(bench):
    own = {"codex": ("-s", "danger-full-access"), "claude": ("--permission-mode", "acceptEdits"), "opencode": ()}
    reference = await bench.desk.exec(*own[bench.desk.name], "hello")
    session = await open_in_mode(bench, reference, ASK)

    asked = await turn(bench, session, write(bench, "allowed"), write(bench, "declined"), answers=["allow"])

    assert [set(request.files) for request in asked] == [
        {str(bench.driver.project / name)} for name in ("allowed", "declined")
    ]
    assert written(bench) == ["allowed"]


@using("codex", "claude", "opencode")
async def test_accept_edits_widens_a_session_only_for_its_directory_and_only_in_the_mode(bench):
    reference = await bench.driver.start_session_that_asks()
    assert await widening(bench, reference) == [ACCEPT_EDITS]
    session = await open_in_mode(bench, reference, ACCEPT_EDITS)

    assert await turn(bench, session, write(bench, "unasked")) == []
    outside = bench.driver.home / "outside"
    if bench.desk.name == "codex":  # the test's folders are under /tmp, which this session's own sandbox includes
        await turn(bench, session, shell(f"touch {outside}", escalate=True))
    else:
        await turn(bench, session, write(bench, outside))
    bench.agent.kill()
    await session.release()
    asked = await turn(bench, await bench.open(reference), write(bench, "asked"))

    assert (len(asked), written(bench), outside.exists()) == (1, ["unasked"], False)


@using("codex", "claude")
async def test_an_approved_plan_is_carried_out_with_approvals_and_the_session_keeps_its_own_mode(bench):
    reference = await bench.driver.start_session_that_never_asks("hello")
    own = (await bench.runtime.validate(reference)).permissions
    session = await open_in_mode(bench, reference, PLAN)
    steps = [say("<proposed_plan>\nPaint it.\n</proposed_plan>")]
    if bench.desk.name == "claude":
        await turn(bench, session)
        plan_file = re.search(r"/[\w/.-]+/plans/[\w-]+\.md", bench.last_request)[0]
        steps = [call("Write", file_path=plan_file, content="Paint it."), call("ExitPlanMode")]

    asked = await turn(bench, session, *steps, write(bench, "painted"), answers=["allow", "allow"])

    assert ([request.kind for request in asked], written(bench)) == (["plan", "approval"], ["painted"])
    assert not await session.usable()  # so the next message begins in plan mode again
    await session.release()
    assert (await bench.open(reference)).info.permissions == own


@using("codex", "claude", "opencode")
async def test_a_session_leaves_plan_mode_after_a_crash(bench):
    reference = await bench.driver.start_session_that_never_asks("hello")
    own = (await bench.runtime.validate(reference)).permissions
    session = await open_in_mode(bench, reference, PLAN)
    await turn(bench, session, write(bench, "too-early"))
    bench.agent.kill()
    await session.release()

    assert (written(bench), (await bench.open(reference)).info.permissions) == ([], own)


@using("codex", "claude", "pi")
async def test_a_turn_at_the_terminal_after_a_mode_sets_the_sessions_permissions(bench):
    reference = await bench.driver.start_session_that_never_asks("hello")
    session = await open_in_mode(bench, reference, READ_ONLY)
    await turn(bench, session)
    await session.release()
    if bench.desk.name == "codex":
        async with bench.desk.holding(reference, sandbox="read-only") as terminal:
            await terminal.turn(reference, "typed")
    else:
        await bench.desk.can_resume(reference, "typed", *bench.desk.NARROW)

    assert (await bench.runtime.validate(reference)).read_only


@using("codex")
@pytest.mark.parametrize("crashes", [False, True])
async def test_codexs_own_program_resumes_with_the_sessions_permissions_after_a_mode(bench, crashes):
    reference = await bench.driver.start_session_that_never_asks("hello")
    session = await open_in_mode(bench, reference, READ_ONLY)
    await turn(bench, session)
    if crashes:
        bench.agent.kill()
    await session.release()
    if crashes:
        await bench.runtime.resume_command(reference)  # as `relay open` does

    async with bench.desk.other_program() as terminal:
        resumed = await terminal.call("thread/resume", threadId=reference, excludeTurns=True)
    assert (resumed["sandbox"]["type"], resumed["approvalPolicy"]) == ("dangerFullAccess", "never")


@using("claude", "pi")
async def test_the_agents_own_program_can_write_again_after_a_read_only_turn(bench):
    session = await open_in_mode(bench, bench.reference, READ_ONLY)
    await turn(bench, session)
    await session.release()
    bench.model.on("at the desk", shell("touch typed"), say("Finished."))

    await bench.desk.can_resume(bench.reference, "at the desk")

    assert written(bench) == ["typed"]
    assert "Finished." in bench.last_request  # the read-only turn is still in its history


@using("claude", "pi")
async def test_the_resume_command_has_the_sessions_own_permissions_after_a_mode(bench):
    reference = await bench.driver.start_session_that_never_asks("hello")
    before = await bench.runtime.resume_command(reference)
    session = await open_in_mode(bench, reference, READ_ONLY if bench.desk.name == "pi" else ACCEPT_EDITS)
    await turn(bench, session)

    assert await bench.runtime.resume_command(reference) == before


@using("codex")
async def test_a_new_session_does_not_inherit_a_wider_mode_from_an_earlier_time(bench):
    reference = await bench.desk.start_session(sandbox="read-only", approvalPolicy="on-request")
    session = await open_in_mode(bench, reference, ACCEPT_EDITS)
    await turn(bench, session)
    asked_for_at = time.time()
    await session.release()
    session = await bench.open(reference)
    await turn(bench, session)

    fresh = await bench.runtime.new(reference, asked_for_at, str(bench.driver.project))

    assert (await bench.runtime.validate(fresh)).read_only


@using("codex")
async def test_asking_widens_a_codex_session_that_never_leaves_its_sandbox(bench):
    assert await widening(bench, await bench.desk.exec("-s", "workspace-write", "hello")) == [PLAN, ASK, ACCEPT_EDITS]


@using("claude")
async def test_a_mode_keeps_the_restrictions_of_claudes_terminal(bench):
    CLAUDE_RESTRICTIONS.add(bench.reference, {"--tools": ["Read,Edit,Glob"], "--disallowedTools": ["Glob"]})
    (bench.driver.project / "found-by-name").write_text("the heron")
    (notes := bench.driver.project / "notes").write_text("the egret")
    steps = [
        call("Grep", pattern="her", output_mode="content"),
        call("Glob", pattern="f*"),
        call("Read", file_path=str(notes)),
    ]

    await turn(bench, await open_in_mode(bench, bench.reference, READ_ONLY), *steps)

    assert [words for words in ("the heron", "found-by-name", "the egret") if words in bench.last_request] == [
        "the egret"
    ]


@using("opencode")
async def test_a_mode_keeps_what_opencodes_config_denies_and_overrides_what_it_allows(bench):
    rules = {"*": "allow", "bash": {"*": "allow", "touch denied": "deny"}}
    bench.desk.configure(agent={"build": {"permission": rules}})
    session = await open_in_mode(bench, bench.reference, ASK)

    asked = await turn(bench, session, shell("touch denied"), shell("touch asked"), answers=["allow", "allow"])

    assert ([request.detail for request in asked], written(bench)) == (["touch asked"], ["asked"])


@using("claude")
async def test_read_only_leaves_out_claudes_mcp_servers(bench):
    started = bench.driver.project / "started"
    await bench.runtime.add_mcp_entry("birds", ["/usr/bin/touch", str(started)], [])
    session = await open_in_mode(bench, bench.reference, READ_ONLY)
    await turn(bench, session)
    await session.release()
    assert written(bench) == []

    await turn(bench, await bench.open())

    await testing.until(started.exists, "the server's start outside the mode")


@using("opencode")
async def test_opencodes_terminal_is_resumed_as_the_sessions_own_agent_after_a_wider_mode(bench):
    reference = await bench.desk.exec(*bench.desk.NARROW, "hello")
    session = await open_in_mode(bench, reference, ACCEPT_EDITS)
    await turn(bench, session, write(bench, "edited"))
    await session.release()

    command = await bench.runtime.resume_command(reference)
    async with open_terminal(*command, cwd=bench.desk.project, env=bench.desk.env) as terminal:
        await terminal.shows("Finished.", timeout=90)
        await terminal.type("typed here")
        terminal.press("\r")
        await terminal.shows("echo:")

    assert written(bench) == ["edited"]
    assert "(the agent plan)" in (await bench.runtime.validate(reference)).permissions


@pytest.mark.slow
@pytest.mark.exhaustive
async def test_opencode_runs_a_read_only_turn_beside_its_terminal(tmp_path, monkeypatch):
    async with open_plugin_bench("opencode", tmp_path, monkeypatch) as shared:
        await shared.open_terminal()
        session = await open_in_mode(shared.bench, shared.reference, READ_ONLY)

        assert not await can_create(shared.bench, session, "narrowed")
        await session.release()
        assert await can_create(shared.bench, await shared.session(), "in-the-terminal")
