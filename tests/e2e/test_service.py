"""The systemd unit, and the service's side of talking to systemd."""

import asyncio
import contextlib
import os
import signal
import socket
import subprocess
import threading

import pytest

from relay.store.database import Store
from relay.user_service import systemd_unit
from relay.user_service.notify import Notifier
from runtimes.testing.steps import Gate, say, shell
from tests.support.checkout import CHECKOUT
from tests.support.launcher import fork_relay
from tests.support.loopback import until

FAKES = {
    "systemctl": 'echo "$*" >> "$HOME/systemctl.log"; [ "$2" != show ] || echo "$(cat "$HOME/version")"',
    "systemd-creds": '[ "$(cat "$HOME/version")" -ge 256 ] && case $2 in encrypt) base64;; *) base64 -d;; esac',
}


@contextlib.contextmanager
def notify_socket(environment):
    """Gives the lines that have been sent to it."""
    name, heard = f"relay-test-{os.urandom(8).hex()}", []
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as listening:
        listening.bind(f"\0{name}")
        loop = asyncio.get_running_loop()
        loop.add_reader(listening, lambda: heard.extend(listening.recv(4096).decode().splitlines()))
        environment.update(NOTIFY_SOCKET=f"@{name}", WATCHDOG_USEC="400000")
        try:
            yield heard
        finally:
            loop.remove_reader(listening)


def verify(file):
    environment = {"PATH": "/usr/bin:/bin", "HOME": str(file.parent), "XDG_RUNTIME_DIR": str(file.parent)}
    ran = subprocess.run(["systemd-analyze", "--user", "verify", file], env=environment, capture_output=True, text=True)
    assert (ran.returncode, [line for line in ran.stderr.splitlines() if "agent-relay" in line]) == (0, [])


def test_the_checked_in_unit_is_current_and_clean(tmp_path):
    (tmp_path / systemd_unit.NAME).write_text(text := (CHECKOUT / "systemd" / systemd_unit.NAME).read_text())
    assert text == systemd_unit.generic()
    verify(tmp_path / systemd_unit.NAME)


@pytest.mark.slow
async def test_it_says_that_it_is_ready_and_alive_and_restarts_for_a_change_that_needs_it(rig):
    await rig.attach()
    with notify_socket(rig.env) as heard:
        rig.slack.refuse_handshakes = 10**6  # as with no network
        await rig.launch()
        await until(lambda: {"READY=1", "WATCHDOG=1"} <= set(heard))
        assert "STATUS=slack not connected; 1 binding, 0 running, 0 queued" in heard
        rig.slack.refuse_handshakes = 0
        await until(lambda: "STATUS=slack connected; 1 binding, 0 running, 0 queued" in heard)
        assert "running as a service" in (await rig.run("serve")).err

        rig.model.on("slow", shell("env"), gate := Gate(say("Finished.")))
        asked = await rig.slack.mention("slow")
        await gate.reached.wait()
        assert "NOTIFY_SOCKET" not in rig.model.requests[-1].tool_output
        rig.configure(notify={"after": "5m"})
        rig.service.process.send_signal(signal.SIGHUP)
        assert await rig.service.exited() == 75
        gate.open()
        await rig.launch()
        await asked.reply("Finished.")
        await rig.service.stop()

        rig.env["SLACK_BOT_TOKEN"] = "xoxb-revoked-token"
        assert [(await rig.run(*command)).status for command in (["serve"], ["service", "check"])] == [78, 1]
        rig.use()
        rig.env["NOTIFY_SOCKET"] = "@nobody"
        for wrong in ("admin = []", f'state_dir = "{rig.config_file}/state"', '[web]\nhost = "no..host"'):
            rig.config_file.write_text(wrong)
            assert [(await rig.run(*command)).status for command in (["serve"], ["service", "check"])] == [78, 1], wrong


async def test_the_watchdog_goes_unfed_while_the_store_hangs(monkeypatch):
    monkeypatch.setattr(os, "environ", {})
    hung, released = asyncio.Event(), threading.Event()
    with notify_socket(os.environ) as heard, contextlib.closing(Store(None)) as store:
        answers = iter([lambda tx: "fine", lambda tx: released.wait() and "fine again"])

        async def status():
            if (operation := next(answers, None)) is None:
                await asyncio.Future()
            if heard:
                hung.set()
            return await store.run(operation)

        telling = asyncio.create_task(Notifier()._keep_telling(status))
        await hung.wait()
        assert heard == ["STATUS=fine", "WATCHDOG=1"]
        released.set()
        await until(lambda: heard.count("WATCHDOG=1") == 2)
        telling.cancel()


@pytest.mark.parametrize("version", [252, 256])
@pytest.mark.slow
async def test_install_writes_a_clean_unit_for_this_shell_and_says_where_the_tokens_are(rig, version):
    """systemd's two programs are stand-ins here, so that both of its versions can be tried."""
    home, odd = rig.codex.home, rig.root / 'my "100%" $tools'
    odd.mkdir()
    for name, script in FAKES.items():
        (odd / name).write_text(f"#!/bin/sh\n{script}\n")
        (odd / name).chmod(0o755)
    (home / "version").write_text(str(version))
    rig.env |= {"PATH": f"{odd}:{rig.env['PATH']}", "OPENAI_API_KEY": "dummy"}

    said = await rig.relay("service", "install")

    file = home / ".config" / "systemd" / "user" / systemd_unit.NAME
    text, plain = file.read_text(), rig.config_file.with_name("secrets.env").read_text()
    assert systemd_unit.environment_in(text) == {name: rig.env[name] for name in ("PATH", "LANG", "CODEX_HOME")}
    assert "Left out: OPENAI_API_KEY" in said
    assert (home / "systemctl.log").read_text().split("\n")[-2] == f"--user restart {systemd_unit.NAME}"
    sealed = [
        "are encrypted credentials" in said,
        "LoadCredentialEncrypted=SLACK_APP_TOKEN:/" in text,
        "xoxb" not in plain,
    ]
    assert [*sealed, "RestartSteps" in text, "xoxb" in text] == [version == 256] * 4 + [False]
    if version == 252:
        verify(file)
    for name in rig.slack.secrets:
        del rig.env[name]
    assert "ok    slack tokens" in (await rig.run("doctor")).out
    await rig.relay("service", "uninstall")
    assert not file.exists()


async def test_the_config_and_the_tokens_can_be_credentials_and_the_journal_gets_priorities(rig):
    (credentials := rig.root / "credentials").mkdir()
    rig.config_file.rename(credentials / "config.toml")
    for name in rig.slack.secrets:
        (credentials / name).write_text(rig.env.pop(name))
    rig.env["CREDENTIALS_DIRECTORY"] = str(credentials)
    journal = (rig.root / "journal").open("w+")
    rig.env["JOURNAL_STREAM"] = "{0.st_dev}:{0.st_ino}".format(os.fstat(journal.fileno()))
    with journal:
        process = await fork_relay(["serve"], rig.env, rig.root, [journal] * 3, [])
        try:
            await until(lambda: "<6>connected to Slack\n" in (rig.root / "journal").read_text())
        finally:
            process.send_signal(signal.SIGTERM)
        assert await process.wait() == 0
