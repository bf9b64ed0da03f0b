"""Chat shares a real Claude Code terminal through the relay's mod."""

import asyncio
import contextlib
import json
import os
import re

import pytest

from runtimes.base import (
    AgentLost,
    Answer,
    Blocked,
    Cause,
    Changed,
    Cut,
    Extras,
    Finished,
    FollowUp,
    MayBeRunning,
    NeverReceived,
    Noted,
    Planned,
    PluginStatus,
    Ran,
    SharedSession,
    Step,
    Task,
    Usage,
)
from runtimes.testing.steps import Gate, Refuse, call, say, shell
from tests.contract.runtime_bench import open_bench
from tests.support.loopback import until
from tests.support.shared_terminals import Observer, Person

pytestmark = pytest.mark.slow
exhaustive = pytest.mark.exhaustive

ESC, SHIFT_TAB = "\x1b", "\x1b[Z"
UNTIL_GO = "until [ -e go ]; do sleep 0.1; done"


class Shared:
    """A bench whose runtime listens for the plugin."""

    def __init__(self, bench, folder):
        self.bench, self.folder = bench, folder
        self.model, self.desk, self.project = bench.model, bench.desk, bench.desk.project
        self.observer = Observer(bench.runtime, folder)
        self.person, self.events, self.interrupt = Person(), [], asyncio.Event()

    @contextlib.asynccontextmanager
    async def open_terminal(self, *options):
        async with self.desk.holding(self.bench.reference, "echo:", *options) as self.terminal:
            await self.connected()
            yield self.terminal

    async def connected(self):
        await until(lambda: self.bench.runtime._registry.connected)

    async def send(self, prompt, tag=None, **extras):
        """Start a turn as the bridge does, once the terminal is free."""
        await self.observer.sees("idle")
        self.session = await self.bench.open()
        await self.session.ready()
        tag, extras = tag or os.urandom(6).hex(), Extras(ask=self.person, **extras)
        prompt = f"[relay {tag}] From Ada\n{prompt}"
        return asyncio.create_task(self.session.turn(prompt, tag, self.events.append, self.interrupt, extras))

    async def run(self, prompt, tag=None, **extras):
        return await (await self.send(prompt, tag, **extras))

    async def run_when_free(self, prompt, tag=None):
        """Run a turn, and try again as the queue does if the desk's own turn is not quite over."""
        async with asyncio.timeout(30):
            while True:
                with contextlib.suppress(Blocked):
                    return await self.run(prompt, tag)
                await asyncio.sleep(0.05)

    @property
    def report(self):
        return self.bench.runtime._registry.connected[0].report

    async def refusal(self):
        with pytest.raises(Blocked) as blocked:
            await (await self.bench.open()).ready()
        return blocked.value.problem

    async def until_refused(self, words):
        """Wait until a message would stay queued for this reason, and return the problem."""
        async with asyncio.timeout(30):
            while True:
                try:
                    await (await self.bench.open()).ready()
                except Blocked as blocked:
                    if words in blocked.problem.message:
                        return blocked.problem
                await asyncio.sleep(0.05)

    @contextlib.contextmanager
    def watching(self):
        task = asyncio.create_task(self.bench.runtime.watch(self.bench.reference, self.person))
        try:
            yield
        finally:
            task.cancel()

    def of_kind(self, kind):
        return [event for event in self.events if isinstance(event, kind)]

    def write(self, name="written"):
        return call("Write", file_path=str(self.project / name), content="x")

    async def press_until(self, keys, condition):
        """Claude Code ignores keys for a moment after a dialog appears."""
        async with asyncio.timeout(30):
            while not condition():
                self.terminal.press(keys)
                with contextlib.suppress(AssertionError):
                    await until(condition, 2, what="the keys took effect")


@pytest.fixture
async def bare(tmp_path, monkeypatch):
    """The runtime listens, but the plugin is not installed."""
    async with open_bench("claude", tmp_path, monkeypatch) as bench:
        shared = Shared(bench, tmp_path / ("a folder whose socket has too long a path " * 3))
        yield shared
        await shared.observer.stop()


@pytest.fixture
async def installed(bare):
    await bare.bench.runtime.install_plugin(bare.folder)
    return bare


@pytest.fixture
async def shared(installed):
    async with installed.open_terminal():
        yield installed


def change_settings(shared, **settings):
    file = shared.desk.folder / "settings.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | settings))


async def test_a_message_runs_in_the_terminal_as_plain_words_and_leaves_the_draft(shared):
    (shared.project / "secret").write_text("the file's contents")
    await shared.terminal.type("half a thought")

    result = await shared.run("see @secret !ls /clear", "one")

    assert isinstance(shared.session, SharedSession)
    assert result == Finished("completed", "echo: see @secret !ls /clear")
    assert "the file's contents" not in shared.bench.last_request
    await shared.terminal.shows("echo: see @secret")
    assert shared.observer.terminals[0].typed_at
    await shared.observer.sees("idle")
    shared.terminal.press("\r")
    await shared.terminal.shows("echo: half a thought")
    prompts = [turn.prompt for turn in await shared.bench.runtime.recent(shared.bench.reference, 3)]
    assert "[relay one] From Ada\nsee @secret !ls /clear" in prompts


async def test_installing_reaches_a_terminal_that_is_open_and_until_then_the_wait_says_why(bare):
    runtime = bare.bench.runtime
    bare.model.on("serve", call("Bash", command="sleep 703", run_in_background=True), say("Serving."))
    async with bare.desk.holding(bare.bench.reference) as terminal:
        await terminal.enter("serve")
        await until(lambda: bare.bench.running("sleep", "703"))
        problem = await bare.refusal()
        assert "relay plugin install claude" in problem.message
        assert "Taking over would end what it has running: `sleep 703`." in problem.message
        assert problem.terminal.id

        await runtime.install_plugin(bare.folder)

        await bare.connected()
        assert (await bare.run("hello")).answer == "echo: hello"


async def test_the_plugins_status_follows_what_is_done_to_it(bare):
    runtime, folder = bare.bench.runtime, bare.folder
    assert await runtime.plugin_status(folder) == PluginStatus(False)
    await runtime.install_plugin(folder.with_name("another"))
    assert "another relay" in (await runtime.plugin_status(folder)).problem
    assert "/reload-plugins" in await runtime.install_plugin(folder)
    assert await runtime.plugin_status(folder) == PluginStatus(True)
    await bare.desk.run("plugin", "disable", "relay@agent-relay")
    assert "switched off" in (await runtime.plugin_status(folder)).problem
    await runtime.install_plugin(folder)
    assert await runtime.plugin_status(folder) == PluginStatus(True)
    await runtime.uninstall_plugin(folder)
    assert await runtime.plugin_status(folder) == PluginStatus(False)
    assert "agent-relay" not in (bare.desk.folder / "settings.json").read_text()


async def test_a_terminal_whose_hooks_are_switched_off_is_still_seen_and_the_wait_says_why(installed):
    change_settings(installed, disableAllHooks=True)
    installed.model.on("write", installed.write())
    async with installed.desk.holding(installed.bench.reference) as terminal:
        await installed.observer.sees("idle")
        assert "disableAllHooks" in (await installed.refusal()).message
        await terminal.enter("write")
        await installed.observer.sees("waiting")
    await installed.observer.sees()


async def test_the_mod_does_nothing_in_the_relays_own_process_and_a_terminal_then_takes_the_turns(installed):
    installed.model.on("write", installed.write(), say("Written."))
    session = await installed.bench.open()
    turn = asyncio.create_task(session.turn("write", "own", print, asyncio.Event(), Extras(installed.person)))
    (await installed.person.request())[1].set_result(Answer("allow"))
    assert (await turn).answer == "Written."
    assert (len(installed.person.asked), installed.observer.terminals) == (1, [])

    async with installed.open_terminal():
        assert not await session.usable()
        await session.release()
        assert (await installed.run("hello")).answer == "echo: hello"


@exhaustive
async def test_a_message_waits_for_a_turn_at_the_desk(shared):
    gate = shared.model.hold("typed there")
    await shared.terminal.enter("typed there")
    await shared.observer.sees("busy")
    problem = await shared.refusal()
    assert (problem.cause, problem.terminal) == (Cause.BUSY, None)
    gate.open()
    assert (await shared.run("next")).answer == "echo: next"


@exhaustive
async def test_a_message_behind_a_dialog_at_the_desk_is_offered_ways_past_it(shared):
    shared.model.on("write", shared.write())
    await shared.terminal.enter("write")
    assert (await shared.until_refused("chat can give too")).terminal.state == "waiting"


async def test_progress_and_usage_are_reported(shared):
    shared.model.on("work", shell("echo hi"), shared.write(), say("Done."))
    turn = await shared.send("work")
    (await shared.person.request())[1].set_result(Answer("allow"))
    await turn

    assert shared.of_kind(Step)[0] == Step("$ echo hi")
    assert shared.of_kind(Ran) == [Ran("echo hi", failed=False, output="hi")]
    assert shared.of_kind(Changed) == [Changed((str(shared.project / "written"),))]
    (usage,) = shared.of_kind(Usage)
    assert (usage.input_tokens, usage.output_tokens) == (30, 15)
    assert usage.context_size


@pytest.mark.parametrize("where", ["a terminal", pytest.param("the relay's process", marks=exhaustive)])
async def test_the_task_tools_make_the_checklist(installed, where):
    create = call("TaskCreate", subject="Fix it", description="The parser")
    installed.model.on("plan", create, call("TaskUpdate", taskId="1", status="completed"), say("Done."))
    if where == "a terminal":
        async with installed.open_terminal("--model", "claude-haiku-4-5"):
            await installed.run("plan")
    else:
        session = await installed.bench.open(await installed.desk.exec(*installed.desk.OTHER_MODEL, "hello"))
        await session.turn("plan", "tag", installed.events.append, asyncio.Event())
    assert installed.of_kind(Planned) == [Planned((Task("Fix it", state),)) for state in ("pending", "completed")]


@pytest.mark.parametrize(
    ("turn_from", "answer"),
    [
        ("chat", "no in chat"),
        ("chat", "no at the desk"),
        ("the desk", "yes in chat"),
        ("the desk", "yes at the desk"),
        pytest.param("chat", "yes in chat", marks=exhaustive),
        pytest.param("chat", "yes at the desk", marks=exhaustive),
        pytest.param("the desk", "no in chat", marks=exhaustive),
        pytest.param("the desk", "no at the desk", marks=exhaustive),
    ],
)
async def test_the_first_answer_to_an_approval_wins_and_the_other_side_closes(shared, turn_from, answer):
    shared.model.on("write", shared.write(), say("That is all."))
    with shared.watching():
        if turn_from == "chat":
            turn = await shared.send("write")
        else:
            await shared.terminal.enter("write")
        request, in_chat = await shared.person.request()
        await shared.terminal.shows("Do you want to create")
        await shared.observer.sees("waiting")
        if answer.endswith("in chat"):
            in_chat.set_result(Answer("allow" if answer.startswith("yes") else "decline"))
        else:
            await shared.press_until("1" if answer.startswith("yes") else "3", in_chat.cancelled)
        await (turn if turn_from == "chat" else shared.observer.sees("idle"))

    assert (request.what, len(shared.person.asked)) == ("to write a whole file", 1)
    assert (shared.project / "written").exists() == answer.startswith("yes")
    assert (await shared.run("and now")).answer == "echo: and now"


async def test_a_yes_at_the_desk_closes_the_card_while_the_command_still_runs(installed):
    change_settings(installed, permissions={})
    installed.model.on("wait", shell(f"touch begun; {UNTIL_GO}"), say("Over."))
    async with installed.open_terminal() as terminal:
        turn = await installed.send("wait")
        _, in_chat = await installed.person.request()
        await terminal.shows("Do you want to proceed")
        await installed.press_until("1", in_chat.cancelled)
        (installed.project / "go").touch()
        assert (await turn).answer == "Over."


async def test_a_question_is_answered_from_chat(shared):
    options = [{"label": label, "description": label} for label in ("heron", "egret")]
    question = {"question": "Which?", "header": "Pick", "multiSelect": False, "options": options}
    shared.model.on("ask", call("AskUserQuestion", questions=[question]), say("Thanks."))
    turn = await shared.send("ask")
    (await shared.person.request())[1].set_result(Answer("allow", choices=(1,)))
    await turn
    assert "egret" in shared.model.requests[-1].tool_output


async def test_a_plan_that_chat_approves_leaves_plan_mode_and_edits_still_ask(installed):
    async with installed.open_terminal("--permission-mode", "plan"):
        installed.model.on("look", shell("ls"), say("Seen."))  # the plan's file is named after the first tool
        await installed.run("look")
        plan_file = re.search(r"/[\w/.-]+/plans/[\w-]+\.md", installed.bench.last_request)[0]
        plan = call("Write", file_path=plan_file, content="Write it.")
        installed.model.on("think", plan, call("ExitPlanMode"), installed.write(), say("Refused."))
        turn = await installed.send("think")
        request, answer = await installed.person.request()
        answer.set_result(Answer("allow"))
        (await installed.person.request(2))[1].set_result(Answer("decline"))
        await turn

        assert (request.kind, request.detail) == ("plan", "Write it.")
        assert (await installed.run("and now")).answer == "echo: and now"
        assert "need approval" in installed.session.info.permissions


@exhaustive
async def test_the_thread_is_told_when_claude_code_takes_an_answer_only_at_the_desk(installed):
    installed.model.on("write", installed.write())
    async with installed.open_terminal("--permission-mode", "plan"):
        turn = await installed.send("write")
        (await installed.person.request())[1].set_result(Answer("allow"))  # in plan mode, a hook cannot allow an edit
        await until(lambda: installed.of_kind(Noted))
        installed.interrupt.set()
        assert (await turn).status == "interrupted"
    assert "only at the terminal" in installed.of_kind(Noted)[0].text
    assert not (installed.project / "written").exists()


@exhaustive
async def test_the_users_own_hook_decides_before_chat_is_asked(installed):
    denial = {"hookSpecificOutput": {"hookEventName": "PermissionRequest", "decision": {"behavior": "deny"}}}
    hook = {"type": "command", "command": f"echo '{json.dumps(denial)}'"}
    change_settings(installed, hooks={"PermissionRequest": [{"hooks": [hook]}]})
    installed.model.on("write", installed.write(), say("Refused."))
    async with installed.open_terminal():
        assert (await installed.run("write")).answer == "Refused."
    assert not installed.person.asked


@pytest.mark.parametrize("side", ["chat", pytest.param("the desk", marks=exhaustive)])
async def test_a_sub_agent_asks_after_its_turn_and_what_follows_goes_to_that_turn(shared, side):
    agent = call("Agent", description="Writes", prompt="sub-task", subagent_type="general-purpose")
    shared.model.on("delegate", agent, say("Sent."), say("It has written."))
    shared.model.on("sub-task", shared.write(), say("Written."))
    assert (await shared.run("delegate")).answer == "Sent."
    _, in_chat = await shared.person.request()
    await shared.observer.sees("waiting")
    await shared.terminal.shows("A sub-agent is waiting")
    assert not shared.terminal.has_shown("Do you want to create")
    if side == "chat":
        in_chat.set_result(Answer("allow"))
    else:
        shared.terminal.press("x\x7f")
        await until(in_chat.cancelled)
        await shared.terminal.shows("Do you want to create")
        await shared.press_until("1", (shared.project / "written").exists)

    await until(lambda: shared.of_kind(FollowUp))
    assert shared.of_kind(FollowUp) == [FollowUp(Finished("completed", "It has written."))]
    assert (shared.project / "written").exists()


async def test_steering_joins_at_the_next_tool_result(shared):
    shared.model.on("wait", shell(UNTIL_GO), say("Over."))
    turn = await shared.send("wait", "one")
    await until(lambda: shared.of_kind(Step))
    assert await shared.session.steer("[relay one] use tabs") == "joined"
    await shared.terminal.shows("use tabs")
    (shared.project / "go").touch()
    assert (await turn).status == "completed"
    assert "use tabs" in shared.bench.last_request
    assert await shared.session.steer("too late") == "ended"


@exhaustive
async def test_steering_that_comes_after_the_last_tool_is_still_answered_in_the_turn(shared):
    gate = shared.model.hold("slow")
    turn = await shared.send("slow", "one")
    await gate.reached.wait()
    assert await shared.session.steer("[relay one]\nuse tabs and nothing else") == "joined"
    gate.open()
    assert (await turn).answer.endswith("echo: use tabs and nothing else")


@exhaustive
async def test_the_thread_is_told_when_the_desk_types_into_its_turn(shared):
    shared.model.on("wait", shell(UNTIL_GO), say("Over."))
    turn = await shared.send("wait")
    await until(lambda: shared.of_kind(Step))
    await shared.terminal.enter("from the desk")
    await shared.terminal.shows("queued")
    (shared.project / "go").touch()
    await turn
    assert "typed at the terminal has joined" in shared.of_kind(Noted)[0].text


async def test_an_interrupt_ends_the_turns_commands_and_spares_an_earlier_one(shared):
    running = shared.bench.running
    shared.model.on("first", call("Bash", command="sleep 701", run_in_background=True), say("Started."))
    shared.model.on("second", call("Bash", command="sleep 702", run_in_background=True), shell("sleep 703"))
    await shared.run("first")
    turn = await shared.send("second")
    await until(lambda: running("sleep", "703"))

    shared.interrupt.set()

    assert (await turn).status == "interrupted"
    await until(lambda: not running("sleep", "702") and not running("sleep", "703"))
    assert running("sleep", "701")
    shared.interrupt.clear()
    assert (await shared.run("and now")).answer == "echo: and now"
    assert not shared.of_kind(FollowUp)


@exhaustive
async def test_an_interrupt_also_stops_steering_that_was_waiting(shared):
    gate = shared.model.hold("slow")
    turn = await shared.send("slow", "one")
    await gate.reached.wait()
    await shared.session.steer("[relay one] use tabs")
    shared.interrupt.set()
    assert (await turn).status == "interrupted"
    await shared.observer.sees("idle")
    assert not shared.model.turns("use tabs")


async def stop_with_esc(shared, terminal):
    shared.model.on("slow", shell("sleep 704"))
    await terminal.enter("slow")
    await until(lambda: shared.bench.running("sleep", "704"))
    terminal.press(ESC)
    await terminal.shows("Interrupted")


@pytest.mark.parametrize("entered", ["a prompt", *(pytest.param(each, marks=exhaustive) for each in ("/cost", "!"))])
async def test_after_esc_a_message_stays_queued_until_the_desk_enters_something(shared, entered):
    await stop_with_esc(shared, shared.terminal)

    with pytest.raises(Blocked, match="stopped at the desk"):
        await shared.run("hello", "one")

    assert await shared.session.look_up("one") == NeverReceived()
    assert (await shared.until_refused("stopped at the desk")).terminal.id
    if entered == "!":
        shared.terminal.press("!")
        await shared.terminal.shows("for shell mode")
    await shared.terminal.enter("true" if entered == "!" else entered)
    if entered == "/cost":
        await shared.until_refused("menu")
        shared.terminal.press(ESC)
    else:
        await shared.terminal.shows("echo:")
    await until(lambda: not shared.report.refusal)
    assert (await shared.run_when_free("hello", "one")).answer == "echo: hello"


@exhaustive
async def test_an_esc_from_before_the_mod_was_loaded_keeps_a_message_queued_too(bare):
    async with bare.desk.holding(bare.bench.reference) as terminal:
        await stop_with_esc(bare, terminal)
        await bare.bench.runtime.install_plugin(bare.folder)
        await bare.connected()
        with pytest.raises(Blocked, match="stopped at the desk"):
            await bare.run("hello")


@exhaustive
async def test_esc_interrupts_chats_turn(shared):
    gate = shared.model.hold("slow")
    turn = await shared.send("slow")
    await gate.reached.wait()
    shared.terminal.press(ESC)
    assert (await turn).status == "interrupted"


@exhaustive
async def test_a_prompt_that_a_hook_blocks_fails_and_is_not_queued_again(installed):
    hook = {"type": "command", "command": "echo not on a Friday >&2; exit 2"}
    change_settings(installed, hooks={"UserPromptSubmit": [{"hooks": [hook]}]})
    async with installed.open_terminal():
        result = await installed.run("deploy")
    assert result.status == "failed"
    assert "not on a Friday" in result.problem.message


async def test_a_failure_has_its_cause(shared):
    shared.model.on("hello", Refuse(401))
    result = await shared.run("hello")
    assert (result.status, result.answer, result.problem.cause) == ("failed", "", Cause.LOGIN)


async def test_a_mode_that_is_wider_than_the_last_turns_holds_the_message_until_a_turn_has_it(shared):
    shared.terminal.press(SHIFT_TAB)
    assert (await shared.until_refused("allows more than its last turn")).terminal.id

    await shared.terminal.enter("typed there")
    await shared.terminal.shows("echo: typed there")

    assert (await shared.run_when_free("hello")).answer == "echo: hello"
    assert "write in its directory" in shared.session.info.permissions


@exhaustive
async def test_a_terminal_without_a_restriction_that_the_session_had_is_not_used(installed):
    async with installed.open_terminal("--disallowedTools", "Bash"):
        await installed.run("hello")
    await installed.observer.sees()
    async with installed.open_terminal():
        problem = await installed.refusal()
    assert (problem.cause, "--disallowedTools" in problem.message) == (Cause.PERMISSIONS, True)


async def test_a_model_and_an_effort_apply_to_chats_turn_only(shared):
    await shared.run("hello", model="sonnet", effort="low")
    from_chat = shared.model.requests[-1].body
    await shared.run("again")
    afterwards = shared.model.requests[-1].body

    assert "sonnet" in from_chat["model"]
    assert from_chat["output_config"]["effort"] == "low"
    assert afterwards["model"] == shared.model.requests[0].body["model"]


async def test_a_skill_runs_and_the_context_is_compacted(installed):
    installed.bench.driver.add_skill("greet", "Greets", "Say hello to $ARGUMENTS")
    async with installed.open_terminal():
        assert (await installed.run("Bob", "one", skill="greet")).answer == "echo: Bob"
        assert "Say hello to" in installed.bench.last_request
        assert (await installed.run("", compact=True)).answer == "The context has been compacted."
        await until(lambda: "compact_boundary" in installed.desk.file(installed.bench.reference).read_text())


async def test_after_clear_the_terminal_has_another_session_and_the_old_one_is_free(shared):
    old = shared.bench.reference
    await shared.terminal.enter("/clear")
    await until(lambda: [each.reference != old for each in shared.bench.runtime._registry.connected] == [True])
    await shared.terminal.enter("afresh")
    await shared.terminal.shows("echo: afresh")
    assert not isinstance(await shared.bench.open(), SharedSession)

    shared.bench.reference = shared.observer.terminals[0].reference
    assert (await shared.run("hello")).answer == "echo: hello"


@exhaustive
async def test_a_long_prompt_and_a_long_answer_arrive_whole(shared):
    shared.model.on("long", say("word " * 1_000_000))
    result = await shared.run("long " + "x" * 300_000)
    assert "x" * 300_000 in shared.bench.last_request
    assert len(result.answer) >= 4_999_999


async def test_with_the_relay_down_the_terminal_says_nothing_and_its_dialog_works(shared):
    await shared.observer.stop()
    shared.model.on("write", shared.write(), say("Written."))
    await shared.terminal.enter("write")
    await shared.terminal.shows("Do you want to create")
    await shared.press_until("1", (shared.project / "written").exists)
    await shared.terminal.shows("Written.")
    assert not any(map(shared.terminal.has_shown, ("relay", "ENOENT", "ECONNREFUSED", "hook")))


@pytest.mark.parametrize("seconds_away", [0, pytest.param(50, marks=exhaustive)])
async def test_a_new_relay_rejoins_a_turn_and_answers_its_request(shared, seconds_away):
    shared.model.on("write", shared.write(), say("Written."))
    turn = await shared.send("write", "one")
    await shared.person.request()
    turn.cancel()
    await shared.observer.stop()
    await asyncio.sleep(seconds_away)  # Claude Code drops a hook that only waits, after 40 seconds at most

    shared.bench.use_command()
    shared.observer = Observer(shared.bench.runtime, shared.folder)
    await asyncio.sleep(0)
    session = await shared.bench.open()
    assert await session.look_up("one") == MayBeRunning()
    rejoined = asyncio.create_task(session.rejoin("one", print, asyncio.Event(), Extras(shared.person)))
    (await shared.person.request(2))[1].set_result(Answer("allow"))

    assert await rejoined == Finished("completed", "Written.")
    assert (shared.project / "written").exists()
    assert len(shared.model.turns("write")) == 1


async def test_a_prompt_is_stored_before_the_model_gets_it_so_a_killed_terminals_turn_is_cut(shared):
    def kill_the_terminal(request):
        shared.terminal.process.kill()
        return Gate()

    shared.model.override = kill_the_terminal
    with pytest.raises(AgentLost):
        await shared.run("hello", "one")

    assert isinstance(await (await shared.bench.open()).look_up("one"), Cut)


@exhaustive
async def test_chat_cannot_run_the_mods_attach_command(installed):
    ran, program = installed.project / "ran", installed.desk.home / "bin" / "relay"
    program.parent.mkdir(exist_ok=True)
    program.write_text(f'#!/bin/sh\necho "$@" >> {ran}\necho It has run.\n')
    program.chmod(0o700)
    installed.desk.env["PATH"] += f":{program.parent}"
    async with installed.open_terminal() as terminal:
        await installed.run("from-chat", skill="relay-attach")
        await terminal.enter("/relay-attach 'slack:#dev'")
        await terminal.shows("It has run.")
    assert ran.read_text() == "attach --here slack:#dev\n"


@exhaustive
async def test_only_a_plain_attach_in_shell_mode_runs_ahead_of_the_queue(installed):
    ran, program = installed.project / "ran", installed.desk.home / "bin" / "relay"
    program.parent.mkdir(exist_ok=True)
    program.write_text(f'#!/bin/sh\necho "$@" >> {ran}\necho "It has run for $3."\n')
    program.chmod(0o700)
    installed.desk.env["PATH"] += f":{program.parent}"
    gate, file = installed.model.hold("slow"), installed.desk.file(installed.bench.reference)
    async with installed.open_terminal() as terminal:
        await terminal.enter("slow")
        await gate.reached.wait()
        for keys in ("relay attach --here words", "!relay attach --here two; true", "!relay attach --here burst"):
            terminal.press(f"{keys}\r")
            await until(lambda keys=keys: keys.lstrip("!") in file.read_text())
        await terminal.shows("It has run for burst.")
        assert ran.read_text() == "attach --here burst\n"


@exhaustive
async def test_a_queued_command_that_was_taken_back_does_not_count_as_queued(shared):
    gate, file = shared.model.hold("slow"), shared.desk.file(shared.bench.reference)
    await shared.terminal.enter("slow")
    await gate.reached.wait()
    await shared.terminal.enter("first thought")
    await shared.terminal.shows("queued")
    shared.terminal.press("\x1b[A\x15")  # Up takes it back into the editor, and Ctrl-U clears that
    await until(lambda: '"popAll"' in file.read_text())
    await shared.terminal.enter("second thought")
    gate.open()
    await until(lambda: file.read_text().count('"dequeue"') == 2)
    assert await shared.bench.runtime.queued_at(shared.bench.reference, "first thought") is None


@pytest.mark.parametrize(
    "key", [pytest.param(ESC, id="Esc"), pytest.param("\x03\x03", id="Ctrl-C twice", marks=exhaustive)]
)
async def test_leaving_the_dialog_of_chats_turn_interrupts_it(installed, key):
    change_settings(installed, permissions={})
    installed.model.on("work", shell("echo x >> ran"))
    async with installed.open_terminal() as terminal:
        turn = await installed.send("work")
        _, in_chat = await installed.person.request()
        await terminal.shows("Do you want to proceed")

        await installed.press_until(key, in_chat.cancelled)

        result = await turn
    assert (result.status, result.problem.message) == ("interrupted", "It was stopped at the desk.")


async def test_the_first_turn_after_clear_says_that_the_terminal_has_moved_on(shared):
    await shared.terminal.enter("/clear")
    registry, old = shared.bench.runtime._registry, shared.bench.reference
    await until(lambda: [each.reference != old for each in registry.connected] == [True])
    session, first, second = await shared.bench.open(), [], []

    await session.turn("hello", "one", first.append, asyncio.Event())
    await session.turn("again", "two", second.append, asyncio.Event())

    (note,) = [event.text for event in first if isinstance(event, Noted)]
    assert "moved on to another session" in note
    assert not any(isinstance(event, Noted) for event in second)
