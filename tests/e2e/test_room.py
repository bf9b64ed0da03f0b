"""The page's server, `relay post` and `relay chat`, as processes."""

import asyncio
import stat
from asyncio.subprocess import PIPE

import aiohttp
import pytest

from relay.web.page_api import attach as attach_routes
from relay.web.page_api import console as console_routes
from relay.web.page_api import rooms as room_routes
from tests.support.loopback import until
from tests.support.model import Refuse, say
from tests.support.rig import RELAY


@pytest.fixture
def console(rig):
    rig.use()
    return rig.console


async def test_nothing_is_served_without_the_token_or_to_another_site(rig, console):
    rig.env["PATH"] = "/nonexistent"
    rig.configure(web={"port": 0, "public_url": "https://relay.example.org"})
    service = await rig.launch()
    await until(lambda: "https://relay.example.org/?token=" in service.log)
    port, token = service.log.partition("port=")[2].split()[0], (rig.state / "web-token").read_text()
    service.log += f"\nhttp://127.0.0.1:{port}/?token={token}\n"  # which the console goes by
    bearer = {"Authorization": f"Bearer {token}"}

    paths = ["/api/sign-in", "/api/sign-out", "/missing", f"/api/overview?token={token}"]
    for path in paths + [route.path for route in (*room_routes.routes, *console_routes.routes, *attach_routes.routes)]:
        for body in (None, {}):
            assert (await console.request(path, body, {"Authorization": "Bearer wrong"})).status == 401, path
    for headers, status in [
        ({"Host": f"evil.example:{port}"}, 403),
        ({"Host": f"localhost@evil.example:{port}"}, 403),
        ({"Origin": "http://evil.example"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
        ({"Origin": f"http://localhost:{port}", "Host": f"localhost:{port}"}, 200),
        ({"Origin": "https://relay.example.org", "Host": "relay.example.org"}, 200),
    ]:
        assert (await console.request("/api/overview", None, bearer | headers)).status == status, headers

    page = await console.request(f"/?token={token}", None, {})
    assert not page.cookies
    for answer in (page, await console.request("/api/overview", None, {"Cookie": f"relay_{port}={token}"})):
        assert "default-src 'none'" in answer.headers["Content-Security-Policy"]
        assert (answer.headers["X-Content-Type-Options"], answer.headers["Referrer-Policy"]) == (
            "nosniff",
            "no-referrer",
        )
    assert (page.status, answer.status) == (200, 401) and stat.S_IMODE(
        (rig.state / "web-token").stat().st_mode
    ) == 0o600
    assert "Install Codex" in (await console.call("sessions"))["missing"]["codex"]

    async with aiohttp.ClientSession(headers=bearer) as http, http.ws_connect(console.base / "api/live") as socket:
        await socket.receive()
        fresh = (await rig.relay("url", "--rotate")).strip().rpartition("=")[2]
        assert (await socket.receive()).data == room_routes.SIGNED_OUT
    assert (await console.request("/api/controls")).status == 401
    assert (await console.request("/api/controls", None, {"Authorization": f"Bearer {fresh}"})).status == 200


async def test_under_systemd_the_token_stays_out_of_the_log(rig, console):
    rig.env["INVOCATION_ID"] = "1"
    service = await rig.launch()
    await until(lambda: "`relay url` prints" in service.log)
    url = (await rig.relay("url")).strip()
    address, _, token = url.partition("/?token=")
    async with aiohttp.request(
        "GET", f"{address}/api/controls", headers={"Authorization": f"Bearer {token}"}
    ) as answer:
        assert answer.status == 200
    assert token not in service.log


async def test_a_session_can_be_started_in_a_directory_and_other_platforms_are_managed(rig):
    console = rig.console
    await rig.serve()
    start = {"runtime": "codex", "directory": str(rig.project)}
    for wrong in ({"directory": "relative"}, {"directory": "/\x00"}, {"channel": "slack:#dev"}, {"runtime": "other"}):
        await console.call("bindings", start | wrong, 400)
    assert await console.call(f"directories?path={rig.root}/pro") == [f"{rig.project}/"]
    assert (await console.call("sessions"))["sessions"] == []

    rig.codex.configure(sandbox_mode="danger-full-access", approval_policy="never")
    first = await console.call("bindings", start)
    rig.codex.configure(sandbox_mode="read-only")
    second = await console.call("bindings", start)
    assert (first["channel"], second["channel"]) == ("room:project", "room:project-2")
    assert first["permissions"] == "read files, and write in its directory; no network; anything more needs approval"
    assert second["permissions"].startswith("read files but not change them")
    assert (await console.ask("fresh", "project"))["text"] == "echo: fresh"

    await console.call("bindings", start | {"channel": "slack:#dev", "owner": "UOWNER"})
    await console.call("grants", {"channel": "slack:C1", "person": "UMEMBER", "role": "member"})
    rig.slack.fail("chat.postMessage", "not_in_channel")
    asked = await rig.slack.mention("hello", "UMEMBER")
    await rig.settled()
    overview = await console.call("overview")
    assert overview["bindings"][2]["people"] == {"slack:UOWNER": "owner", "slack:UMEMBER": "member"}
    await console.call("outbox/resend", {"post": overview["undelivered"][0]["id"]})
    assert await asked.reply() == "echo: hello"
    await console.call("controls", {"channel": "slack:C1", "word": "detach"})
    assert len((await console.call("overview"))["bindings"]) == 2


@pytest.mark.slow
async def test_post_serves_scripts(rig, console):
    assert "not running" in (await rig.run("post", "dev", "hello")).err
    await rig.start()
    rig.model.on("broken", Refuse(400))

    assert await rig.relay("post", "dev", "-", "--wait", typed="\ufeffpiped\r\n") == "echo: piped\n"
    assert await rig.relay("post", "room:Dev", "no wait", "--key", "job-1") == ""
    assert await rig.relay("post", "dev", "no wait", "--key", "job-1", "--wait") == "echo: no wait\n"
    failed = await rig.run("post", "dev", "broken", "--wait")
    assert (failed.status, failed.out) == (1, "") and "The turn failed" in failed.err
    assert rig.prompts() == ["piped", "no wait", "broken"]

    await rig.relay("pause", "room:dev")
    waiting = await asyncio.create_subprocess_exec(
        RELAY, "post", "dev", "later", "--wait", env=rig.env, stdout=PIPE, stderr=PIPE
    )
    assert b"paused it" in await waiting.stderr.readline()
    await rig.relay("resume", "room:dev")
    assert await waiting.communicate() == (b"echo: later\n", b"")


@pytest.mark.slow
async def test_chat_is_the_same_seat_and_outlasts_a_restart(rig, console):
    await rig.start()
    rig.model.on("colour", say("\x1b[31mred"))
    await console.ask("earlier")
    chat = await asyncio.create_subprocess_exec(RELAY, "chat", "dev", env=rig.env, stdin=PIPE, stdout=PIPE, stderr=PIPE)
    await chat.stdout.readuntil(b"echo: earlier")

    await rig.service.kill()
    chat.stdin.write(b"one \\\ntwo\n")
    await rig.serve()
    await chat.stdout.readuntil(b"echo: two")
    out, _ = await chat.communicate(b"colour\n")

    assert (chat.returncode, out.count("\ufffd[31mred".encode())) == (0, 1)
    assert rig.prompts() == ["earlier", "one \ntwo", "colour"]


async def test_the_page_warns_that_a_session_is_shared_with_another_channel(rig, console):
    await rig.start()
    attached = await console.call("bindings", {"runtime": "codex", "session": rig.reference})
    assert "This session is also attached to room:dev: they share its history." in attached["warning"]
