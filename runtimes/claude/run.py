"""Follow one Claude Code turn: one that chat prompted, or one that Claude started itself because of an earlier one."""

from dataclasses import dataclass, field

from runtimes.base import Changed, Declined, Event, Finished, FollowUp, Step, Usage, Words
from runtimes.claude import history, shell_results
from runtimes.claude.checklist import Checklist
from runtimes.claude.records.content import SYNTHETIC, Text, TokenUsage, ToolResult, ToolUse
from runtimes.claude.records.stream import Assistant, RateLimit, Result, StreamEvent, TaskEnded
from runtimes.turns import Turn, answer_of, step_of

_EDITING_TOOLS = ("Edit", "Write", "NotebookEdit")


def quota_of(limit: RateLimit) -> str | None:
    """Say how much of the account's limit has been used."""
    if limit.utilization is None:
        return None
    return f"{limit.utilization:.0%} of the {(limit.rate_limit_type or 'current').replace('_', '-')} limit"


@dataclass
class Run:
    """One turn as Claude Code counts them. If it is not `prompted`, `turn` is the chat turn that caused it."""

    turn: Turn | None
    prompted: bool
    texts: list[str] = field(default_factory=list)
    error: str | None = None
    model: str = ""
    started: set[str] = field(default_factory=set)  # the ids of the relay's messages that this run has taken up
    editing: dict[str, str] = field(default_factory=dict)  # call id -> path
    running: dict[str, str] = field(default_factory=dict)  # call id -> shell command
    in_background: dict[str, str] = field(default_factory=dict)  # the same, once the call has returned
    checklist: Checklist = field(default_factory=Checklist)
    counted: dict[str, tuple[int, int]] = field(default_factory=dict)  # reply id -> tokens in and out

    def emit(self, event: Event) -> None:
        if self.turn and self.prompted:
            self.turn.emit(event)
        elif self.turn and isinstance(event, Finished | Declined):
            self.turn.emit(FollowUp(event))

    def on_stream_event(self, message: StreamEvent) -> None:
        delta = message.event.delta
        if delta and delta.text and not message.parent_tool_use_id:
            self.emit(Words(str(len(self.texts)), delta.text))

    def on_reply(self, message: Assistant) -> None:
        reply = message.message
        self.error = message.error
        is_own = not message.parent_tool_use_id and reply.model != SYNTHETIC
        if is_own and reply.usage:
            self.model = reply.model
            self.emit(Usage(context_used=reply.usage.all_input + (reply.usage.output_tokens or 0)))
        if reply.id and reply.usage:
            self._count_reply(reply.id, reply.usage)
        for block in reply.content:
            if isinstance(block, Text) and is_own:
                self.emit(Words(str(len(self.texts)), block.text, whole=True))
                self.texts.append(block.text)
            elif isinstance(block, ToolUse):
                self._on_tool_use(block)

    def _count_reply(self, reply_id: str, usage: TokenUsage) -> None:
        """Report a reply's tokens at once, for a cap and for a turn that is cut. Each of its blocks repeats them."""
        earlier_in, earlier_out = self.counted.get(reply_id, (0, 0))
        now_in, now_out = max(usage.all_input, earlier_in), max(usage.output_tokens or 0, earlier_out)
        self.counted[reply_id] = now_in, now_out
        self.emit(Usage(input_tokens=now_in - earlier_in, output_tokens=now_out - earlier_out))

    def _on_tool_use(self, call: ToolUse) -> None:
        self.emit(Step(step_of(call.name, call.input), call.id))
        arguments = call.input if isinstance(call.input, dict) else {}
        if call.name in _EDITING_TOOLS:
            self.editing[call.id] = str(arguments.get("file_path") or arguments.get("notebook_path") or "")
        elif call.name == "Bash":
            self.running[call.id] = str(arguments.get("command"))
        elif plan := self.checklist.on_tool_use(call):
            self.emit(plan)

    def on_tool_result(self, result: ToolResult) -> None:
        if plan := self.checklist.on_tool_result(result):
            self.emit(plan)
        path = self.editing.pop(result.tool_use_id, None)
        if path and not result.is_error:
            self.emit(Changed((path,)))
        if command := self.running.pop(result.tool_use_id, None):
            if ran := shell_results.ran(command, result):
                self.emit(ran)
            else:
                self.in_background[result.tool_use_id] = command

    def on_task_ended(self, end: TaskEnded) -> None:
        if command := self.in_background.pop(end.tool_use_id or "", None):
            self.emit(shell_results.ran_in_background(command, end))

    def finish(self, end: Result) -> Finished:
        """Report the run's usage, and return its result."""
        self._count_tokens(end)
        answer = answer_of(self.texts)
        if (end.terminal_reason or "").startswith("aborted"):
            return Finished("interrupted", answer)
        if end.is_error:  # `subtype` says success even then
            message = end.result or "; ".join(end.errors or ())
            return Finished("failed", answer, history.problem_of(self.error, end.api_error_status, message))
        return Finished("completed", answer or end.result or "")  # a hook that blocks a prompt answers in `result`

    def _count_tokens(self, end: Result) -> None:
        """Report the cost, and the tokens that the replies have not shown.

        `total_cost_usd` is the whole session's, and `usage` leaves out sub-agents and compacting.
        """
        by_model = end.model_usage_since_last_result or {}
        tokens_in, tokens_out = (end.usage.all_input, end.usage.output_tokens or 0) if end.usage else (0, 0)
        if by_model:
            every = by_model.values()
            tokens_in = sum(
                used.input_tokens + used.cache_read_input_tokens + used.cache_creation_input_tokens for used in every
            )
            tokens_out = sum(used.output_tokens for used in every)
        elif not end.usage:
            return
        tokens_in -= sum(counted_in for counted_in, _ in self.counted.values())
        tokens_out -= sum(counted_out for _, counted_out in self.counted.values())
        self.emit(Usage(input_tokens=max(tokens_in, 0), output_tokens=max(tokens_out, 0)))
        for model, used in by_model.items():
            self.emit(Usage(cost=used.cost, context_size=used.context_window if self.model in model else None))
