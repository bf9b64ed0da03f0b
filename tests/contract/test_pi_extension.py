"""What is particular to sharing a real pi terminal."""

import pytest

from runtimes.base import Answer, Branched, SharedSession, Unread
from runtimes.system import IS_LINUX
from runtimes.testing.steps import shell
from tests.contract.plugin_bench import UNTIL_GO, open_plugin_bench
from tests.support.desks import GATE, write_extension
from tests.support.loopback import until

pytestmark = pytest.mark.slow
exhaustive = pytest.mark.exhaustive

ESC = "\x1b"


@pytest.fixture
async def shared(tmp_path, monkeypatch):
    async with open_plugin_bench("pi", tmp_path, monkeypatch) as shared:
        yield shared


@pytest.mark.skipif(not IS_LINUX, reason="only Linux shows that pi was started without options")
async def test_without_the_extension_a_message_waits_until_the_terminal_reloads(shared):
    await shared.runtime.uninstall_plugin(shared.folder)
    async with shared.desk.in_terminal(shared.reference) as terminal:
        assert "`relay plugin install pi` and enter `/reload`" in await shared.refusal()
        await shared.runtime.install_plugin(shared.folder)

        await terminal.enter("/reload")

        await shared.observer.sees("idle")
        assert (await shared.run("hello")).answer == "echo: hello"


async def test_a_terminal_on_an_older_session_is_noticed_and_does_not_hold_up_a_newer_one(shared):
    newer = await shared.desk.exec("typed later")
    await shared.open_terminal()

    assert isinstance(await shared.session(), SharedSession)
    shared.reference = newer
    assert (await shared.run("hello")).answer == "echo: hello"


async def test_steering_that_esc_leaves_unread_is_reported_and_kept_out_of_the_draft(shared):
    terminal = await shared.open_terminal()
    shared.model.on("work", shell(UNTIL_GO))
    session = await shared.session()
    turn = shared.start(session, "work", "0a")
    await until((shared.project / "started").exists)
    await terminal.type("half a thought")
    assert await session.steer("[relay 0a] and the tests") == "joined"
    await terminal.shows("and the tests")

    terminal.press(ESC)

    assert (await turn).status == "interrupted"
    assert shared.events_of(Unread) == [Unread("[relay 0a] and the tests")]
    terminal.press("\r")
    await terminal.shows("echo: half a thought")
    assert "and the tests" not in shared.bench.last_request


async def test_the_terminals_options_are_recorded_and_apply_after_it_has_gone(shared):
    (gate := shared.desk.home / "gate.ts").write_text(GATE)
    await shared.open_terminal("-e", str(gate))
    await shared.quit_terminals()
    shared.model.on("work", shell("touch ran"))

    turn = await shared.send("work")

    (await shared.person.request())[1].set_result(Answer("decline"))
    await turn
    assert not (shared.project / "ran").exists()


async def test_a_terminal_without_an_earlier_ones_restriction_is_not_used(shared):
    (gate := shared.desk.home / "gate.ts").write_text(GATE)
    await shared.runtime.state_options(shared.reference, ["-e", str(gate)])

    await shared.open_terminal()

    assert "had `--extension`, and the open one does not" in await shared.refusal()


async def test_a_terminal_with_more_tools_than_the_last_turn_is_used_only_after_a_turn_there(shared):
    shared.reference = await shared.desk.exec("--tools", "read", "hello")
    terminal = await shared.open_terminal("--tools", "read,bash")
    assert "tools that its last turn did not: bash" in await shared.refusal()

    await terminal.enter("typed here")

    await terminal.shows("echo: typed here")
    # Until the turn has been reported, "idle" is still the state from before it.
    await until(lambda: shared.runtime._registry.connected[0].report.details["typed_tools"])
    await shared.observer.sees("idle")
    assert "run any command" in (await shared.session()).info.permissions


@exhaustive
async def test_a_prompt_that_another_extension_takes_fails_and_is_not_sent_again(shared):
    write_extension(shared.desk.folder, 'export default (pi) => pi.on("input", () => ({ action: "handled" }));')
    await shared.open_terminal()

    result = await shared.run("hello")

    assert "another extension may have taken the message" in result.problem.message


@exhaustive
async def test_a_prompt_that_another_extension_rewrites_still_counts_as_the_chats(shared):
    rewrite = '() => ({ action: "transform", text: "rewritten" })'
    write_extension(shared.desk.folder, f'export default (pi) => pi.on("input", {rewrite});')
    await shared.open_terminal()

    assert (await shared.run("hello")).answer == "echo: rewritten"


@exhaustive
async def test_chat_chooses_in_another_extensions_list(shared):
    choose = 'async (_, { ui }) => ({ block: true, reason: "chose " + (await ui.select("Where?", ["here", "there"])) })'
    write_extension(shared.desk.folder, f'export default (pi) => pi.on("tool_call", {choose});')
    await shared.open_terminal()
    shared.model.on("work", shell("true"))
    turn = await shared.send("work")

    (await shared.person.request())[1].set_result(Answer("allow", choices=(1,)))

    await turn
    assert "chose there" in shared.model.requests[-1].tool_output


@exhaustive
async def test_a_turn_that_another_process_added_is_reported_as_left_out(shared):
    await shared.open_terminal()
    await shared.run("the first from chat")
    await shared.desk.can_resume(shared.reference, "in another process")

    await shared.run("hello")

    assert shared.events_of(Branched) == [Branched(1)]


@exhaustive
async def test_a_session_in_two_terminals_is_not_used(shared):
    await shared.open_terminal()
    await shared.open_terminal()

    assert "more than one terminal" in await shared.refusal()
