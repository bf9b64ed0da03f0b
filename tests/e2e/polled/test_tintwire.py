"""What only Tintwire does, seen by the people in a channel."""

import time

import pytest

from tests.support.in_process.agent import approval
from tests.support.loopback import until

pytestmark = pytest.mark.on("tintwire")


async def test_the_state_display_follows_a_turn_and_a_stop(rig, chat, agent):
    await rig.start()
    await until(lambda: chat.states == [("dev", "ready")])
    gate = agent.hold("work")
    await chat.mention("work")
    await rig.skip_until(lambda: chat.states[-1] == ("dev", "busy"))
    gate.open()
    await rig.skip_until(lambda: chat.states[-1] == ("dev", "ready"))

    await rig.service.stop()

    assert chat.states[-1] == ("dev", "offline")


async def test_a_detached_channel_is_shown_as_offline(rig, chat):
    await rig.start()
    await until(lambda: chat.states)

    await rig.relay("detach", rig.usual_channel)

    await rig.skip_until(lambda: chat.states[-1] == ("dev", "offline"))


async def test_polls_and_heartbeats_go_on_within_the_limits(rig, chat):
    for _ in range(4):
        await rig.attach(channel=await chat.add_channel())
    await rig.start()
    began = time.monotonic()

    await rig.skip_until(lambda: time.monotonic() > began + 180)

    beats = [call.at for call in chat.calls_to("agents.heartbeat") if call.arguments["channel"] == "dev"]
    assert max(later - earlier for earlier, later in zip(beats, [*beats[1:], time.monotonic()], strict=True)) < 60
    assert [call.method for call in chat.calls if call.status == 429] == []


async def test_a_request_says_what_to_type_and_publishes_a_card(rig, chat, agent):
    await rig.start()
    agent.on("work", approval("make deploy"))

    card = await (await chat.mention("work")).reply("The agent asks")

    assert "- Allow once: `@relay /approve`" in card
    assert await until(lambda: chat.cards) == ["olive: there is a post for you from codex · #1."]


async def test_a_bare_word_is_not_taken_for_a_channel(rig):
    assert "is not a channel" in (await rig.run("attach", "dev", "--last")).err
