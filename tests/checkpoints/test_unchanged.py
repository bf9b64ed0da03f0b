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
