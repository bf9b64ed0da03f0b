"""Each of `relay doctor`'s checks passes on a sound set-up, and fails on a broken one."""

import json
import re
import shutil
from collections import namedtuple

import aiohttp
import pytest

from relay.doctor import machine
from relay.installation.installation import Installation
from runtimes.codex.diagnosis import METHODS
from tests.contract.runtime_bench import become
from tests.support.checkout import CHECKOUT
from tests.support.desks import write_json
from tests.support.loopback import until


async def failures(rig):
    ran = await rig.run("doctor", "--json")
    failed = {each["name"]: each["detail"] for each in json.loads(ran.out) if not each["ok"]}
    assert ran.status == bool(failed)
    assert not any(secret in ran.out for secret in (*rig.slack.secrets.values(), *filter(None, [rig.reference])))
    return failed


def expect(failed, **words):
    assert {name.replace(" ", "_").replace(":", "_"): detail for name, detail in failed.items()}.keys() == words.keys()
    assert [fix for fix in words.values() if fix not in " ".join(failed.values())] == []


@pytest.mark.slow
async def test_a_sound_set_up_passes_and_a_running_service_is_asked(rig):
    await rig.attach()
    *lines, last = (await rig.relay("doctor")).splitlines()
    assert last.startswith("TODO  running: The relay is not running.")
    assert all(line.startswith("ok ") for line in lines) and any("codex version 0." in line for line in lines)
    await rig.serve()
    hellos, rig.env["CODEX_HOME"] = rig.slack.hellos, str(rig.root / "elsewhere")

    expect(await failures(rig), service_environment="elsewhere here and")
    assert (rig.slack.hellos, len(rig.model.requests)) == (hellos, 1)

    rig.env |= rig.discord.secrets
    rig.slack.refuse_handshakes = 10**6
    rig.slack.drop_sockets()
    await until(lambda: "not connected to Slack" in rig.service.log)
    away = {"service": "no tokens for discord", "slack_connection": "not connected"}
    expect(await failures(rig), service_environment="CODEX_HOME", **away)
    (rig.state / "web-address").write_text(rig.model.url)  # which has no such route
    expect(await failures(rig), service="does not answer")


@pytest.mark.slow
async def test_the_chat_services_faults(rig):
    rig.use(rig.slack, rig.discord)
    await rig.attach()
    await rig.attach(channel=f"discord:{rig.discord.DEV}", reference=rig.reference)
    rig.slack.scopes.remove("files:read")
    rig.slack.left.add("C1")
    rig.discord.allows_content = False
    rig.discord.denied[rig.discord.DEV].add("attach")
    rig.slack._tickets.add("rival")

    async with aiohttp.ClientSession() as http, http.ws_connect(f"{rig.slack.url}/link/rival"):
        expect(
            await failures(rig),
            slack_scopes="lacks files:read",
            slack_sole_consumer="Another program",
            slack_C1_channel="/invite",
            discord_intent="Message Content Intent",
            discord_301_channel="Attach Files",
        )
    rig.env |= {"SLACK_BOT_TOKEN": "xoxb-revoked-token", "DISCORD_TOKEN": ""}
    expect(await failures(rig), slack_tokens="rejected SLACK_BOT_TOKEN", discord_tokens="needs DISCORD_TOKEN")


@pytest.mark.slow
async def test_the_agents_faults(rig):
    rig.use()
    codex, claude, pi = rig.install("codex", "claude", "pi")
    (gone := rig.root / "gone").mkdir()
    await rig.attach(channel="room:homeless", reference=await codex.exec("hello", cwd=gone))
    await rig.attach("--runtime", "claude", channel="room:lost", reference=(lost := await claude.exec("hello")))
    expect(await failures(rig))

    shutil.rmtree(gone)
    claude.file(lost).unlink()
    write_json(claude.folder / ".credentials.json", {"claudeAiOauth": {"accessToken": "dummy"}})
    (pi.folder / "models.json").unlink()
    del rig.env["SCRIPTED_KEY"]
    older = rig.root / "older-codex"
    older.write_text(
        f'#!/bin/sh\n{codex.program} "$@" || exit\n'
        '[ "$2" != generate-json-schema ] || sed -i "s,turn/steer,turn/other," "$5/ClientRequest.json"\n'
    )
    older.chmod(0o755)
    rig.configure(runtimes={"codex": {"command": [str(older)]}})
    lost_ones = {"room_homeless_session": "no longer exists", "room_lost_session": "no such session"}
    expect(
        await failures(rig),
        codex_methods="lacks turn/steer",
        codex_login="SCRIPTED_KEY",
        claude_inherited_key="ANTHROPIC_API_KEY would be billed",
        **lost_ones,
    )

    del rig.env["ANTHROPIC_API_KEY"]
    (claude.folder / ".credentials.json").unlink()
    rig.configure(runtimes={})
    codex.config_file.write_text(codex.config_file.read_text().replace('model_provider = "scripted"', ""))
    expect(
        await failures(rig), codex_login="codex login", claude_login="claude auth login", pi_login="/login", **lost_ones
    )

    older.write_text("#!/bin/sh\necho 2.0.0\n")
    rig.configure(
        runtimes={"claude": {"command": [str(older)]}, "codex": {"command": ["absent"]}, "pi": {"command": ["absent"]}}
    )
    lost_ones["room_lost_session"] = "too old"
    expect(await failures(rig), codex_program="was not found", claude_program="too old", **lost_ones)


@pytest.mark.slow
async def test_the_machines_faults(rig, monkeypatch):
    rig.use()
    rig.env["PATH"] = "/usr/bin:/bin"
    rig.env["USER"] = "nobody-lingers"
    rig.state.mkdir(0o755, parents=True)
    (rig.state / "relay.db").write_text("not a database " * 100)
    (units := rig.codex.home / ".config" / "systemd" / "user").mkdir(parents=True)
    (units / "agent-relay.service").write_text(f'[Service]\nEnvironment="PATH={rig.codex.program.parent}"\n')
    expect(
        await failures(rig),
        file_modes="chmod 700",
        database="corrupt",
        agents="No agent is installed",
        lingering="loginctl enable-linger nobody-lingers",
        service_environment="codex is missing here",
    )

    become(rig.codex, monkeypatch)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: namedtuple("Usage", "free")(2**20))
    assert [each.ok for each in machine.check_files(Installation.load(None)) if each.name == "disk space"] == [False]
    rig.config_file.write_text("admin = []")
    expect(await failures(rig), config="`admins`")


def test_the_list_of_codexs_methods_is_what_the_code_calls():
    source = "".join(file.read_text() for file in (CHECKOUT / "runtimes" / "codex").glob("*.py"))
    called = set(re.findall(r'(?:call|fetch|send|call_and_wait)\(\s*"(\w+/[\w/]+)"', source))
    assert len(called) > 15 and called <= METHODS


@pytest.mark.slow
async def test_a_fresh_installation_is_told_its_first_steps(rig):
    for name in (*rig.slack.secrets, *rig.discord.secrets):
        rig.env.pop(name, None)

    lines = (await rig.relay("doctor")).splitlines()

    assert [line.partition(":")[0] for line in lines[-3:]] == ["TODO  chat", "TODO  sessions", "TODO  running"]
