"""Heron, a toy coding agent: `heron.py SESSION_FILE PROMPT` runs one turn, and runs shell commands without asking.

A session is a file of JSON lines: a header, then the messages. The model is reached over the Messages API at HERON_URL.
"""

import json
import os
import subprocess
import sys
import urllib.error
import urllib.request
from pathlib import Path
from typing import Any

Json = dict[str, Any]


def ask_model(messages: list[Json], tools: list[Json]) -> list[Json]:
    """Return the blocks of the model's reply."""
    body = {"model": "heron-1", "stream": True, "messages": messages, "tools": tools}
    blocks = []
    with urllib.request.urlopen(os.environ["HERON_URL"] + "/v1/messages", json.dumps(body).encode()) as response:
        events = [json.loads(line.removeprefix(b"data:")) for line in response if line.startswith(b"data:")]
    for event in events:
        if event["type"] == "content_block_start":
            blocks.append(event["content_block"])
        elif event["type"] == "content_block_delta" and "text" in event["delta"]:
            blocks[-1]["text"] += event["delta"]["text"]
        elif event["type"] == "content_block_delta":
            blocks[-1]["input"] = json.loads(event["delta"]["partial_json"])
    return blocks


def run_turn(file: Path, prompt: str) -> None:
    def store(**entry: object) -> None:
        with file.open("a") as history:
            print(json.dumps(entry), file=history)

    store(role="user", content=[{"type": "text", "text": prompt}])
    while True:
        header, *entries = map(json.loads, file.read_bytes().splitlines())
        messages = [entry for entry in entries if entry["role"] != "end"]
        try:
            blocks = ask_model(messages, [] if header["read_only"] else [{"name": "bash"}])
        except urllib.error.HTTPError as error:
            store(role="end", status=error.code)
            return
        store(role="assistant", content=blocks)
        calls = [block for block in blocks if block["type"] == "tool_use" and not header["read_only"]]
        if not calls:
            store(role="end", status=200)
            return
        for call in calls:
            output = subprocess.getoutput(call["input"]["command"])
            store(role="user", content=[{"type": "tool_result", "tool_use_id": call["id"], "content": output}])


if __name__ == "__main__":
    run_turn(Path(sys.argv[1]), sys.argv[2])
