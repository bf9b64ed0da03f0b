"""Which answer `attach --here` posts after Claude Code has held the command back."""

import json
from datetime import UTC, datetime

import pytest

from relay.cli.attaching.session import _THIS_COMMAND
from relay.protocol.terminals import RunningTurn
from runtimes.claude.history import SessionFile

ATTACH = "relay attach --here"
ANSWER = {"type": "assistant", "message": {"model": "m", "content": "Done.", "stop_reason": "end_turn"}}


def queue(operation, content=None):
    return {"type": "queue-operation", "operation": operation, "content": content}


def prompt(text):
    return {"type": "user", "permissionMode": "default", "message": {"content": text}}


QUEUED, STARTED = queue("enqueue", ATTACH), queue("dequeue")
ENDED = {"type": "user", "message": {"content": f"<bash-input>{ATTACH}</bash-input>"}}


def followed_after(rows, folder):
    """Store the rows a second apart after a first prompt, and return the turn that would be followed."""
    file, parent = folder / "session.jsonl", None
    with file.open("w") as lines:
        for number, row in enumerate([prompt("work"), *rows], 1):
            row = row | {"timestamp": datetime.fromtimestamp(number, UTC).isoformat()}
            if "message" in row:
                row |= {"uuid": str(number), "parentUuid": parent}
                parent = str(number)
            print(json.dumps(row), file=lines)
    stored = SessionFile(file, str(folder))
    queued_at = stored.queued_at(_THIS_COMMAND)
    return queued_at and RunningTurn.ended_since(stored.recent(2), queued_at)


def test_the_turn_that_the_command_waited_for_is_followed(tmp_path):
    assert followed_after([QUEUED, ANSWER, STARTED], tmp_path) == RunningTurn("1", seen_at=2)


def test_behind_another_queued_prompt_the_last_turn_is_followed(tmp_path):
    rows = [queue("enqueue", "more"), QUEUED, ANSWER, STARTED, prompt("more"), ANSWER, STARTED]
    assert followed_after(rows, tmp_path) == RunningTurn("6", seen_at=3)


SEEN = {
    "it was never queued": [ANSWER],
    "it was queued after the answer": [ANSWER, QUEUED, STARTED],
    "an earlier one was queued": [QUEUED, ANSWER, STARTED, ENDED],
    "it was taken back": [QUEUED, queue("popAll", ATTACH), queue("enqueue", "ls"), ANSWER, STARTED],
    "the terminal ended before it ran": [QUEUED, ANSWER],
    "a prompt only spoke of it": [QUEUED, ANSWER, STARTED, prompt(ATTACH), ANSWER],
    "another command was queued": [queue("enqueue", "ls"), ANSWER, STARTED],
}


@pytest.mark.parametrize("rows", SEEN.values(), ids=SEEN)
def test_an_answer_that_was_there_before_the_command_is_not_followed(rows, tmp_path):
    assert followed_after(rows, tmp_path) is None
