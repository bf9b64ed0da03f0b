"""What operating the relay needs a real process or socket for. The rest is tested in tests/hub."""

import asyncio
import re
from pathlib import Path

import pytest

from tests.e2e.test_crashes import disk_full
from tests.support.checkout import CHECKOUT
from tests.support.loopback import until


async def test_a_lost_connection_shows_in_readiness_and_the_metrics(rig):
    await rig.serve()
    assert (await rig.console.request("/readyz")).status == 200

    rig.slack.refuse_handshakes = 10**6
    rig.slack.drop_sockets()
    await rig.service.says("not connected to Slack")

    assert [(await rig.console.request(path, headers={})).status for path in ("/healthz", "/readyz")] == [200, 503]
    metrics = await rig.console.metrics()
    assert (metrics["relay_reconnects_total slack"], metrics["relay_connected slack"]) == (1, 0)


async def test_every_metric_that_an_alert_names_exists_from_the_start(rig):
    await rig.serve()
    alerted_on = set(re.findall(r"relay_\w+", (CHECKOUT / "deploy" / "alerts.yml").read_text()))
    assert alerted_on <= {name.split()[0] for name in await rig.console.metrics()}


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
    assert "Stop it before you restore" in (await rig.run("restore", file, "--force")).err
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


async def test_the_version_and_shell_completion(rig):
    assert re.fullmatch(r"relay \d+\.\d+\.\d+\n", await rig.relay("--version"))
    rig.env |= {"_RELAY_COMPLETE": "complete_bash", "COMP_WORDS": "relay service un", "COMP_CWORD": "2"}
    assert await rig.relay() == "uninstall\n"


async def test_readiness_fails_while_nothing_can_be_stored(rig):
    await rig.start()
    with disk_full(rig):
        assert (await rig.console.request("/readyz")).status == 503
    assert (await rig.console.request("/readyz")).status == 200
