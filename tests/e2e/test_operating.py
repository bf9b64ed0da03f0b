"""Health, metrics, backups and retention."""

import asyncio
import contextlib
import re
import shutil
import sqlite3
from pathlib import Path

import pytest
from prometheus_client.parser import text_string_to_metric_families

from relay.config.state_folder import StateFolder
from tests.e2e.test_crashes import disk_full
from tests.support.checkout import CHECKOUT
from tests.support.loopback import until
from tests.support.model import Refuse, shell


async def test_health_needs_no_token_and_metrics_one_that_is_good_for_nothing_else(rig):
    await rig.start()
    scraper = {"Authorization": f"Bearer {(rig.state / 'metrics-token').read_text()}"}

    async def status(path, headers):
        return (await rig.console.request(path, headers=headers)).status

    async def metrics():
        text = (await rig.console.request("/metrics", headers=scraper)).body
        samples = (sample for family in text_string_to_metric_families(text) for sample in family.samples)
        return {" ".join([each.name, *each.labels.values()]): each.value for each in samples}

    rig.model.on("broken", Refuse(400))
    for text in ("fine", "broken"):
        await (await rig.slack.mention(text)).reply()
    await rig.slack.slash("pause")
    await rig.slack.mention("waiting")
    assert [await status(path, {}) for path in ("/healthz", "/readyz", "/metrics")] == [200, 200, 401]
    assert await status("/api/controls", scraper) == 401

    rig.slack.refuse_handshakes = 10**6
    rig.slack.drop_sockets()
    await until(lambda: "not connected to Slack" in rig.service.log)
    assert [await status(path, {}) for path in ("/healthz", "/readyz")] == [200, 503]
    now = await metrics()
    ones = ["commands queued", "turns_total completed", "turns_total failed", "reconnects_total slack"]
    assert [now[f"relay_{name}"] for name in (*ones, "connected slack", "wait_seconds_count")] == [1, 1, 1, 1, 0, 2]
    assert now["relay_queue_age_seconds"] > 0
    alerted_on = set(re.findall(r"relay_\w+", (CHECKOUT / "deploy" / "alerts.yml").read_text()))
    assert alerted_on <= {name.split()[0] for name in now}


@pytest.mark.slow
async def test_a_backup_taken_under_load_is_restored_with_its_work_held(rig):
    await rig.start()
    chat, file = rig.slack, rig.root / "backup.db"
    gate = rig.model.hold("running")
    running = await chat.mention("running")
    await gate.reached.wait()
    with_file = await chat.mention("with a file", **chat.with_files(**{"notes.txt": b"kept"}))
    await until(lambda: rig.query("SELECT 1 FROM content"))
    backing_up = asyncio.create_task(rig.relay("backup", file))
    while not backing_up.done():
        await chat.say("chatter")
    await backing_up
    gate.open()
    await (await chat.mention("after the backup")).reply("echo:")

    assert "add --force" in (await rig.run("backup", file)).err
    assert "is using" in (await rig.run("restore", file, "--force")).err
    await rig.service.stop()
    assert "With --force" in (await rig.run("restore", file)).err
    (cut := rig.root / "cut.db").write_bytes(file.read_bytes()[:20_000])
    for bad in (cut, rig.config_file, rig.root / "absent"):
        assert "not a whole backup" in (await rig.run("restore", bad, "--force")).err
    assert "2 unfinished commands" in await rig.relay("restore", file, "--force")
    await rig.serve()

    offer = await with_file.post_with("restored from a backup")
    await running.reply("restored from a backup")
    await until(lambda: "caught up" in rig.service.log)
    await rig.settled()
    assert (rig.states(), len(rig.prompts())) == (["uncertain", "held"], 3)
    assert rig.query("PRAGMA journal_mode") == [("wal",)] and list(rig.state.glob("relay.db.replaced-*"))
    await chat.click(offer, "Run")
    await until(lambda: len(rig.prompts()) == 4)
    assert Path(rig.prompts()[-1].rpartition("Attached: ")[2]).read_text() == "kept"
    later = await (await chat.mention("next")).post_with("echo:")
    assert chat.label_of(later) == "codex · #4"  # #3 came after the backup


@pytest.mark.slow
async def test_old_texts_go_but_unfinished_work_stays_and_nothing_runs_again(rig):
    await rig.start()
    await rig.attach(channel="room:dev", reference=rig.reference)
    chat = rig.slack
    rig.model.on("forgettable", shell("echo forgettable"))
    rig.model.on("broken", Refuse(400))
    done = await chat.mention("forgettable")
    await (await chat.mention("broken, forgettable")).reply()
    await rig.console.ask("forgettable too")
    await chat.slash("pause")
    await chat.mention("still waiting")
    await rig.service.stop()
    rig.write_rows("UPDATE channel SET cursor = cursor + 7200", [()])  # as if it had served for two more hours
    rig.env["CLOCK_AHEAD"], chat.clock_ahead = "7200", 7200
    rig.configure(retention={"text": "1ms", "records": "1ms"})

    await rig.serve()
    await until(lambda: rig.query("SELECT count(*) FROM receipt") == [(1,)])
    await until(lambda: rig.query("SELECT text FROM roommessage") == [("This has expired.",)])
    await chat.acked(chat.redeliver(done.envelope))

    with contextlib.closing(sqlite3.connect(rig.state / "relay.db")) as database:
        assert [line for line in database.iterdump() if "forgettable" in line] == []
    assert rig.query("SELECT text FROM command WHERE NOT expired") == [("still waiting",)]
    assert "text has been deleted" in await chat.slash("retry 2")
    assert len(rig.states()) == 4


async def test_the_version_and_shell_completion(rig):
    assert re.fullmatch(r"relay \d+\.\d+\.\d+\n", await rig.relay("--version"))
    rig.env |= {"_RELAY_COMPLETE": "complete_bash", "COMP_WORDS": "relay service un", "COMP_CWORD": "2"}
    assert await rig.relay() == "uninstall\n"


async def test_readiness_fails_while_nothing_can_be_stored(rig):
    await rig.start()
    with disk_full(rig):
        assert (await rig.console.request("/readyz")).status == 503
    assert (await rig.console.request("/readyz")).status == 200


async def test_a_command_does_not_migrate_the_database_under_an_older_service(rig):
    rig.state.mkdir(parents=True)
    shutil.copyfile(CHECKOUT / "tests" / "releases" / "0.1.0.db", rig.state / "relay.db")
    with StateFolder(rig.state).listening(lambda: None):  # as a running relay of any release does
        refused = await rig.run("status")
    assert (refused.status, "Restart it first" in refused.err) == (1, True)
    assert rig.query("SELECT * FROM alembic_version") == [("0009",)]
    await rig.relay("status")
