"""A hub and its standby on a real PostgreSQL server."""

import asyncio
import signal

import aiohttp
import pytest

from runtimes.testing.steps import say, shell
from tests.support.loopback import Link, until
from tests.support.team import Hub, Laptop

pytestmark = pytest.mark.slow
TAKE_OVER_SECONDS = 15


async def readiness(*hubs):
    async def of(hub):
        async with aiohttp.request("GET", f"{hub.url}/readyz") as response:
            return response.status

    return [await of(hub) for hub in hubs]


async def test_a_standby_takes_over_with_the_files_and_a_hub_that_loses_its_lock_stops(rig, postgres):
    rig.configure(database_url=(url := postgres.new_database()))
    link = await Link(postgres.port).open()
    first, second = Hub(rig), Hub(rig, "standby", database_url=url.replace(str(postgres.port), str(link.port)))
    laptop = Laptop(
        rig, "ann", await first.token("ann", "--channel", "slack:C1"), first.url, second.url, desk=rig.codex
    )
    await asyncio.gather(first.serve(), laptop.serve(), rig.codex.exec("hello"))
    await (await second.launch()).says("standing by. Another hub is active")
    await laptop.relay("attach", "slack:C1", "--last", "--owner", "UOWNER")
    assert (await readiness(first, second), len(rig.slack.sockets)) == ([200, 503], 1)
    assert "ok    service: standing by" in await second.relay("doctor")
    assert "has been reloaded" in await second.relay("service", "reload")

    await second.relay("pause")  # which reaches the active hub through the database alone
    await until(lambda: "Paused by" in str(rig.slack.posts()))
    rig.model.on("read", shell("cat .agent-relay/*/a.txt"), say("I have read it."))
    with_file = await rig.slack.mention("read this", **rig.slack.with_files(**{"a.txt": b"kept in the database"}))
    await until(lambda: rig.query("SELECT 1 FROM content"))
    await first.process.kill()
    missed = rig.slack.write(f"{rig.slack.MENTION} written in the gap")
    await asyncio.wait_for(second.is_active(), TAKE_OVER_SECONDS)
    await rig.slack.slash("resume")
    await with_file.reply("I have read it.")
    await missed.reply("echo: written in the gap")
    assert "kept in the database" in rig.model.requests[-2].tool_output

    await (await first.launch()).says("standing by")
    link.silence()
    await asyncio.wait_for(first.is_active(), TAKE_OVER_SECONDS)
    assert "has lost its lock" in second.process.log
    assert (await readiness(first, second), len(rig.slack.sockets)) == ([200, 503], 1)
    link.mend()

    first.process.process.send_signal(signal.SIGSTOP)
    await asyncio.wait_for(second.is_active(times=2), TAKE_OVER_SECONDS)
    first.process.process.send_signal(signal.SIGCONT)
    await first.process.says("has lost its lock")
    await until(lambda: len(rig.slack.sockets) == 1)
    await (await rig.slack.mention("still there?")).reply("echo: still there?", timeout=60)
    assert [each.partition("\n")[0] for each in rig.prompts()] == ["read this", "written in the gap", "still there?"]
    assert [await hub.process.stop() for hub in (first, second)] == [0, 0]
    link.close()


async def test_an_installation_moves_to_postgres_and_is_backed_up_and_restored_there(rig, postgres):
    await rig.start()
    await (await rig.slack.mention("before the move ☃")).reply("echo:")
    await rig.slack.slash("pause")
    waiting = await rig.slack.mention("with a file", **rig.slack.with_files(**{"a.bin": bytes(range(256))}))
    await until(lambda: rig.query("SELECT 1 FROM content"))
    rig.configure(database_url=(url := postgres.new_database()))
    assert "Another `relay serve`" in (await rig.run("db", "copy")).err
    await rig.service.stop()
    kept = (rig.state / "relay.db").read_bytes()

    assert "read each back unchanged" in await rig.relay("db", "copy")
    (rig.state / "relay.db").write_bytes(kept)
    assert "already holds an installation" in (await rig.run("db", "copy")).err
    assert "pg_dump" in (await rig.run("backup", "file")).err
    postgres.run("pg_dump", "--format=custom", "--file=dump", url)
    await rig.serve()
    assert "Stop every hub" in (await rig.run("db", "restored")).err
    await rig.slack.slash("resume")
    await waiting.reply("echo:")
    assert [file.read_bytes() for file in rig.project.glob(".agent-relay/*/a.bin")] == [bytes(range(256))]
    assert rig.slack.label_of(await (await rig.slack.mention("after")).post_with()) == "codex · #3"
    assert "in 3 turns" in await rig.slack.slash("usage")
    await rig.attach(channel="room:dev", reference=rig.reference)
    assert (await rig.console.ask("in the room"))["text"] == "echo: in the room"
    assert len((await rig.console.call("overview"))["bindings"]) == 2
    assert 'relay_commands{state="queued"} 0' in (await rig.console.request("/metrics")).body
    await rig.service.stop()
    assert "failed" not in rig.service.log

    rig.configure(database_url=(url := postgres.new_database()))
    postgres.run("pg_restore", f"--dbname={url}", "dump")
    assert "1 unfinished command will wait for a person" in await rig.relay("db", "restored")
    rig.configure(database_url=postgres.url("missing").replace("relay@", "relay:hunter22@"))
    refused = await rig.run("status")
    assert (refused.status, '"missing" does not exist' in refused.err, "hunter22" in refused.err) == (1, True, False)
