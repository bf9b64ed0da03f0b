"""What every chat service's adapter must do, tried with its real client library."""

import asyncio
import time
from dataclasses import replace

import pytest

from platforms.base import Button, Mark, Part, Place, RateLimited, Refused, Unreachable
from relay.config import adapters
from tests.contract.bench import open_bench
from tests.support.chat import LOSE_REQUEST, LOSE_RESPONSE
from tests.support.loopback import until


@pytest.fixture(params=adapters.installed(adapters.PLATFORMS))
async def bench(request):
    async with open_bench(request.param) as bench:
        yield bench


async def test_a_burst_reaches_the_inbox_in_order(bench):
    for number in range(200):
        bench.server.deliver(bench.server.write(str(number)))
    await until(lambda: len(bench.inbox.heard) == 201)
    assert bench.inbox.heard[1:] == [str(number) for number in range(200)]


async def test_a_message_arrives_as_it_was_typed_and_so_do_its_changes(bench):
    server = bench.server
    parent = server.write("parent")
    member = f"{server.name}:{server.MEMBER}"

    message = await bench.hear(f"{server.MENTION} ask <@{server.MEMBER}>", thread=parent)
    other = await bench.hear(f"<@{server.MEMBER}> look")
    await server.edit(parent, "changed")
    await server.delete(parent)

    assert (message.channel, message.thread, message.author) == (
        bench.channel,
        parent.id,
        f"{server.name}:{server.OWNER}",
    )
    assert (message.text, message.mentions, message.mentions_bot) == (f"ask @{member}", (member,), True)
    assert (other.thread, other.mentions_bot, other.opens_with_other) == (None, False, True)
    assert abs(message.written_at - time.time()) < 30
    await until(lambda: len(bench.inbox.changes) == 2)
    assert bench.inbox.changes == [(bench.channel, parent.id, "changed"), (bench.channel, parent.id, None)]
    assert await bench.platform.name(member) == "Max Member"
    assert (await bench.platform.find_channel("#dev")).id == bench.channel


async def test_buttons_come_back_as_invocations_and_can_be_taken_away(bench):
    server, parent = bench.server, bench.server.write("parent")
    post = replace(bench.outgoing("choose", parent.id), buttons=(Button("Retry", "retry 7", "2"),))
    message_id = await bench.platform.post(post)
    (shown,) = parent.posts

    assert await server.click(shown, "Retry") == f"{server.name}:{server.OWNER} said retry 7 (2)"
    assert await server.slash("cancel all") == f"{server.name}:{server.OWNER} said cancel all (None)"
    await bench.platform.edit(message_id, replace(post, buttons=()))
    assert (server.label_of(shown), server.text_of(shown), server.buttons_of(shown)) == ("agent", "choose", {})


async def test_marks_can_be_repeated_and_whispers_reach_one_person(bench):
    server, parent = bench.server, bench.server.write("parent")
    for said, thread in ((parent, None), (server.write("reply", thread=parent), parent.id)):
        for mark, on in [(Mark.WORKING, True), (Mark.DONE, True), (Mark.WORKING, False)] * 2:
            await bench.platform.mark(Place(bench.channel, thread), said.id, mark, on=on)
        assert said.marks == [server.DONE]
    await bench.platform.whisper(Place(bench.channel), f"{server.name}:{server.MEMBER}", "for you")
    assert server.private_texts(server.MEMBER)[0].endswith("for you")
    assert server.posts(server.DEV) == []


async def test_reconnecting_leaves_no_socket_or_task_behind(bench):
    tasks = len(asyncio.all_tasks())
    await bench.server.ask_to_reconnect()
    await until(lambda: bench.inbox.heard.count("connected") == 2)
    bench.server.refuse_handshakes = 1
    bench.server.drop_sockets()
    await until(lambda: bench.inbox.heard.count("connected") == 3)
    await until(lambda: len(bench.server.sockets) == 1 and len(asyncio.all_tasks()) <= tasks + 1)  # an HTTP connection


@pytest.mark.slow
async def test_a_silently_dead_socket_is_replaced_within_a_minute(bench):
    bench.server.deaf.add(bench.server.sockets[0][0])
    await until(lambda: bench.inbox.heard.count("connected") == 2, timeout=60)
    await until(lambda: len(bench.server.sockets) == 1)


@pytest.mark.parametrize("in_thread", [True, False])
@pytest.mark.parametrize("as_file", [True, False])
async def test_a_post_with_an_unclear_outcome_is_not_repeated_and_can_be_found(bench, in_thread, as_file):
    server, parent = bench.server, bench.server.write("parent")
    post = replace(bench.outgoing("", parent.id if in_thread else None), part=Part("answer", as_file))
    server.page_size = 50
    for fault, posts in ((LOSE_REQUEST, 0), (503, 0), (LOSE_RESPONSE, 1)):
        server.fail(server.UPLOAD if as_file else server.POST, fault)
        with pytest.raises(Unreachable):
            await bench.platform.post(post)
        for _ in range(110):  # more than a page
            server.write("chatter", thread=parent if in_thread else None)
        assert len(server.posts()) == posts
        assert await bench.platform.find(post) == (server.id_of(server.posts()[0]) if posts else None)
    assert await bench.platform.find(replace(post, key="another")) is None


async def test_limits_and_refusals_are_told_apart(bench):
    bench.server.fail(bench.server.POST, bench.server.FORBIDDEN)
    with pytest.raises(Refused, match=r"invite the bot|Missing Permissions"):
        await bench.platform.post(bench.outgoing("text"))
    bench.server.retry_after = 70
    bench.server.fail(bench.server.POST, 429)
    with pytest.raises(RateLimited) as limited:
        await bench.platform.post(bench.outgoing("text"))
    assert limited.value.retry_after == 70


async def test_history_has_replies_in_old_threads_and_none_of_our_own_posts(bench):
    server = bench.server
    old = server.write("old")
    server.write("an old reply", thread=old)
    await asyncio.sleep(0.01)
    since = time.time()
    await asyncio.sleep(0.01)
    new = [server.write(f"new {number}") for number in range(120)]
    server.write("under old", thread=old)
    await bench.platform.post(bench.outgoing("our own", old.id))

    found = await bench.platform.history(bench.channel, since, [old.id])

    assert sorted(message.text for message in found) == sorted(
        [*(server.text_of(each.raw) for each in new), "under old"]
    )
    assert {message.thread for message in found} == {None, old.id}


async def test_rereading_shows_edits_and_deletions(bench):
    server = bench.server
    edited, deleted, parent = (server.write(text) for text in ("edited", "deleted", "parent"))
    reply = server.write("reply", thread=parent)
    await server.edit(edited, "changed", deliver=False)
    for said in (deleted, parent):
        await server.delete(said, deliver=False)

    wanted = {edited.id: None, deleted.id: None, parent.id: None, reply.id: parent.id, "2": "1"}
    present = await bench.platform.reread(bench.channel, wanted)

    assert {key: message.text for key, message in present.items()} == {edited.id: "changed", reply.id: "reply"}


@pytest.mark.parametrize("steps", range(1, 6))
async def test_a_stop_that_cuts_into_a_closing_leaves_no_socket(bench, steps):
    """As when a hub wakes from a sleep, and then finds that it has lost its lock."""
    bench.listening.cancel()
    for _ in range(steps):
        await asyncio.sleep(0)
    bench.listening.cancel()
    await until(lambda: not bench.server.sockets, timeout=5)
