"""Whatever a member of a room sends, the Matrix adapter goes on reading, and takes nothing for what it is not."""

from dataclasses import replace

import pytest

from platforms.base import Button
from platforms.matrix import rooms, typed_text
from tests.contract.bench import MatrixService, open_bench
from tests.support.loopback import until

pytestmark = pytest.mark.slow
ONE = "1\ufe0f\u20e3"
LONG_ID = "$" + "é" * 25_000


@pytest.fixture
async def bench(synapse, monkeypatch):
    monkeypatch.setattr(MatrixService, "synapse", synapse)
    async with open_bench("matrix") as bench:
        yield bench


@pytest.mark.parametrize(
    "odd",
    [
        {"formatted_body": "matrix.to <![odd[ section ]]>"},
        {"m.relates_to": {"m.in_reply_to": {"event_id": LONG_ID}}},
    ],
    ids=["markup", "reply"],
)
async def test_a_strangers_odd_message_blocks_neither_sync_nor_history(bench, odd):
    await bench.server.say("odd", bench.server.STRANGER, **odd)

    await bench.hear("later")

    assert "later" in [each.text for each in await bench.platform.history(bench.channel, 0, [])]


def test_a_message_full_of_links_is_searched_for_only_the_first_few():
    links = "".join(f'<a href="https://matrix.to/#/@p{number}:chat.test">x</a> ' for number in range(500))

    _, mentioned = typed_text.restore({"body": "x " * 500, "formatted_body": links}, "chat.test", is_a_reply=False)

    assert len(mentioned) == 30


async def test_a_room_that_cannot_be_joined_blocks_no_other(bench):
    server = bench.server
    await bench.stop_listening()
    room = await server.make_room(server.OWNER, server.BOT)
    server.fail(room, 502, times=1000)
    await bench.listen()

    assert (await bench.hear("later")).text == "later"


async def test_a_join_that_fails_once_is_tried_again(bench):
    server = bench.server
    await bench.stop_listening()
    room = await server.make_room(server.OWNER, server.BOT)
    server.fail(room, 502)

    await bench.listen()

    await until(lambda: [each.status for each in server.calls_to(room)] == [502, 200])


def test_an_invitation_is_read_whatever_the_inviters_server_has_put_in_it():
    own = {"type": "m.room.member", "state_key": "@bot:here.test", "sender": "@sam:there.test", "content": {}}
    assert rooms.inviter_of({"invite_state": {"events": [7, None, own]}}, "@bot:here.test") == own


async def test_a_reaction_picks_what_the_post_showed_at_the_time(bench):
    post = replace(bench.outgoing("Working"), buttons=(Button("Stop", "interrupt 1"),))
    event_id = await bench.platform.post(post)
    await bench.platform.edit(event_id, replace(post, buttons=(Button("Stop", "interrupt 2"),)))
    bench.inbox.storing.clear()
    await bench.hear("this holds up the sync")

    await bench.server.react(bench.server.posts()[0], ONE)
    await bench.platform.edit(event_id, replace(post, buttons=(Button("Undo", "undo 2"),)))
    bench.inbox.storing.set()

    assert [each.text for each in await until(lambda: bench.inbox.invocations)] == ["interrupt 2"]
