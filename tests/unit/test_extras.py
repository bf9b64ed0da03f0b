"""The command that installs a missing extra fits the way that the relay was installed."""

import importlib.util
import shlex
import sys

from runtimes.extras import install_command
from tests.support.checkout import CHECKOUT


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


def test_as_a_uv_tool_it_names_the_source_and_keeps_the_other_extras(monkeypatch, tmp_path):
    (tmp_path / "uv-receipt.toml").write_text('[tool]\nrequirements = [{ name = "agent-relay", extras = ["voice"] }]')
    monkeypatch.setattr(sys, "prefix", str(tmp_path))
    command = shlex.split(install_command("postgres"))
    assert command == ["uv", "tool", "install", f"agent-relay[postgres,voice] @ {CHECKOUT.as_uri()}"]
