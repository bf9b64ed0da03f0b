"""Asks git which files have changed in a session's directory and its submodules."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Iterable
from pathlib import Path

from relay.bridge.workspace.git import Git
from relay.errors import RelayError

_CLOCK_SLACK_SECONDS = 0.02  # A file's time comes from a coarser clock than `time.time()`.


async def _repositories(directory: Path, *, is_a_submodule: bool = False) -> AsyncIterator[tuple[Path, Git, str]]:
    """Yield the repository and its submodules, each with its folder and its last commit."""
    git = await Git.at(directory, is_a_submodule=is_a_submodule)
    commit = await git.last_commit()
    yield directory, git, commit
    for name in await git.submodules(commit):
        async for inner in _repositories(directory / name, is_a_submodule=True):
            yield inner


async def _uncommitted_in(directory: Path, git: Git) -> list[Path]:
    prefix = await git.line("rev-parse", "--show-prefix")
    options = ("--porcelain", "-z", "--untracked-files=all", "--no-renames", "--ignore-submodules=all")
    # Each row has two status letters, a space, and a path from the top of the repository.
    rows = await git.names("status", *options, "--", ".")
    return [directory / row[3:].removeprefix(prefix) for row in rows]


async def uncommitted(directory: Path) -> tuple[list[str], list[Path]]:
    """Return the id of each repository's committed tree, and the files that differ from those."""
    trees, paths = [], []
    async for folder, git, commit in _repositories(directory):
        with contextlib.suppress(RelayError):  # The commit may not have this directory yet.
            trees.append(await git.line("rev-parse", f"{commit}:./"))
        paths += await _uncommitted_in(folder, git)
    return trees, paths


def _modified_at(path: Path) -> float:
    """Return when a file was last changed. A deleted file has no time, so use its nearest surviving folder's."""
    for candidate in (path, *path.parents):
        with contextlib.suppress(FileNotFoundError, NotADirectoryError):
            return candidate.lstat().st_mtime
    return 0


def _touched_since(paths: Iterable[Path], time: float) -> set[str]:
    return {str(path) for path in paths if _modified_at(path) >= time - _CLOCK_SLACK_SECONDS and not path.is_dir()}


async def written_since(directory: Path, time: float) -> set[str] | None:
    """Return the files written or deleted since `time`, committed or not. Return None if git cannot tell."""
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
