"""An error in the relay's own code costs at most the input that met it, and that input's author is told."""

from dataclasses import replace

import pytest

from relay.hub import features
from relay.hub.controls.registry import AGENT_CONTROLS
from relay.hub.core import notices


def fail(*_):
    raise KeyError("planted")


@pytest.fixture(autouse=True)
def the_error_is_logged(rig):
    yield
    assert "planted" in rig.log
    rig.log_stream.truncate(0)  # The rig takes any traceback in the log for a fault.


@pytest.fixture
def broken_status(monkeypatch):
    monkeypatch.setitem(AGENT_CONTROLS, "status", replace(AGENT_CONTROLS["status"], act=fail))


async def test_a_message_that_fails_is_answered_once_and_blocks_no_other(rig, chat, broken_status):
    await rig.start()

    failed = await chat.mention("/status")
    await chat.deliver(failed)

    assert await chat.ask("hello") == "echo: hello"
    assert failed.texts == [notices.RELAY_FAILED]


async def test_a_slash_command_that_fails_is_answered(rig, chat, broken_status):
    await rig.start()
    assert await chat.slash("status") == notices.RELAY_FAILED


@pytest.mark.parametrize("hooks", ["ON_REPORT", "AFTER_TURN"])
async def test_a_feature_that_fails_does_not_withhold_the_answer(rig, chat, agent, monkeypatch, hooks):
    monkeypatch.setattr(features, hooks, [fail])
    await rig.start()

    asked = await chat.mention("hello")
    await asked.reply("The relay failed at what should follow")

    assert (asked.texts[0], rig.states(), agent.prompts) == ("echo: hello", ["completed"], ["hello"])
