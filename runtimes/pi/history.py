"""A pi session's file."""

import contextlib
import json
import secrets
import uuid
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

from runtimes import transcript
from runtimes.base import MARK_START, Blocked, Finding, Finished, PastTurn, mark
from runtimes.past import HistoryMessage, turns_in
from runtimes.records import Json
from runtimes.transcript import Link, text_of, time_of
from runtimes.turns import Advice, answer_of, cause_in, cut_after, finding_without_mark, latest_steps, step_of

ADVICE = Advice("pi", "Run `/login` in pi on the agent's machine.")
_SETTINGS = ("model_change", "thinking_level_change")


def prompt_of(entry: Json) -> str | None:
    message = entry.get("message", {})
    return text_of(message) if message.get("role") == "user" else None


def _said(entry: Json) -> HistoryMessage | None:
    if (prompt := prompt_of(entry)) is not None:
        return HistoryMessage(prompt, time_of(entry), entry["id"])
    if (message := entry.get("message", {})).get("role") != "assistant":
        return None
    return HistoryMessage(
        text_of(message), time_of(entry), ends_turn=message.get("stopReason") in ("stop", "length", "aborted")
    )


def _stamp() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def refused(response: Json) -> Finished:
    return result_of([{"stopReason": "error", "errorMessage": response["error"]}])


def result_of(replies: Sequence[Json]) -> Finished:
    last = replies[-1] if replies else {}
    # What a failed try had said is said again by the next.
    answer = answer_of([text_of(each) for each in replies if each is last or each.get("stopReason") != "error"])
    if last.get("stopReason") == "error":
        error = last.get("errorMessage", "")
        return Finished("failed", answer, ADVICE.problem(cause_in(error), error))
    return Finished("interrupted" if last.get("stopReason") == "aborted" else "completed", answer)


@dataclass(frozen=True, slots=True)
class Setup:
    settings: list[Json]  # the entries that chose the model and how hard it thinks
    tools: list[Json] | None  # as declared to the model; None leaves the choice to pi

    @property
    def model_options(self) -> list[str]:
        chosen = [entry for entry in self.settings if entry["type"] == "model_change"]
        return [part for entry in chosen for part in ("--provider", entry["provider"], "--model", entry["modelId"])]


@dataclass(frozen=True, slots=True)
class Stored:
    file: Path
    id: str
    directory: str

    @classmethod
    def read(cls, file: Path) -> "Stored | None":
        with contextlib.suppress(Blocked, KeyError):
            header = next(transcript.forwards(file), {})
            if header["type"] == "session":
                return cls(file, header["id"], header["cwd"])
        return None

    @classmethod
    def create(cls, folder: Path, directory: str, setup: Setup) -> "Stored":
        """pi stores nothing before a turn, so this writes the beginning, in pi's documented format."""
        now = datetime.now(UTC)
        tools = {"role": "system", "content": "", "toolsAdded": setup.tools, "timestamp": int(now.timestamp() * 1000)}
        entries, parent = [], None
        for entry in setup.settings + [{"type": "message", "message": tools}] * (setup.tools is not None):
            entries.append(entry | {"id": (own := secrets.token_hex(4)), "parentId": parent, "timestamp": _stamp()})
            parent = own
        return cls._write(folder, {"type": "session", "version": 3, "cwd": directory}, entries)

    def copy(self) -> "Stored":
        return self.copy_into(self.file.parent, self.directory)

    def copy_into(self, folder: Path, directory: str) -> "Stored":
        header, *entries = transcript.forwards(self.file)
        return self._write(folder, header | {"parentSession": str(self.file), "cwd": directory}, entries)

    @classmethod
    def _write(cls, folder: Path, header: Json, entries: list[Json]) -> "Stored":
        header = header | {"id": str(uuid.uuid4()), "timestamp": _stamp()}
        folder.mkdir(parents=True, exist_ok=True)
        file = folder / f"{header['timestamp'].replace(':', '-').replace('.', '-')}_{header['id']}.jsonl"
        file.write_text("".join(json.dumps(entry) + "\n" for entry in (header, *entries)))
        return cls(file, header["id"], header["cwd"])

    def recent(self, count: int) -> list[PastTurn]:
        return turns_in(filter(None, map(_said, self._branch(float("inf")))), count)

    @property
    def first_prompt(self) -> str:
        return next(filter(None, map(prompt_of, transcript.forwards(self.file))), "")

    def setup(self, as_of: float = float("inf")) -> Setup:
        settings: dict[str, Json] = {}
        tools: dict[str, Json] | None = None
        for entry in reversed(list(self._branch(as_of))):
            if entry["type"] in _SETTINGS:
                settings[entry["type"]] = entry
            elif (message := entry.get("message", {})).get("role") == "system":
                removed = {tool["name"] for tool in message.get("toolsRemoved", ())}
                tools = {name: tool for name, tool in (tools or {}).items() if name not in removed}
                tools |= {tool["name"]: tool for tool in message.get("toolsAdded", ())}
        return Setup(list(settings.values()), None if tools is None else list(tools.values()))

    def _branch(self, as_of: float) -> Iterator[Json]:
        """From the newest entry to the root, as pi resumes it."""
        wanted = ""
        for entry in transcript.backwards(self.file):
            if "parentId" in entry and (entry["id"] == wanted or (wanted == "" and time_of(entry) <= as_of)):
                wanted = entry["parentId"]
                yield entry

    def last_typed_at(self) -> float:
        """When a person last prompted it at the desk, or 0."""
        for entry in transcript.backwards(self.file):
            if (prompt := prompt_of(entry)) is not None and MARK_START not in prompt:
                return time_of(entry)
        return 0

    def links(self) -> Iterator[Link]:
        entries = (entry for entry in transcript.backwards(self.file) if "parentId" in entry)
        return (Link(entry["id"], entry["parentId"], prompt_of(entry)) for entry in entries)

    def look_up(self, tag: str) -> Finding:
        if (start := transcript.first_line_with(self.file, mark(tag))) is None:
            # pi stores a prompt before it calls the model.
            return finding_without_mark(next((link.prompt for link in self.links() if link.prompt is not None), None))
        replies, tip = [], None
        for entry in transcript.forwards(self.file, start):
            if tip and entry.get("parentId") != tip:
                continue  # another process's
            if tip and (prompt := prompt_of(entry)) is not None and mark(tag) not in prompt:
                break
            tip = entry.get("id")
            if entry.get("message", {}).get("role") == "assistant":
                replies.append(entry["message"])
        calls = [block for reply in replies for block in reply["content"] if block["type"] == "toolCall"]
        steps = [step_of(call["name"], call["arguments"]) for call in calls]
        if replies and replies[-1].get("stopReason") in ("stop", "length", "error"):
            return replace(result_of(replies), steps=latest_steps(steps))
        return cut_after(steps, [text_of(each) for each in replies])
