"""Claude Code's terminal left open: waiting, taking over, forking, and going back with `relay open`."""

import json
from dataclasses import replace

import pytest

from runtimes.claude.runtime import ClaudeRuntime
from runtimes.testing.steps import shell
from tests.contract.runtime_bench import become
from tests.support.loopback import until
from tests.support.rig import RELAY
from tests.support.terminal import open_terminal

pytestmark = pytest.mark.slow


def forks_in(desk, reference):
    """Messages that follow on from the same one as another prompt."""
    rows = [json.loads(line) for line in desk.file(reference).read_text().splitlines()]
    parents = [row["parentUuid"] for row in rows if row.get("type") == "user"]
    return len(parents) - len(set(parents))


async def test_nothing_runs_until_take_over_and_relay_open_then_shows_it_all(rig):
    claude, chat = rig.install("claude"), rig.slack
    await rig.start()
    await chat.slash("grant <@UOPERATOR> operator")
    async with claude.holding(rig.reference) as terminal:
        await terminal.enter("typed before leaving")
        await terminal.shows("echo: typed before leaving")
        asked = await chat.mention("from the phone")
        offer = await asked.post_with("which is idle")
        assert "unsent draft" in chat.text_of(offer)
        assert "Only the owner" in await chat.click(offer, "Take over", "UOPERATOR")
        await until(lambda: rig.query("SELECT probes FROM session")[0][0] >= 2)
        assert (rig.prompts(), terminal.process.returncode) == ([], None)
        assert "Another terminal has the session" in (await rig.run("open")).err

        await chat.click(offer, "Take over")
        await asked.reply("echo: from the phone")
        assert terminal.process.returncode is not None
    await until(lambda: not chat.buttons_of(offer))
    assert rig.model.requests[-1].said[1] == "typed before leaving"

    gate = rig.model.hold("still running")
    await chat.mention("still running")
    await gate.reached.wait()
    later = await chat.mention("queued behind it")
    async with open_terminal(RELAY, "open", cwd=rig.root, env=rig.env) as terminal:
        await terminal.shows("Waiting for the running turn")
        gate.open()
        for words in ("echo: typed before leaving", "echo: from the phone", "finished still running"):
            await terminal.shows(words)
        offer = await later.post_with("which is idle")
        assert any("gone to the desk" in chat.text_of(post) for post in chat.posts())
        assert len(rig.prompts()) == 2
        button = chat.buttons_of(offer)["Take over"]
    answer = await chat.click(offer, button)  # just after the terminal has exited by itself
    await later.reply("echo: queued behind it")
    await until(lambda: "no message is waiting" in answer or "had already ended" in "".join(later.texts))
    assert forks_in(claude, rig.reference) == 0


async def test_a_busy_terminal_takes_a_second_confirmation_and_an_idle_one_none_if_asked(rig):
    claude, chat = rig.install("claude"), rig.slack
    await rig.start("--take-over-idle")
    async with claude.holding(rig.reference) as terminal:
        gate = rig.model.hold("busy at the desk")
        await terminal.enter("busy at the desk")
        await gate.reached.wait()
        asked = await chat.mention("first")
        offer = await asked.post_with("which is busy")
        button = chat.buttons_of(offer)["Take over"]
        await chat.slash("takeover anyway")  # with no warning before it, this is only the first step
        warning = await asked.post_with("Nothing was ended")
        assert terminal.process.returncode is None
        await chat.click(warning, "End it anyway")
        await asked.reply("echo: first")

    async with claude.holding(rig.reference) as terminal:
        second = await chat.mention("second")
        await second.reply("echo: second")
        assert "It was idle" in "".join(second.texts)
        assert terminal.process.returncode is not None
    assert "no message is waiting" in await chat.click(offer, button)


async def test_only_the_same_process_is_ended_and_one_that_has_gone_is_no_obstacle(rig, monkeypatch):
    claude = rig.install("claude")
    reference = await claude.exec("hello")
    become(claude, monkeypatch)
    runtime = ClaudeRuntime(["claude"])
    async with claude.holding(reference) as terminal:
        found = await runtime.terminal_on(reference)
        await runtime.end_terminal(replace(found, id=f"{terminal.process.pid}.1"))  # an earlier process with its id
        assert await runtime.terminal_on(reference) == found
    await runtime.end_terminal(found)
    assert await runtime.terminal_on(reference) is None


async def test_a_fork_keeps_the_mode_and_switch_goes_back(rig):
    chat, claude = rig.use(rig.discord), rig.install("claude")
    await rig.start(reference=await claude.exec(*claude.NARROW, "remember the word pelican"))
    async with claude.holding(rig.reference) as terminal:
        asked = await chat.mention("which word?")
        await chat.click(await asked.post_with("Waiting."), "Fork")
        assert chat.label_of(await asked.post_with("echo: which word?")) == "claude (fork) · #1"
        assert terminal.process.returncode is None
    assert rig.model.requests[-1].said[0] == "remember the word pelican"
    assert "plan mode" in (await rig.json("status"))["bindings"][0]["permissions"]
    assert "which word?" not in claude.file(rig.reference).read_text()

    await (await chat.mention("/switch back")).reply("Later messages go to another claude session")
    assert (await rig.json("status"))["bindings"][0]["session"] == rig.reference


async def test_leaving_by_the_shell_escape_and_hearing_from_the_desk(rig):
    claude, chat = rig.install("claude"), rig.slack
    reference = rig.reference = await claude.session_that_asks()
    await claude.exec("a newer session")
    rig.configure(default_channel="slack:C1", admins=["slack:UOWNER"], queue={"ping_after": "0s"})
    await rig.serve()

    def posted(words):
        return until(lambda: any(words in chat.text_of(post) for post in chat.posts()), what=words)

    async with claude.holding(reference) as terminal:
        terminal.press("!")
        await terminal.enter(f"{RELAY} attach --here --recap")
        await terminal.shows("Attached claude to slack:C1", timeout=60)
        await posted("echo: hello")
        await (await chat.mention("/watch on")).reply("Watching")
        rig.model.on("long task", shell("touch ran"))
        await terminal.enter("a long task")
        await posted("The terminal is waiting for an answer")
        terminal.press("\r")
        await posted("echo: a long task")
    assert chat.pinged[-2:] == [chat.OWNER] * 2
    assert (rig.prompts(), (await rig.json("status"))["bindings"][0]["session"]) == ([], reference)
