"""The examples in deploy/, with a real nginx and a real sshd on loopback."""

import asyncio
import contextlib
import getpass
import os
import shutil
import subprocess
from pathlib import Path

import aiohttp
import psutil
import pytest
import trustme

from relay.user_service import systemd_unit
from tests.support.checkout import CHECKOUT
from tests.support.loopback import free_port, until
from tests.support.rig import RELAY
from tests.support.team import CONNECTED, Hub, Laptop


@contextlib.asynccontextmanager
async def daemon(name, port, *arguments):
    program = shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin")
    assert program, f"{name} is not installed. On Debian: apt-get install nginx-light openssh-server"
    process = await asyncio.create_subprocess_exec(program, *arguments, env={})
    try:
        await until(lambda: any(each.laddr.port == port for each in psutil.Process(process.pid).net_connections()))
        yield process
    finally:
        for each in [*psutil.Process(process.pid).children(recursive=True), psutil.Process(process.pid)]:
            with contextlib.suppress(psutil.NoSuchProcess):
                each.kill()
        await process.wait()


async def hub_and_laptop(rig):
    hub = Hub(rig)
    token = await hub.token("ann", "--person", "slack:UOWNER", "--channel", "slack:C1")
    await rig.codex.exec("hello")
    return hub, Laptop(rig, "ann", token, desk=rig.codex)


def test_the_checked_in_bridge_unit_is_current():
    assert (CHECKOUT / "systemd" / systemd_unit.BRIDGE).read_text() == systemd_unit.generic(systemd_unit.BRIDGE)


@pytest.mark.slow
async def test_https_through_the_proxy_with_a_private_ca(rig):
    (hub, laptop), port, ca = await hub_and_laptop(rig), free_port(), trustme.CA()
    ca.cert_pem.write_to_path(rig.root / "ca.pem")
    ca.issue_cert("localhost").private_key_and_cert_chain_pem.write_to_path(rig.root / "site.pem")
    site = (CHECKOUT / "deploy" / "nginx.conf").read_text()
    for example, own in {"443": f"127.0.0.1:{port}", "8787": free_port(), "8788": hub.port}.items():
        site = site.replace(f"{example} ", f"{own} ", 1)
    site = site.replace("/etc/ssl/relay/fullchain", f"{rig.root}/site").replace(
        "/etc/ssl/relay/key", f"{rig.root}/site"
    )
    scratch = "".join(f"{kind}_temp_path {rig.root};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    whole = f"daemon off; master_process off; pid nginx.pid; events {{}} http {{ access_log off; {scratch}\n{site} }}"
    (rig.root / "nginx.conf").write_text(whole)
    await hub.serve()

    async with daemon("nginx", port, "-p", rig.root, "-c", "nginx.conf", "-e", "nginx.log"):
        url = f"https://localhost:{port}"
        assert "is not trusted" in (await laptop.run("bridge", "--hub", url)).err
        await (await laptop.launch("bridge", "--hub", url, "--ca-file", rig.root / "ca.pem")).says(CONNECTED)
        await laptop.relay("attach", "slack:C1", "--last")
        await (await rig.slack.mention("over TLS")).reply("echo: over TLS")
        (rig.project / "big.pdf").write_bytes(big := b"%PDF-" + os.urandom(3 * 2**20))
        assert rig.slack.uploads_of(await (await rig.slack.mention("/get big.pdf")).post_with()) == {"big.pdf": big}
        async with aiohttp.ClientSession() as http, http.get(f"{url}/api/overview", ssl=False) as page:
            assert page.status == 404

        as_agent = {"Authorization": f"Bearer {await hub.token('ci', '--kind', 'agent', '--channel', 'slack:C1')}"}
        async with aiohttp.ClientSession(url, headers=as_agent | {"Idempotency-Key": "build-9"}) as http:
            posted = await http.post("/api/v1/messages", json={"channel": "slack:C1", "text": "green"}, ssl=False)
            assert posted.ok, await posted.text()
        await until(lambda: "green" in map(rig.slack.text_of, rig.slack.posts()))


@pytest.mark.slow
async def test_the_tunnel_waits_for_the_hub_and_outlasts_its_sshd(rig):
    (hub, laptop), port, root = await hub_and_laptop(rig), free_port(), rig.root
    for key in ("host", "user"):
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", root / key], check=True)
    (root / "known").write_text(f"[127.0.0.1]:{port} {(root / 'host.pub').read_text()}")
    (root / "allowed").write_text(
        f'restrict,port-forwarding,permitopen="127.0.0.1:{hub.port}",permitlisten="127.0.0.1:1",command="false" '
        + (root / "user.pub").read_text()
    )
    (root / "RELAY_TOKEN").write_text(f"{(token := laptop.env.pop('RELAY_TOKEN'))}\n")
    if not os.geteuid():
        Path("/run/sshd").mkdir(exist_ok=True)
    settings = [
        f"ListenAddress=127.0.0.1:{port}",
        f"AuthorizedKeysFile={root}/allowed",
        "StrictModes=no",
        "PidFile=none",
    ]
    sshd = ("sshd", port, "-D", "-e", "-f", os.devnull, "-h", root / "host", *(f"-o{each}" for each in settings))
    laptop.program, local_port = CHECKOUT / "deploy" / "relay-tunnel", free_port()
    laptop.env |= {"CREDENTIALS_DIRECTORY": str(root), "PATH": f"{laptop.env['PATH']}:{RELAY.parent}"}
    laptop.env |= {"RELAY_HUB_PORT": str(hub.port), "RELAY_LOCAL_PORT": str(local_port)}
    ssh = (
        "-F",
        os.devnull,
        "-i",
        root / "user",
        "-oIdentitiesOnly=yes",
        f"-oUserKnownHostsFile={root}/known",
        f"-p{port}",
    )

    async with daemon(*sshd):
        tunnel = await laptop.launch(*ssh, f"{getpass.getuser()}@127.0.0.1")
        await tunnel.says("waiting for the hub's health check")
        await hub.serve()
        await tunnel.says(CONNECTED)
        await hub.relay(
            "attach",
            "slack:C1",
            "--bridge",
            "ann",
            "--session",
            (await hub.json("sessions", "--bridge", "ann"))[0]["id"],
        )
        await (await rig.slack.mention("through ssh")).reply("echo: through ssh")
        (client,) = [each for each in tunnel.agents(recursive=True) if each.name() == "ssh"]
        assert token not in f"{client.environ()} {client.cmdline()}"
    await tunnel.says("the forward has ended")
    asked = await rig.slack.mention("after the cut")
    async with daemon(*sshd):
        await asked.reply("echo: after the cut", timeout=60)
        assert await tunnel.stop() == 0  # which also waits for all that has its output
