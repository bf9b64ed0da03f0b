"""A lock on a repository's folder, which holds against this process's other tasks and against `unseen_end`."""

import asyncio
import contextlib
import fcntl
import os
from pathlib import Path

_RETRY_SECONDS = 0.05


class FolderLock:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._among_tasks = asyncio.Lock()
        self._held = contextlib.AsyncExitStack()

    async def __aenter__(self) -> None:
        async with contextlib.AsyncExitStack() as stack:
            await stack.enter_async_context(self._among_tasks)
            with contextlib.suppress(OSError):  # The folder does not exist yet, or its file system has no such locks.
                descriptor = os.open(self._folder, os.O_DIRECTORY)
                stack.callback(os.close, descriptor)
                await _lock(descriptor)
            self._held = stack.pop_all()

    async def __aexit__(self, *error: object) -> None:
        await self._held.aclose()


async def _lock(descriptor: int) -> None:
    while True:
        try:
            return fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            await asyncio.sleep(_RETRY_SECONDS)
