"""The steps that a test scripts the model with. Each step answers one request."""

import asyncio
import itertools
import json
from dataclasses import dataclass, field
from typing import Any

Item = dict[str, Any]  # one output item, in the form of OpenAI's Responses API

_ids = itertools.count()


def say(text: str, phase: str = "final_answer") -> Item:
    """Make the model write a message. The other phase is "commentary"."""
    content = [{"type": "output_text", "text": text}]
    return {"type": "message", "role": "assistant", "id": f"msg_{next(_ids)}", "content": content, "phase": phase}


def call(name: str, namespace: str | None = None, **arguments: object) -> Item:
    """Make the model call a tool."""
    item = {"type": "function_call", "name": name, "call_id": f"call_{next(_ids)}", "arguments": json.dumps(arguments)}
    if namespace:
        item["namespace"] = namespace
    return item


def shell(command: str, escalate: bool = False, wait_ms: int = 10_000) -> Item:
    """Make the model run a command: with `exec_command` over the Responses API, and `Bash` or `bash` otherwise."""
    extra = {"sandbox_permissions": "require_escalated", "justification": "It needs more room."} if escalate else {}
    return call("exec_command", cmd=command, yield_time_ms=wait_ms, login=False, **extra)


def patch(path: str, line: str) -> Item:
    """Make the model add a file with the tool `apply_patch`. This works only over the Responses API."""
    text = f"*** Begin Patch\n*** Add File: {path}\n+{line}\n*** End Patch"
    return {"type": "custom_tool_call", "name": "apply_patch", "call_id": f"call_{next(_ids)}", "input": text}


@dataclass
class Refuse:
    """Answers the request with an HTTP error."""

    status: int
    error: dict[str, Any] = field(default_factory=lambda: {"message": "refused by the script"})
    retry: bool = False  # if False, a header tells the agent not to retry, which could take minutes


@dataclass
class FailInStream:
    """Starts a response and then fails it. This works only over the Responses API."""

    code: str


class Gate:
    """Holds the request until the test calls `open`, and then answers with these items."""

    def __init__(self, *then: Item) -> None:
        self.then = list(then)
        self.reached = asyncio.Event()
        self.dropped = asyncio.Event()  # the agent gave up on the request
        self._opened = asyncio.Event()

    def open(self) -> None:
        self._opened.set()

    async def hold(self) -> list[Item]:
        self.reached.set()
        try:
            await self._opened.wait()
        except asyncio.CancelledError:
            self.dropped.set()
            raise
        return self.then


ModelStep = Item | list[Item] | Refuse | FailInStream | Gate
