"""A room in the terminal."""

import asyncio
import sys
import threading
import time
import uuid
from typing import Any

from relay.cli import output
from relay.cli.clients.seat import Seat
from relay.common import tasks
from relay.errors import RelayError

_EARLIER_MESSAGES = 10


class Chat:
    def __init__(self, seat: Seat) -> None:
        self._seat = seat
        self._latest_shown = 0
        self._typed: list[str] = []  # keys of what was typed here, which the terminal has shown already
        self._sent: list[int] = []
        self._state = ""
        self._joined = asyncio.Event()

    async def run(self) -> None:
        running = [asyncio.create_task(self._follow()), asyncio.create_task(self._send_lines())]
        try:
            ended, _ = await asyncio.wait(running, return_when=asyncio.FIRST_COMPLETED)
            ended.pop().result()
        finally:
            await tasks.cancel(running)

    async def _follow(self) -> None:
        async for update in self._seat.updates():
            messages = update["messages"]
            if not self._joined.is_set():
                messages = (await self._seat.call("GET", "messages"))["messages"][-_EARLIER_MESSAGES:]
            self._show_state(next(room["agent"] for room in update["rooms"] if room["name"] == self._seat.room))
            await self._show([message for message in messages if message["room"] == self._seat.room])
            self._joined.set()

    def _show_state(self, agent: Any) -> None:
        if not self._state:
            output.say(f"{agent['name']} in {output.short_path(agent['directory'])}. It may: {agent['permissions']}.")
            output.say("Enter sends, and a \\ at a line's end goes on. /help lists the controls. Ctrl-D leaves.")
        if (state := f"[{agent['state']}] {agent['reason']}".strip()) != self._state:
            self._state = state
            output.say(state)

    async def _show(self, messages: list[Any]) -> None:
        fresh = [each for each in messages if each["id"] > self._latest_shown]  # the others have only changed state
        for message in sorted(fresh, key=lambda each: each["id"]):
            self._latest_shown = message["id"]
            if message["key"] not in self._typed and not message["key"].startswith("progress-"):
                at = time.strftime("%H:%M", time.localtime(message["written_at"]))
                text = "The whole text is in the browser's room." if message["is_file"] else message["text"]
                text += "".join(f"\n  {name} is in the browser's room." for name in message["files"])
                buttons = "".join(f"\n  {label}: /{control}" for label, control, _ in message["buttons"])
                output.say(f"\n{at} {'you' if message['own'] else message['label']}\n{text}{buttons}\n")
        sys.stdout.flush()
        if fresh:
            await self._seat.call("POST", "seen", {"message": self._latest_shown})

    async def _send_lines(self) -> None:
        await self._joined.wait()
        lines, text = _lines(), ""
        while line := await lines.get():
            text += line.removesuffix("\\\n") + "\n" if line.endswith("\\\n") else line
            if not line.endswith("\\\n"):
                await self._send(text)
                text = ""
        await self._send(text)
        if not sys.stdin.isatty():  # whoever piped the lines in wants the answers too
            for message in self._sent:
                await self._seat.call("GET", f"messages/{message}/outcome")
            await self._show((await self._seat.call("GET", "messages"))["messages"])

    async def _send(self, text: str) -> None:
        if text.strip():
            self._typed.append(key := uuid.uuid4().hex)
            try:
                self._sent.append((await self._seat.send(text, key))["id"])
            except RelayError as error:
                print(f"relay: {error}", file=sys.stderr)


def _lines() -> asyncio.Queue[str]:
    """Ends with an empty one. The thread is a daemon, since nothing can interrupt its read."""
    lines, loop = asyncio.Queue[str](), asyncio.get_running_loop()

    def read() -> None:
        with open(sys.stdin.fileno(), errors="replace", closefd=False) as typed:
            for line in typed:
                loop.call_soon_threadsafe(lines.put_nowait, line)
        loop.call_soon_threadsafe(lines.put_nowait, "")

    threading.Thread(target=read, daemon=True).start()
    return lines
