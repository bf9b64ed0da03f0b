"""The page's server, `relay post` and `relay chat`, as processes. The page's rules are tested in tests/hub."""

import asyncio
from asyncio.subprocess import PIPE

import aiohttp
import pytest

from runtimes.testing.steps import Refuse, say
from tests.support.loopback import until
from tests.support.rig import RELAY


@pytest.fixture
def console(rig):
    rig.use()
    return rig.console


async def test_the_page_says_how_to_install_a_missing_agent(rig, console):
    rig.env["PATH"] = "/nonexistent"
    await rig.serve()
    assert "Install Codex" in (await console.call("sessions"))["missing"]["codex"]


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


async def test_a_session_that_the_page_starts_gets_no_more_than_the_workspace(rig, console):
    await rig.serve()
    start = {"runtime": "codex", "directory": str(rig.project)}
    assert (await console.call("sessions"))["sessions"] == []

    rig.codex.configure(sandbox_mode="danger-full-access", approval_policy="never")
    first = await console.call("bindings", start)
    rig.codex.configure(sandbox_mode="read-only")
    second = await console.call("bindings", start)
    assert (first["channel"], second["channel"]) == ("room:project", "room:project-2")
    assert first["permissions"] == "read files, and write in its directory; no network; anything more needs approval"
    assert second["permissions"].startswith("read files but not change them")
    assert (await console.ask("fresh", "project"))["text"] == "echo: fresh"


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
    assert b"It was paused by" in await waiting.stderr.readline()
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
