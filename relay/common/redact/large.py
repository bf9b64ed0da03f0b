"""Masks large inputs in a process of their own.

Masking a megabyte takes about 0.2 seconds. In a thread it would still hold Python's lock, and stall every channel.
"""

import asyncio
import contextlib
import pickle
import sys
from asyncio.subprocess import DEVNULL, PIPE
from collections.abc import Callable
from typing import TypeVar

from relay.common.redact import known

In = TypeVar("In")
Out = TypeVar("Out")

_LARGE_BYTES = 100_000


async def run(mask: Callable[[In], Out], value: In) -> Out:
    """Return `mask(value)`. The function must be at a module's top level, and may rely only on the known secrets."""
    job = pickle.dumps((mask, value))
    if len(job) < _LARGE_BYTES:
        return mask(value)
    with contextlib.suppress(OSError):
        if printed := await _in_another_process(pickle.dumps(known.everything()) + job):
            result: Out = pickle.loads(printed)
            return result
    return await asyncio.to_thread(mask, value)  # No process can be started, but an answer must not be lost.


async def _in_another_process(job: bytes) -> bytes:
    """Return what the process printed, or nothing if it failed. Its errors are dropped, as they may quote a secret."""
    process = await asyncio.create_subprocess_exec(
        sys.executable, "-P", "-m", __name__, stdin=PIPE, stdout=PIPE, stderr=DEVNULL
    )
    try:
        printed, _ = await process.communicate(job)
    finally:
        with contextlib.suppress(ProcessLookupError):
            process.kill()
    return printed if process.returncode == 0 else b""


def _do_the_job() -> None:
    known.adopt(*pickle.load(sys.stdin.buffer))
    mask, value = pickle.load(sys.stdin.buffer)
    pickle.dump(mask(value), sys.stdout.buffer)


if __name__ == "__main__":
    _do_the_job()
