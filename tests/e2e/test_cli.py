"""The CLI as a process: what it refuses, what it leaves untouched, and what it imports."""

import asyncio
import hashlib
import shutil
import socket
import sqlite3
import stat
import subprocess
import sys
from contextlib import closing

import aiohttp
import pytest

from tests.support.rig import RELAY
from tests.support.slack_api import APP_TOKEN, BOT_TOKEN


async def refused(rig, *args, status=1, **options):
    """One clear message, with no traceback and no secret."""
    ran = await rig.run(*args, **options)
    assert ran.status == status, ran
    assert ran.err.startswith("relay: ") and "Traceback" not in ran.err, ran
    assert not any(secret in ran.out + ran.err for secret in (BOT_TOKEN, APP_TOKEN))
    return ran.err


def attach(*options, channel="slack:C1"):
    return ("attach", channel, "--owner", "UOWNER", *options)


def test_help_imports_no_chat_library():
    command = [sys.executable, "-X", "importtime", "-m", "relay", "--help"]
    ran = subprocess.run(command, capture_output=True, text=True, check=True, env={})
    imported = {line.rpartition("|")[2].strip().partition(".")[0] for line in ran.stderr.splitlines()}
    assert "typer" in imported
    assert imported.isdisjoint({"slack_bolt", "slack_sdk", "discord", "aiohttp", "sqlalchemy"})


@pytest.mark.slow
async def test_sessions_are_listed_and_attached_without_being_resumed(rig):
    other = rig.root / "other"
    other.mkdir()
    await rig.codex.exec("an older one")
    here = await rig.codex.exec("fix the \x1b[31m[bold]parser")
    elsewhere = await rig.codex.exec("in another directory", cwd=other)
    rig.tamper()
    rig.configure(admins=["slack:UADMIN"])

    heading, first, second, _ = (await rig.relay("sessions")).splitlines()
    assert heading.split() == ["RUNTIME", "SESSION", "AGE", "DIRECTORY", "FIRST", "PROMPT"]
    assert first.split()[1::2][:2] == [elsewhere, str(other)]
    assert second.endswith("fix the \ufffd[31m[bold]parser")
    assert "3 sessions begin with" in await refused(rig, *attach("--session", here[:2]))

    printed = await rig.relay(*attach("--last", channel="#dev"))
    for expected in (
        "#dev (slack:C1)",
        here,
        "read files but not change them",
        "Owner:      Olive Owner (slack:UOWNER)",
        "Admin:      slack:UADMIN (the bot knows nobody by this id",
    ):
        assert expected in printed
    link = "https://example.slack.com/archives/C2/p1700000000123456?thread_ts=1"
    assert elsewhere in await rig.relay(*attach("--session", elsewhere[:-3], "--runtime", "codex", channel=link))
    assert "also attached to slack:C1" in await rig.relay(*attach("--last", channel="slack:D1"))
    await rig.relay("detach", "slack:D1")
    assert "thread/resume" not in (rig.root / "tamper.log").read_text()

    assert "already attached" in await refused(rig, *attach("--last", "--name", "codex"))
    await rig.relay("detach", "slack:#ops")
    status = await rig.json("status")
    assert [(each["channel"], each["session"], each["state"]) for each in status["bindings"]] == [
        ("slack:C1", here, "Offline")
    ]
    assert "Offline" in await rig.relay("status")


async def test_an_attach_that_codex_or_slack_refuses_changes_nothing(rig):
    doomed = rig.root / "doomed"
    doomed.mkdir()
    good, archived, homeless = [await rig.codex.exec("hello", cwd=cwd) for cwd in (None, None, doomed)]
    shutil.rmtree(doomed)
    async with rig.codex.other_program() as desk:
        await desk.call("thread/archive", threadId=archived)

    cases = [
        (1, "no such session", attach("--session", "00000000-0000-4000-8000-000000000000")),
        (1, "no such session", attach("--session", "not an id")),
        (1, "is archived", attach("--session", archived)),
        (1, f"`{doomed}`, no longer exists", attach("--session", homeless)),
        (1, "Did you mean #dev?", attach("--session", good, channel="slack:#devv")),
        (1, "channel_not_found", attach("--session", good, channel="slack:C404")),
        (2, "not a person's id", ("attach", "slack:C1", "--last", "--owner", "olive")),
    ]
    errors = await asyncio.gather(*(refused(rig, *args, status=status) for status, _, args in cases))
    assert [error for error, (_, words, _) in zip(errors, cases, strict=True) if words not in error] == []
    assert not rig.state.exists()


async def test_a_missing_or_broken_codex_is_named(rig):
    rig.env["PATH"] = "/nonexistent"
    for args in (("sessions",), attach("--last")):
        assert "`codex` was not found. Install Codex" in await refused(rig, *args)
    rig.configure(runtimes={"codex": {"command": ["/bin/sh", "-c", "echo garbage; echo bad install >&2; exit 3"]}})
    assert "status 3, after printing 'garbage', which is not its protocol: bad install" in await refused(
        rig, "sessions"
    )
    assert not rig.state.exists()


async def test_serve_refuses_bad_tokens_a_bad_config_and_a_busy_port_and_changes_nothing(rig):
    for bot, app, words in [
        (BOT_TOKEN, "", "This needs SLACK_APP_TOKEN"),
        (APP_TOKEN, BOT_TOKEN, "are swapped"),
        ("xoxb-revoked-token", APP_TOKEN, "Slack rejected SLACK_BOT_TOKEN (invalid_auth)"),
        (BOT_TOKEN, "xapp-revoked-token", "Slack rejected SLACK_APP_TOKEN (invalid_auth)"),
    ]:
        rig.env |= {"SLACK_BOT_TOKEN": bot, "SLACK_APP_TOKEN": app}
        assert words in await refused(rig, "serve")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        rig.configure(web={"port": taken.getsockname()[1]})
        assert "the port is in use" in await refused(rig, "serve")
    other = rig.root / "other.toml"
    other.write_text("[queue]\nstale_afer = '1h'")
    for args in (("--config", str(other), "serve"), ("serve", "--config", str(other))):
        assert "`queue.stale_afer`. The nearest real key is `queue.stale_after`" in await refused(rig, *args)
    assert not rig.state.exists()


async def test_the_first_attach_creates_a_private_state_folder(rig):
    await rig.relay("attach", "room:dev", "--session", await rig.codex.exec("hello"))
    assert stat.S_IMODE(rig.state.stat().st_mode) == 0o700


async def test_a_second_serve_names_the_first(rig):
    secrets = rig.config_file.with_name("secrets.env")
    secrets.write_text("".join(f"{name}={rig.env.pop(name)}\n" for name in ("SLACK_BOT_TOKEN", "SLACK_APP_TOKEN")))
    secrets.chmod(0o600)
    first = await rig.serve()

    assert f"(pid {first.process.pid})" in await refused(rig, "serve")
    assert rig.slack.hellos == 1
    port = first.log.partition("port=")[2].split()[0]
    async with aiohttp.request("GET", f"http://127.0.0.1:{port}/healthz") as health:
        assert health.status == 200
    assert await first.stop() == 0


async def test_a_newer_or_corrupt_database_is_refused_untouched(rig):
    await rig.attach()
    database = rig.state / "relay.db"
    whole = database.read_bytes()

    def from_the_future():
        with closing(sqlite3.connect(database)) as connection, connection:
            connection.execute("UPDATE alembic_version SET version_num = '9999'")

    for spoil, words, commands in [
        (from_the_future, "written by a newer Agent Relay", ("serve", "status")),
        (lambda: database.write_bytes(b"not a database " * 1000), "is corrupt", ("serve", "status")),
        (lambda: database.write_bytes(whole[:-8192] + b"\xff" * 8192), "is corrupt", ("serve",)),
    ]:
        spoil()
        before = hashlib.sha256(database.read_bytes()).digest()
        for command in commands:
            assert words in await refused(rig, command)
        assert hashlib.sha256(database.read_bytes()).digest() == before


async def test_serve_loads_no_library_that_it_does_not_use(rig):
    rig.program, rig.env["PYTHONPROFILEIMPORTTIME"] = RELAY, "1"
    await rig.attach()
    service = await rig.serve()
    imported = {line.rpartition("|")[2].strip() for line in service.log.splitlines()}
    assert {"structlog", "sqlalchemy.orm"} <= imported
    assert imported.isdisjoint({"rich.console", "pygments.lexers", "sqlalchemy.dialects.postgresql.base", "discord"})
