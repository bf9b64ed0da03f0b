"""Which files have changed in a session's directory, its submodules included."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Iterable
from pathlib import Path

from relay.bridge.workspace.git import Git
from relay.errors import RelayError


async def _repositories(directory: Path, *, is_a_submodule: bool = False) -> AsyncIterator[tuple[Path, Git, str]]:
    """Yield the repository and its submodules, each with its folder and its last commit."""
    git = await Git.at(directory, is_a_submodule=is_a_submodule)
    yield directory, git, (commit := await git.last_commit())
    for name in await git.submodules(commit):
        async for inner in _repositories(directory / name, is_a_submodule=True):
            yield inner


async def _uncommitted_in(directory: Path, git: Git) -> list[Path]:
    prefix = await git.line("rev-parse", "--show-prefix")
    options = ("--porcelain", "-z", "--untracked-files=all", "--no-renames", "--ignore-submodules=all")
    return [directory / row[3:].removeprefix(prefix) for row in await git.names("status", *options, "--", ".")]


async def uncommitted(directory: Path) -> tuple[list[str], list[Path]]:
    """Return the id of each repository's committed tree, and the files that differ from those."""
    trees, paths = [], []
    async for folder, git, commit in _repositories(directory):
        with contextlib.suppress(RelayError):  # the directory itself may be new
            trees.append(await git.line("rev-parse", f"{commit}:./"))
        paths += await _uncommitted_in(folder, git)
    return trees, paths


def _touched_since(paths: Iterable[Path], time: float) -> set[str]:
    """A deleted file has no time of its own, but its folder has."""
    found = set()
    for path in paths:
        for witness in (path, *path.parents):
            with contextlib.suppress(FileNotFoundError, NotADirectoryError):
                if witness.lstat().st_mtime >= time - 0.02 and not path.is_dir():
                    found.add(str(path))
                break
    return found


async def written_since(directory: Path, time: float) -> set[str] | None:
    """Return the files that were written or deleted since then, committed or not. None if git cannot tell."""
    paths = []
    try:
        async for folder, git, commit in _repositories(directory):
            paths += await _uncommitted_in(folder, git)
            options = ("--name-only", "--relative", "--no-renames", "--no-show-signature", "--format=", "-z")
            committed = await git.names("log", f"--since=@{int(time)}", *options, commit, "--")
            paths += [folder / name for name in committed]
        return await asyncio.to_thread(_touched_since, paths, time)
    except (RelayError, OSError):
        return None
