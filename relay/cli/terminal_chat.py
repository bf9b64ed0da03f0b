"""Show a room in the terminal, and send it what is typed there, for `relay chat`."""

import asyncio
import sys
import threading
import time
import uuid
from typing import Any

from relay.cli import output
from relay.cli.clients.room import RoomClient
from relay.common import tasks
from relay.errors import RelayError

_NO_SESSION_YET = "[No session yet] Alerts about your terminals come here. Send `sessions` to list them."
_EARLIER_MESSAGES = 10


class Chat:
    def __init__(self, client: RoomClient) -> None:
        self._client = client
        self._latest_shown = 0
        self._typed_keys: list[str] = []  # The terminal has already echoed these messages.
        self._sent_ids: list[int] = []
        self._state = ""
        self._joined = asyncio.Event()

    async def run(self) -> None:
        """Show the room's messages and send the lines that are typed, until the input ends."""
        running = [asyncio.create_task(self._follow()), asyncio.create_task(self._send_lines())]
        try:
            ended, _ = await asyncio.wait(running, return_when=asyncio.FIRST_COMPLETED)
            ended.pop().result()
        finally:
            await tasks.cancel(running)

    async def _follow(self) -> None:
        async for update in self._client.updates():
            messages = update["messages"]
            if not self._joined.is_set():
                messages = (await self._history())[-_EARLIER_MESSAGES:]
            self._show_state(self._client.agent_in(update))
            await self._show_new([message for message in messages if message["room"] == self._client.room])
            self._joined.set()

    async def _history(self) -> Any:
        return (await self._client.call("GET", "messages"))["messages"]

    def _show_state(self, agent: Any) -> None:
        if not self._state:
            if agent:
                where = output.short_path(agent["directory"])
                output.say(f"{agent['name']} in {where}. It may: {agent['permissions']}.")
            output.say("Enter sends. End a line with \\ to continue it. /help lists the controls. Ctrl-D leaves.")
        state = f"[{agent['state']}] {agent['reason']}".strip() if agent else _NO_SESSION_YET
        if state != self._state:
            self._state = state
            output.say(state)

    async def _show_new(self, messages: list[Any]) -> None:
        """Print the messages that are new, and mark them as seen. An update also repeats those whose state changed."""
        new = [each for each in messages if each["id"] > self._latest_shown]
        for message in sorted(new, key=lambda each: each["id"]):
            self._latest_shown = message["id"]
            if message["key"] not in self._typed_keys and not message["key"].startswith("progress-"):
                output.say(_formatted(message))
        sys.stdout.flush()
        if new:
            await self._client.call("POST", "seen", {"message": self._latest_shown})

    async def _send_lines(self) -> None:
        await self._joined.wait()
        lines = _read_lines()
        text = ""
        while line := await lines.get():
            if line.endswith("\\\n"):
                text += line.removesuffix("\\\n") + "\n"
            else:
                await self._send(text + line)
                text = ""
        await self._send(text)
        if not sys.stdin.isatty():  # Whoever piped the lines in wants the answers too.
            for message_id in self._sent_ids:
                await self._client.call("GET", f"messages/{message_id}/outcome")
            await self._show_new(await self._history())

    async def _send(self, text: str) -> None:
        if not text.strip():
            return
        key = uuid.uuid4().hex
        self._typed_keys.append(key)
        try:
            sent = await self._client.send(text, key)
        except RelayError as error:
            print(f"relay: {error}", file=sys.stderr)
        else:
            self._sent_ids.append(sent["id"])


def _formatted(message: Any) -> str:
    """Write a message for the terminal. Each button becomes the control that does the same."""
    clock = time.strftime("%H:%M", time.localtime(message["written_at"]))
    author = "you" if message["own"] else message["label"]
    text = "The whole text is in the browser's room." if message["is_file"] else message["text"]
    files = "".join(f"\n  {name} is in the browser's room." for name in message["files"])
    buttons = "".join(f"\n  {label}: /{control}" for label, control, _ in message["buttons"])
    return f"\n{clock} {author}\n{text}{files}{buttons}\n"


def _read_lines() -> asyncio.Queue[str]:
    """Return a queue that receives each line of standard input, and an empty string at its end."""
    lines = asyncio.Queue[str]()
    loop = asyncio.get_running_loop()

    def read() -> None:
        with open(sys.stdin.fileno(), errors="replace", closefd=False) as typed:
            for line in typed:
                loop.call_soon_threadsafe(lines.put_nowait, line)
        loop.call_soon_threadsafe(lines.put_nowait, "")

    threading.Thread(target=read, daemon=True).start()  # It is a daemon because nothing can interrupt its read.
    return lines
