"""Start the keepers of one state folder, and find them again after a restart."""

import asyncio
import contextlib
import fcntl
import json
import logging
import os
import secrets
import socket
import sys
from asyncio.subprocess import DEVNULL
from collections.abc import AsyncIterator, Mapping, Sequence
from pathlib import Path

from runtimes.keeper import program
from runtimes.keeper.process import About, Connection, Hello, KeptProcess
from runtimes.keeper.program import ENDED, EXIT_SECONDS, MAX_LINE_BYTES, VERSION, control
from runtimes.keeper.rejoining import Beginning, RejoinedProcess
from runtimes.process import end_marked, environment_for, has_leftovers, new_marker
from runtimes.system import identity_of, is_alive, short_address

log = logging.getLogger(__name__)

LOG_BYTES = 64 * 2**20
# A turn that has ended with no relay keeps its process this long, so that a restart ends no background work.
LINGER_SECONDS = 15
_ANSWER_SECONDS = 10
_STOPPED = ".stopped"  # A file with this suffix says that a person ended the turn while no relay ran.
# systemd ends everything in a service's control group when the service stops. With Delegate, a scope also stays up
# when the kernel kills one of its commands for using too much memory.
_IN_OWN_SCOPE = ("systemd-run", "--user", "--scope", "--quiet", "--collect", "--slice=agentrelay", "-pDelegate=yes")


def turn_goes_on(turn_log: Path) -> bool:
    """Return whether the turn with this log may still be running. This works from any process."""
    try:
        with turn_log.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            keeper = json.loads(file.readline()[1:])["about"]["keeper"]
    except BlockingIOError:
        return True
    except (OSError, ValueError, KeyError):
        return False
    return not is_alive(keeper) and has_leftovers(keeper)  # An agent may go on for a while after its keeper was killed.


class Keepers:
    """The keepers whose sockets and logs are in `folder`. A turn may run for `unattended_seconds` with no relay."""

    def __init__(self, folder: Path, unattended_seconds: float = 0) -> None:
        self.folder = folder.absolute()
        self.unattended_seconds = unattended_seconds
        self.linger_seconds: float = LINGER_SECONDS
        self.log_bytes = LOG_BYTES
        self._processes: set[KeptProcess] = set()
        self._earlier = set(self._sockets())

    def log_of(self, tag: str) -> Path:
        return self.folder / f"{tag}.log"

    def would_outlive(self, tag: str) -> bool:
        """Return whether the turn with this tag is running, and would go on if the relay ended now."""
        return any(tag in process.under_way and not process.ended for process in self._processes)

    def unseen_end_of(self, tag: str) -> float:
        """Return when the turn ended, if no relay followed it then. Otherwise return 0."""
        with contextlib.suppress(OSError, ValueError):
            return float(self.log_of(tag).with_suffix(ENDED).read_text())
        return 0

    def was_stopped(self, tag: str) -> bool:
        return self.log_of(tag).with_suffix(_STOPPED).exists()

    def tags(self) -> set[str]:
        return {path.stem for path in self.folder.glob("*") if path.suffix in (".json", ".log")}

    def running_tags(self) -> list[str]:
        return [tag for tag in self.tags() if turn_goes_on(self.log_of(tag)) and not self.unseen_end_of(tag)]

    def forget(self, tag: str) -> None:
        """Delete all of a turn's files."""
        for suffix in (".log", ".json", ".new", ENDED, _STOPPED):
            self.log_of(tag).with_suffix(suffix).unlink(missing_ok=True)

    def let_go(self) -> None:
        """Hang up on every agent that is running a turn."""
        for process in self._processes:
            if process.under_way:
                process.let_go()

    async def stop_the_rest(self) -> None:
        """Stop the agents that have not been let go. A runtime's `close` knows nothing of those that were rejoined."""
        await asyncio.gather(*(process.stop() for process in self._processes if not process.ended))

    def create_folder(self) -> None:
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)

    async def start(
        self, title: str, command: Sequence[str], *, directory: str, environment: Mapping[str, str], session: str
    ) -> KeptProcess | None:
        """Start an agent under a keeper. Return None if no keeper can run, and raise `OSError` if the agent cannot."""
        ours, theirs = socket.socketpair()
        reader, writer = await asyncio.open_unix_connection(sock=ours, limit=2 * MAX_LINE_BYTES)
        try:
            with theirs:
                failure = await self._launch(theirs.fileno())
            if not (ready := await reader.readline()):
                log.warning("The agent has no keeper, so its turn will not outlive the relay: %s", failure)
                writer.close()
                return None
            keeper = identity_of(json.loads(ready[1:])["pid"])
            name = f"{secrets.token_hex(6)}.sock"
            about = About(title=title, socket=name, keeper=keeper, marker=new_marker(session, keeper))
            order = control(
                about=about.model_dump(),
                command=list(command),
                directory=directory,
                environment=environment_for(directory, environment, about.marker),
                cleanup=[sys.executable, "-P", "-m", "runtimes.keeper.cleanup", about.marker],
                unattended_seconds=self.unattended_seconds,
                linger_seconds=self.linger_seconds,
                log_bytes=self.log_bytes,
            )
            writer.write(order)
            answer = json.loads((await reader.readline())[1:] or b"{}")
            if answer.get("op") != "hello":
                raise OSError(answer.get("errno"), os.strerror(answer["errno"]) if answer else "its keeper was lost")
        except BaseException:
            writer.close()
            raise
        process = KeptProcess(about, Connection(reader, writer, Hello.model_validate(answer)))
        self._remember(process)
        return process

    async def _launch(self, first_client: int) -> str:
        """Start a keeper, which forks at once. Return what went wrong, if anything did."""
        is_under_systemd = "MANAGERPID" in os.environ  # Only a user's manager sets this.
        command = [*(_IN_OWN_SCOPE if is_under_systemd else ()), sys.executable, "-I", "-S", program.__file__]
        try:
            self.create_folder()
            launcher = await asyncio.create_subprocess_exec(
                *command, stdin=first_client, stdout=DEVNULL, stderr=DEVNULL, cwd=self.folder, start_new_session=True
            )
        except OSError as error:
            return str(error)
        return f"`{' '.join(command)}` ended with exit status {await launcher.wait()}."

    async def rejoin(self, tag: str) -> RejoinedProcess | None:
        """Return the process of a turn, even one that has ended. Return None if it has no log that can be read."""
        try:
            with self.log_of(tag).open("rb") as file:
                beginning = Beginning.model_validate_json(file.readline()[1:])
        except (OSError, ValueError):
            return None
        if beginning.version != VERSION:
            return None
        connection = await self._connect(beginning.about.socket, tag)
        if connection and tag in connection.hello.sessions:
            with contextlib.suppress(asyncio.IncompleteReadError, ConnectionError):  # The keeper may be killed now.
                earlier = await connection.reader.readexactly(connection.hello.log_bytes)
                process = RejoinedProcess(beginning, earlier, connection)
                self._remember(process)
                return process
        if connection:
            connection.writer.close()
        if not is_alive(beginning.about.keeper):  # If it was killed, nobody can hear what its agent does any more.
            await asyncio.to_thread(end_marked, lambda marker: marker == beginning.about.marker)
        if await asyncio.to_thread(turn_goes_on, self.log_of(tag)):
            return None
        return RejoinedProcess(beginning, await asyncio.to_thread(self.log_of(tag).read_bytes), None)

    async def earlier_processes(self, title: str) -> AsyncIterator[KeptProcess]:
        """Connect in turn to each process of this agent that an earlier relay started. The caller stops each."""
        for name in list(self._earlier):
            connection = await self._connect(name, "")
            if not connection:
                self._earlier.discard(name)
            elif connection.hello.about.title == title:
                yield KeptProcess(connection.hello.about, connection)
            else:
                connection.writer.close()

    async def wait_for_idle_ones(self) -> None:
        """Wait until those of an earlier relay's keepers have ended that have no turn. They hold sessions till then."""
        for name in list(self._earlier):
            if connection := await self._connect(name, ""):
                await KeptProcess(connection.hello.about, connection).stop()

    async def kill_all(self) -> int:
        """End every keeper and its agent at once. Return how many turns were running in them."""
        running = self.running_tags()
        for tag in running:
            with contextlib.suppress(OSError):
                self.log_of(tag).with_suffix(_STOPPED).touch(0o600)
        for name in self._sockets():
            if connection := await self._connect(name, ""):
                await KeptProcess(connection.hello.about, connection).kill()
                await _until_gone(connection.hello.about.keeper)
        return len(running)

    def _sockets(self) -> list[str]:
        return [path.name for path in self.folder.glob("*.sock")]

    def _remember(self, process: KeptProcess) -> None:
        self._processes = {other for other in self._processes if not other.ended}
        self._processes.add(process)

    async def _connect(self, name: str, tag: str) -> Connection | None:
        """Return None if the keeper has gone, does not answer, or has another version."""
        path = self.folder / name
        try:
            with short_address(path) as address:
                reader, writer = await asyncio.open_unix_connection(address, limit=2 * MAX_LINE_BYTES)
        except ConnectionRefusedError:  # A keeper that was killed has left its socket.
            path.unlink(missing_ok=True)
            return None
        except OSError:
            return None
        writer.write(control(op="join", tag=tag))
        with contextlib.suppress(OSError, ValueError):
            hello = Hello.model_validate_json((await asyncio.wait_for(reader.readline(), _ANSWER_SECONDS))[1:])
            if hello.version == VERSION:
                return Connection(reader, writer, hello)
        writer.close()
        return None


async def _until_gone(keeper: str) -> None:
    for _ in range(EXIT_SECONDS * 100):
        if not is_alive(keeper):
            return
        await asyncio.sleep(0.01)
