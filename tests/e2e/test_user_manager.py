"""The installed service under a real systemd user manager."""

import asyncio
import subprocess
import tempfile
from pathlib import Path

import pytest

from tests.support.loopback import until
from tests.support.restarts import begin_long_turn, check_long_turn, go_on, session_that_writes
from tests.support.user_manager import user_manager


@pytest.fixture
async def systemctl(rig):
    """Install the service, and return a function that runs `systemctl --user` on it."""

    async def run(*arguments):
        command = ["systemctl", "--user", *arguments, "agent-relay"]
        return (await asyncio.to_thread(subprocess.check_output, command, env=rig.env, text=True)).strip()

    with tempfile.TemporaryDirectory() as short:  # A socket's path must be short.
        async with user_manager(rig.codex.home, Path(short, "run")) as variables:
            rig.env |= variables
            await rig.attach(reference=await session_that_writes(rig.codex))
            settings = rig.codex.home / ".config" / "systemd" / "user" / "agent-relay.service.d" / "test.conf"
            settings.parent.mkdir(parents=True)
            agents_own = {name: value for name, value in rig.codex.env.items() if name != "PATH"}
            lines = [f'Environment="{name}={value}"' for name, value in agents_own.items()]
            settings.write_text("\n".join(["[Service]", "RestartSec=0", *lines]))
            await rig.relay("service", "install")
            await until(lambda: rig.slack.sockets)
            yield run


async def main_pid(systemctl):
    return int(await systemctl("show", "--property=MainPID", "--value"))


def noted_pid(rig):
    return (rig.state / "serve.pid").read_text().partition(" ")[0]


async def test_a_turn_outlives_a_restart_a_crash_and_a_stop_of_the_unit(rig, systemctl):
    asked = await begin_long_turn(rig)

    await systemctl("restart")
    before_the_crash = await main_pid(systemctl)
    await systemctl("kill", "--signal=KILL")
    await until(lambda: noted_pid(rig) not in ("", str(before_the_crash)))
    await systemctl("start")  # This returns once systemd's own restart has finished.
    assert "or waiting for an approval: 1 turn" in await rig.relay("service", "stop")
    assert await main_pid(systemctl) == 0
    await systemctl("start")
    go_on(rig)

    await check_long_turn(rig, asked)


async def test_a_reload_applies_a_new_admin_without_a_restart_and_stopping_can_end_the_agents(rig, systemctl):
    asked = await begin_long_turn(rig)
    pid = await main_pid(systemctl)
    rig.configure(admins=["slack:UMEMBER"])

    await systemctl("reload")

    await until((rig.state / "serve.answer").exists)
    assert (rig.state / "serve.answer").read_text() == "The config has been reloaded."
    assert "Working" in await rig.slack.slash("status", "UMEMBER")
    assert await main_pid(systemctl) == pid
    await rig.relay("service", "stop", "--agents")
    assert "The relay was stopped" in asked.texts[0]
    await until(lambda: [each.name() for each in rig.running()] == ["systemd"])
