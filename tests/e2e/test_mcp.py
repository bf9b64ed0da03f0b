"""The API's tools, with the official client and with the real agents."""

import asyncio
import json
import re
import sys

import pytest

from relay.api.base import OPERATIONS
from runtimes.testing.steps import Gate, call, say
from tests.support.api import caller
from tests.support.loopback import until

pytestmark = pytest.mark.slow


def connect(rig, transport, env):
    import httpx2
    from mcp import Client, StdioServerParameters
    from mcp.client.streamable_http import streamable_http_client

    if transport == "stdio":
        env = {"HOME": rig.env["HOME"]} | env
        return Client(StdioServerParameters(command=sys.executable, args=["-P", "-m", "relay", "mcp"], env=env))
    headers = {"Authorization": f"Bearer {env['RELAY_TOKEN']}"}
    http = httpx2.AsyncClient(headers=headers, trust_env=False, timeout=60)  # `jobs.wait` takes up to 50 s
    return Client(streamable_http_client(f"{env['RELAY_HUB']}/mcp", http_client=http))


@pytest.mark.parametrize("transport", ["stdio", "http"])
async def test_the_official_client_has_every_operation_with_the_same_keys_as_http(rig, transport):
    await rig.start("--handoffs")
    ci, fields = await caller(rig), {"channel": "slack:C1", "text": "from MCP"}

    async with connect(rig, transport, ci.env) as client:

        async def code_of(name, /, **arguments):
            refused = await client.call_tool(name, arguments)
            return refused.is_error and json.loads(refused.content[0].text)["code"]

        tools = (await client.list_tools()).tools
        assert [tool.title for tool in tools if re.fullmatch(r"[a-z0-9_]{1,40}", tool.name)] == list(OPERATIONS)
        sent = (await client.call_tool("messages_publish_v1", fields | {"idempotency_key": "k"})).structured_content
        assert (await ci.http("POST", "/api/v1/messages", {"Idempotency-Key": "k"}, json=fields))[1] == sent
        assert await code_of("messages.publish.v1", **fields | {"text": "other"}, idempotency_key="k") == "id_conflict"
        assert [await code_of("messages_publish_v1", **fields), await code_of("approve")] == ["malformed", "not_found"]
        assert not await code_of("files_upload_v1", name="a.bin", data="+/8=", idempotency_key="f")
        assert rig.query("SELECT data FROM content") == [(b"\xfb\xff",)]
        assert not await code_of("jobs_start_v1", channel="slack:C1", prompt="work", idempotency_key="j")
        assert (await client.call_tool("jobs_wait_v1", {"job": 1})).structured_content["result"][
            "answer"
        ] == "echo: work"
        await rig.slack.slash("pause")
        assert "`/resume`" in (await client.call_tool("health", {})).structured_content["problems"][0]["fix"]

    assert (await ci.http("POST", "/mcp", {"Origin": "http://example.org"}))[0] == 403


async def test_health_says_how_to_mend_a_stopped_hub_and_a_revoked_token(rig):
    ci = await caller(rig)

    async with connect(rig, "stdio", {"RELAY_TOKEN": ci.token}) as client:

        async def fixes():
            return [each["fix"] for each in (await client.call_tool("health", {})).structured_content["problems"]]

        assert "relay serve" in (await fixes())[0]
        await rig.serve()
        assert await fixes() == []
        await rig.relay("token", "revoke", "ci")
        assert "revoked" in (await fixes())[0]


async def test_claude_starts_a_job_on_codex_is_killed_and_a_new_one_collects_the_result(rig):
    codex, claude = rig.install("codex", "claude")
    await rig.start("--handoffs", reference=await codex.exec("hello"))
    (token_file := rig.root / "token").write_bytes(
        b"\xef\xbb\xbf" + (await caller(rig, "desk")).token.encode() + b"\r\n"
    )
    for _ in range(2):
        await rig.relay("mcp", "install", "claude", "--write", "--token-file", str(token_file))
    claude.configure(permissions={"allow": ["mcp__agent-relay"], "defaultMode": "default"})
    working, tool = rig.model.hold("count the herons", say("Seven herons.")), "mcp__agent-relay__jobs_%s_v1"
    start = call(tool % "start", channel="slack:C1", prompt="count the herons", idempotency_key="herons")
    rig.model.on("delegate", start, started := Gate())

    first = await asyncio.create_subprocess_exec(
        claude.program, "-p", "delegate", cwd=rig.project, env=claude.env, stdin=-3
    )
    await asyncio.gather(started.reached.wait(), working.reached.wait())
    (told,) = [each for each in rig.model.requests if not each.opens_turn]
    first.kill()
    await first.wait()
    working.open()
    rig.model.on(
        "collect", call(tool % "wait", job=int(re.search(r'"id\W+(\d+)', told.tool_output)[1])), say("Got it.")
    )
    await claude.exec("collect")

    assert ("Seven herons." in rig.model.requests[-1].tool_output, rig.states()) == (True, ["completed"])
    assert tool % "follow_up" in json.dumps(told.body)


async def test_codex_under_the_relay_publishes_through_mcp_with_its_own_token(rig):
    assert 'env_vars = ["RELAY_TOKEN"' in await rig.relay("mcp", "install", "codex")
    reference = await rig.codex.session_that_asks()
    await rig.relay("mcp", "install", "--write")
    await rig.start("--api-token", reference=reference)
    publish = call("messages_publish_v1", "mcp__agent_relay", channel="slack:C1", text="Half way.", idempotency_key="k")
    search = {"type": "tool_search_call", "call_id": "s", "execution": "client", "arguments": {"query": "post"}}

    def search_until_it_has_started(request):
        said = json.dumps(request.body["input"])
        return say("Done.") if "Half way." in said else publish if "messages_publish_v1" in said else search

    rig.model.override = search_until_it_has_started

    asked = await rig.slack.mention("report")
    await rig.slack.click(await asked.post_with("to use an MCP server"), "Allow once")

    await asked.reply("Done.")
    await until(
        lambda: (
            ("codex", "Half way.")
            in [(rig.slack.label_of(each), rig.slack.text_of(each)) for each in rig.slack.posts()]
        )
    )
    assert not [
        file
        for file in rig.codex.home.glob(".codex/**/*")
        if file.is_file() and re.search(rb"relay_[0-9a-f]{48}", file.read_bytes())
    ]
