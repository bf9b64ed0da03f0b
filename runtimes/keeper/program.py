"""The keeper: a small process that holds an agent's pipes, so that the agent does not depend on the relay's process.

It runs as a script and imports only the standard library, so it starts quickly and an upgrade cannot break it. It knows
no agent's protocol. It passes lines between the agent and its clients, and writes those of each turn to the turn's log.

Sockets and logs carry records. A record is one line, and its first byte says what it is. A newer relay reads what an
older keeper has written, so raise `VERSION` at any change that the other side would misread.
"""

import contextlib
import fcntl
import json
import os
import queue
import signal
import socket
import subprocess
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any

VERSION = 1
FROM_AGENT = b"<"
TO_AGENT = b">"
LOST = b"?"  # The agent wrote a line that is too long. The record has both of its ends.
GAP = b"~"  # The log leaves out some of the agent's lines here.
CONTROL = b"!"  # A JSON object follows, from the relay to the keeper or the other way.
ENDED = ".ended"  # A file with this suffix says when a turn ended while no relay followed it.

MAX_LINE_BYTES = 32 * 2**20
EDGE_BYTES = 1024
EXIT_SECONDS = 3
_TICK_SECONDS = 0.5

Json = dict[str, Any]


def control(**fields: object) -> bytes:
    return CONTROL + json.dumps(fields).encode() + b"\n"


def lock_directory(directory: str) -> contextlib.ExitStack | None:
    """Take an exclusive lock on a directory, and shared locks on those above it. Return None if one is refused.

    Two turns' locks then collide exactly when their directories overlap.
    """
    target = Path(directory)
    with contextlib.ExitStack() as locks:
        for path in (target, *target.parents):
            try:
                descriptor = os.open(path, os.O_DIRECTORY)
                locks.callback(os.close, descriptor)
                fcntl.flock(descriptor, fcntl.LOCK_NB | (fcntl.LOCK_EX if path == target else fcntl.LOCK_SH))
            except BlockingIOError:
                return None
            except OSError:  # The folder cannot be read, or its file system has no such locks.
                continue
        return locks.pop_all()


def _fits(value: object, pattern: object) -> bool:
    """Return whether the value has all that the pattern has. None in a pattern stands for any value."""
    if not isinstance(pattern, dict):
        return pattern is None or value == pattern
    return isinstance(value, dict) and all(key in value and _fits(value[key], each) for key, each in pattern.items())


def _match(line: bytes, pattern: Json) -> Json | None:
    """Return the line's object if it fits the pattern. Most lines are ruled out without being parsed."""
    words = [*pattern, *(value for value in pattern.values() if isinstance(value, str))]
    if all(f'"{word}"'.encode() in line for word in words):
        with contextlib.suppress(ValueError, RecursionError):
            message: Json = json.loads(line)
            return message if _fits(message, pattern) else None
    return None


def _output_records(output: IO[bytes]) -> Iterator[bytes]:
    while line := output.readline(MAX_LINE_BYTES):
        if line.endswith(b"\n"):
            yield FROM_AGENT + line
        elif len(line) == MAX_LINE_BYTES:
            end = line
            while not end.endswith(b"\n") and (more := output.readline(2**20)):
                end = end[-EDGE_BYTES:] + more
            yield LOST + line[:EDGE_BYTES] + end[-EDGE_BYTES:].rstrip(b"\n") + b"\n"


def _open_locked(path: Path) -> IO[bytes]:
    file = os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb", buffering=0)
    fcntl.flock(file, fcntl.LOCK_EX)
    return file


class Log:
    """One turn's records on disk. The file is locked until it is closed, which tells others that the turn goes on."""

    def __init__(self, path: Path, most_bytes: int) -> None:
        self.path = path
        self._most_bytes = self._room = most_bytes
        self._file = _open_locked(path)
        self._has_failed = False

    def add(self, record: bytes) -> None:
        """Append a record. A full disk costs the log some records, but never stops the turn."""
        if self._has_failed:
            record = b"\n" + GAP + b"\n" + record
        try:
            self._has_failed = self._file.write(record) < len(record)
            self._room -= len(record)
            if self._room < 0:
                self._shorten()
        except OSError:
            self._has_failed = True

    def _shorten(self) -> None:
        """Leave out the agent's lines from the middle. A rejoin needs the turn's start, and what is happening now."""
        self._room = self._most_bytes // 2
        head_end, tail_start = self._most_bytes // 16, self.path.stat().st_size - self._most_bytes // 4
        draft = self.path.with_suffix(".new")
        shorter = _open_locked(draft)
        position, is_in_gap = 0, False
        try:
            with self.path.open("rb") as records:
                for record in records:
                    position += len(record)
                    if record.startswith((TO_AGENT, CONTROL)) or not head_end < position < tail_start:
                        shorter.write(record)
                    elif not is_in_gap:
                        shorter.write(GAP + b"\n")
                        is_in_gap = True
            draft.replace(self.path)
        except OSError:
            shorter.close()
            draft.unlink()
            raise
        self._file.close()
        self._file = shorter

    def close(self) -> None:
        self.add(b"")  # This marks the gap, if the last write has failed.
        self._file.close()


@dataclass
class Turn:
    """A turn whose end the relay has not seen yet. `client` is None while no relay follows it."""

    log: Log
    session: str
    client: socket.socket | None
    endings: dict[str, list[Json]] = field(default_factory=dict)  # It runs until a line has fitted each list.
    left_at: float = 0
    ended_at: float = 0  # This is by the wall clock.
    guard: contextlib.ExitStack | None = None
    release: list[Json] = field(default_factory=list)  # These messages make the agent let go of the session.
    afterwork: subprocess.Popen[bytes] | None = None

    def _fact(self, name: str) -> Any:
        """Return one of the facts that the relay has written beside the log."""
        with contextlib.suppress(OSError, ValueError):
            return json.loads(self.log.path.with_suffix(".json").read_text()).get(name)
        return None

    def hold_guard(self) -> None:
        """Take over the relay's locks on the turn's directory, which keep out the relays of other accounts."""
        if not self.guard and (directory := self._fact("guard")):
            self.guard = lock_directory(directory)

    def mark_unseen_end(self) -> None:
        """Record when the turn ended, and start what the relay would have done at that moment. Do so only once."""
        with contextlib.suppress(OSError):
            mark = os.open(self.log.path.with_suffix(ENDED), os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
            with os.fdopen(mark, "w") as file:
                file.write(repr(self.ended_at))
            if command := self._fact("at_unseen_end"):
                self.afterwork = subprocess.Popen([*command, repr(self.ended_at)], cwd="/", start_new_session=True)

    def await_end(self, name: str, patterns: list[Json]) -> None:
        self.endings[name] = patterns
        if self.ended_at:  # It goes on, as when a plan has been approved.
            self.ended_at = 0
            self.log.path.with_suffix(ENDED).unlink(missing_ok=True)

    def drop_guard(self) -> None:
        if self.guard:
            self.guard.close()
        self.guard = None


class Keeper:
    """Serves one agent process. Each pipe and each client has a thread, and `_lock` keeps their records in order."""

    def __init__(self, order: Json) -> None:
        self._order = order
        self._agent = subprocess.Popen(
            order["command"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            cwd=order["directory"],
            env=order["environment"],
            start_new_session=True,
        )
        self._lock = threading.Lock()
        self._clients: set[socket.socket] = set()
        self._turns: dict[str, Turn] = {}  # By tag.
        self._replies: list[Json] = []
        self._input: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self._stderr_tail = b""
        self._is_ending = threading.Event()
        self._is_cleaned_up = threading.Event()

    def run(self, listener: socket.socket, first_client: socket.socket, first_orders: IO[bytes]) -> None:
        with contextlib.suppress(OSError):  # The relay may have died already, and the agent must then be ended.
            self._join(first_client, "")
        readers = [_in_thread(self._pass_output), _in_thread(self._keep_stderr_tail)]
        _in_thread(self._pass_input)
        _in_thread(self._serve, first_client, first_orders)
        _in_thread(self._accept, listener)
        _in_thread(self._notice_exit)
        signal.signal(signal.SIGTERM, lambda number, frame: _in_thread(self._is_ending.set))
        while not self._is_ending.wait(_TICK_SECONDS):
            with self._lock:
                self._review_unattended_turns()
        self._end(readers)

    def _end(self, readers: list[threading.Thread]) -> None:
        """End the agent and all that it started. The turns' logs stay locked until that is done."""
        self._input.put(b"")
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._agent.wait(0 if self._turns else EXIT_SECONDS)
        with contextlib.suppress(OSError):
            os.killpg(self._agent.pid, signal.SIGKILL)
        status = self._agent.wait()
        for reader in readers:
            reader.join(1)
        with self._lock:
            for turn in self._turns.values():
                if not turn.client:
                    turn.ended_at = turn.ended_at or time.time()
                    turn.mark_unseen_end()
            self._broadcast(control(op="exit", status=status, stderr=self._stderr_tail.decode(errors="replace")))
        # A relay that is connected ends the agent's shell commands itself, which saves starting another program.
        if not (self._clients and self._is_cleaned_up.wait(EXIT_SECONDS)):
            with contextlib.suppress(OSError):
                subprocess.run(self._order["cleanup"], cwd="/", check=False)
        for turn in list(self._turns.values()):
            if turn.afterwork:
                turn.afterwork.wait()

    def _notice_exit(self) -> None:
        self._agent.wait()
        self._is_ending.set()

    def _review_unattended_turns(self) -> None:
        now = time.monotonic()
        for tag, turn in list(self._turns.items()):
            if turn.client:
                continue
            turn.hold_guard()
            if turn.ended_at:
                turn.mark_unseen_end()
            if turn.endings:
                if now - turn.left_at > self._order["unattended_seconds"] and not self._clients:
                    self._is_ending.set()
            elif now - turn.left_at > self._order["linger_seconds"]:
                self._close_turn(tag)
                for message in turn.release if self._turns else ():
                    self._input.put(json.dumps(message).encode() + b"\n")
        self._end_if_unused()

    def _end_if_unused(self) -> None:
        if not (self._clients or self._turns):
            self._is_ending.set()

    def _close_turn(self, tag: str) -> None:
        if turn := self._turns.pop(tag, None):
            turn.drop_guard()
            turn.log.close()

    def _pass_output(self) -> None:
        assert self._agent.stdout
        for record in _output_records(self._agent.stdout):
            line = record[1:]
            with self._lock:
                for turn in self._turns.values():
                    turn.log.add(record)
                    for name, patterns in list(turn.endings.items()):
                        if any(_match(line, pattern) for pattern in patterns):
                            del turn.endings[name]
                            turn.left_at = time.monotonic()
                            turn.ended_at = 0 if turn.endings else time.time()
                self._broadcast(record)
                for reply in self._replies:
                    if message := _match(line, reply["to"]):
                        self._input.put((reply["text"] % json.dumps(message[reply["id"]])).encode() + b"\n")
        self._is_ending.set()

    def _pass_input(self) -> None:
        assert self._agent.stdin
        with contextlib.suppress(OSError), self._agent.stdin as stdin:
            while line := self._input.get():
                stdin.write(line)
                stdin.flush()

    def _keep_stderr_tail(self) -> None:
        assert self._agent.stderr
        while chunk := os.read(self._agent.stderr.fileno(), 2**16):
            self._stderr_tail = (self._stderr_tail + chunk)[-4000:]

    def _broadcast(self, record: bytes) -> None:
        for client in self._clients:
            with contextlib.suppress(OSError):  # Its own thread notices that it has gone.
                client.sendall(record)

    def _accept(self, listener: socket.socket) -> None:
        while True:
            client, _ = listener.accept()
            _in_thread(self._serve, client, client.makefile("rb"))

    def _serve(self, client: socket.socket, records: IO[bytes]) -> None:
        """Obey a client until it has gone. A record that its death has cut short is dropped."""
        try:
            with contextlib.suppress(OSError):
                for record in records:
                    if record.endswith(b"\n"):
                        self._obey(client, record)
        finally:
            with self._lock:
                self._leave(client)
            records.close()
            client.close()

    def _obey(self, client: socket.socket, record: bytes) -> None:
        with self._lock:
            if record.startswith(TO_AGENT):
                for turn in self._turns.values():
                    if turn.client is client:
                        turn.log.add(record)
                self._input.put(record[1:])
                return
            order = json.loads(record[1:])
            match order["op"]:
                case "join":
                    self._join(client, order["tag"])
                case "begin":
                    self._begin(client, order, record)
                case "note" if order["tag"] in self._turns:
                    self._turns[order["tag"]].log.add(record)
                case "await" if order["tag"] in self._turns:
                    self._turns[order["tag"]].await_end(order["name"], order["patterns"])
                case "release" if order["tag"] in self._turns:
                    self._turns[order["tag"]].release.append(order["message"])
                case "end":
                    self._close_turn(order["tag"])
                case "reply":
                    self._replies.append(order)
                case "stop" if self._clients == {client} and all(each.client for each in self._turns.values()):
                    for tag in list(self._turns):
                        self._close_turn(tag)
                    self._is_ending.set()
                case "stop":
                    client.shutdown(socket.SHUT_RDWR)
                case "cleaned":
                    self._is_cleaned_up.set()

    def _begin(self, client: socket.socket, order: Json, record: bytes) -> None:
        with contextlib.suppress(OSError):  # Without a log the turn still runs, but it ends with its relay.
            log = Log(Path(f"{order['tag']}.log"), self._order["log_bytes"])
            log.add(record)
            self._turns[order["tag"]] = Turn(log, order["session"], client)

    def _join(self, client: socket.socket, tag: str) -> None:
        """Greet a client. If it names an open turn, send it that turn's log, and then every later line."""
        turn = self._turns.get(tag)
        earlier = turn.log.path.read_bytes().removesuffix(b"\n") + b"\n" if turn else b""
        hello = control(
            op="hello",
            version=VERSION,
            pid=self._agent.pid,
            about=self._order["about"],
            sessions={open_tag: each.session for open_tag, each in self._turns.items()},
            is_running=bool(turn and turn.endings),
            log_bytes=len(earlier),
        )
        client.sendall(hello + earlier)
        self._clients.add(client)
        if turn:
            turn.client = client
            turn.drop_guard()

    def _leave(self, client: socket.socket) -> None:
        self._clients.discard(client)
        for turn in self._turns.values():
            if turn.client is client:
                turn.client, turn.left_at = None, time.monotonic()
                turn.hold_guard()
        self._end_if_unused()


def _in_thread(work: Callable[..., None], *arguments: object) -> threading.Thread:
    thread = threading.Thread(target=work, args=arguments, daemon=True)
    thread.start()
    return thread


def main() -> None:
    """Serve in the current directory. The first client is the socket on standard input."""
    if os.fork():  # The keeper must not be the relay's child, because asyncio kills those when it ends.
        os._exit(0)
    client = socket.socket(fileno=os.dup(0))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    orders = client.makefile("rb")
    client.sendall(control(op="ready", pid=os.getpid()))
    order = json.loads(orders.readline()[1:])
    address = Path(order["about"]["socket"])
    try:
        with socket.socket(socket.AF_UNIX) as listener:
            try:
                listener.bind(str(address))
                address.chmod(0o600)
                listener.listen()
                keeper = Keeper(order)
            except OSError as error:
                client.sendall(control(op="failed", errno=error.errno))
                return
            keeper.run(listener, client, orders)
    finally:
        address.unlink(missing_ok=True)
        os._exit(0)  # Other threads are still waiting on pipes and sockets.


if __name__ == "__main__":
    main()
