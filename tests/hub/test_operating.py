"""Health, metrics, retention and upgrading."""

import contextlib
import shutil
import sqlite3
import subprocess

import pytest

from relay.config.state_folder import StateFolder
from runtimes.base import Step
from tests.support.checkout import CHECKOUT
from tests.support.in_process.agent import failure
from tests.support.loopback import until


async def complete_one_fail_one_and_queue_one(rig):
    """Send three messages, and return the first."""
    rig.agent.on("fine", Step("$ echo forgettable"))
    rig.agent.on("broken", failure())
    done = await rig.chat.mention("fine, forgettable")
    await rig.chat.mention("broken, forgettable")
    await rig.settled()
    await rig.chat.slash("pause")
    await rig.chat.mention("still waiting")
    return done


async def test_health_needs_no_token_and_metrics_do(rig):
    await rig.serve()

    answers = [await rig.console.request(path, headers={}) for path in ("/healthz", "/readyz", "/metrics")]

    assert [answer.status for answer in answers] == [200, 200, 401]


async def test_the_metrics_token_is_good_for_nothing_else(rig):
    await rig.serve()
    scraper = {"Authorization": f"Bearer {(rig.state / 'metrics-token').read_text()}"}

    answers = [await rig.console.request(path, headers=scraper) for path in ("/metrics", "/api/controls")]

    assert [answer.status for answer in answers] == [200, 401]


async def test_the_metrics_count_turns_and_waiting_messages(rig):
    await rig.start()
    before = await rig.console.metrics()  # The counters belong to the process, so earlier tests have added to them.

    await complete_one_fail_one_and_queue_one(rig)

    after = await rig.console.metrics()
    names = ("commands queued", "turns_total completed", "turns_total failed", "wait_seconds_count")
    assert [after[f"relay_{name}"] - before[f"relay_{name}"] for name in names] == [1, 1, 1, 2]
    assert after["relay_queue_age_seconds"] > 0


async def test_old_texts_go_but_unfinished_work_stays_and_nothing_runs_again(rig, chat):
    await rig.start()
    done = await complete_one_fail_one_and_queue_one(rig)
    await rig.attach(channel="room:dev")
    await rig.console.ask("forgettable too")
    await rig.service.stop()
    rig.write_rows("UPDATE channel SET cursor = cursor + 7200", [()])  # as if it had served for two more hours
    rig.skip(7200)
    rig.configure(retention={"text": "1ms", "records": "1ms"})

    await rig.serve()
    await until(lambda: rig.query("SELECT count(*) FROM receipt") == [(1,)])
    await until(lambda: rig.query("SELECT text FROM roommessage") == [("This has expired.",)])
    await chat.deliver(done, redelivered=True)

    with contextlib.closing(sqlite3.connect(rig.state / "relay.db")) as database:
        assert [line for line in database.iterdump() if "forgettable" in line] == []
    assert rig.query("SELECT text FROM command WHERE NOT expired") == [("still waiting",)]
    assert "text has been deleted" in await chat.slash("retry 2")
    assert len(rig.states()) == 4


async def test_a_command_does_not_migrate_the_database_under_an_older_service(rig):
    shutil.copyfile(CHECKOUT / "tests" / "releases" / "0.1.0.db", rig.state / "relay.db")

    with StateFolder(rig.state).listening(lambda: None):  # as a running relay of any release does
        refused = await rig.run("status")

    assert (refused.status, "Restart it first" in refused.err) == (1, True)
    assert rig.query("SELECT * FROM alembic_version") == [("0009",)]
    await rig.relay("status")


@pytest.mark.parametrize("command", [["reload"], ["stop", "--agents"]])
async def test_an_older_service_gets_no_signal_that_would_kill_it(rig, command):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as older, StateFolder(rig.state).listening(lambda: None):
        (rig.state / "serve.pid").write_text(str(older.pid))  # Like 0.1.0, it has no handler for the signal.
        refused = await rig.run("service", *command)

    assert (refused.status, "Restart it first" in refused.err, older.returncode) == (1, True, 0)


async def test_what_the_second_release_stored_is_in_force(rig, chat):
    shutil.copyfile(CHECKOUT / "tests" / "releases" / "0.2.0.db", rig.state / "relay.db")

    await rig.serve()

    assert "still waiting" in await chat.slash("queue")
    assert "run the tests" in await chat.slash("schedule")
    assert "1,000,000 tokens" in await chat.slash("budget")
    assert "find out why the build failed" in await chat.slash("trigger")
    assert "where is the pelican?" in await rig.console.texts()
