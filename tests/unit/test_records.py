"""Parsing an agent's messages, apart from any one agent."""

import subprocess
import sys

import pytest

from runtimes import records
from runtimes.records import Malformed, Parser, Record


class Reply(Record):
    tokens_by_session: dict[str, int]


@pytest.fixture(autouse=True)
def nothing_logged_yet(monkeypatch):
    monkeypatch.setattr(records, "_last_logged", {})


def test_the_error_names_the_field_but_quotes_no_value_or_id(caplog):
    with pytest.raises(Malformed, match=r"Heron's `reply` \(tokens_by_session\.\*: ") as raised:
        Parser("Heron").parse(Reply, {"tokens_by_session": {"ses_123": "a secret"}}, "reply")
    assert str(raised.value) in caplog.text
    assert "ses_123" not in caplog.text and "secret" not in caplog.text


def test_a_stream_of_bad_messages_is_logged_once_for_each_kind(caplog):
    for kind in ("delta", "delta", "usage", "delta"):
        assert Parser("Heron").parse_or_skip(Reply, 7, kind) is None
    assert [record.levelname for record in caplog.records] == ["ERROR", "ERROR"]


def test_a_runtime_that_is_created_but_not_used_loads_no_records_and_no_agent_library():
    script = """
import sys
from importlib.metadata import entry_points

for entry in entry_points(group="agent_relay.runtimes"):
    adapter = entry.load()
    adapter.create(adapter.settings()).abilities
print(*sys.modules)
"""
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert [name for name in loaded if name.startswith("runtimes.") and ".records" in name] == ["runtimes.records"]
    assert not {"acp", "claude_agent_sdk", "aiohttp", "pytest"} & set(loaded)
