"""What is particular to Slack, tried with its real client library."""

import asyncio
from dataclasses import replace

import aiohttp
import pytest

from platforms.base import Unreachable, Upload
from platforms.slack import api, connection, other_sockets
from tests.contract.bench import open_bench
from tests.support.chat import Hold
from tests.support.loopback import until
from tests.support.slack import MENTION, text_of


@pytest.fixture
async def bench():
    async with open_bench("slack") as bench:
        yield bench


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


async def test_rejected_formatting_falls_back_to_plain_text_or_a_file(bench):
    bench.server.fail("chat.postMessage", "invalid_blocks", 2, when=lambda arguments: arguments.get("blocks"))
    await bench.platform.post(bench.outgoing("a <b> <!here>"))
    await bench.platform.post(bench.outgoing("long " * 1500))

    plain, upload = bench.server.posts()
    assert text_of(plain).replace("\u200b", "") == "agent: a &lt;b&gt; &lt;!here&gt;"
    assert upload["files"][0]["content"] == "long " * 1500


async def test_history_looks_back_only_so_far_for_threads(bench):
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


@pytest.mark.parametrize("code", ["accesslimited", "org_login_required"])
async def test_a_refusal_that_passes_is_not_final(bench, code):
    bench.server.fail("chat.postMessage", code)
    with pytest.raises(Unreachable, match=code):
        await bench.platform.post(bench.outgoing("answer"))


@pytest.mark.parametrize("reason", ["warning", "refresh_requested"])
async def test_a_socket_that_is_to_be_refreshed_serves_until_slack_closes_it(bench, reason, caplog):
    server, old = bench.server, bench.server.sockets[0][0]
    server.fail("apps.connections.open", opening := Hold())
    await server.ask_to_reconnect(reason)
    await opening.reached.wait()
    assert "said status" in await server.slash("status")

    bench.inbox.storing.clear()
    slow = server.deliver(server.write("slow"))
    opening.released.set()
    await until(lambda: bench.inbox.heard.count("connected") == 2)
    bench.inbox.storing.set()
    await server.acked(slow.envelope)

    await old.close()
    await bench.hear("on the new one")
    assert (server.hellos, len(server.sockets), bench.platform.link.losses) == (2, 1, 0)
    assert (await bench.platform.diagnose(may_connect=False))["sole consumer"] == ""
    assert "WARNING" not in caplog.text


@pytest.mark.parametrize("fault", [500, 429])
async def test_a_successor_that_fails_leaves_the_old_socket_open(bench, fault):
    bench.server.fail("apps.connections.open", fault)
    await bench.server.ask_to_reconnect("warning")
    await until(lambda: bench.inbox.heard.count("connected") == 2)
    assert (len(bench.server.sockets), bench.platform.link.losses) == (2, 0)


async def test_refreshes_in_a_row_are_spaced(bench):
    for hellos in (2, 3):
        await bench.server.ask_to_reconnect()
        await until(lambda hellos=hellos: bench.inbox.heard.count("connected") == hellos)
    *_, earlier, later = bench.server.calls_to("apps.connections.open")
    assert later.at - earlier.at >= 1


async def test_another_relays_socket_is_still_noticed_at_a_refresh(bench):
    server, old = bench.server, bench.server.sockets[0][0]
    server.fail("apps.connections.open", opening := Hold())
    await server.ask_to_reconnect()
    await opening.reached.wait()
    await old.close()
    async with aiohttp.ClientSession() as http, http.ws_connect(server._apps_connections_open({})["url"]):
        opening.released.set()
        await until(lambda: bench.inbox.heard.count("connected") == 2)
    assert "Another program" in (await bench.platform.diagnose(may_connect=False))["sole consumer"]


async def test_a_dead_socket_is_no_second_relay_and_is_made_up_for_until_it_goes(monkeypatch, caplog):
    monkeypatch.setattr(other_sockets, "_CATCH_UP_SECONDS", 0.05)
    async with open_bench("slack") as bench:
        server, heard = bench.server, bench.inbox.heard
        server.dead_sockets = 1
        server.drop_sockets()
        await until(lambda: heard.count("connected") > server.hellos + 2)
        assert (await bench.platform.diagnose(may_connect=False))["sole consumer"] == ""
        assert "another open socket" not in caplog.text

        server.dead_sockets = 0
        await server.ask_to_reconnect()
        await until(lambda: server.hellos == 3)
        await bench.hear("on the new socket")
        catch_ups = heard.count("connected")
        await asyncio.sleep(0.2)  # several intervals, in which nothing may happen
        assert heard.count("connected") == catch_ups


async def test_other_sockets_are_counted_again_without_a_gap(bench, monkeypatch):
    monkeypatch.setattr(connection, "_RECOUNT_SECONDS", 0.05)
    bench.server.dead_sockets = 1
    await bench.server.ask_to_reconnect()
    await until(lambda: bench.server.hellos >= 3)
    assert bench.platform.link.losses == 0


async def test_an_old_socket_that_slack_leaves_open_is_closed(bench, monkeypatch):
    monkeypatch.setattr(connection, "_OVERLAP_SECONDS", 0.1)
    old = bench.server.sockets[0]
    await bench.server.ask_to_reconnect()
    await until(lambda: bench.server.sockets and old not in bench.server.sockets)


async def test_with_too_many_sockets_the_old_one_goes_first(bench):
    bench.server.fail("apps.connections.open", opening := Hold())
    await bench.server.ask_to_reconnect("too_many_websockets")
    await opening.reached.wait()
    await until(lambda: not bench.server.sockets, timeout=10)  # sooner than the held call times out
    opening.released.set()


async def test_an_upload_may_take_longer_than_a_call(monkeypatch):
    monkeypatch.setattr(api, "_TIMEOUT", aiohttp.ClientTimeout(total=1))
    async with open_bench("slack") as bench:
        bench.server.fail(bench.server.UPLOAD, uploading := Hold())
        post = replace(bench.outgoing("here"), upload=Upload("a.txt", b"text"))
        upload = asyncio.create_task(bench.platform.post(post))
        await uploading.reached.wait()
        bench.server.fail(bench.server.POST, posting := Hold())
        with pytest.raises(Unreachable):
            await bench.platform.post(bench.outgoing("later", key="later"))
        for hold in (uploading, posting):
            hold.released.set()
        await upload
        assert {"a.txt": b"text"} in map(bench.server.uploads_of, bench.server.posts())
