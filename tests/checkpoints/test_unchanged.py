"""A small directory that has not changed needs no scan, and every kind of change is still seen."""

import os

import pytest

from relay.bridge.checkpoints import fingerprint, taking
from tests.support.git import commit_in, git


@pytest.fixture
async def settled(project, monkeypatch):
    """A project whose last checkpoint has a fingerprint."""
    monkeypatch.setattr(fingerprint, "RECENT_SECONDS", 0)
    commit_in(project.path)
    project.write("src/deep/app.py", "one")
    for _ in range(2):
        async with project.turn():
            pass
    assert project.store.repository(project.path).read_latest()["fingerprint"]
    return project


def rewrite_unnoticeably(file):
    before = file.stat()
    file.write_text("two")
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))


async def test_an_unchanged_directory_is_not_scanned(settled, monkeypatch):
    monkeypatch.delattr(taking, "_take_after")

    async with settled.turn() as turn:
        pass

    assert (await settled.compared(turn)).files == {}


@pytest.mark.parametrize(
    ("change", "path"),
    [
        (rewrite_unnoticeably, "src/deep/app.py"),
        (lambda file: file.chmod(0o600), "src/deep/app.py"),
        (lambda file: file.unlink(), "src/deep/app.py"),
        (lambda file: file.write_text(""), "src/deep/new.py"),
        (lambda file: file.symlink_to("nowhere"), "link"),
    ],
    ids=["same size and time", "mode", "deleted", "new", "link"],
)
async def test_a_change_is_seen(settled, change, path):
    async with settled.turn() as turn:
        change(settled.path / path)

    assert list((await settled.compared(turn)).files) == [path]


async def test_a_commit_that_changes_no_file_is_seen(settled):
    async with settled.turn() as turn:
        git(settled.path, "commit", "--allow-empty", "--message", "empty")

    assert settled.change(turn).after.head == git(settled.path, "rev-parse", "HEAD") != settled.change(turn).before.head


def test_a_directory_with_a_recent_change_has_no_fingerprint(project):
    project.write("new")

    assert fingerprint.of(project.path, [], "") == ""


@pytest.mark.parametrize(
    "stop_ignoring",
    [
        lambda path: git(path, "add", "--force", "local/settings"),
        lambda path: (path / ".git/info/exclude").write_text(""),
    ],
    ids=["added to git", "its rule is removed"],
)
async def test_a_file_that_is_no_longer_ignored_is_copied_before_a_turn_deletes_it(settled, stop_ignoring):
    settled.write(".git/info/exclude", "local")
    settled.write("local/settings", "mine")
    async with settled.turn():
        pass
    stop_ignoring(settled.path)

    async with settled.turn() as turn:
        (settled.path / "local/settings").unlink()

    assert list((await settled.compared(turn)).files) == ["local/settings"]


async def test_a_file_that_existed_only_during_a_scan_is_not_in_the_next_checkpoint(settled, monkeypatch):
    take_after = taking._take_after

    async def with_a_passing_file(*arguments):
        settled.write("swap")
        checkpoint = await take_after(*arguments)
        (settled.path / "swap").unlink()
        return checkpoint

    async with settled.turn():
        settled.write("src/deep/app.py", "two")
        monkeypatch.setattr(taking, "_take_after", with_a_passing_file)
    monkeypatch.setattr(taking, "_take_after", take_after)

    async with settled.turn() as turn:
        settled.write("new")

    assert list((await settled.compared(turn)).files) == ["new"]


async def test_an_unchanged_directory_with_ignored_files_is_not_scanned(settled, monkeypatch):
    settled.write(".gitignore", "build/\n*.log\n")
    settled.write("build/app")
    settled.write("src/app.log")
    for _ in range(2):
        async with settled.turn():
            pass
    monkeypatch.delattr(taking, "_take_after")

    async with settled.turn() as turn:
        pass

    assert (await settled.compared(turn)).files == {}
