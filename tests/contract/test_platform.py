"""What every platform must do, tried with its real client library."""

import asyncio
import time
from dataclasses import dataclass, replace

import pytest

from platforms.base import Outgoing, Part, Place, RateLimited, Refused, Unreachable
from relay import adapters, supervise
from tests.support.loopback import until
from tests.support.slack import MENTION, Slack, text_of
from tests.support.slack_api import APP_TOKEN, BOT_TOKEN, LOSE_REQUEST, LOSE_RESPONSE

SERVERS = {"slack": (Slack, {"SLACK_BOT_TOKEN": BOT_TOKEN, "SLACK_APP_TOKEN": APP_TOKEN})}


class Inbox:
    def __init__(self):
        self.heard, self.storing, self.failing = [], asyncio.Event(), False
        self.storing.set()

    def connected(self):
        self.heard.append("connected")

    async def message(self, message):
        self.heard.append(message.text)
        await self.storing.wait()
        if self.failing:
            raise OSError("the disk is full")


@dataclass
class Bench:
    platform: object
    server: Slack
    inbox: Inbox
    channel: str

    def outgoing(self, text, thread=None, key="key"):
        return Outgoing(key, Place(self.channel, thread), "agent", Part(text), time.time())


@pytest.fixture(params=adapters.installed(adapters.PLATFORMS))
async def bench(request):
    kind, secrets = SERVERS[request.param]
    adapter, inbox = adapters.load(adapters.PLATFORMS, request.param), Inbox()
    async with kind() as server:
        platform = adapter.create(adapter.settings(api_url=f"{server.url}/api/"), secrets)
        listening = asyncio.create_task(platform.listen(inbox))
        await until(lambda: inbox.heard)
        yield Bench(platform, server, inbox, f"{request.param}:C1")
        await supervise.cancel([listening])
        await platform.close()


async def test_a_message_is_acknowledged_only_once_it_is_stored(bench):
    bench.inbox.failing = True
    unstored = bench.server.deliver(bench.server.write("unstored"))
    await until(lambda: "unstored" in bench.inbox.heard)
    bench.inbox.failing = False
    bench.inbox.storing.clear()
    slow = bench.server.deliver(bench.server.write("slow"))
    await bench.server.acked(bench.server.event({"type": "reaction_added"}))
    assert "slow" in bench.inbox.heard and not slow.acked

    bench.inbox.storing.set()
    await until(lambda: slow.acked)
    assert not unstored.acked


async def test_a_burst_reaches_the_inbox_in_order(bench):
    said = [bench.server.deliver(bench.server.write(str(number))) for number in range(200)]
    await until(lambda: all(each.acked for each in said))
    assert bench.inbox.heard[1:] == [str(number) for number in range(200)]


async def test_reconnecting_leaves_no_socket_or_task_behind(bench):
    tasks = len(asyncio.all_tasks())
    await bench.server.ask_to_reconnect()
    await until(lambda: bench.inbox.heard.count("connected") == 2)
    bench.server.refuse_handshakes = 1  # which spends that address
    bench.server.drop_sockets()
    await until(lambda: bench.inbox.heard.count("connected") == 3)
    await until(lambda: len(bench.server.sockets) == 1 and len(asyncio.all_tasks()) <= tasks)


@pytest.mark.slow
async def test_a_silently_dead_socket_is_replaced_within_a_minute(bench):
    bench.server.deaf.add(bench.server.sockets[0][0])
    await until(lambda: bench.inbox.heard.count("connected") == 2, timeout=60)
    await until(lambda: len(bench.server.sockets) == 1)


@pytest.mark.parametrize("in_thread", [True, False])
@pytest.mark.parametrize("as_file", [True, False])
async def test_a_post_with_an_unclear_outcome_is_not_repeated_and_can_be_found(bench, in_thread, as_file):
    bench.server.page_size = 2
    parent = bench.server.write("parent")
    post = replace(bench.outgoing("", parent.ts if in_thread else None), part=Part("answer", as_file))
    method = "files.completeUploadExternal" if as_file else "chat.postMessage"
    for fault, posts in ((LOSE_REQUEST, 0), (500, 0), (LOSE_RESPONSE, 1)):
        bench.server.fail(method, fault)
        with pytest.raises(Unreachable):
            await bench.platform.post(post)
        for _ in range(3):
            bench.server.write("chatter", thread=parent if in_thread else None)
        assert len(bench.server.posts()) == posts
        assert await bench.platform.find(post) == (bench.server.posts()[0]["ts"] if posts else None)
    assert await bench.platform.find(replace(post, key="another")) is None


async def test_limits_and_refusals_are_told_apart(bench):
    bench.server.retry_after = 7
    bench.server.fail("chat.postMessage", 429)
    with pytest.raises(RateLimited) as limited:
        await bench.platform.post(bench.outgoing("text"))
    assert limited.value.retry_after == 7
    bench.server.fail("chat.postMessage", "not_in_channel")
    with pytest.raises(Refused, match="invite the bot"):
        await bench.platform.post(bench.outgoing("text"))


async def test_rejected_formatting_falls_back_to_plain_text_or_a_file(bench):
    bench.server.fail("chat.postMessage", "invalid_blocks", 2, when=lambda arguments: arguments.get("blocks"))
    await bench.platform.post(bench.outgoing("a <b> <!here>"))
    await bench.platform.post(bench.outgoing("long " * 1500))

    plain, upload = bench.server.posts()
    assert text_of(plain).replace("\u200b", "") == "agent: a &lt;b&gt; &lt;!here&gt;"
    assert upload["files"][0]["content"] == "long " * 1500


async def test_history_has_replies_in_old_threads(bench):
    server = bench.server
    ancient_known, ancient_unknown = server.write("known"), server.write("unknown")
    for _ in range(3100):
        server.store("C1", user="UOTHER", text="chatter")
    old = server.write("old")
    server.write("an old reply", thread=old)
    since = float(server.write("the last one seen").ts)
    for parent in (ancient_known, ancient_unknown, old, None):
        server.write(f"{MENTION} under {parent and parent.raw['text']}", thread=parent)
    server.posted("C1", text="our own", thread_ts=old.ts)
    server.posted("C1", text="our own", thread_ts=server.posted("C1", text="our own")["ts"])

    found = await bench.platform.history(bench.channel, since, [ancient_known.ts, "1.000000"])

    assert sorted(message.text for message in found) == ["under None", "under known", "under old"]
    assert len(server.calls_to("conversations.replies")) == 3  # not the thread that only we have written in


async def test_rereading_shows_edits_and_deletions(bench):
    server = bench.server
    edited, deleted, parent = (server.write(text) for text in ("edited", "deleted", "parent"))
    reply = server.write("reply", thread=parent)
    await server.edit(edited, "changed", deliver=False)
    for said in (deleted, parent):
        await server.delete(said, deliver=False)

    wanted = {edited.ts: None, deleted.ts: None, parent.ts: None, reply.ts: parent.ts, "2.000000": "1.000000"}
    present = await bench.platform.reread(bench.channel, wanted)

    assert {key: message.text for key, message in present.items()} == {edited.ts: "changed", reply.ts: "reply"}
