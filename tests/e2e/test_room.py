import asyncio
import stat
import time
from asyncio.subprocess import PIPE

import aiohttp
import pytest

from relay.common import redact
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


async def test_a_browsers_credential_cannot_make_another_and_is_revoked_alone(rig, console):
    await rig.serve()
    first, second = [{"Authorization": f"Bearer {(await console.call('sign-in', {}))['credential']}"} for _ in "ab"]
    assert (await console.request("/api/sign-in", {}, first)).status == 403

    await rig.relay("devices", "revoke", (await rig.json("devices"))[0]["id"])
    assert [(await console.request("/api/controls", None, each)).status for each in (first, second)] == [401, 200]
    assert "No browser has the id" in (await rig.run("devices", "revoke", "../web-token")).err
    await rig.relay("url", "--rotate")
    assert (await console.request("/api/controls", None, second)).status == 401


async def test_a_token_that_browsers_held_as_a_cookie_is_replaced_once(rig, console):
    rig.state.mkdir(parents=True)
    (rig.state / "web-token").write_text("sent-to-every-port-by-an-earlier-release")
    await rig.serve()
    assert "earlier-release" not in rig.service.url
    assert (await rig.relay("url")).strip() == rig.service.url


async def test_sending_is_idempotent_and_bad_input_is_refused(rig, console):
    await rig.start()
    rig.model.on("token", say(f"It is {console.token}, in {rig.reference}."))
    rig.model.on("huge", say("word " * 30_000))

    sent = await asyncio.gather(*(console.send("once", key="same") for _ in range(5)))
    assert {each["id"] for each in sent} == {1}
    await console.send("other", key="same", status=409)
    assert "No agent is attached" in (await console.send("hello", room="nowhere", status=422))["error"]
    for fields in ({"text": " "}, {"text": "x" * 100_001}, {"text": "x", "thread": 99}, {"text": "x", "thread": 2**70}):
        await console.send(**fields, status=400)
    for data, status in ((b"{", 400), (b'"\\ud800"', 400), (b"x" * (2**20 + 1), 413)):
        assert (await console.request("/api/rooms/dev/messages", data=data)).status == status

    answer = await console.ask("the token?", thread=1)
    assert answer == {"state": "completed", "text": f"It is [secret], in [session].\n\n{redact.NOTE}"}
    assert (await console.ask("/agent status"))["text"].startswith("codex in `project`: Idle")
    assert (await console.ask("/retry 99"))["state"] == "refused"
    await console.ask("huge")
    *_, file = (await console.call("rooms/dev/messages"))["messages"]
    assert (await console.request(f"/api/rooms/dev/messages/{file['id']}/text")).body == "word " * 30_000
    assert rig.prompts() == ["once", "the token?", "huge"]


async def test_a_message_stored_just_before_a_crash_runs_and_updates_resume_from_a_cursor(rig, console):
    await rig.attach()
    row = "INSERT INTO roommessage VALUES (NULL, 'room:dev', ?, NULL, ?, '', ?, 0, '[]', ?, ?, '[]')"
    rig.write_rows(row, [(f"k{n}", "", f"old {n}", time.time() - 3600, n) for n in range(1, 451)])
    rig.write_rows(row, [("seat-k", "room:operator", "never reached intake", time.time(), 451)])
    await rig.serve()

    heard = []
    bearer = {"Authorization": f"Bearer {console.token}"}
    async with (
        aiohttp.ClientSession(headers=bearer) as http,
        http.ws_connect(f"{console.base}/api/live?cursor=3") as live,
    ):
        while "echo: never reached intake" not in heard:
            update = await live.receive_json(timeout=30)
            heard += [message["text"] for message in update["messages"]]
    assert heard[:447] == [f"old {n}" for n in range(4, 451)]
    assert update["rooms"][0]["unread"] == 451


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
