"""Putting an ACP agent's updates together into turns, live or replayed."""

from dataclasses import dataclass, field

from runtimes.process import Json


@dataclass
class Heard:
    prompt: str = ""
    steps: list[str] = field(default_factory=list)
    _messages: list[list[str]] = field(default_factory=list)
    _speaking: object = False  # the id of the message being streamed, which may be None

    @property
    def texts(self) -> list[str]:
        return ["".join(chunks) for chunks in self._messages]

    def add(self, update: Json) -> None:
        if update["sessionUpdate"] == "agent_message_chunk":
            if self._speaking != (message := update.get("messageId")):
                self._speaking = message
                self._messages.append([])
            self._messages[-1].append(update["content"].get("text", ""))
        elif update["sessionUpdate"] == "tool_call":
            self._speaking = False
            self.steps.append(f"Called: {update.get('title', '')[:200]}")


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
