"""Approvals and crashes in a turn that Codex's real terminal shares with chat."""

import pytest

from runtimes.testing.steps import Gate, patch, say, shell
from tests.support.loopback import until

pytestmark = pytest.mark.slow
STEPS = ["behind a desk turn", "before the model answers", "at the approval", "in the command", "before the answer"]


@pytest.fixture
async def terminal(rig):
    await rig.start(reference=await rig.codex.session_that_asks())
    await rig.codex.start_daemon()
    async with rig.codex.terminal(rig.reference) as terminal:
        yield terminal


async def open_card(rig):
    """Wait for a card that can still be answered, and return it."""
    chat = rig.slack
    return await until(lambda: next((post for post in chat.posts() if "Allow once" in chat.buttons_of(post)), None))


async def kill_and_restart_the_relay(rig):
    await rig.service.kill()
    await rig.serve()


@pytest.mark.parametrize(
    ("side", "allows"), [("chat", True), ("chat", False), ("desk", True), ("desk", False)], ids=str
)
async def test_either_sides_answer_decides_whether_the_command_runs(rig, terminal, side, allows):
    rig.model.on("work", shell("echo x >> ran"), say("Finished."))
    asked = await rig.slack.mention("work")
    card = await open_card(rig)
    await terminal.shows("Would you like to run")
    if side == "chat":
        await rig.slack.click(card, "Allow once" if allows else "Decline")
    else:
        terminal.press("y" if allows else "\x1b")
    await asked.reply("Interrupted" if (side, allows) == ("desk", False) else "Finished.")
    await until(lambda: not rig.slack.buttons_of(card))

    await terminal.enter("still here")  # which a dialog that was left open would swallow
    await terminal.shows("echo: still here")
    assert [file.read_text() for file in rig.project.glob("ran")] == (["x\n"] if allows else [])


@pytest.mark.parametrize("step", STEPS)
@pytest.mark.parametrize("victim", ["relay", "terminal"])
async def test_a_kill_at_any_step_loses_and_doubles_nothing(rig, terminal, victim, step):
    async def reach(this_step):
        if this_step == step and victim == "relay":
            await kill_and_restart_the_relay(rig)
        elif this_step == step:
            terminal.process.kill()
            await terminal.process.wait()

    command = shell("echo x >> ran; until [ -e go ]; do sleep 0.1; done", wait_ms=30_000)
    rig.model.on("the job", thinking := Gate(command), answering := Gate(say("Finished.")))
    desk_turn = rig.model.hold("at the desk")
    await terminal.enter("at the desk")
    await desk_turn.reached.wait()
    asked = await rig.slack.mention("the job")
    await asked.reply("typed at the terminal is running")
    await reach("behind a desk turn")
    desk_turn.open()

    await thinking.reached.wait()
    await reach("before the model answers")
    thinking.open()

    card = await open_card(rig)
    await reach("at the approval")
    await rig.slack.click(card, "Allow once")

    await until((rig.project / "ran").exists)
    await reach("in the command")
    (rig.project / "go").touch()

    await answering.reached.wait()
    await reach("before the answer")
    answering.open()

    await asked.reply("Finished.")
    await (await rig.slack.mention("the next one")).reply("echo: the next one")
    assert (rig.prompts(), asked.texts.count("Finished.")) == (["the job", "the next one"], 1)
    assert (rig.project / "ran").read_text() == "x\n"
    if victim == "relay":
        await terminal.shows("echo: the next one")


async def test_a_turn_that_ends_while_the_relay_is_dead_is_answered_once(rig, terminal):
    gate = rig.model.hold("the job")
    asked = await rig.slack.mention("the job")
    await gate.reached.wait()
    await rig.service.kill()
    gate.open()
    await terminal.shows("finished the job")
    await rig.serve()
    await asked.reply("finished the job")
    await (await rig.slack.mention("the next one")).reply("echo: the next one")
    assert (rig.prompts(), sum("finished the job" in text for text in asked.texts)) == (["the job", "the next one"], 1)


async def test_a_change_that_waits_over_a_restart_keeps_its_card(rig, terminal):
    rig.model.on("work", patch("new.txt", "a new line"), say("Finished."))
    asked = await rig.slack.mention("work")
    card = await open_card(rig)
    await kill_and_restart_the_relay(rig)
    assert "+a new line" in rig.slack.text_of(card)
    await rig.slack.click(card, "Allow once")
    await asked.reply("Finished.")
    assert (rig.project / "new.txt").read_text() == "a new line\n"
