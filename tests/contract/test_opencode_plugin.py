"""What is particular to sharing a real OpenCode terminal."""

import json

import pytest

from runtimes.base import Answer, Blocked, Option, PermissionMode, Planned, SharedSession, Task
from runtimes.testing.steps import call, say, shell
from tests.contract.plugin_bench import UNTIL_GO, open_plugin_bench
from tests.support.loopback import until

pytestmark = pytest.mark.slow
exhaustive = pytest.mark.exhaustive

CHOICES = [{"label": "Red", "description": "warm"}, {"label": "Blue", "description": "cold"}]
QUESTION = call("question", questions=[{"question": "Which colour?", "header": "Colour", "options": CHOICES}])


@pytest.fixture
async def shared(tmp_path, monkeypatch):
    async with open_plugin_bench("opencode", tmp_path, monkeypatch) as shared:
        yield shared


async def _terminal_that_may_ask(shared):
    """`opencode run` denies questions in the sessions that it makes, so this one is begun in the terminal."""
    terminal = await shared.stack.enter_async_context(shared.desk.in_terminal(None, shown="Ask anything"))
    await terminal.enter("hello")
    await terminal.shows("echo: hello")
    await shared.observer.sees("idle")
    shared.reference = shared.observer.terminals[0].reference
    return terminal


async def test_chat_answers_a_question_that_the_terminal_shows_too(shared):
    terminal = await _terminal_that_may_ask(shared)
    shared.model.on("ask me", QUESTION)
    turn = await shared.send("ask me")
    request, answer = await shared.person.request()
    await terminal.shows("Which colour?")
    assert request.options == (Option("Red", "warm"), Option("Blue", "cold"))

    answer.set_result(Answer("allow", choices=(1,)))

    await turn
    assert "Blue" in shared.model.requests[-1].tool_output


@exhaustive
async def test_an_answer_to_a_typed_turns_question_at_the_terminal_withdraws_it_from_chat(shared):
    terminal = await _terminal_that_may_ask(shared)
    shared.watch()
    shared.model.on("ask me", QUESTION, say("Red it is."))
    await terminal.enter("ask me")
    _, answer = await shared.person.request()
    await terminal.shows("Which colour?")

    terminal.press("\r")

    await terminal.shows("Red it is.")
    await until(answer.cancelled)


@exhaustive
async def test_a_sub_agents_request_is_asked_in_chat(shared):
    shared.desk.configure(permission={"bash": "ask"})
    await shared.open_terminal()
    shared.model.on("delegate", call("task", description="Job", prompt="child job", subagent_type="general"))
    shared.model.on("child job", shell("touch ran"))
    turn = await shared.send("delegate")
    request, answer = await shared.person.request()

    answer.set_result(Answer("allow"))

    assert (await turn).status == "completed"
    assert request.what == "to run a command, in a sub-agent" and (shared.project / "ran").exists()


@exhaustive
async def test_the_to_do_list_is_reported(shared):
    await shared.open_terminal()
    shared.model.on("plan", call("todowrite", todos=[{"content": "Test", "status": "pending", "priority": "high"}]))

    await shared.run("plan")

    assert shared.events_of(Planned) == [Planned((Task("Test", "pending"),))]


async def test_a_session_in_plan_mode_stays_in_it_through_a_prompt_and_steering(shared):
    shared.reference = await shared.desk.exec("--agent", "plan", "hello")
    await shared.open_terminal()
    session, gate = await shared.session(), shared.model.hold("work")
    turn = shared.start(session, "work", "0a")
    await gate.reached.wait()
    assert "(the agent plan)" in (await shared.runtime.validate(shared.reference)).permissions

    assert await session.steer("[relay 0a] and more") == "joined"
    gate.open()
    await turn

    assert "(the agent plan)" in (await shared.runtime.validate(shared.reference)).permissions


async def test_a_terminal_that_newly_approves_everything_is_used_only_after_a_turn_there(shared):
    shared.desk.configure(permission={"bash": "ask"})
    terminal = await shared.open_terminal("--auto")
    own = await shared.session()
    assert not isinstance(own, SharedSession) and "by itself" not in own.info.permissions
    await own.release()

    await terminal.enter("typed here")

    await terminal.shows("echo: typed here")
    await shared.observer.sees("idle")
    session = await shared.session()
    assert isinstance(session, SharedSession) and "approves every request by itself" in session.info.permissions


@exhaustive
async def test_auto_approve_that_is_switched_on_just_before_a_prompt_drops_it(shared):
    terminal = await shared.open_terminal()
    session = await shared.session()
    terminal.press("\x10")
    await terminal.shows("Commands")
    terminal.press("auto-approve")
    await terminal.shows("permissions")
    terminal.forget()
    terminal.press("\r")
    await terminal.shows("Build")

    with pytest.raises(Blocked, match="now approves every request"):
        await shared.start(session, "hello")


@exhaustive
async def test_a_terminal_without_an_earlier_ones_restriction_is_not_used(shared):
    await shared.open_terminal(OPENCODE_PERMISSION=json.dumps({"bash": "deny"}))
    await shared.quit_terminals()
    await shared.open_terminal()

    session = await shared.session()

    assert not isinstance(session, SharedSession) and "not run commands" in session.info.permissions


@exhaustive
async def test_a_turn_goes_on_in_a_terminal_that_has_moved_to_another_session(shared):
    terminal = await shared.open_terminal()
    shared.model.on("work", shell(UNTIL_GO), say("Done."))
    turn = await shared.send("work")
    await until((shared.project / "started").exists)
    await terminal.enter("/new")
    await terminal.shows("Ask anything")

    (shared.project / "go").touch()

    assert (await turn).answer == "Done."
    await shared.observer.sees()


@exhaustive
async def test_a_watch_moves_from_its_own_process_to_a_terminal_that_opens(shared):
    shared.watch()
    await until(lambda: shared.person.shown)

    terminal = await shared.open_terminal()
    await terminal.enter("typed here")

    await until(lambda: any(turn.answer == "echo: typed here" for turn in shared.person.shown))
    assert [process.pid for process in shared.bench.running()] == [terminal.process.pid]


@exhaustive
async def test_a_plan_turn_in_the_relays_own_process_does_not_change_the_agent_of_the_next_shared_one(shared):
    await shared.open_terminal()
    in_mode = await shared.runtime.open_in_mode(shared.reference, PermissionMode.PLAN, lambda directory: None)
    await shared.start(in_mode, "plan it")
    await in_mode.release()

    await shared.run("do it")

    assert "(the agent build)" in (await shared.runtime.validate(shared.reference)).permissions


@exhaustive
async def test_an_edit_is_asked_with_its_diff_and_its_file(shared):
    shared.desk.configure(permission={"edit": "ask"})
    await shared.open_terminal()
    file = shared.project / "new.txt"
    shared.model.on("work", call("write", filePath=str(file), content="the text"))
    turn = await shared.send("work")
    request, answer = await shared.person.request()

    answer.set_result(Answer("allow"))

    await turn
    assert ("+the text" in request.detail, request.files, file.read_text()) == (True, (str(file),), "the text")


@exhaustive
async def test_a_second_terminal_holds_messages_back_while_it_works_and_is_given_none(shared):
    await shared.open_terminal()
    second = await shared.open_terminal()
    gate = shared.model.hold("slow")
    await second.enter("slow")
    await gate.reached.wait()
    await shared.observer.sees("idle", "busy")

    assert "A second terminal" in await shared.refusal()
    gate.open()
