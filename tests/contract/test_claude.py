"""What is particular to Claude Code."""

import asyncio
import json
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from runtimes.base import Blocked, Branched, Cause, Declined, Finished, FollowUp, Retrying
from runtimes.testing import run
from runtimes.testing.steps import Gate, Refuse, call, say, shell
from tests.contract.runtime_bench import open_bench
from tests.support.desks import write_json
from tests.support.loopback import until

pytestmark = pytest.mark.slow

UNTIL_GO = call("Bash", command="until [ -e go ]; do sleep 0.1; done", run_in_background=True)


@pytest.fixture
async def bench(tmp_path, monkeypatch):
    async with open_bench("claude", tmp_path, monkeypatch) as bench:
        yield bench


def write(bench):
    return call("Write", file_path=str(bench.desk.project / "written"), content="x")


@pytest.mark.parametrize("entered", ["by a flag", "during a turn"])
async def test_a_session_left_in_plan_mode_stays_in_it(bench, entered):
    bench.desk.configure(permissions={"defaultMode": "acceptEdits"})
    if entered == "by a flag":
        reference = await bench.desk.exec("--permission-mode", "plan", "think")
    else:
        session = await bench.open(reference := await bench.desk.exec("hello"))
        bench.model.on("think", call("EnterPlanMode"), say("Planning."))
        await run(session, "think")
        assert "plan mode" in session.info.permissions
        await session.release()
    bench.model.on("write", write(bench), say("I may not."))

    session = await bench.open(reference)
    await run(session, "write")

    assert not (bench.desk.project / "written").exists()
    assert "plan mode" in session.info.permissions


async def test_a_wider_default_does_not_reach_an_old_session_but_a_turn_at_the_desk_does(bench):
    bench.desk.configure(permissions={"defaultMode": "acceptEdits"})
    bench.model.on("write", write(bench), say("Refused."), write(bench), say("Written."))
    session, events, before = await bench.open(), [], time.time()
    await run(session, "write", events=events)
    assert [event.request for event in events] == ["to write a whole file"]
    assert not (bench.desk.project / "written").exists()
    await session.release()

    await bench.desk.can_resume(bench.reference, "go ahead", "--permission-mode", "acceptEdits")
    await run(await bench.open(), "write")
    assert (bench.desk.project / "written").exists()
    earlier = await bench.runtime.new(bench.reference, before, str(bench.desk.project))
    assert (await bench.runtime.validate(earlier)).permissions == session.info.permissions


async def test_a_turn_at_the_desk_that_leaves_plan_mode_sets_the_mode(bench):
    for mode, words in (("acceptEdits", "write in its directory"), ("dontAsk", "never asks")):
        await bench.desk.can_resume(bench.reference, "think", "--permission-mode", "plan")
        await bench.desk.can_resume(bench.reference, "go", "--permission-mode", mode)
        assert words in (await bench.runtime.validate(bench.reference)).permissions


async def test_a_mode_chosen_in_the_terminal_with_no_turn_counts_only_if_narrower(bench):
    async def choose(reference, shown):
        async with bench.desk.holding(reference) as terminal:
            terminal.press("\x1b[Z")  # Shift-Tab
            await terminal.shows(shown)
        return (await bench.runtime.validate(reference)).permissions

    assert "edits and commands need approval" in await choose(bench.reference, "accept edits on")
    bench.desk.configure(permissions={"defaultMode": "acceptEdits"})
    assert "plan mode" in await choose(await bench.desk.exec("hello"), "plan mode on")


async def test_a_command_that_widens_the_mode_or_swaps_the_session_is_caught_before_any_prompt(bench):
    for extra, cause in (("--permission-mode=acceptEdits", Cause.PERMISSIONS), ("--fork-session", Cause.SESSION)):
        wrapper = bench.desk.home / "wrapper"
        wrapper.write_text(f'#!/bin/sh\ncase "$*" in *--resume*) exec claude "$@" {extra};; esac\nexec claude "$@"\n')
        wrapper.chmod(0o755)
        bench.use_command(wrapper)
        with pytest.raises(Blocked) as blocked:
            await bench.open()
        assert blocked.value.problem.cause is cause
    assert len(bench.model.requests) == 1


async def test_a_title_is_not_a_reference(bench):
    await bench.desk.exec("--name", "parser", "hello")
    with pytest.raises(Blocked, match="no such session"):
        await bench.open("parser")


async def test_the_sessions_directory_is_where_it_began_whatever_the_shell_did(bench):
    bench.model.on("move", shell("mkdir sub; cd sub"), say("Moved."))
    session = await bench.open()
    await run(session, "move")
    await run(session, "and stay")
    await session.release()
    assert (await bench.open()).info.directory == str(bench.desk.project)


async def test_hooks_mcp_servers_and_the_system_prompt_load_as_in_the_terminal(bench):
    hook = {"UserPromptSubmit": [{"hooks": [{"type": "command", "command": "echo said by the hook"}]}]}
    write_json(bench.desk.project / ".claude" / "settings.json", {"hooks": hook})
    server = Path(__file__).parents[1] / "support" / "mcp_server.py"
    await bench.desk.run("mcp", "add", "--scope", "user", "birds", "--", sys.executable, server)
    bench.desk.configure(permissions={"allow": ["mcp__birds"]})
    bench.model.on("count", call("mcp__birds__count_herons"), say("Counted."))

    session = await bench.open(await bench.runtime.new(None, time.time(), str(bench.desk.project)))
    await run(session, "count")

    assert "said by the hook" in bench.last_request
    assert "seven herons" in bench.model.requests[-1].tool_output
    at_the_desk, here = (bench.model.requests[at].body["system"][-1]["text"] for at in (0, -1))
    assert here[:1000] == at_the_desk[:1000]
    assert not await session.has_background_work()


async def test_a_prompt_that_a_hook_blocks_says_so(bench):
    hook = {"type": "command", "command": "echo not on a Friday >&2; exit 2"}
    bench.desk.configure(hooks={"UserPromptSubmit": [{"hooks": [hook]}]})
    assert "not on a Friday" in (await run(await bench.open(), "deploy")).answer


async def test_an_answer_is_not_lost_behind_a_closing_word(bench):
    bench.model.on("explain", [say("The cause is a race in the cache."), shell("true")], say("Done."))
    bench.model.on("look", [say("Let me look."), shell("true")], say("There are three files."))
    session = await bench.open()

    result = await run(session, "explain", "explained")
    assert result == Finished("completed", "The cause is a race in the cache.\n\nDone.")
    assert await session.look_up("explained") == result
    assert (await run(session, "look")).answer == "There are three files."


async def test_a_line_of_megabytes_and_a_question_do_not_end_the_turn(bench):
    question = {"question": "Which?", "header": "Pick", "multiSelect": False}
    question["options"] = [{"label": label, "description": label} for label in "ab"]
    bench.model.on("long", call("AskUserQuestion", questions=[question]), say("word " * 500_000))
    events = []
    assert len((await run(await bench.open(), "long", events=events)).answer) == 2_500_000
    assert events == [Declined("a question", "Which?")]


async def test_a_bad_login_shows_at_the_first_of_its_ten_retries(bench):
    bench.model.override, events, interrupt = Refuse(401, retry=True), [], asyncio.Event()
    turn = run(await bench.open(), "hello", events=events, interrupt=interrupt)
    await until(lambda: events)
    interrupt.set()
    await turn
    assert (type(events[0]), events[0].problem.cause) == (Retrying, Cause.LOGIN)
    assert "claude auth login" in events[0].problem.message


async def test_a_turn_of_its_own_goes_to_the_turn_that_began_the_task_and_a_prompt_waits_behind_it(bench):
    bench.model.on("build", UNTIL_GO, say("Started."))
    session, first, second, third = await bench.open(), [], [], []
    await run(session, "build", events=first)
    await run(session, "meanwhile", events=second)
    assert await session.has_background_work()

    gate = Gate(write(bench))
    bench.model.on("meanwhile", gate, say("The build passed."))  # its own turn follows that prompt
    (bench.desk.project / "go").touch()
    await gate.reached.wait()
    with pytest.raises(Blocked, match="turn of its own"):
        await session.ready()
    turn = run(session, "in the same instant", "raced", events=third)
    await until(lambda: "in the same instant" in bench.desk.file(bench.reference).read_text())
    gate.open()

    assert await turn == Finished("completed", "echo: in the same instant") == await session.look_up("raced")
    assert [type(each.event) for each in first] == [Declined, Finished]
    assert first[1] == FollowUp(Finished("completed", "The build passed."))
    assert second == third == []
    assert await session.usable()
    assert not await session.has_background_work()


async def test_an_interrupt_stops_its_own_background_task_and_spares_an_earlier_one(bench):
    session, interrupt = await bench.open(), asyncio.Event()
    bench.model.on("first", call("Bash", command="sleep 701", run_in_background=True), say("Started."))
    bench.model.on("second", call("Bash", command="sleep 702", run_in_background=True), gate := Gate())
    await run(session, "first")
    turn = run(session, "second", interrupt=interrupt)
    await gate.reached.wait()
    await until(lambda: bench.running("sleep", "702"))
    interrupt.set()
    await turn

    await until(lambda: not bench.running("sleep", "702"))
    assert bench.running("sleep", "701")
    await session.release()
    assert bench.running() == []


@pytest.mark.timeout(240)
@pytest.mark.exhaustive
async def test_a_wake_up_keeps_the_session_open_and_its_turn_goes_to_the_turn_that_set_it(bench):
    bench.desk.configure(permissions={"allow": ["CronCreate"]})
    bench.model.on("remind", call("CronCreate", cron="* * * * *", prompt="time is up", recurring=False), say("I will."))
    session, events = await bench.open(), []
    await run(session, "remind", events=events)
    await run(session, "meanwhile")
    assert await session.has_background_work()

    await until(lambda: events, timeout=180)

    assert events == [FollowUp(Finished("completed", "echo: time is up"))]
    assert not await session.has_background_work()
    assert await session.usable()


async def test_a_terminal_opened_meanwhile_is_seen_and_its_turn_means_reopening(bench):
    session = await bench.open()
    await run(session, "from chat")
    async with bench.desk.holding(bench.reference, "echo: from chat") as terminal:
        with pytest.raises(Blocked, match="open in another program"):
            await session.ready()
        assert await session.usable()
        await terminal.enter("typed there")
        await terminal.shows("echo: typed there")
    assert not await session.usable()


async def test_a_killed_terminal_does_not_hold_the_session(bench):
    async with bench.desk.holding(bench.reference) as terminal:
        terminal.process.kill()
    assert list((bench.desk.folder / "sessions").glob("*.json"))
    await (await bench.open()).ready()


async def test_a_branch_made_during_a_turn_is_told(bench):
    gate, events = bench.model.hold("slow"), []
    turn = run(await bench.open(), "slow", "slow-one", events=events)
    await gate.reached.wait()
    await bench.desk.can_resume(bench.reference, "barging in")
    gate.open()

    assert await turn == await bench.runtime.peek(bench.reference, "slow-one") == Finished("completed", "finished slow")
    assert events == [Branched(1)]


async def test_a_compacted_turn_is_still_found_and_is_no_branch(bench):
    session, events = await bench.open(), []
    await run(session, "early", "early-one")
    await session.release()
    await bench.desk.can_resume(bench.reference, "/compact")
    rows = map(json.loads, bench.desk.file(bench.reference).read_text().splitlines())
    assert any(row.get("subtype") == "compact_boundary" for row in rows)

    session = await bench.open()
    assert await session.look_up("early-one") == Finished("completed", "echo: early")
    await run(session, "later", events=events)
    assert events == []


async def test_a_terminal_that_has_died_but_is_not_reaped_holds_nothing(bench):
    async with bench.desk.holding(bench.reference) as terminal:
        (listed,) = json.loads(await bench.desk.run("agents", "--json"))
        assert listed["pid"] == terminal.process.pid
    dead = subprocess.Popen(["true"])
    await until(lambda: psutil.Process(dead.pid).status() == psutil.STATUS_ZOMBIE)
    program = bench.desk.home / "lister"
    program.write_text(f"#!/bin/sh\necho '{json.dumps([listed | {'pid': dead.pid}])}'\n")
    program.chmod(0o755)
    bench.use_command(program)

    assert await bench.runtime.terminal_on(bench.reference) is None
    dead.wait()


async def test_the_reply_to_a_shell_command_typed_at_the_terminal_is_not_the_last_prompts_answer(bench):
    bench.model.on("from the shell", say("That was the shell's output."))
    async with bench.desk.holding(bench.reference) as terminal:
        terminal.press("!")
        await terminal.shows("for shell mode")
        await terminal.enter("echo from the shell")
        await until(lambda: "That was the shell's output." in bench.desk.file(bench.reference).read_text())

    (turn,) = await bench.runtime.recent(bench.reference, 5)
    assert (turn.prompt, turn.answer) == ("the first prompt", "echo: the first prompt")


async def test_a_turn_that_was_rewound_is_not_among_the_recent_ones(bench):
    await bench.desk.can_resume(bench.reference, "a wrong turn")
    async with bench.desk.holding(bench.reference, "echo: a wrong turn") as terminal:
        await terminal.enter("/rewind")
        await terminal.shows("(current)")
        terminal.press("\x1b[A\r")
        await terminal.shows("Restore conversation")
        terminal.forget()
        terminal.press("\r")
        await terminal.shows("a wrong turn")  # put back in the box

        def clear_the_box():
            terminal.press("\x15")  # Claude Code drops a Ctrl-U that comes just after the rewind
            return terminal.has_shown("to paste deleted text")

        await until(clear_the_box)
        await terminal.enter("BETTER")
        await until(lambda: "echo: BETTER" in bench.desk.file(bench.reference).read_text())

    assert [turn.prompt for turn in await bench.runtime.recent(bench.reference, 5)] == ["the first prompt", "BETTER"]
