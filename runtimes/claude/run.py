"""A turn as Claude Code sees it: one that chat prompted, or one that it began by itself because of an earlier one."""

from dataclasses import dataclass, field

import claude_agent_sdk as sdk

from runtimes.base import Changed, Declined, Event, Finished, FollowUp, Planned, Ran, Step, Task, Usage, Words
from runtimes.claude import history
from runtimes.records import Json
from runtimes.transcript import text_of
from runtimes.turns import Turn, answer_of, step_of

_EDITORS = ("Edit", "Write", "NotebookEdit")
_INPUTS = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")


def quota_of(limit: sdk.RateLimitInfo) -> str | None:
    if limit.utilization is None:
        return None
    return f"{limit.utilization:.0%} of the {(limit.rate_limit_type or 'current').replace('_', '-')} limit"


@dataclass
class Run:
    turn: Turn | None
    prompted: bool
    texts: list[str] = field(default_factory=list)
    error: str | None = None
    model: str = ""
    started: set[str] = field(default_factory=set)  # those of our messages that it has taken up
    editing: dict[str, str] = field(default_factory=dict)  # call -> path
    running: dict[str, str] = field(default_factory=dict)  # call -> shell command

    def emit(self, event: Event) -> None:
        if self.turn and self.prompted:
            self.turn.emit(event)
        elif self.turn and isinstance(event, Finished | Declined):
            self.turn.emit(FollowUp(event))

    def hear_piece(self, event: Json) -> None:
        if text := event.get("delta", {}).get("text"):
            self.emit(Words(str(len(self.texts)), text))

    def hear_reply(self, reply: sdk.AssistantMessage) -> None:
        self.error, own = reply.error, not reply.parent_tool_use_id and reply.model != history.MADE_UP
        if own and reply.usage:
            self.model = reply.model
            self.emit(Usage(context_used=sum(reply.usage.get(part) or 0 for part in (*_INPUTS, "output_tokens"))))
        for block in reply.content:
            if isinstance(block, sdk.TextBlock) and own:
                self.emit(Words(str(len(self.texts)), block.text, whole=True))
                self.texts.append(block.text)
            elif isinstance(block, sdk.ToolUseBlock):
                self._hear_call(block)

    def _hear_call(self, call: sdk.ToolUseBlock) -> None:
        self.emit(Step(step_of(call.name, call.input)))
        if call.name in _EDITORS:
            self.editing[call.id] = call.input.get("file_path") or call.input.get("notebook_path", "")
        elif call.name == "Bash":
            self.running[call.id] = str(call.input.get("command"))
        elif call.name == "TodoWrite":
            self.emit(Planned(tuple(Task(each["content"], each["status"]) for each in call.input["todos"])))

    def hear_result(self, result: sdk.ToolResultBlock) -> None:
        if (path := self.editing.pop(result.tool_use_id, None)) and not result.is_error:
            self.emit(Changed((path,)))
        if command := self.running.pop(result.tool_use_id, None):
            self.emit(Ran(command, bool(result.is_error), text_of({"content": result.content or ""})))

    def result(self, end: sdk.ResultMessage) -> Finished:
        self._count(end.usage or {})
        answer = answer_of(self.texts)
        if (end.terminal_reason or "").startswith("aborted"):
            return Finished("interrupted", answer)
        if end.is_error:  # `subtype` says success even then
            message = end.result or "; ".join(end.errors or ())
            return Finished("failed", answer, history.problem_of(self.error, end.api_error_status, message))
        return Finished("completed", answer or end.result or "")  # a hook that blocks a prompt answers in `result`

    def _count(self, usage: Json) -> None:
        """`total_cost_usd` is the session's, and plain `usage` leaves out sub-agents and compacting."""
        if not (by_model := usage.get("by_model")):
            self.emit(Usage(sum(usage.get(part) or 0 for part in _INPUTS), usage.get("output_tokens") or 0))
        for model, each in (by_model or {}).items():
            given = each["inputTokens"] + each["cacheReadInputTokens"] + each["cacheCreationInputTokens"]
            size = each.get("contextWindow") if self.model in model else None
            self.emit(Usage(given, each["outputTokens"], each["costUSD"], context_size=size))
