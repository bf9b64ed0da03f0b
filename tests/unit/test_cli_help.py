"""What `relay --help` shows."""

import re

import pytest
import typer
from typer.testing import CliRunner

from relay.cli import app
from relay.cli.help import GROUPS


@pytest.fixture(scope="module")
def help_text():
    result = CliRunner().invoke(app, ["--help"], terminal_width=80)
    assert result.exit_code == 0, result.output
    return result.output


def commands_under(heading, help_text):
    section = help_text.partition(f"\n{heading}:\n")[2].partition("\n\n")[0]
    return re.findall(r"^  (\S+)", section, re.MULTILINE)


def test_help_says_where_to_start_before_it_lists_anything(help_text):
    introduction = help_text.partition("Options:")[0]
    assert re.search(r"Start here:\n +relay demo .*\n +relay init ", introduction)


def test_help_lists_every_command_once_under_a_heading(help_text):
    listed = [name for heading in GROUPS for name in commands_under(heading, help_text)]
    assert sorted(listed) == sorted(typer.main.get_command(app).commands)


def test_help_begins_with_the_commands_for_setting_up(help_text):
    assert re.findall(r"^(\w[\w ]*):$", help_text, re.MULTILINE)[:2] == ["Options", "Set up"]
    assert commands_under("Set up", help_text) == ["demo", "init", "plugin", "doctor"]


def test_help_cuts_no_summary_short(help_text):
    assert "..." not in help_text.partition("Set up:")[2]
