"""What restricted a session in its terminal restricts it in chat, after that terminal has gone."""

import json
import shlex

import pytest

from runtimes.system import IS_LINUX
from runtimes.testing.steps import say, shell
from tests.support.loopback import until
from tests.support.terminal import open_terminal

pytestmark = pytest.mark.slow
NO_RM = ("--permission-mode", "acceptEdits", "--disallowedTools", "Bash(rm *)")


def terminal_on(rig, reference, *options, **variables):
    desk = rig.desk
    resume = "resume" if desk.name == "codex" else desk.RESUME
    return open_terminal(desk.program, resume, reference, *options, cwd=desk.project, env=desk.env | variables)


async def attach_from_a_terminal(rig, reference, *options, **variables):
    """Returns what the CLI printed. The terminal has quit by then."""
    async with terminal_on(rig, reference, *options, **variables) as terminal:
        await terminal.shows("echo:", timeout=90)
        return await rig.attach("--here", reference=reference)


async def can_delete(rig):
    (victim := rig.project / "victim").touch()
    rig.model.on("delete it", shell(f"rm {victim}"), say("I have tried."))
    await (await rig.slack.mention("delete it")).reply("I have tried.", timeout=90)
    return not victim.exists()


@pytest.fixture
async def claude(rig):
    return await rig.install("claude").exec("hello")


async def test_claude_keeps_its_disallowed_tools_in_chat_in_a_new_session_and_back_at_the_desk(rig, claude):
    assert "`--disallowedTools 'Bash(rm *)'`" in await attach_from_a_terminal(rig, claude, *NO_RM)
    await rig.serve()
    assert not await can_delete(rig)
    assert "--disallowedTools=Bash(rm *)" in shlex.split(await rig.relay("open", "--print"))
    await rig.slack.slash("new")
    assert not await can_delete(rig)


async def test_a_terminal_that_a_message_waits_for_restricts_a_session_that_is_open_already(rig, claude):
    await rig.start(reference=claude, queue={"release_after": "1h"})
    assert await can_delete(rig)
    async with terminal_on(rig, claude, *NO_RM) as terminal:
        await terminal.shows("I have tried.")
        waiting = await rig.slack.mention("are you there?")
        await waiting.reply("Waiting.")
    await waiting.reply("echo: are you there?")
    assert not await can_delete(rig)


async def test_a_switch_to_a_session_whose_terminal_was_never_seen_keeps_the_restrictions(rig, claude):
    await attach_from_a_terminal(rig, claude, *NO_RM)
    await rig.desk.exec("--permission-mode", "acceptEdits", "as after /clear")
    await rig.serve()
    await rig.slack.slash("sessions")
    await until(lambda: "1. " in "".join(rig.slack.private_texts("UOWNER")))
    await (await rig.slack.mention("/switch 1")).reply("--disallowedTools")
    assert not await can_delete(rig)


async def test_only_attaching_from_a_terminal_without_it_lifts_a_restriction(rig, claude):
    await attach_from_a_terminal(rig, claude, *NO_RM)
    assert "--disallowedTools" in await rig.attach("--here", reference=claude)
    assert "no longer has `--disallowedTools`" in await attach_from_a_terminal(rig, claude)
    await rig.serve()
    assert await can_delete(rig)


async def test_an_option_that_cannot_be_applied_pauses_the_session_and_is_named(rig, claude):
    settings = json.dumps({"permissions": {"deny": ["Bash(rm *)"]}})
    (file := rig.project / "strict.json").write_text(settings)
    await attach_from_a_terminal(rig, claude, "--settings", "strict.json")
    file.unlink()
    await rig.serve()
    waiting = await rig.slack.mention("hello")
    assert "had `--settings`, which the relay cannot apply: its file `strict.json`" in await waiting.reply()

    file.write_text(settings)
    await rig.slack.slash("resume")
    await waiting.reply("echo: hello")
    assert not await can_delete(rig)


@pytest.mark.parametrize("options", [("--disable", "shell_tool"), ("-c", "features.shell_tool=false"), ("-p", "safe")])
async def test_codex_keeps_a_tool_switched_off(rig, options):
    reference = await rig.codex.exec("-s", "danger-full-access", "hello")
    (rig.codex.folder / "safe.config.toml").write_text("[features]\nshell_tool = false\n")
    rig.codex.allow_the_daemon()
    assert "restricted as in its terminal" in await attach_from_a_terminal(rig, reference, "--no-daemon", *options)
    await rig.serve()
    assert not await can_delete(rig)


async def test_codex_keeps_a_tool_that_its_daemon_had_switched_off(rig):
    reference = await rig.codex.exec("-s", "danger-full-access", "hello")
    rig.codex.allow_the_daemon()
    async with terminal_on(rig, reference, "--disable", "shell_tool") as terminal:
        await terminal.shows("Restart with these settings", timeout=90)
        terminal.press("\x1b[A")
        terminal.press("\r")
        await terminal.shows("echo:", timeout=90)
        await rig.start("--here", reference=reference)
        assert not await can_delete(rig)
    for process in rig.running():
        if "--managed-daemon" in process.cmdline():
            process.kill()
    assert not await can_delete(rig)


async def test_codex_pauses_while_a_terminal_without_the_restriction_shares_the_session(rig):
    reference = await rig.codex.exec("-s", "danger-full-access", "hello")
    await rig.codex.start_daemon()
    await attach_from_a_terminal(rig, reference, "--no-daemon", "--disable", "shell_tool")
    async with rig.codex.terminal(reference):
        await rig.serve()
        assert "`--config features.shell_tool`, which the relay cannot" in await (await rig.slack.mention("hi")).reply()


async def test_opencode_keeps_its_permission_variable(rig):
    reference = await rig.install("opencode").exec("hello")
    denied = json.dumps({"bash": {"rm *": "deny"}})
    assert "`OPENCODE_PERMISSION`" in await attach_from_a_terminal(rig, reference, OPENCODE_PERMISSION=denied)
    await rig.serve()
    assert not await can_delete(rig)


@pytest.fixture
async def pi(rig):
    (rig.project / "gate.ts").write_text('export default (pi) => pi.on("tool_call", () => ({ block: true }));')
    return await rig.install("pi").exec("hello")


@pytest.mark.skipif(not IS_LINUX, reason="only Linux shows that pi was started without options")
async def test_pi_needs_nothing_stated_for_a_terminal_that_only_resumed(rig, pi):
    assert "--terminal-options" not in await attach_from_a_terminal(rig, pi)
    await rig.serve()
    assert await can_delete(rig)


async def test_pi_waits_until_the_options_that_it_hides_are_stated_and_then_applies_them(rig, pi):
    assert "--terminal-options" in await attach_from_a_terminal(rig, pi, "-e", "gate.ts")
    await rig.serve()
    waiting = await rig.slack.mention("are you there?")
    await waiting.reply("options that pi hides")

    assert "by `--extension`" in await rig.attach("--here", "--terminal-options=-e gate.ts", reference=pi)
    await waiting.reply("echo: are you there?", timeout=60)
    assert not await can_delete(rig)
    await rig.slack.slash("new")
    assert not await can_delete(rig)


@pytest.mark.skipif(not IS_LINUX, reason="only Linux shows that pi was started without options")
async def test_pi_needs_nothing_stated_for_the_terminal_that_relay_open_starts(rig, pi):
    await rig.attach("--here", "--terminal-options=-e gate.ts", reference=pi)
    command = shlex.split(await rig.relay("open", "--print"))
    async with open_terminal(*command[command.index("&&") + 1 :], cwd=rig.project, env=rig.desk.env) as terminal:
        await terminal.shows("echo:", timeout=90)
        printed = await rig.attach("--here", reference=pi)
    assert "by `--extension`" in printed and "--terminal-options" not in printed


@pytest.mark.parametrize(
    ("stated", "error"), [("-e lost.ts", "no extension"), ("--plan", "cannot apply `--plan`"), ("-e 'x", "quotation")]
)
async def test_stated_options_that_cannot_be_applied_are_refused(rig, pi, stated, error):
    ran = await rig.run("attach", "room:dev", "--session", pi, f"--terminal-options={stated}")
    assert ran.status and error in ran.err
