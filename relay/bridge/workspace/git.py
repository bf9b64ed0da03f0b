"""Runs git in a session's directory, without running any program that the repository's config names."""

import asyncio
import contextlib
import os
import shutil
import tempfile
from asyncio.subprocess import PIPE
from collections.abc import Container, Iterable
from functools import lru_cache
from pathlib import Path

from relay.common.redact import redact
from relay.common.text import excerpt, size
from relay.errors import RelayError

_TIMEOUT_SECONDS = 30
_MAX_OUTPUT_BYTES = 8 * 2**20
_SUBMODULE_MODE = "160000"
_RUN_FOR_A_DOWNLOAD = ("lfs.customtransfer.", "credential.", "core.sshcommand", "core.askpass")


class NoRepository(RelayError):
    """Neither the directory nor any above it is a git repository."""


@lru_cache(maxsize=1)
def _start_slots(loop: asyncio.AbstractEventLoop) -> asyncio.Semaphore:
    """Return this loop's limit on git processes that start at once. Each start blocks the loop for a moment."""
    return asyncio.Semaphore(4)


class Git:
    """Runs git commands in one directory, with hooks, the file monitor, fetching and the repository's filters off.

    An agent in a sandbox may be able to write the repository's config, and git runs outside that sandbox.
    Make one with `Git.at`.
    """

    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self.timeout = _TIMEOUT_SECONDS
        self.max_output = _MAX_OUTPUT_BYTES
        self.settings = {"core.fsmonitor": "false", "core.hooksPath": os.devnull, "core.splitIndex": "false"}
        self.environment = {"GIT_OPTIONAL_LOCKS": "0", "GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": "none"}
        self.environment["LANGUAGE"] = "en"  # One of its errors is recognised by its words.

    @classmethod
    async def at(cls, directory: Path, *, is_a_submodule: bool = False) -> "Git":
        """Return a `Git` for a directory, with every filter that its repository defines turned off."""
        git = cls(directory)
        if is_a_submodule:  # Its own config could name any directory as its working tree.
            git.environment["GIT_WORK_TREE"] = str(directory)
        fields = await git.names("config", "--list", "--show-scope", "--name-only", "-z")
        for scope, name in zip(fields[::2], fields[1::2], strict=True):
            if scope in ("system", "global"):
                continue
            if name.startswith("filter."):
                git.settings[name] = ""
            elif name.startswith("lfs.extension."):  # The user's own filter for Git LFS would run these.
                git.settings |= {f"filter.lfs.{key}": "" for key in ("clean", "smudge", "process", "required")}
            elif name.startswith(_RUN_FOR_A_DOWNLOAD):
                git.environment["GIT_LFS_SKIP_SMUDGE"] = "1"
        return git

    async def last_commit(self) -> str:
        """Return the id of the last commit, or of the empty tree if nothing has been committed."""
        try:
            return await self.line("rev-parse", "--verify", "HEAD")
        except RelayError:
            return await self.line("hash-object", "-t", "tree", os.devnull)

    async def submodules(self, commit: str) -> dict[str, str]:
        """Return the checked-out submodules by their paths, each with the commit that `commit` records for it.

        Git would look inside them with their own config, so each must get a `Git` of its own.
        """
        commits = {}
        for row in await self.names("ls-tree", "-r", "-d", "-z", commit):
            entry, name = row.split("\t", 1)
            mode, _, object_id = entry.split()
            if mode == _SUBMODULE_MODE:
                commits[name] = object_id
        # The index also has those that were added after the commit.
        for row in await self.names("ls-files", "--stage", "-z"):
            entry, name = row.split("\t", 1)
            mode, object_id, _ = entry.split()
            if mode == _SUBMODULE_MODE:
                commits.setdefault(name, object_id)
        return {name: object_id for name, object_id in commits.items() if _is_checked_out(self._directory / name)}

    async def names(self, *arguments: str, given: Iterable[str] = (), accept: Container[int] = (0,)) -> list[str]:
        """Run a command that has `-z`, and return the items of its output. `given` are the items of its input."""
        stdin = b"".join(os.fsencode(item) + b"\0" for item in given)
        return os.fsdecode(await self.run(*arguments, stdin=stdin, accept=accept)).split("\0")[:-1]

    async def line(self, *arguments: str) -> str:
        """Run a command, and return its output as stripped text."""
        return os.fsdecode(await self.run(*arguments)).strip()

    async def run(self, *arguments: str, stdin: bytes = b"", accept: Container[int] = (0,)) -> bytes:
        """Run a command and return its output.

        Raise `RelayError` if it is too slow, prints too much, or exits with a status that is not in `accept`.
        """
        environment = os.environ | self.environment | {"GIT_CONFIG_COUNT": str(len(self.settings))}
        for index, (name, value) in enumerate(self.settings.items()):
            environment |= {f"GIT_CONFIG_KEY_{index}": name, f"GIT_CONFIG_VALUE_{index}": value}
        if not shutil.which("git"):
            raise RelayError("`git` is not installed on the agent's machine.")
        with tempfile.TemporaryFile() as errors, tempfile.TemporaryFile() as input_file:
            input_file.write(stdin)
            input_file.seek(0)
            async with _start_slots(asyncio.get_running_loop()):
                process = await asyncio.create_subprocess_exec(
                    "git",
                    *arguments,
                    cwd=self._directory,
                    env=environment,
                    stdin=input_file,
                    stdout=PIPE,
                    stderr=errors,
                )
            assert process.stdout
            try:
                async with asyncio.timeout(self.timeout):
                    output = await _read_to_end(process.stdout, self.max_output)
                if await process.wait() in accept:
                    return output
            except TimeoutError:
                raise RelayError(f"git gave no answer in {self.timeout} seconds. Try it in a terminal.") from None
            finally:
                with contextlib.suppress(ProcessLookupError):
                    process.kill()
            errors.seek(0)
            message = redact(errors.read().decode(errors="replace"))
            if "not a git repository (or any" in message:
                raise NoRepository("The session's directory is not a git repository.")
            raise RelayError(f"git says: {excerpt(message, 200)}")


async def _read_to_end(stream: asyncio.StreamReader, limit: int) -> bytes:
    """Read all of git's output, unless it reaches the limit."""
    try:
        await stream.readexactly(limit)
    except asyncio.IncompleteReadError as ended:
        return ended.partial
    raise RelayError(f"The changes are over the limit of {size(limit)}. Look at them in a terminal.")


def _is_checked_out(submodule: Path) -> bool:
    """Return whether a submodule has a working tree that is reached through no link."""
    return submodule == submodule.resolve() and (submodule / ".git").exists()
