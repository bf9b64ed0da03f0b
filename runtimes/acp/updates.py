"""Putting an ACP agent's updates together into turns, live or replayed."""

import base64
from collections.abc import Iterator
from dataclasses import dataclass, field

from runtimes.base import Changed, Doing, Image, Planned, Ran, Step, Task, Usage, Words
from runtimes.records import Json
from runtimes.turns import step_of


@dataclass
class Heard:
    prompt: str = ""
    steps: list[str] = field(default_factory=list)
    _messages: list[list[str]] = field(default_factory=list)
    _speaking: object = False  # the id of the message being streamed, which may be None

    @property
    def texts(self) -> list[str]:
        return ["".join(chunks) for chunks in self._messages]

    @property
    def messages(self) -> int:
        return len(self._messages)

    def add(self, update: Json) -> None:
        if update["sessionUpdate"] == "agent_message_chunk":
            if self._speaking != (message := update.get("messageId")):
                self._speaking = message
                self._messages.append([])
            self._messages[-1].append(update["content"].get("text", ""))
        elif update["sessionUpdate"] == "tool_call":
            self._speaking = False
            self.steps.append(f"Called: {update.get('title', '')}")


class Doings:
    """A live turn's updates, as events."""

    def __init__(self, heard: Heard) -> None:
        self.calls: dict[str, Json] = {}
        self._heard = heard
        self._told: set[str] = set()

    def of(self, update: Json) -> Iterator[Doing]:
        match update["sessionUpdate"]:
            case "agent_message_chunk" if update["content"]["type"] == "image":
                yield Image(update["content"]["mimeType"], base64.b64decode(update["content"]["data"]))
            case "agent_message_chunk":
                yield Words(str(self._heard.messages), update["content"].get("text", ""))
            case "plan":
                yield Planned(tuple(Task(each["content"], each["status"]) for each in update["entries"]))
            case "usage_update":
                yield Usage(context_used=update["used"], context_size=update["size"])
            case "tool_call" | "tool_call_update":
                yield from self._of_call(update)

    def _of_call(self, update: Json) -> Iterator[Doing]:
        call = self.calls.setdefault(call_id := update["toolCallId"], {})
        call |= {key: value for key, value in update.items() if value is not None}
        if (
            call.get("status", "in_progress") != "pending" and call_id not in self._told
        ):  # a pending one may have no input yet
            self._told.add(call_id)
            yield Step(step_of(call.get("title", "A tool"), call.get("rawInput")))
        if update.get("status") == "completed" and call.get("kind") in ("edit", "delete", "move"):
            yield Changed(tuple(each["path"] for each in call.get("locations", ())))
        if update.get("status") in ("completed", "failed") and call.get("kind") == "execute":
            said = "".join(each.get("content", {}).get("text", "") for each in call.get("content", ()))
            command = step_of(call.get("title", ""), call.get("rawInput")).removeprefix("$ ")
            yield Ran(command, update["status"] == "failed", said)


@dataclass
class Replay:
    turns: list[Heard] = field(default_factory=list)
    mode: str | None = None

    def add(self, update: Json) -> None:
        kind = update["sessionUpdate"]
        if kind == "current_mode_update":
            self.mode = update["currentModeId"]
        elif kind == "user_message_chunk":
            text = update["content"].get("text", "")
            if not self.turns or self.turns[-1].texts or self.turns[-1].steps:
                self.turns.append(Heard())
            self.turns[-1].prompt += text
        elif self.turns:
            self.turns[-1].add(update)
