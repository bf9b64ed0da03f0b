"""A relay whose machine has the wrong time. The chat services have the right one."""

import time

import pytest

from runtimes.testing.steps import say, shell
from tests.support.chat import LOSE_RESPONSE
from tests.support.loopback import until

YEAR = 365 * 86400


def set_clock(rig, seconds_ahead):
    """For the relay's processes that start from now on."""
    rig.env["CLOCK_AHEAD"] = str(seconds_ahead)


def write_unseen(chat, text):
    return chat.write(f"{chat.MENTION} {text}")


@pytest.mark.parametrize("platform", ["slack", pytest.param("discord", marks=pytest.mark.slow)])
@pytest.mark.parametrize("ahead", [600, pytest.param(YEAR, marks=pytest.mark.slow)])
async def test_a_run_with_a_fast_clock_loses_no_later_message(rig, platform, ahead):
    chat = rig.use(getattr(rig, platform))
    set_clock(rig, ahead)
    await rig.start()
    await (await chat.mention("while it is fast")).reply("echo:")
    await rig.service.says("caught up")
    await rig.service.stop()
    missed = write_unseen(chat, "while it is away")

    set_clock(rig, 0)
    await rig.serve()
    await missed.reply("echo:")
    await (await chat.mention("afterwards")).reply("echo:")


@pytest.mark.slow
async def test_a_slow_clock_runs_nothing_from_before_the_attach(rig):
    earlier = write_unseen(rig.slack, "before the attach")
    await until(lambda: time.time() > float(earlier.id) + 2)  # Slack tells its time in whole seconds
    set_clock(rig, -600)
    await rig.start()
    await (await rig.slack.mention("after it")).reply("echo:")
    await rig.settled()
    assert rig.prompts() == ["after it"]


@pytest.mark.slow
async def test_a_restore_with_a_slow_clock_runs_nothing_again(rig):
    await rig.start()
    await rig.relay("backup", backup := rig.root / "backup.db")
    await (await rig.slack.mention("after the backup")).reply("echo:")
    await rig.service.stop()
    set_clock(rig, -600)
    await rig.relay("restore", backup, "--force")
    await rig.serve()
    await (await rig.slack.mention("after the restore")).reply("echo:")
    await rig.settled()
    assert rig.prompts() == ["after the backup", "after the restore"]


@pytest.mark.slow
async def test_a_fast_clock_refuses_no_approval_and_doubles_no_post(rig):
    set_clock(rig, YEAR)
    await rig.start(reference=await rig.codex.session_that_asks())
    rig.model.on("make it", shell("touch made"), say("Made."))
    asked = await rig.slack.mention("make it")
    await asked.reply("touch made")
    rig.slack.fail("chat.postMessage", LOSE_RESPONSE)
    await rig.slack.mention("/approve", thread=asked)
    await asked.reply("Made.")
    await rig.settled()
    assert asked.texts.count("Made.") == 1
