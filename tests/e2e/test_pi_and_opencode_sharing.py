"""The relay shares the real terminals of pi and OpenCode with chat, and survives the end of either side."""

import signal

import pytest

from runtimes.testing.steps import say, shell
from tests.contract.plugin_bench import UNTIL_GO
from tests.support.loopback import until
from tests.support.rig import RELAY
from tests.support.terminal import open_terminal

pytestmark = pytest.mark.slow
exhaustive = pytest.mark.exhaustive
mainly_pi = pytest.mark.parametrize("terminal", ["pi", pytest.param("opencode", marks=exhaustive)], indirect=True)


async def has_connected(rig):
    await until((rig.state / "terminals" / f"{rig.desk.name}.known").exists)


@pytest.fixture(params=["pi", "opencode"])
async def terminal(request, rig):
    """A terminal on the attached session, which asks before each command."""
    desk = rig.install(request.param)
    rig.env.pop("OPENCODE_PURE", None)  # it switches every plugin off
    await rig.start(reference=await desk.session_that_asks())
    await rig.relay("plugin", "install", desk.name)
    async with desk.in_terminal(rig.reference) as terminal:
        await has_connected(rig)
        yield terminal


async def allow(rig, asked):
    await rig.slack.click(await asked.post_with("The agent asks"), "Allow once")


async def test_a_message_is_answered_in_the_terminal_after_chat_has_allowed_its_command(rig, terminal):
    rig.model.on("work", shell("echo x >> ran"), say("All done."))

    asked = await rig.slack.mention("work")
    await allow(rig, asked)

    await asked.reply("All done.")
    await terminal.shows("All done.")
    assert (rig.project / "ran").read_text() == "x\n"
    assert terminal.process.returncode is None


@mainly_pi
@pytest.mark.parametrize("ends", ["after the restart", pytest.param("while the relay is down", marks=exhaustive)])
async def test_a_turn_outlives_a_killed_relay_and_is_answered_once(rig, terminal, ends):
    rig.model.on("work", shell(f"echo x >> ran; {UNTIL_GO}"), say("All done."))
    asked = await rig.slack.mention("work")
    await allow(rig, asked)
    await until((rig.project / "started").exists)

    await rig.service.kill()
    if ends == "while the relay is down":
        (rig.project / "go").touch()
        await terminal.shows("All done.")
    await rig.serve()
    (rig.project / "go").touch()

    await asked.reply("All done.")
    await rig.settled()
    assert asked.texts.count("All done.") == 1
    assert (rig.prompts(), (rig.project / "ran").read_text()) == (["work"], "x\n")
    assert rig.query("SELECT text FROM step") == [(f"$ echo x >> ran; {UNTIL_GO}",)]


@mainly_pi
async def test_a_turn_whose_terminal_is_killed_is_not_run_again(rig, terminal):
    gate = rig.model.hold("work")
    asked = await rig.slack.mention("work")
    await gate.reached.wait()

    terminal.process.kill()

    await asked.reply("The agent received the message")
    assert rig.prompts() == ["work"]


@exhaustive
async def test_a_message_that_a_killed_terminal_never_took_runs_once_elsewhere(rig, terminal):
    await (await rig.slack.mention("first")).reply("echo: first")
    terminal.process.send_signal(signal.SIGSTOP)
    asked = await rig.slack.mention("work")
    await until(lambda: rig.query("SELECT 1 FROM command WHERE state IN ('claimed', 'running')"))

    terminal.process.kill()

    await asked.reply("echo: work")
    assert rig.prompts() == ["first", "work"]


@pytest.mark.parametrize("runtime", ["pi", pytest.param("opencode", marks=exhaustive)])
async def test_a_terminal_that_relay_open_started_is_shared(rig, runtime):
    rig.install(runtime)
    rig.env.pop("OPENCODE_PURE", None)
    await rig.start()
    await rig.relay("plugin", "install", runtime)
    async with open_terminal(RELAY, "open", cwd=rig.project, env=rig.env) as terminal:
        await terminal.shows("echo:", timeout=90)
        await has_connected(rig)

        await (await rig.slack.mention("still there?")).reply("echo: still there?")

        await terminal.shows("echo: still there?")
