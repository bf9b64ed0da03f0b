"""Transcribes on this machine. The model's process starts at the first recording, and ends when it has been idle."""

import asyncio
import contextlib
import json
import os
import sys
from collections.abc import Awaitable, Callable

from relay.config.settings import Voice
from relay.speech.limits import NotHeard

DEFAULT_MODEL = "small"
IDLE_SECONDS = 300
_LONGEST_WAIT_SECONDS = 900  # This is for a download, or for five minutes of speech on a slow machine.
_QUIET = {"HF_HUB_DISABLE_TELEMETRY": "1", "HF_HUB_DISABLE_PROGRESS_BARS": "1"}


class LocalModel:
    """Takes one recording at a time."""

    def __init__(self, settings: Voice) -> None:
        self._arguments = (settings.model or DEFAULT_MODEL, settings.language)
        self._process: asyncio.subprocess.Process | None = None
        self._freeing: asyncio.Task[None] | None = None

    async def transcribe(self, name: str, recording: bytes, on_download: Callable[[], Awaitable[None]]) -> str:
        if self._freeing:
            self._freeing.cancel()
        try:
            async with asyncio.timeout(_LONGEST_WAIT_SECONDS):
                reply = await self._ask(recording, on_download)
        except BaseException as error:
            await self._end()  # Its next reply would be for this recording.
            if isinstance(error, TimeoutError):
                raise NotHeard(f"the speech model gave no answer in {_LONGEST_WAIT_SECONDS // 60} minutes") from None
            if isinstance(error, OSError | ValueError):
                raise NotHeard("the speech model stopped. The relay's log may say why") from None
            raise
        self._freeing = asyncio.create_task(self._free_when_idle())
        if "problem" in reply:
            raise NotHeard(reply["problem"])
        return reply["words"]

    async def close(self) -> None:
        if self._freeing:
            self._freeing.cancel()
        await self._end()

    async def _ask(self, recording: bytes, on_download: Callable[[], Awaitable[None]]) -> dict[str, str]:
        if not self._process or self._process.returncode is not None:
            self._process = await asyncio.create_subprocess_exec(
                *(sys.executable, "-P", "-m", "relay.speech.whisper_process", *self._arguments),
                stdin=asyncio.subprocess.PIPE,
                stdout=asyncio.subprocess.PIPE,
                env=_QUIET | dict(os.environ),
                start_new_session=True,  # Ctrl-C is for the relay.
                limit=2**20,
            )
        process = self._process
        assert process.stdin and process.stdout
        process.stdin.write(b"%d\n%b" % (len(recording), recording))
        await process.stdin.drain()
        while True:
            reply: dict[str, str] = json.loads(await process.stdout.readline())
            if "is_downloading" not in reply:
                return reply
            await on_download()

    async def _free_when_idle(self) -> None:
        await asyncio.sleep(IDLE_SECONDS)
        await self._end()

    async def _end(self) -> None:
        process, self._process = self._process, None
        if process:
            with contextlib.suppress(ProcessLookupError):
                process.kill()
            await process.wait()
