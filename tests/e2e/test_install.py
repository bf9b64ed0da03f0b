"""The product works from a wheel and from a git URL, away from the checkout."""

import shutil
import subprocess
import sys

import pytest

from tests.support.checkout import CHECKOUT, copy_checkout

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]


def run(*command, cwd):
    return subprocess.run(command, cwd=cwd, check=True, stdout=subprocess.PIPE, text=True).stdout


@pytest.mark.parametrize("source", ["wheel", "git"])
async def test_an_installed_relay_does_the_main_job(rig, source):
    copy, pip = copy_checkout(rig.root / "copy"), rig.root / "venv" / "bin" / "pip"
    run(sys.executable, "-m", "venv", "venv", cwd=rig.root)
    if source == "wheel":
        run(pip, "wheel", "--no-deps", copy, cwd=rig.root)
        (package,) = rig.root.glob("agent_relay-*.whl")
    else:
        for step in ("init -q", "add .", "-c user.name=test -c user.email=test@example.org commit -qm copy"):
            run("git", *step.split(), cwd=copy)
        package = f"git+{copy.as_uri()}"
    run(pip, "install", "--constraint", CHECKOUT / "constraints.txt", package, cwd=rig.root)
    shutil.rmtree(copy)
    rig.program = pip.with_name("relay")

    await rig.start()

    assert await (await rig.slack.mention("installed?")).reply() == "echo: installed?"
    assert (await rig.console.request("/page/app.js")).status == 200
    rig.install("claude")
    assert "pip install 'agent-relay[claude]'" in (await rig.run("attach", "room:x", "--runtime=claude", "--last")).err
