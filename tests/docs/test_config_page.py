"""The tables of config keys match what the config file accepts."""

import re

from pydantic import BaseModel

from relay.config.settings import load
from tests.docs.pages import assert_same, rows

PAGE = "docs/reference/config.md"
AN_ACP_AGENT = 'runtimes.mine.protocol = "acp"\nruntimes.mine.command = ["mine"]\n'


def values_in(table, prefix=""):
    """Yield the dotted name and the value of every key in a table of settings."""
    for name, field in type(table).model_fields.items():
        key, value = prefix + (field.alias or name), getattr(table, name)
        if isinstance(value, BaseModel):
            yield from values_in(value, f"{key}.")
        else:
            yield key, value


def settings_from(text, folder):
    file = folder / "config.toml"
    file.write_text(text)
    return dict(values_in(load(file).settings))


def test_every_key_is_listed(tmp_path):
    real = [re.sub(r"^runtimes\.[^.]+", "runtimes.NAME", key) for key in settings_from(AN_ACP_AGENT, tmp_path)]
    assert_same(PAGE, [row.cells["Key"].strip("`") for row in rows(PAGE, "Key")], real)


def test_the_listed_defaults_are_the_real_ones(tmp_path):
    """A default is a TOML value in backquotes, or "none". One that is described in words is not checked."""
    defaults = settings_from("", tmp_path)
    wrong = []
    for row in rows(PAGE, "Key"):
        key, written = row.cells["Key"].strip("`"), row.cells["Default"]
        if key not in defaults:
            continue
        if literal := re.fullmatch(r"`([^`]+)`", written):
            is_right = settings_from(f"{key} = {literal[1]}", tmp_path)[key] == defaults[key]
        else:
            is_right = written != "none" or defaults[key] in (None, [])
        if not is_right:
            wrong.append(f"the default of `{key}` is {defaults[key]!r}, not {written}")
    assert not wrong, f"Edit {PAGE}: {'; '.join(wrong)}."
