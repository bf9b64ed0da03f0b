"""Decides which paths are ignored, by asking the repository that each of them is in. It only reads there."""

import asyncio
import bisect
import os
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from relay.bridge.workspace.git import Git
from relay.errors import RelayError

MAX_LISTING_BYTES = 256 * 2**20
_UNKNOWN_OPTION = 129


def _has_any(tracked: list[bytes], path: str) -> bool:
    """Return whether a sorted listing has this path, or anything under it."""
    name = os.fsencode(path)
    at = bisect.bisect_left(tracked, name)
    under = bisect.bisect_left(tracked, name + b"/", at)
    return tracked[at : at + 1] == [name] or (under < len(tracked) and tracked[under].startswith(name + b"/"))


async def _matching(git: Git, paths: Iterable[str]) -> set[str]:
    """Return the paths that an ignore rule matches."""
    given = [f"./{path}" for path in paths]  # Git would read a leading colon as an option of the path.
    found = await git.names("check-ignore", "--no-index", "--stdin", "-z", given=given, accept=(0, 1))
    return {path.removeprefix("./") for path in found}


class _UsersRepository:
    """One of the user's repositories. A file that it tracks is never ignored, whatever its rules say."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._git = Git(root)
        self._git.environment["GIT_WORK_TREE"] = str(root)  # Its config could name any other directory.
        self._git.max_output = MAX_LISTING_BYTES
        self._tracked: list[bytes] | None = None

    async def head(self) -> str:
        try:
            return await self._git.line("rev-parse", "--verify", "HEAD")
        except RelayError:
            return ""

    async def list_tracked(self) -> list[bytes]:
        if self._tracked is None:
            # Without `--sparse`, git writes objects in order to expand a sparse index. It is new in git 2.35.
            listing = await self._git.run("ls-files", "-z", "--sparse", accept=(0, _UNKNOWN_OPTION))
            self._tracked = (listing or await self._git.run("ls-files", "-z")).split(b"\0")[:-1]
        return self._tracked

    async def ignored(self, paths: list[str]) -> set[str]:
        matching = await _matching(self._git, paths)
        if not matching:
            return matching
        tracked = await self.list_tracked()
        return {path for path in matching if not _has_any(tracked, path)}


class IgnoreRules:
    """The ignore rules of a directory, for the time of one checkpoint.

    Where no repository answers for a path, `private_git` reads the `.gitignore` files of the directory itself.
    """

    def __init__(self, directory: Path, private_git: Git) -> None:
        self._directory = directory
        self._private_git = private_git
        root = next((folder for folder in (directory, *directory.parents) if os.path.lexists(folder / ".git")), None)
        self._outer = _UsersRepository(root) if root else None
        self._by_folder: dict[str, _UsersRepository | None] = {"": self._outer}

    async def head(self) -> str:
        """Return the last commit, or "" if there is none."""
        return await self._outer.head() if self._outer else ""

    async def begin(self, *, expects_ignored: bool) -> str:
        """Read what can be read while the directory is scanned. Return the last commit, or "" if there is none."""
        outer = self._outer
        if not outer:
            return ""
        head = asyncio.ensure_future(outer.head())
        try:
            if expects_ignored:
                await outer.list_tracked()
            # A repository that ignores the whole directory, as one of dotfiles in home may, has no say in it.
            if outer.root != self._directory and await outer.ignored([str(self._directory.relative_to(outer.root))]):
                self._by_folder[""] = None
        except RelayError:
            self._by_folder[""] = None
        finally:
            await head
        return head.result()

    async def ignored(self, paths: Iterable[str]) -> set[str]:
        """Return those of the paths that are ignored."""
        groups: dict[_UsersRepository | None, list[str]] = defaultdict(list)
        for path in paths:
            groups[self._repository_of(path.rpartition("/")[0])].append(path)
        found: set[str] = set()
        for repository, group in groups.items():
            found |= await self._ignored_in(repository, group)
        return found

    def _repository_of(self, folder: str) -> _UsersRepository | None:
        if folder not in self._by_folder:
            if os.path.lexists(f"{self._directory}/{folder}/.git"):
                self._by_folder[folder] = _UsersRepository(self._directory / folder)
            else:
                self._by_folder[folder] = self._repository_of(folder.rpartition("/")[0])
        return self._by_folder[folder]

    async def _ignored_in(self, repository: _UsersRepository | None, paths: list[str]) -> set[str]:
        if not repository:
            return await _matching(self._private_git, paths)
        root = os.path.join(repository.root, "")  # noqa: PTH118 (this ends with one slash)
        by_name_there = {f"{self._directory}/{path}".removeprefix(root): path for path in paths}
        try:
            return {by_name_there[name] for name in await repository.ignored(list(by_name_there))}
        except RelayError:  # It is damaged, or belongs to another account.
            return await _matching(self._private_git, paths)
