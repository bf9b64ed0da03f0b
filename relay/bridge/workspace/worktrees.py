"""Creates, lists and removes the git worktrees in which threads work.

Each worktree has a JSON record beside it. The record is outside the worktree, so its agent cannot write to it.
"""

import contextlib
import fcntl
import json
import time
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path

import platformdirs

from relay.bridge.workspace.git import Git, NoRepository
from relay.errors import RelayError

_CHECKOUT_SECONDS = 600


@dataclass(frozen=True, slots=True)
class Worktree:
    path: str
    directory: str  # Where the session works: the place in the worktree that corresponds to `source`.
    source: str  # The directory of the original checkout.
    branch: str
    commit: str
    created_at: float

    @property
    def remark(self) -> str:
        """The message that tells a thread about its new worktree."""
        return (
            f"The agent has a worktree of its own, on the branch `{self.branch}`, from commit `{self.commit[:7]}`. "
            "Uncommitted changes were not copied. Nothing is merged or deleted unless a person does it."
        )


def _folder() -> Path:
    return _folder_in(platformdirs.user_data_dir("agent-relay"))


@cache  # Every turn asks for it several times.
def _folder_in(data_folder: str) -> Path:
    return Path(data_folder, "worktrees").resolve()


def named(name: str) -> Worktree | None:
    """Return the worktree of this name, or None if there is none."""
    try:
        record = (_folder() / f"{name}.json").read_text()
    except FileNotFoundError:
        return None
    return Worktree(**json.loads(record))


def every() -> list[Worktree]:
    """Return all the worktrees, the oldest first."""
    worktrees = [named(file.stem) for file in _folder().glob("*.json")]
    return sorted(filter(None, worktrees), key=lambda worktree: worktree.created_at)


def _containing(real: Path) -> Worktree | None:
    folder = _folder()
    if real == folder or not real.is_relative_to(folder):
        return None
    return named(real.relative_to(folder).parts[0])


def contains(real: Path) -> bool:
    """Return whether a real path is inside one of the relay's worktrees."""
    return _containing(real) is not None


def source_of(real: Path) -> Path:
    """Return the original directory for a directory in a worktree. Return any other directory unchanged."""
    worktree = _containing(real)
    return Path(worktree.source) if worktree and real.is_relative_to(worktree.directory) else real


@contextlib.contextmanager
def using(real: Path, *, alone: bool = False) -> Iterator[None]:
    """Lock the worktree that contains a path, if any does.

    Turns share the lock, and pruning takes it `alone`. Whichever of the two comes second gets `BlockingIOError`.
    """
    with contextlib.ExitStack() as stack:
        if worktree := _containing(real):
            record = stack.enter_context(Path(worktree.path).with_suffix(".json").open())
            fcntl.flock(record, fcntl.LOCK_NB | (fcntl.LOCK_EX if alone else fcntl.LOCK_SH))
        yield


async def head_of(directory: Path) -> tuple[Git, str, str]:
    """Return a `Git` for a directory, its repository's last commit, and its path inside that repository."""
    git = await Git.at(directory)
    problem = f"A worktree needs a commit, and `{directory.name}`"
    try:
        prefix = await git.line("rev-parse", "--show-prefix")
    except NoRepository:
        raise RelayError(f"{problem} is not in a git repository. Go without a worktree, or run `git init`.") from None
    try:
        commit = await git.line("rev-parse", "--verify", "HEAD")
        await git.run("cat-file", "-e", f"{commit}:{prefix}")
    except RelayError:
        raise RelayError(f"{problem} has no commit yet. Commit something there first.") from None
    return git, commit, prefix


async def make(source: Path, name: str) -> Worktree:
    """Create a worktree at the source's last commit.

    If it exists already, as after a crash or for a thread's fresh session, the same one is returned.
    """
    git, commit, prefix = await head_of(source)
    existing = named(name)
    if existing and existing.source != str(source):
        raise RelayError("That worktree belongs to another directory.")
    if existing and Path(existing.directory).is_dir():
        return existing
    _folder().mkdir(mode=0o700, parents=True, exist_ok=True)
    path = _folder() / name
    worktree = Worktree(
        path=str(path),
        directory=str(path / prefix),
        source=str(source),
        branch=f"relay/{name}",
        commit=commit,
        created_at=time.time(),
    )
    has_branch = await git.line("branch", "--list", worktree.branch)
    git.timeout = _CHECKOUT_SECONDS
    if path.exists() and not existing:  # A checkout was cut off before its record, so no agent has worked in it.
        await git.run("worktree", "remove", "--force", "--force", worktree.path)
    if not path.exists():
        if has_branch:
            await git.run("worktree", "add", "--force", worktree.path, worktree.branch)
        else:
            await git.run("worktree", "add", "--force", "-b", worktree.branch, worktree.path, commit)
    temporary = path.with_suffix(".new")
    temporary.write_text(json.dumps(asdict(worktree)))
    temporary.replace(path.with_suffix(".json"))
    return worktree


async def state_of(worktree: Worktree) -> str:
    """Return "merged" if a worktree is clean and its source has all of its commits. Otherwise say why it must stay."""
    try:
        source = await Git.at(Path(worktree.source))
        tips = []
        if await source.line("branch", "--list", worktree.branch):
            tips.append(worktree.branch)
        if Path(worktree.path).exists():
            checkout = await Git.at(Path(worktree.path))
            if await checkout.run("status", "--porcelain", "--untracked-files=normal", "--ignore-submodules=none"):
                return "uncommitted changes"
            tips.append(await checkout.line("rev-parse", "HEAD"))
        if tips and await source.line("rev-list", "-1", *tips, "^HEAD", "--"):
            return "unmerged commits"
    except (RelayError, OSError) as error:
        return f"unknown: {error}"
    return "merged"


async def remove(worktree: Worktree) -> None:
    """Remove a worktree and its branch. Git refuses if anything would be lost, apart from ignored files."""
    git = await Git.at(Path(worktree.source))
    if f"worktree {worktree.path}" in await git.names("worktree", "list", "--porcelain", "-z"):
        await git.run("worktree", "remove", worktree.path)
    if await git.line("branch", "--list", worktree.branch):
        await git.run("branch", "--delete", worktree.branch)
    Path(worktree.path).with_suffix(".json").unlink()
