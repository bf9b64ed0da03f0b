"""The command that installs a missing extra fits the way that the relay was installed, and never names the relay."""

import importlib.util
import shlex
import sys

from runtimes.extras import install_command


def test_with_pip_it_installs_the_extras_own_package_into_this_environment():
    *command, requirement = shlex.split(install_command("postgres"))
    assert (command, requirement.startswith("psycopg[binary]")) == ([sys.executable, "-m", "pip", "install"], True)


def test_without_pip_it_uses_uv(monkeypatch):
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    assert shlex.split(install_command("postgres"))[:5] == ["uv", "pip", "install", "--python", sys.executable]


def test_under_pipx_it_injects(monkeypatch, tmp_path):
    (environment := tmp_path / "my-relay").mkdir()
    (environment / "pipx_metadata.json").write_text("{}")
    monkeypatch.setattr(sys, "prefix", str(environment))
    assert install_command("postgres").startswith("pipx inject my-relay 'psycopg")
