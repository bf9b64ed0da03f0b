"""The shipped contract tests on Slack and Discord, and what else both must do, with their real client libraries."""

import asyncio
import time
from dataclasses import replace

import pytest

from platforms import discord, slack
from platforms.base import EditsPosts, FindsPosts, Mark, Part, Place, Reacts, ReadsHistory, Refused, SendsPrivately
from platforms.testing import PlatformContract
from tests.contract.bench import SERVICES, DiscordService, SlackService, open_bench
from tests.support.loopback import until


class TestSlack(PlatformContract):
    adapter = slack.adapter
    service_class = SlackService


class TestDiscord(PlatformContract):
    adapter = discord.adapter
    service_class = DiscordService


@pytest.fixture(params=SERVICES)
async def bench(request):
    async with open_bench(request.param) as bench:
        yield bench


async def test_both_declare_every_capability_that_the_contract_would_skip(bench):
    for capability in (ReadsHistory, FindsPosts, EditsPosts, Reacts, SendsPrivately):
        assert isinstance(bench.platform, capability)


async def test_a_channel_is_found_by_its_name(bench):
    assert (await bench.platform.find_channel("#dev")).id == bench.channel


async def test_a_slash_command_becomes_an_invocation(bench):
    assert await bench.server.slash("cancel all") == f"{bench.service.person} said cancel all (None)"


async def test_a_finished_command_gets_a_check_mark(bench):
    message = bench.server.write("work")
    await bench.platform.mark(Place(bench.channel), message.id, Mark.DONE, on=True)
    assert message.marks == [bench.server.DONE]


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


async def test_a_refusal_names_its_cause(bench):
    bench.server.fail(bench.server.POST, bench.server.FORBIDDEN)
    with pytest.raises(Refused, match=r"invite the bot|Missing Permissions"):
        await bench.platform.post(bench.outgoing("text"))


@pytest.mark.parametrize("in_thread", [True, False])
@pytest.mark.parametrize("as_file", [True, False])
async def test_a_post_is_found_behind_more_than_a_page(bench, in_thread, as_file):
    """The contract also accepts a service that drops repeats. Neither of these can be relied on to do that."""
    server = bench.server
    parent = server.write("parent") if in_thread else None
    post = replace(bench.outgoing("", parent and parent.id), part=Part("answer", as_file))
    await bench.platform.post(post)
    server.page_size = 50
    for _ in range(110):
        server.write("chatter", thread=parent)

    assert await bench.platform.find(post) == server.id_of(server.posts()[0])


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
