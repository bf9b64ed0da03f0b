"""Replies as people type them, through the real chat clients and Codex. Their rules are tested in tests/hub."""

import pytest

from relay.config.addresses import notations
from runtimes.testing.steps import say, shell
from tests.support.loopback import until


@pytest.fixture(params=["slack", pytest.param("discord", marks=pytest.mark.slow)])
def platform(request):
    return request.param


@pytest.fixture
def chat(platform, rig):
    return rig.use(getattr(rig, platform))


async def test_a_thread_takes_a_bare_control_and_no_talk(rig, chat):
    await rig.start(reference=await rig.install("codex").session_that_asks())
    rig.model.on("work", shell("echo x > allowed"), say("Finished."))
    asked = await chat.mention("work")
    await asked.post_with("echo x > allowed")
    await rig.delivered()

    await chat.say(f"what do you think <@{chat.MEMBER}>?", thread=asked)
    await chat.say(":tada:", thread=asked)
    await chat.say("Yes!", thread=asked)
    await asked.reply("That does not answer")
    await chat.say("Approve.", thread=asked)
    await asked.reply("Finished.")
    await chat.say("Mute", thread=asked)
    await asked.reply("This thread is muted")
    await chat.say("between us", thread=asked)
    await chat.say("unmute", thread=asked)
    await asked.reply("no longer muted")
    await rig.settled()

    assert (rig.states(), (rig.project / "allowed").exists()) == (["completed"], True)


async def test_a_split_paste_is_one_prompt(rig, chat, platform):
    await rig.start()
    await chat.slash("pause")
    first = "a line\n" * (notations()[platform].splits_pastes_at // 8) + "cut"

    pieces = [chat.write(f"{chat.MENTION} {first}"), chat.write("the end")]
    for piece in pieces:
        chat.deliver(piece)
    await until(lambda: len(rig.query("SELECT 1 FROM paste_piece")) == 2)
    await chat.slash("resume")
    await rig.settled()

    (request,) = rig.model.turns("the end")
    assert f"{first}\nthe end" in request.prompt
    assert rig.states() == ["completed"]
