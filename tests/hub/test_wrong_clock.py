"""Repairing what a wrong clock has stored. tests/e2e covers how each adapter learns its service's time."""

import time
from unittest import mock

from tests.support.in_process.chat import MemoryPlatform

YEAR = 365 * 86400


async def test_a_cutoff_that_is_stored_in_the_future_is_corrected_and_the_channel_is_told(rig, chat, monkeypatch):
    monkeypatch.setattr(MemoryPlatform, "now", lambda platform: time.time(), raising=False)
    await rig.attach()
    rig.write_rows("UPDATE binding SET listens_since = listens_since + ?", [[YEAR]])
    rig.write_rows("UPDATE channel SET cursor = cursor + ?", [[YEAR]])
    await rig.serve()

    assert await chat.ask("hello") == "echo: hello"
    await rig.settled()
    assert sum("send it again" in post.text for post in chat.posts) == 1


async def test_a_room_works_again_once_the_clock_is_set_back(rig):
    with mock.patch.object(time, "time", return_value=time.time() + YEAR):
        await rig.attach(channel="room:dev")
    await rig.serve()

    assert (await rig.console.ask("hello"))["text"] == "echo: hello"
