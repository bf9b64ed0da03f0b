"""Codex's listing is whole even when its own database of sessions is not."""

import pytest

from runtimes.codex import listing
from runtimes.codex.records.responses import Thread, ThreadPage


class ServerWithNoDatabase:
    """Finds its threads only by scanning, as Codex does when it cannot open its database."""

    def __init__(self):
        self.threads = []
        self.scans = 0

    async def fetch(self, method, kind, **query):
        if query["useStateDbOnly"]:
            return ThreadPage(data=[])
        self.scans += 1
        return ThreadPage(data=self.threads)


@pytest.fixture
def file(tmp_path, monkeypatch):
    monkeypatch.setenv("CODEX_HOME", str(tmp_path))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    file = tmp_path / "sessions/2026/01/01/rollout-one.jsonl"
    file.parent.mkdir(parents=True)
    file.touch()
    return file


async def test_a_session_that_only_a_scan_finds_is_listed_every_time(file):
    server = ServerWithNoDatabase()
    server.threads = [Thread.model_construct(id="one", cwd="/", preview="hi", updated_at=1, path=str(file))]

    listings = [await listing.list_sessions(server) for _ in range(3)]

    assert [[session.reference for session in each] for each in listings] == [["one"]] * 3


async def test_a_file_that_no_scan_lists_causes_only_one_scan(file):
    server = ServerWithNoDatabase()

    for _ in range(3):
        assert await listing.list_sessions(server) == []

    assert server.scans == 1
