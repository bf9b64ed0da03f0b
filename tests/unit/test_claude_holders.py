"""Claude Code's own files spare a look-up only when they leave no doubt."""

import json
import os

import pytest

from runtimes.claude.terminals import is_only_holder

OURS, OTHER, ENDED = os.getpid(), os.getppid(), 2**22 + 1


def entry(pid, session):
    return json.dumps({"pid": pid, "sessionId": session, "cwd": "/project"})


@pytest.mark.parametrize(
    ("files", "is_alone"),
    [
        ({"10.json": entry(OURS, "ours"), "11.json": entry(OTHER, "another")}, True),
        ({"10.json": entry(OURS, "ours"), "11.json": entry(OTHER, "ours")}, False),
        ({"10.json": entry(OURS, "ours"), "11.json": '{"pid": 11, "sess'}, False),
        ({"11.json": entry(OTHER, "ours")}, False),
        ({}, False),
        ({"10.json": entry(OURS, "ours"), "11.json": entry(ENDED, "ours")}, True),
    ],
    ids=[
        "alone",
        "a terminal has it too",
        "a file is half written",
        "only a terminal has it",
        "there are no files",
        "a killed terminal has left its file",
    ],
)
def test_only_a_clear_answer_counts(tmp_path, monkeypatch, files, is_alone):
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(tmp_path))
    (tmp_path / "sessions").mkdir()
    for name, text in files.items():
        (tmp_path / "sessions" / name).write_text(text)

    assert is_only_holder(OURS, "ours") is is_alone
