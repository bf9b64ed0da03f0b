"""The protocol over HTTP, as a client that is not ours would speak it."""

import asyncio
import io
import json

import aiohttp
import pytest
from aiohttp import web

from tests.support.loopback import LoopbackServer, until
from tests.support.team import Hub, Laptop

POLL = {"bridge": "ann", "holder": "h", "life": "l", "number": 1, "first": True, "at_once": True}


@pytest.mark.parametrize("database", ["sqlite", pytest.param("postgres", marks=pytest.mark.slow)])
async def test_a_token_reaches_only_its_own_work_and_a_bad_call_changes_nothing(rig, request, database):
    if database == "postgres":
        rig.configure(database_url=request.getfixturevalue("postgres").new_database())
    hub = Hub(rig)
    rig.state, ann, bob = hub.state, await hub.token("ann"), await hub.token("bob")
    await hub.relay(
        "attach", "slack:C1", "--bridge", "ann", "--runtime", "codex", "--session", "s", "--owner", "UOWNER"
    )
    await hub.serve()
    await rig.slack.mention("work", **rig.slack.with_files(**{"a.txt": b"private"}))
    await until(
        lambda: rig.query(
            "SELECT 1 FROM command JOIN command_context ON command_id = id WHERE NOT fetching AND gate IS NULL"
        )
    )

    async def call(token, name, body=None, method="POST", version="2"):
        headers = {"Authorization": f"Bearer {token}", "Relay-Protocol": version}
        data = io.BytesIO(body if isinstance(body, bytes) else json.dumps(body).encode())
        async with aiohttp.request(method, f"{hub.url}/bridge/{name}", data=data, headers=headers) as response:
            assert response.headers["Relay-Protocol"] == "2"
            value = await response.json() if response.content_type == "application/json" else await response.read()
            return value if response.ok else (response.status, value["code"])

    assert (await call(bob, "poll", POLL))["assignments"] == []
    (assignment,) = (await call(ann, "poll", POLL))["assignments"]
    lease, file = assignment["lease"], f"files/{assignment['order']['files'][0]['id']}"
    start = {"lease": lease, "directory": "/project", "permissions": "read"}
    result = {"lease": lease, "event": {"kind": "finished", "status": "completed", "answer": "Done."}}
    assert "work" in await call(ann, "start", start)
    held = POLL | {"number": 3, "first": False, "working": [lease]}
    await call(ann, "poll", held)
    await rig.slack.mention("/diff")
    (diff,) = (await call(ann, "poll", held))["directives"]
    await until(lambda: not rig.query("SELECT 1 FROM post WHERE state = 'pending'"))
    before = [rig.query(f"SELECT count(*) FROM {table}") for table in ("audit", "post", "file", "bridge_call")]

    missing, malformed = (404, "not_found"), (400, "malformed")
    for expected, *arguments in [
        ((401, "bad_token"), "relay_wrong", "poll", POLL),
        ((401, "bad_token"), hub.process.url.partition("=")[2], "poll", POLL),
        ((426, "protocol_mismatch"), ann, "poll", POLL, "POST", "1"),
        (malformed, ann, "poll", POLL, "POST", ""),
        (missing, bob, "start", start),
        (missing, bob, "report", result),
        (missing, bob, "finish_call", {"call": diff["id"], "outcome": "done", "text": "forged"}),
        (missing, bob, file, None, "GET"),
        (missing, bob, "detach", {"channel": "slack:C1"}),
        (missing, bob, "attach", {"runtime": "codex", "channel": "slack:C2", "info": start | {"reference": "r"}}),
        (missing, ann, "report", result | {"lease": {"session": 99, "fence": 1}}),
        (missing, ann, "nothing"),
        (malformed, ann, "report", b"{"),
        (malformed, ann, "report", result | {"event": {"kind": "approved"}}),
        (malformed, ann, "report", result | {"lease": {"session": 10**30, "fence": 1}}),
        (malformed, ann, "report", result | {"activity": {"files_changed": 10**30}}),
        ((413, "too_large"), ann, "report", b" " * (8 * 2**20 + 1)),
        ((413, "too_large"), ann, "files/big?name=big", b" " * (20 * 2**20 + 1), "PUT"),
        ((409, "bridge_in_use"), ann, "poll", POLL | {"holder": "another", "life": "another"}),
        (
            {"assignments": [], "directives": [], "ended": [], "directories": None, "is_complete": False},
            ann,
            "poll",
            POLL | {"number": 2, "first": False},
        ),
    ]:
        assert await call(*arguments) == expected, arguments[1:2]
    assert before == [rig.query(f"SELECT count(*) FROM {table}") for table in ("audit", "post", "file", "bridge_call")]
    assert (rig.states(), await call(ann, file, None, "GET")) == (["running"], b"private")
    async with aiohttp.request("GET", f"{hub.url}/api/overview", headers={"Authorization": f"Bearer {ann}"}) as page:
        assert page.status == 401

    assert [await call(ann, "report", result), await call(ann, "report", result)] == [True, True]
    await call(ann, "finish_call", {"call": diff["id"], "outcome": "done"})
    await rig.settled()
    assert [rig.slack.text_of(post) for post in rig.slack.posts()].count("Done.") == 1
    if database == "sqlite":
        async with asyncio.timeout(60):
            while (429, "too_frequent") not in await asyncio.gather(*(call(bob, "nothing") for _ in range(50))):
                pass
        assert (await call(ann, "hello"))["name"] == "ann"


@pytest.mark.parametrize(("version", "older"), [("3", "bridge"), ("1", "hub")])
async def test_a_mismatch_says_which_to_upgrade(rig, version, older):
    async def answer(request):
        return web.json_response({}, status=426, headers={"Relay-Protocol": version})

    other = LoopbackServer()
    other.app.router.add_post("/bridge/poll", answer)
    async with other:
        ran = await Laptop(rig, "ann", "token", other.url, desk=rig.codex).run("bridge")
    assert (ran.status, f"Upgrade Agent Relay on the {older}." in ran.err) == (1, True)
