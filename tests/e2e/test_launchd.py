"""The launchd agent, with a stand-in for `launchctl`. No Mac has run these."""

import plistlib
import sys

import pytest

from tests.support.checkout import CHECKOUT
from tests.support.loopback import until


@pytest.fixture
def agent_file(rig):
    (folder := rig.root / "mac").mkdir()
    script = CHECKOUT / "tests" / "support" / "launchctl.py"
    (folder / "launchctl").write_text(f'#!/bin/sh\nexec {sys.executable} -P {script} "$@"\n')
    (folder / "launchctl").chmod(0o755)
    rig.env["PATH"] = f"{folder}:{rig.env['PATH']}"
    return rig.codex.home / "Library" / "LaunchAgents" / "agent-relay.plist"


async def test_the_installed_agent_answers_and_keeps_tokens_out_of_its_file_and_its_log(rig, agent_file):
    await rig.attach()

    assert "The service is running" in await rig.relay("service", "install")
    await until(lambda: rig.slack.sockets)
    assert "codex" in await rig.slack.slash("status")

    log = await rig.relay("service", "logs")
    assert "connected to Slack" in log
    assert "token=" not in log
    assert "xoxb" not in agent_file.read_text()
    assert "ok    service environment" in (await rig.run("doctor")).out
    await rig.relay("service", "uninstall")
    assert not agent_file.exists()
    await until(lambda: not rig.slack.sockets)


@pytest.mark.exhaustive
async def test_a_second_install_keeps_a_key_that_was_added_by_hand(rig, agent_file):
    rig.env["OPENAI_API_KEY"] = "dummy"
    assert "Left out: OPENAI_API_KEY" in await rig.relay("service", "install")
    job = plistlib.loads(agent_file.read_bytes())
    job["EnvironmentVariables"]["OPENAI_API_KEY"] = "by-hand"
    agent_file.write_bytes(plistlib.dumps(job))

    assert "Left out" not in await rig.relay("service", "install")

    assert plistlib.loads(agent_file.read_bytes())["EnvironmentVariables"]["OPENAI_API_KEY"] == "by-hand"
    assert "The relay has stopped" in await rig.relay("service", "stop")


async def test_a_wrong_config_ends_with_the_status_that_launchd_does_not_restart(rig):
    rig.config_file.write_text("admin = []")
    rig.env["RELAY_UNDER_LAUNCHD"] = "1"

    ran = await rig.run("serve")

    assert (ran.status, "`admin`" in ran.err) == (0, True)
