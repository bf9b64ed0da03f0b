"""The real relay shares a Claude Code terminal. Killing either one at any step loses and doubles nothing."""

import contextlib
import json
import signal

import pytest

from runtimes.testing.steps import Gate, say, shell
from tests.support import slack
from tests.support.files import picture
from tests.support.loopback import until
from tests.support.rig import RELAY

pytestmark = pytest.mark.slow
exhaustive = pytest.mark.exhaustive

APPEND = "echo x >> ran"
UNTIL_GO = f"{APPEND}; until [ -e go ]; do sleep 0.1; done"


@contextlib.asynccontextmanager
async def sharing(rig):
    """Attach a session that asks before each command, open it in a terminal, and run one message there."""
    claude = rig.install("claude")
    reference = await claude.session_that_asks()
    await rig.start(reference=reference)
    await rig.relay("plugin", "install", "claude")
    async with claude.holding(reference) as terminal:
        await until(lambda: is_connected(rig, terminal))
        await (await rig.slack.mention("are you there")).reply("echo: are you there")
        yield terminal


def is_connected(rig, terminal):
    file = rig.state / "terminals" / "claude.known"
    return file.exists() and terminal.process.pid in [each["pid"] for each in json.loads(file.read_text())]


def times_run(rig):
    file = rig.project / "ran"
    return len(file.read_text().splitlines()) if file.exists() else 0


async def open_card(rig, asked, other_than=None):
    def find():
        posts = [post for post in asked.posts if "Allow once" in rig.slack.buttons_of(post) and post is not other_than]
        return posts[-1] if posts else None

    await until(find)
    return find()


async def say_yes_at_the_desk(terminal, condition):
    await terminal.shows("Do you want to proceed")
    for _ in range(15):  # Claude Code ignores keys for a moment after a dialog appears
        terminal.press("1")
        with contextlib.suppress(AssertionError):
            return await until(condition, 2, what="the keys took effect")
    raise AssertionError(terminal.last_shown)


async def test_a_message_is_answered_in_the_terminal_and_each_side_answers_an_approval(rig):
    rig.model.on("work", shell(APPEND), shell(f"{APPEND} # again"), say("Finished."))
    async with sharing(rig) as terminal:
        asked = await rig.slack.mention("work")
        first = await open_card(rig, asked)
        await terminal.shows("Do you want to proceed")
        terminal.forget()
        await rig.slack.click(first, "Allow once")
        await until(lambda: times_run(rig) == 1)

        second = await open_card(rig, asked, other_than=first)
        await say_yes_at_the_desk(terminal, lambda: times_run(rig) == 2)

        await until(lambda: not rig.slack.buttons_of(second))
        await asked.reply("Finished.")
        await terminal.shows("Finished.")
        assert terminal.process.returncode is None
    assert not any("Waiting." in rig.slack.text_of(post) for post in rig.slack.posts())


async def test_an_image_reaches_the_terminal_as_a_file_and_the_thread_says_so(rig):
    async with sharing(rig):
        asked = await rig.slack.mention("look", **rig.slack.with_files(**{"shot.png": picture(8, 8)}))
        await asked.post_with("as a file, not as an image")
        await asked.post_with("echo:")
    (saved,) = rig.project.rglob("*shot.png")
    assert str(saved) in rig.prompts()[-1]


async def test_after_esc_the_message_waits_and_take_over_runs_it_once(rig):
    async with sharing(rig) as terminal:
        gate = rig.model.hold("typed there")
        await terminal.enter("typed there")
        await gate.reached.wait()
        terminal.press("\x1b")
        await gate.dropped.wait()
        asked = await rig.slack.mention("from the phone")
        offer = await asked.post_with("stopped at the desk")
        assert {"Take over", "Fork"} <= set(rig.slack.buttons_of(offer))

        await rig.slack.click(offer, "Take over")

        await asked.reply("echo: from the phone")
    assert rig.prompts() == ["are you there", "from the phone"]


@pytest.mark.parametrize(
    "step",
    [
        "the approval",
        "the end",
        *(pytest.param(each, marks=exhaustive) for each in ("waiting for the desk", "the model", "the command")),
    ],
)
async def test_a_relay_that_is_killed_loses_and_doubles_nothing(rig, step):
    thinking, at_the_desk = Gate(shell(UNTIL_GO)), rig.model.hold("typed there")
    rig.model.on("work", thinking, say("Finished."))

    async def restart_at(this_step):
        if step == this_step:
            await rig.service.kill()
            await rig.serve()

    async with sharing(rig) as terminal:
        await terminal.enter("typed there")
        await at_the_desk.reached.wait()
        await until(lambda: terminal.has_shown("esc to interrupt"))
        asked = await rig.slack.mention("work")
        await asked.post_with("Waiting.")
        await restart_at("waiting for the desk")
        at_the_desk.open()
        await thinking.reached.wait()
        await restart_at("the model")
        thinking.open()
        card = await open_card(rig, asked)
        await restart_at("the approval")
        await rig.slack.click(card, "Allow once")
        await until(lambda: times_run(rig))
        await restart_at("the command")
        if step == "the end":
            await rig.service.kill()
        (rig.project / "go").touch()
        await terminal.shows("Finished.")
        if step == "the end":
            await rig.serve()

        await asked.reply("Finished.")
        await (await rig.slack.mention("and now")).reply("echo: and now")
        await terminal.shows("echo: and now")
    assert rig.prompts() == ["are you there", "work", "and now"]
    assert (times_run(rig), sum("Finished." in text for text in asked.texts)) == (1, 1)
    assert rig.query("SELECT text FROM step") == [(f"$ {UNTIL_GO}",)]


@pytest.mark.parametrize(
    "step", ["the approval", *(pytest.param(each, marks=exhaustive) for each in ("the model", "the command"))]
)
async def test_a_turn_whose_terminal_is_killed_is_left_to_a_person(rig, step):
    thinking = Gate(shell(UNTIL_GO))
    rig.model.on("work", thinking)
    async with sharing(rig) as terminal:
        asked = await rig.slack.mention("work")
        await thinking.reached.wait()
        if step != "the model":
            thinking.open()
            card = await open_card(rig, asked)
        if step == "the command":
            await rig.slack.click(card, "Allow once")
            await until(lambda: times_run(rig))

        terminal.process.kill()

        await until(lambda: rig.query("SELECT state FROM command ORDER BY id")[-1][0].lower() == "uncertain")
    await asked.post_with("The agent received the message")
    await until(lambda: not any("Allow once" in rig.slack.buttons_of(post) for post in asked.posts))
    assert rig.prompts() == ["are you there", "work"]
    assert times_run(rig) == (1 if step == "the command" else 0)


async def test_a_prompt_that_a_killed_terminal_never_took_runs_once_in_the_relays_process(rig):
    async with sharing(rig) as terminal:
        terminal.process.send_signal(signal.SIGSTOP)
        asked = await rig.slack.mention("work")
        await until(lambda: rig.query("SELECT state FROM command ORDER BY id")[-1][0].lower() == "running")

        terminal.process.kill()

        await asked.reply("echo: work")
    assert rig.prompts() == ["are you there", "work"]


@contextlib.asynccontextmanager
async def in_a_turn_at_the_desk(rig, gate):
    """Open a session that is not attached, and enter a prompt whose turn waits at the gate."""
    claude = rig.install("claude")
    reference = await claude.session_that_asks()
    claude.env["PATH"] += f":{RELAY.parent}"
    rig.configure()
    await rig.relay("plugin", "install", "claude")
    await rig.serve()
    async with claude.holding(reference) as terminal:
        await until(lambda: is_connected(rig, terminal))
        await terminal.enter("the private prompt")
        await gate.reached.wait()
        yield terminal


async def post_with(chat, words):
    def found():
        return next((post for post in chat.posts() if words in chat.text_of(post)), None)

    return await until(found, what=f"a post with {words!r}")


async def test_an_attach_that_was_queued_behind_a_turn_brings_its_answer_but_not_its_prompt(rig):
    rig.model.on("the private prompt", gate := Gate(say("It is done.")))
    async with in_a_turn_at_the_desk(rig, gate) as terminal:
        terminal.press("!")
        await terminal.shows("for shell mode")
        await terminal.enter(f"true && {RELAY} attach --here slack:C1 --owner UOWNER")  # the mod leaves this queued
        await terminal.shows("queued")

        gate.open()

        await post_with(rig.slack, "It is done.")
    assert "private prompt" not in rig.slack.everything_shown


async def test_a_queued_attach_runs_at_once_and_only_once_so_the_turns_request_reaches_chat(rig):
    rig.model.on("the private prompt", gate := Gate(shell(APPEND)), say("It is done."))
    async with in_a_turn_at_the_desk(rig, gate) as terminal:
        terminal.press("!")
        await terminal.shows("for shell mode")
        await terminal.enter("relay attach --here slack:C1 --owner UOWNER")
        thread = slack.Said(rig.slack, "C1", await post_with(rig.slack, "A turn is running at the desk"))
        await terminal.shows("Attached claude")

        gate.open()

        await rig.slack.click(await open_card(rig, thread), "Allow once")
        await thread.reply("It is done.")
        await terminal.shows("already ran when you entered it")
    assert times_run(rig) == 1
    assert len([post for post in rig.slack.posts() if "come from the desk" in rig.slack.text_of(post)]) == 1
    assert "private prompt" not in rig.slack.everything_shown


async def test_the_mods_attach_command_brings_a_running_turns_request_and_answer(rig):
    rig.model.on("the private prompt", gate := Gate(shell(APPEND)), say("It is done."))
    async with in_a_turn_at_the_desk(rig, gate) as terminal:
        await terminal.enter("/relay-attach slack:C1 --owner UOWNER")
        thread = slack.Said(rig.slack, "C1", await post_with(rig.slack, "A turn is running at the desk"))
        await terminal.shows("Attached claude")

        gate.open()

        await rig.slack.click(await open_card(rig, thread), "Allow once")
        await thread.reply("It is done.")
    assert times_run(rig) == 1
    assert "private prompt" not in rig.slack.everything_shown
