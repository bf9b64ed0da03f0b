"""Connect the SDK to a process that the relay started.

The SDK's own transport would neither find orphaned commands nor survive a bad line.
"""

import asyncio
import json
import logging
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable

from claude_agent_sdk import Transport

from runtimes.keeper.process import KeptProcess
from runtimes.keeper.rejoining import RejoinedProcess
from runtimes.process import AgentProcess, Unreadable
from runtimes.records import Json

log = logging.getLogger(__name__)

# With no --system-prompt and no --setting-sources, Claude loads both as it does in a terminal.
OPTIONS = (
    "--input-format=stream-json",
    "--output-format=stream-json",
    "--verbose",
    "--permission-prompt-tool=stdio",
    "--include-partial-messages",
)
ENVIRONMENT = {"CLAUDE_CODE_ENTRYPOINT": "sdk-py", "CLAUDECODE": "", "CLAUDE_CODE_EAGER_FLUSH": "1"}
_CONTROL_TYPES = ("control_request", "control_response", "control_cancel_request")
_HOOK_CALL: Json = {"type": "control_request", "request_id": None, "request": {"subtype": "hook_callback"}}
_NO_OPINION = '{"type":"control_response","response":{"subtype":"success","request_id":%s,"response":{}}}'


def _request_in(message: Json) -> Json:
    request = message.get("request") if message.get("type") == "control_request" else None
    return request if isinstance(request, dict) else {}


def permission_request_id(message: Json) -> object:
    return message.get("request_id") if _request_in(message).get("subtype") == "can_use_tool" else None


def answered_id(message: Json) -> object:
    return message["response"].get("request_id") if message.get("type") == "control_response" else None


class ProcessTransport(Transport):
    """Passes the control protocol to the SDK, and every other line to `on_message`.

    The SDK's own parser checks no types, and drops messages and fields that the relay needs.
    """

    def __init__(self, process: AgentProcess, on_message: Callable[[Json | Unreadable], Awaitable[None]]) -> None:
        self._process = process
        self._on_message = on_message
        self._request_ids: defaultdict[str, list[str]] = defaultdict(list)  # by the id of the tool's use
        self._answered_by_keeper: set[str] = set()
        self._handshake = asyncio.Future[str]()

    async def connect(self) -> None:
        # The relay's hooks only listen, but Claude Code would wait for their answers while the relay is away.
        if isinstance(self._process, KeptProcess) and not isinstance(self._process, RejoinedProcess):
            self._process.always_reply(_HOOK_CALL, "request_id", _NO_OPINION)

    def is_ready(self) -> bool:
        return not self._process.ended

    def take_request_id(self, tool_use_id: str | None) -> str:
        """Return Claude Code's id for the request about this use of a tool. The SDK does not pass it on."""
        ids = self._request_ids.pop(str(tool_use_id), [""])
        if ids[1:]:
            self._request_ids[str(tool_use_id)] = ids[1:]
        return ids[0]

    async def write(self, data: str) -> None:
        message = json.loads(data)
        if isinstance(self._process, RejoinedProcess) and _request_in(message).get("subtype") == "initialize":
            self._handshake.set_result(message["request_id"])
        elif (answered := str(answered_id(message))) in self._answered_by_keeper:
            self._answered_by_keeper.remove(answered)
        else:
            self._process.send(message)

    async def read_messages(self) -> AsyncIterator[Json]:
        if isinstance(self._process, RejoinedProcess):  # an earlier relay has made the handshake
            response = {"subtype": "success", "request_id": await self._handshake, "response": {}}
            yield {"type": "control_response", "response": response}
        async for message in self._process.messages():
            if isinstance(message, dict) and message.get("type") in _CONTROL_TYPES:
                self._note_request(message)
                yield message
            else:
                await self._pass_on(message)
        raise self._process.loss()  # otherwise the SDK's open calls would wait for a minute

    def _note_request(self, message: Json) -> None:
        request, request_id = _request_in(message), str(message.get("request_id"))
        if request.get("subtype") == "can_use_tool":
            self._request_ids[str(request.get("tool_use_id"))].append(request_id)
        elif request.get("subtype") == "hook_callback" and isinstance(self._process, KeptProcess):
            self._answered_by_keeper.add(request_id)

    async def _pass_on(self, message: Json | Unreadable) -> None:
        try:
            await self._on_message(message)
        except Exception:
            # The SDK reports this as it does any exit of the process, so the cause would otherwise be lost.
            log.exception("A message from Claude Code could not be handled, so its process is ended.")
            raise

    async def end_input(self) -> None:
        await self._process.stop()

    async def close(self) -> None:
        await self._process.stop()
