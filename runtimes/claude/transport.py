"""The SDK's line to a process of ours. Its own would neither find orphaned commands nor outlast a bad line."""

from collections.abc import AsyncIterator, Callable

from claude_agent_sdk import Transport

from runtimes.process import AgentProcess, Unreadable
from runtimes.records import Json

# With no --system-prompt and no --setting-sources, Claude loads both as it does in a terminal.
OPTIONS = (
    "--input-format=stream-json",
    "--output-format=stream-json",
    "--verbose",
    "--permission-prompt-tool=stdio",
    "--include-partial-messages",
)
ENVIRONMENT = {"CLAUDE_CODE_ENTRYPOINT": "sdk-py", "CLAUDECODE": "", "CLAUDE_CODE_EAGER_FLUSH": "1"}


class ProcessTransport(Transport):
    def __init__(self, process: AgentProcess, on_unreadable: Callable[[], None]) -> None:
        self._process, self._on_unreadable = process, on_unreadable

    async def connect(self) -> None:
        pass

    def is_ready(self) -> bool:
        return not self._process.ended

    async def write(self, data: str) -> None:
        self._process.write_line(data.rstrip("\n").encode())

    async def read_messages(self) -> AsyncIterator[Json]:
        async for message in self._process.messages():
            if isinstance(message, Unreadable):
                self._on_unreadable()
            elif message.get("type") == "command_lifecycle":  # the SDK would drop it
                yield message | {"type": "system", "subtype": "command_lifecycle"}
            elif by_model := message.get("model_usage_since_last_result"):  # likewise
                yield message | {"usage": {"by_model": by_model}}
            else:
                yield message
        raise self._process.loss()  # or the SDK's open calls would wait for a minute

    async def end_input(self) -> None:
        await self._process.stop()

    async def close(self) -> None:
        await self._process.stop()
