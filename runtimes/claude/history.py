"""A Claude Code session's file. The SDK's reader leaves out compacted turns, other branches and the mode."""

import json
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from runtimes import transcript
from runtimes.base import Blocked, Cause, Cut, Finding, Finished, NeverReceived, PastTurn, Problem, mark
from runtimes.claude import modes
from runtimes.past import HistoryMessage, turns_in
from runtimes.records import Json
from runtimes.transcript import Link, text_of, time_of
from runtimes.turns import Advice, answer_of, cause_in, cut_after, latest_steps, step_of

ADVICE = Advice("Claude Code", "Run `claude auth login` on the agent's machine.")
MADE_UP = "<synthetic>"  # the model of an error, and of the filler that follows a crash
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_FIRST_NOTE = re.compile(r"<system-reminder>This session was started from chat, for the model (\S+)\.<")


def config_folder() -> Path:
    return Path(os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude")


def first_note(model: str | None) -> str:
    """Claude stores nothing of a session until it has a message, and no model until that has a reply."""
    which = f", for the model {model}" if model else ""
    return f"<system-reminder>This session was started from chat{which}.</system-reminder>"


def problem_of(kind: str | None, status: int | None, message: str) -> Problem:
    return ADVICE.problem(cause_in(f"{kind} {status} {message}"), message)


def _begins_turn(row: Json) -> bool:
    if row.get("type") != "user" or row.get("isSidechain"):
        return False
    return "permissionMode" in row or text_of(row["message"]).startswith("<command-message>")  # a skill's has no mode


def _prompt_of(row: Json) -> str | None:
    """None unless a person wrote it."""
    by_claude = row.get("isMeta") or row.get("promptSource") == "system"
    by_person = _begins_turn(row) and not by_claude and row.get("origin", {}).get("kind") in (None, "human")
    return text_of(row["message"]) if by_person else None


def _said(row: Json) -> HistoryMessage | None:
    if row.get("type") not in ("user", "assistant") or row.get("isSidechain"):
        return None
    text, message = text_of(row["message"]), row["message"]
    if _prompt_of(row) is not None:
        return None if text.startswith("<system-") else HistoryMessage(text, time_of(row), row["uuid"])
    if row["type"] == "user" and (_begins_turn(row) or text.startswith("<bash-input>")):
        return HistoryMessage(
            "", time_of(row), is_unprompted=True
        )  # a `!` command, or a turn that Claude began by itself
    if row["type"] == "user":
        return HistoryMessage("", time_of(row), ends_turn=True) if text.startswith("[Request interrupted") else None
    failed = bool(row.get("isApiErrorMessage"))
    if message["model"] == MADE_UP and not failed:
        return None
    return HistoryMessage(
        text, time_of(row), ends_turn=failed or bool(text and message.get("stop_reason") == "end_turn")
    )


@dataclass(frozen=True, slots=True)
class Stored:
    file: Path
    directory: str  # where it began; later rows follow the shell's `cd`

    @classmethod
    def find(cls, reference: str) -> "Stored":
        # Claude would start a new session for an empty reference, and try any other text as a title.
        files = config_folder().glob(f"projects/*/{reference}.jsonl") if _UUID.fullmatch(reference) else ()
        for file in sorted(files, key=lambda file: file.stat().st_mtime, reverse=True):
            if directory := next((row["cwd"] for row in transcript.forwards(file) if "cwd" in row), None):
                return cls(file, directory)
        raise Blocked(Cause.SESSION, "Claude Code has no such session. `relay sessions` lists the ones it has.")

    def mode(self, as_of: float = float("inf")) -> str:
        """The last turn's, unless a person has since chosen a narrower one at the desk."""
        chosen, left_plan = None, False
        for row in transcript.backwards(self.file):
            note = row.get("attachment", {}).get("type")
            if time_of(row) > as_of:
                chosen = None
            elif row.get("type") == "permission-mode":
                chosen = chosen or row["permissionMode"]
            elif note == "plan_mode" and not left_plan:
                return "plan"
            elif _begins_turn(row) and "permissionMode" in row:
                last = row["permissionMode"]
                if left_plan and last == "plan":  # its plan was approved
                    last = chosen or "default"
                return str(min(last, chosen or last, key=modes.width))
            left_plan |= note == "plan_mode_exit" and time_of(row) <= as_of
        message = "The session's file does not show what it was allowed to do. Run one turn of it in a terminal."
        raise Blocked(Cause.PERMISSIONS, message)

    def model(self) -> tuple[str | None, bool]:
        """And whether Claude restores it by itself."""
        for row in transcript.backwards(self.file):
            if row.get("type") == "assistant" and row["message"]["model"] != MADE_UP:
                return row["message"]["model"], True
            if note := _FIRST_NOTE.match(_prompt_of(row) or ""):
                return note[1], False
        return None, True

    def narrow_to(self, mode: str, reference: str) -> None:
        """The SDK's copy leaves out a mode that was chosen after the last turn."""
        with self.file.open("a") as file:
            print(json.dumps({"type": "permission-mode", "permissionMode": mode, "sessionId": reference}), file=file)

    def move_to(self, directory: str, project: str) -> None:
        (folder := self.file.parent.with_name(project)).mkdir(mode=0o700, exist_ok=True)
        (moved := folder / self.file.name).touch(0o600)
        with moved.open("w") as file:
            for row in transcript.forwards(self.file):
                print(json.dumps(row | {"cwd": directory} if "cwd" in row else row, separators=(",", ":")), file=file)
        self.file.unlink()

    def recent(self, count: int) -> list[PastTurn]:
        return turns_in(filter(None, map(_said, self._branch())), count)

    def _branch(self) -> Iterator[Json]:
        """From the newest row to the first, as Claude resumes it. A rewind leaves the dropped turns in the file."""
        wanted: str | None = ""
        for row in transcript.backwards(self.file):
            if "parentUuid" in row and not row.get("isSidechain") and wanted in ("", row.get("uuid")):
                wanted = row["parentUuid"] or row.get("logicalParentUuid")
                yield row

    def prompt_ids_from(self, offset: int) -> set[str]:
        return {row["uuid"] for row in transcript.forwards(self.file, offset) if _prompt_of(row) is not None}

    def links(self) -> Iterator[Link]:
        for row in transcript.backwards(self.file):
            if "uuid" in row and "parentUuid" in row:  # a compaction has no parent but a logical one
                yield Link(row["uuid"], row["parentUuid"] or row.get("logicalParentUuid"), _prompt_of(row))

    def look_up(self, tag: str) -> Finding:
        if (start := transcript.first_line_with(self.file, mark(tag))) is None:
            return NeverReceived()  # with CLAUDE_CODE_EAGER_FLUSH, a prompt is stored before the model is called
        members: set[str] = set()
        replies: list[Json] = []
        for row in transcript.forwards(self.file, start):
            if _begins_turn(row):
                if mark(tag) in text_of(row["message"]):  # its prompt, or what was added too late to join it
                    members.add(row["uuid"])
            elif (row.get("parentUuid") or row.get("logicalParentUuid")) in members:
                members.add(row["uuid"])
                replies += [row] * (row["type"] == "assistant")
        if not members:
            return Cut("The message is in the session's file, but no turn on it is.")
        return _finding(replies)


def _finding(replies: Sequence[Json]) -> Finished | Cut:
    real = [row["message"] for row in replies if row["message"]["model"] != MADE_UP]
    texts = [text_of(message) for message in real]
    calls = [block for message in real for block in message["content"] if block["type"] == "tool_use"]
    steps = [step_of(call["name"], call["input"]) for call in calls]
    if replies and (last := replies[-1]).get("isApiErrorMessage"):
        problem = problem_of(last.get("error"), last.get("apiErrorStatus"), text_of(last["message"]))
        return Finished("failed", answer_of(texts), problem, steps=latest_steps(steps))
    if real and real[-1].get("stop_reason") == "end_turn":
        return Finished("completed", answer_of(texts))
    return cut_after(steps, texts)
