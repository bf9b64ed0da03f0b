"""Running git without anything that the repository names."""

import asyncio
import contextlib
import os
import shutil
import tempfile
from asyncio.subprocess import DEVNULL, PIPE
from pathlib import Path

from relay.common.redact import redact
from relay.common.text import excerpt, size
from relay.errors import RelayError

_SECONDS = 30
_MOST_BYTES = 8 * 2**20
_SUBMODULE = "160000 commit "


class Git:
    """An agent in a sandbox may be able to write the repository's config, and git runs outside that sandbox."""

    def __init__(self, directory: Path) -> None:
        self._directory, self.seconds = directory, _SECONDS
        self.settings = {"core.fsmonitor": "false", "core.hooksPath": os.devnull, "core.splitIndex": "false"}
        self.environment = {"GIT_OPTIONAL_LOCKS": "0", "GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": "none"}

    @classmethod
    async def at(cls, directory: Path, *, is_a_submodule: bool = False) -> "Git":
        git = cls(directory)
        if is_a_submodule:  # whose own config could name any directory as its working tree
            git.environment["GIT_WORK_TREE"] = str(directory)
        listed = await git.names("config", "--list", "--show-scope", "--name-only", "-z")
        for scope, name in zip(listed[::2], listed[1::2], strict=True):
            if name.startswith("filter.") and scope not in ("system", "global"):
                git.settings[name] = ""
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
        rows = [row.split("\t", 1) for row in await self.names("ls-tree", "-r", "-d", "-z", commit)]
        found = {name: facts.removeprefix(_SUBMODULE) for facts, name in rows if facts.startswith(_SUBMODULE)}
        for facts, name in (row.split("\t", 1) for row in await self.names("ls-files", "--stage", "-z")):
            if facts.startswith("160000 "):
                found.setdefault(name, facts.split()[1])  # one that was added since
        places = {name: self._directory / name for name in found}
        return {
            name: found[name] for name, path in places.items() if path == path.resolve() and (path / ".git").exists()
        }

    async def names(self, *arguments: str) -> list[str]:
        return os.fsdecode(await self.run(*arguments)).split("\0")[:-1]

    async def line(self, *arguments: str) -> str:
        return os.fsdecode(await self.run(*arguments)).strip()

    async def run(self, *arguments: str) -> bytes:
        environment = os.environ | self.environment | {"GIT_CONFIG_COUNT": str(len(self.settings))}
        for at, (name, value) in enumerate(self.settings.items()):
            environment |= {f"GIT_CONFIG_KEY_{at}": name, f"GIT_CONFIG_VALUE_{at}": value}
        if not shutil.which("git"):
            raise RelayError("`git` is not installed on the agent's machine.")
        with tempfile.TemporaryFile() as errors:
            process = await asyncio.create_subprocess_exec(
                "git", *arguments, cwd=self._directory, env=environment, stdin=DEVNULL, stdout=PIPE, stderr=errors
            )
            assert process.stdout
            try:
                async with asyncio.timeout(self.seconds):
                    await process.stdout.readexactly(_MOST_BYTES)
                raise RelayError(f"The changes are over the limit of {size(_MOST_BYTES)}. Look at them at the desk.")
            except asyncio.IncompleteReadError as whole:
                if not await process.wait():
                    return whole.partial
            except TimeoutError:
                raise RelayError(f"git gave no answer in {self.seconds} seconds. Try it at the desk.") from None
            finally:
                with contextlib.suppress(ProcessLookupError):
                    process.kill()
            errors.seek(0)
            raise RelayError(f"git says: {excerpt(redact(errors.read().decode(errors='replace')), 200)}")
