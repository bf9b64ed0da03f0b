"""An agent's terminal program, in a pseudo-terminal."""

import asyncio
import contextlib
import fcntl
import os
import pty
import re
import struct
import termios

from tests.support.loopback import until

_ESCAPES = re.compile(r"\x1b(\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(\x07|\x1b\\)|.)|\s")
# This starts a shell that owns the pseudo-terminal, and has job control.
WITH_JOBS = ("bash", "-c", 'exec bash -mc "$0" "$@" <>"$(tty)"')


class Terminal:
    def __init__(self, process, screen):
        self.process, self._screen, self._written = process, screen, b""
        asyncio.get_running_loop().add_reader(screen, self._read)

    def _read(self):
        try:
            self._written += os.read(self._screen, 2**16)
        except OSError:  # the program has exited
            asyncio.get_running_loop().remove_reader(self._screen)

    def has_shown(self, words):
        """Return whether `words` have been shown. Spaces are ignored, since programs move the cursor instead."""
        return _ESCAPES.sub("", words) in _ESCAPES.sub("", self.text)

    @property
    def text(self):
        return self._written.decode(errors="replace")

    def forget(self):
        self._written = b""

    @property
    def last_shown(self):
        return " ".join(_ESCAPES.sub(" ", self.text).split())[-600:]

    async def shows(self, words, timeout=30):
        try:
            await until(lambda: self.has_shown(words), timeout)
        except AssertionError:
            raise AssertionError(f"no {words!r} on the screen: {self.last_shown}") from None

    def press(self, keys):
        os.write(self._screen, keys.encode())

    async def type(self, text):
        self.forget()
        self.press(f"\x1b[200~{text}\x1b[201~")  # as a paste, which is drawn in one piece
        await self.shows(text)

    async def enter(self, text):
        await self.type(text)
        self.press("\r")


@contextlib.asynccontextmanager
async def open_terminal(*command, cwd, env):
    screen, device = pty.openpty()
    fcntl.ioctl(device, termios.TIOCSWINSZ, struct.pack("4H", 50, 160, 0, 0))
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), device)
    env = env | {"TERM": "xterm-256color", "_": str(command[0])}  # as a shell sets them
    # `setsid` makes it the program's controlling terminal too.
    process = await asyncio.create_subprocess_exec("/usr/bin/setsid", "--ctty", *command, cwd=cwd, env=env, **streams)
    os.close(device)
    try:
        yield Terminal(process, screen)
    finally:
        with contextlib.suppress(ProcessLookupError):
            process.terminate()
        await process.wait()
        asyncio.get_running_loop().remove_reader(screen)
        os.close(screen)
