"""The example of docs/adding-a-runtime.md, run as its author would: outside this repository and its pytest settings."""

import shutil
import subprocess
import sys

import pytest

from tests.support.checkout import CHECKOUT

EXAMPLE = CHECKOUT / "examples" / "heron"


def run_pytest(folder, *arguments):
    command = [sys.executable, "-m", "pytest", "-q", f"--basetemp={folder}-scratch", *arguments]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


@pytest.mark.slow
def test_the_example_passes_the_contract(tmp_path):
    ran = run_pytest(shutil.copytree(EXAMPLE, tmp_path / "heron"))
    assert ran.returncode == 0 and "12 passed" in ran.stdout, ran.stdout


@pytest.mark.slow
def test_the_contract_catches_an_adapter_that_would_run_a_cut_turn_again(tmp_path):
    adapter = shutil.copytree(EXAMPLE, tmp_path / "heron") / "relay_heron.py"
    adapter.write_text(adapter.read_text().replace("return base.Cut(", "return base.NeverReceived()  # "))
    ran = run_pytest(adapter.parent, "-k", "killed_agent")
    assert ran.returncode == 1 and "isinstance(NeverReceived" in ran.stdout, ran.stdout


def test_the_page_shows_the_examples_own_test_file():
    assert (EXAMPLE / "test_heron.py").read_text() in (CHECKOUT / "docs" / "adding-a-runtime.md").read_text()
