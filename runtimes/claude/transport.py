"""Connect the SDK to a process that the relay started.

The SDK's own transport would neither find orphaned commands nor survive a bad line.
"""

import logging
from collections.abc import AsyncIterator, Awaitable, Callable

from claude_agent_sdk import Transport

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


class ProcessTransport(Transport):
    """Passes the control protocol to the SDK, and every other line to `on_message`.

    The SDK's own parser checks no types, and drops messages and fields that the relay needs.
    """

    def __init__(self, process: AgentProcess, on_message: Callable[[Json | Unreadable], Awaitable[None]]) -> None:
        self._process = process
        self._on_message = on_message

    async def connect(self) -> None:
        pass

    def is_ready(self) -> bool:
        return not self._process.ended

    async def write(self, data: str) -> None:
        self._process.write_line(data.rstrip("\n").encode())

    async def read_messages(self) -> AsyncIterator[Json]:
        async for message in self._process.messages():
            if isinstance(message, dict) and message.get("type") in _CONTROL_TYPES:
                yield message
            else:
                await self._pass_on(message)
        raise self._process.loss()  # otherwise the SDK's open calls would wait for a minute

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
