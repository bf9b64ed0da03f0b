"""Modes and allowances through the real relay: over a crash, a shared terminal and a bridge that distrusts its hub."""

import pytest

from runtimes.testing.steps import Gate, patch, say, shell
from tests.e2e.test_claude_sharing import sharing
from tests.support.loopback import Link
from tests.support.team import Hub, Laptop

pytestmark = pytest.mark.slow


def written(rig):
    return sorted(file.name for file in rig.project.iterdir())


async def test_after_a_crash_in_a_read_only_turn_the_next_message_can_write(rig):
    await rig.start(reference=await rig.codex.exec("-s", "workspace-write", "hello"))
    rig.model.on("look", shell("touch narrowed"), gate := Gate())
    asked = await rig.slack.mention("/ask --read-only look")
    await gate.reached.wait()

    await rig.service.kill_with_agents()
    await rig.serve()
    await asked.reply("Retry", timeout=60)
    await rig.slack.slash("cancel all")
    rig.model.on("work", shell("touch afterwards"), say("Finished."))
    await (await rig.slack.mention("work")).reply("Finished.", timeout=60)

    assert written(rig) == ["afterwards"]


async def test_a_read_only_turn_in_a_codex_terminal_stays_so_over_a_crash_and_the_next_message_can_write(rig):
    await rig.start(reference=await rig.codex.start_session(permissions=":workspace", approvalPolicy="on-request"))
    await rig.codex.start_daemon()
    async with rig.codex.terminal(rig.reference) as terminal:
        rig.model.on("look", shell("touch first"), gate := Gate(patch("edited", "x")))
        asked = await rig.slack.mention("/ask --read-only look")
        await gate.reached.wait()

        await rig.service.kill()
        gate.open()
        await rig.serve()
        await asked.reply("echo:", timeout=60)  # the model repeats why its patch was declined
        rig.model.on("work", shell("touch afterwards"), say("Finished."))
        await (await rig.slack.mention("work")).reply("Finished.", timeout=60)
        await terminal.shows("Finished.")

    assert written(rig) == ["afterwards"]


async def test_a_bridge_lets_its_hub_widen_a_session_only_if_its_own_config_says_so(rig):
    rig.hub = hub = Hub(rig)
    rig.state, rig.link = hub.state, await Link(hub.port).open()
    token = await hub.token("ann", "--person", "slack:UOWNER", "--channel", "slack:C1")
    laptop = Laptop(rig, "ann", token, rig.link.url, desk=rig.codex)
    rig.reference = await rig.codex.start_session(sandbox="read-only", approvalPolicy="on-request")
    await hub.serve()
    await laptop.serve()
    await laptop.relay("attach", "slack:C1", "--last")

    await (await rig.slack.mention("/mode accept-edits")).reply("`widens_sessions = true`")
    await laptop.process.stop()
    laptop.configure(bridge=laptop.config["bridge"] | {"widens_sessions": True})
    await laptop.serve()
    await (await rig.slack.mention("/mode accept-edits")).reply("From the next turn")
    rig.model.on("work", patch("unasked", "x"), say("Finished."))
    await (await rig.slack.mention("work")).reply("Finished.")
    rig.link.close()

    assert written(rig) == ["unasked"]


@pytest.mark.parametrize("runtime", ["codex", "claude", pytest.param("opencode", marks=pytest.mark.exhaustive)])
async def test_an_allowed_command_runs_unasked_after_a_restart_until_it_is_cleared(rig, runtime):
    chat = rig.slack
    await rig.start(reference=await rig.install(runtime).session_that_asks())
    for words in ("first", "second", "third"):
        rig.model.on(words, shell("echo x >> count"), say("Finished."))
    first = await chat.mention("first")
    await chat.click(await first.post_with("The agent asks", timeout=90), "Allow for this session")
    await first.reply("Finished.")

    await rig.service.stop()
    await rig.serve()
    await (await chat.mention("second")).reply("Finished.", timeout=90)
    await chat.slash("allowed clear")
    await (await chat.mention("third")).post_with("The agent asks", timeout=90)

    assert (rig.project / "count").read_text() == "x\nx\n"


@pytest.mark.exhaustive
async def test_a_shared_claude_terminal_uses_an_allowance_but_not_in_a_read_only_turn(rig):
    async with sharing(rig):
        chat = rig.slack
        rig.model.on("work", shell("echo x >> count"), shell("echo x >> count"), say("Finished."))
        asked = await chat.mention("work")
        await chat.click(await asked.post_with("The agent asks"), "Allow for this session")
        await asked.reply("Finished.")
        rig.model.on("look", shell("echo x >> count"), say("Looked."))
        await (await chat.mention("/ask --read-only look")).reply("Looked.", timeout=60)

    assert (rig.project / "count").read_text() == "x\nx\n"
