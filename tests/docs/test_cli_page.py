"""The tables of CLI commands and their options match the program."""

import re

import typer

from relay.cli.app import app
from tests.docs.pages import assert_same, rows

PAGE = "docs/reference/cli.md"


def walk(command, name):
    yield name, command
    for word, subcommand in getattr(command, "commands", {}).items():
        if not subcommand.hidden:
            yield from walk(subcommand, f"{name} {word}")


def real_commands():
    """Return every command by its full name, except the groups that do nothing without a subcommand."""
    everything = walk(typer.main.get_command(app), "relay")
    return {name: command for name, command in everything if getattr(command, "invoke_without_command", True)}


def name_in(usage):
    """Return `relay token open` for the usage `relay token open NAME CHANNEL`."""
    return re.search(r"relay( [a-z][a-z-]*)*", usage)[0]


def options_in(text):
    return re.findall(r"--[a-z][a-z-]*", text)


def test_every_command_is_listed():
    documented = [name_in(row.cells["Command"]) for row in rows(PAGE, "Command")]
    assert_same(PAGE, documented, real_commands())


def test_every_option_is_listed():
    """An option stands in its command's row, or in a table under the heading "Options of `relay COMMAND`"."""
    places = [(row.cells["Command"], row.cells["Command"]) for row in rows(PAGE, "Command")]
    places += [(row.heading, row.cells["Option"]) for row in rows(PAGE, "Option")]
    documented = [f"{name_in(usage)} {option}" for usage, text in places for option in options_in(text)]

    real = []
    for name, command in {"relay": typer.main.get_command(app), **real_commands()}.items():
        for parameter in command.params:
            if parameter.param_type_name != "option" or parameter.hidden:
                continue
            if "--config" in parameter.opts and name != "relay":  # The page describes it once for all commands.
                continue
            real += [f"{name} {option}" for option in (parameter.opts[0], *parameter.secondary_opts)]
    assert_same(PAGE, documented, real)
