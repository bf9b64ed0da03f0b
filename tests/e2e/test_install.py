"""The product works from a wheel and from a git URL, away from the checkout."""

import re
import shutil
import subprocess
import sys
import sysconfig

import pytest

from tests.support.checkout import CHECKOUT, copy_checkout
from tests.support.restarts import begin_long_turn, check_long_turn, go_on, session_that_writes

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]


def run(*command, cwd):
    return subprocess.run(command, cwd=cwd, check=True, stdout=subprocess.PIPE, text=True).stdout


def installed_files(pip):
    return run(pip, "show", "--files", "agent-relay", cwd="/").splitlines()


async def test_an_installed_relay_does_the_main_job(rig):
    copy, pip = copy_checkout(rig.root / "copy"), rig.root / "venv" / "bin" / "pip"
    install = (pip, "install", "--no-compile", "--constraint", CHECKOUT / "constraints.txt")
    run(sys.executable, "-m", "venv", "venv", cwd=rig.root)
    for step in ("init -q", "add .", "-c user.name=test -c user.email=test@example.org commit -qm copy"):
        run("git", *step.split(), cwd=copy)
    run(*install, f"git+{copy.as_uri()}", cwd=rig.root)
    from_git = installed_files(pip)
    run(pip, "wheel", "--no-deps", copy, cwd=rig.root)
    run(*install, "--no-deps", "--force-reinstall", *rig.root.glob("agent_relay-*.whl"), cwd=rig.root)
    assert installed_files(pip) == from_git
    shutil.rmtree(copy)
    rig.program = pip.with_name("relay")

    await rig.start()

    assert await (await rig.slack.mention("installed?")).reply() == "echo: installed?"
    assert (await rig.console.request("/page/frame/main.js")).status == 200
    reference = await rig.install("claude").exec("hello")
    assert reference in await rig.relay("sessions", "--runtime=claude")


async def test_a_turn_goes_on_through_an_upgrade(rig):
    copy, venv = copy_checkout(rig.root / "copy"), rig.root / "venv"
    run(sys.executable, "-m", "venv", "--without-pip", venv, cwd=rig.root)
    (packages,) = venv.glob("lib/*/site-packages")
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))  # The other test installs those.
    install = (venv / "bin" / "python", "-m", "pip", "install", "--no-deps", "--no-compile", "--upgrade", copy)
    run(*install, "--ignore-installed", cwd=rig.root)
    rig.program = venv / "bin" / "relay"
    await rig.start(reference=await session_that_writes(rig.codex))
    asked = await begin_long_turn(rig)
    (keeper,) = rig.service.keepers()
    assert keeper.cmdline()[-1].startswith(str(packages))

    project = copy / "pyproject.toml"
    project.write_text(re.sub(r'(?m)^version = ".*"', 'version = "99.0.0"', project.read_text()))
    run(*install, cwd=rig.root)
    assert await rig.service.stop() == 0
    await rig.serve()
    await rig.service.says("rejoined a turn")
    go_on(rig)

    await check_long_turn(rig, asked)
    assert "99.0.0" in await rig.relay("--version")
