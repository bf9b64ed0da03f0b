"""Listing the plugin in OpenCode's settings keeps what the user has written there."""

import json

import pytest

from runtimes.acp.opencode import plugin_list
from runtimes.base import Blocked

COMMENTED = '{\n  // mine\n  "theme": "nord"\n}'


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    (tmp_path / "opencode").mkdir()
    return tmp_path / "opencode"


@pytest.mark.parametrize("name", ["tui.json", "tui.jsonc"])
def test_a_file_of_its_own_is_used_if_a_name_is_free(folder, name):
    (folder / name).write_text(COMMENTED)

    plugin_list.add()
    assert plugin_list.is_listed()
    plugin_list.remove()

    assert {file.name: file.read_text() for file in folder.iterdir()} == {name: COMMENTED}


def test_the_users_plugins_and_settings_are_kept(folder):
    settings = {"theme": "nord", "plugin": ["theirs"]}
    (folder / "tui.jsonc").write_text(COMMENTED)
    (folder / "tui.json").write_text(json.dumps(settings))

    plugin_list.add()
    plugin_list.add()
    assert json.loads((folder / "tui.json").read_text())["plugin"] == ["theirs", "./agent-relay/index.js"]
    plugin_list.remove()

    assert json.loads((folder / "tui.json").read_text()) == settings


def test_files_with_comments_are_left_alone_and_the_user_is_told_what_to_add(folder):
    for name in ("tui.json", "tui.jsonc"):
        (folder / name).write_text(COMMENTED)

    with pytest.raises(Blocked, match=r'Add "\./agent-relay/index\.js" to its "plugin" list'):
        plugin_list.add()

    assert [file.read_text() for file in folder.iterdir()] == [COMMENTED] * 2
