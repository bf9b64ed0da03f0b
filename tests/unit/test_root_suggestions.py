"""The folders that `relay init` suggests as `allowed_roots`."""

import pytest

from relay.installation.root_suggestions import suggest


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.delenv("XDG_DATA_HOME", raising=False)
    (tmp_path / "home").mkdir()
    return tmp_path / "home"


@pytest.mark.parametrize(
    ("used", "suggested"),
    [
        (["code/shop"], ["code/shop"]),
        (["code/shop", "code/blog", "code/shop"], ["code"]),
        (["shop", "blog"], ["shop", "blog"]),
        (["shop/api/tests", "shop"], ["shop"]),
        ([".", "..", ".ssh", ".config/tool", "shop"], ["shop"]),
        (list("abcdefg"), list("abcde")),
    ],
)
def test_the_suggestions_cover_the_projects_and_never_the_home(home, used, suggested):
    for name in used:
        (home / name).mkdir(parents=True, exist_ok=True)
    assert suggest(str(home / name) for name in used) == [home / name for name in suggested]


def test_system_folders_missing_ones_and_links_to_the_home_are_left_out(home):
    (home / "link").symlink_to(home)
    assert suggest(["/", "/tmp", "/etc", "", str(home / "gone"), str(home / "link")]) == []
