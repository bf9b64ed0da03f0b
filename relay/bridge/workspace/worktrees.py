"""Git worktrees that the relay has made. Each has a record beside it, which its agent cannot write."""

import contextlib
import fcntl
import json
import time
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path

import platformdirs

from relay.bridge.workspace.git import Git
from relay.errors import RelayError


@dataclass(frozen=True, slots=True)
class Worktree:
    path: str
    directory: str  # inside it, where the session works
    source: str  # the directory that it stands for
    branch: str
    commit: str
    created_at: float

    @property
    def remark(self) -> str:
        return (
            f"The agent has a worktree of its own, on the branch `{self.branch}`, from commit `{self.commit[:7]}`. "
            "Uncommitted changes were not copied. Nothing is merged or deleted unless a person does it."
        )


def _folder() -> Path:
    return (platformdirs.user_data_path("agent-relay") / "worktrees").resolve()


def named(name: str) -> Worktree | None:
    with contextlib.suppress(FileNotFoundError):
        return Worktree(**json.loads((_folder() / f"{name}.json").read_text()))
    return None


def every() -> list[Worktree]:
    found = filter(None, (named(file.stem) for file in _folder().glob("*.json")))
    return sorted(found, key=lambda each: each.created_at)


def _holding(real: Path) -> Worktree | None:
    name = real.relative_to(_folder()).parts[:1] if real.is_relative_to(_folder()) else ()
    return named(name[0]) if name else None


def is_in_one(real: Path) -> bool:
    return _holding(real) is not None


def source_of(real: Path) -> Path:
    """The directory that one in a worktree stands for. Any other stands for itself."""
    worktree = _holding(real)
    return Path(worktree.source) if worktree and real.is_relative_to(worktree.directory) else real


@contextlib.contextmanager
def using(real: Path, *, alone: bool = False) -> Iterator[None]:
    """Turns share a worktree, and pruning needs it alone. Raises `BlockingIOError` if they meet."""
    with contextlib.ExitStack() as held:
        if worktree := _holding(real):
            record = held.enter_context(Path(worktree.path).with_suffix(".json").open())
            fcntl.flock(record, fcntl.LOCK_NB | (fcntl.LOCK_EX if alone else fcntl.LOCK_SH))
        yield


async def head_of(directory: Path) -> tuple[Git, str, str]:
    """Its repository's last commit, and its path inside that."""
    git, what = await Git.at(directory), f"A worktree needs a commit, and `{directory.name}`"
    try:
        prefix = await git.line("rev-parse", "--show-prefix")
    except RelayError as error:
        raise RelayError(f"{what} is not in a git repository ({error}).") from None
    try:
        commit = await git.line("rev-parse", "--verify", "HEAD")
        await git.run("cat-file", "-e", f"{commit}:{prefix}")
    except RelayError:
        raise RelayError(f"{what} has no commit yet. Commit something there first.") from None
    return git, commit, prefix


async def make(source: Path, name: str) -> Worktree:
    """Making it again, after a crash or for a fresh session, gives the same one."""
    git, commit, prefix = await head_of(source)
    if (earlier := named(name)) and earlier.source != str(source):
        raise RelayError("That worktree belongs to another directory.")
    if earlier and Path(earlier.directory).is_dir():
        return earlier
    _folder().mkdir(mode=0o700, parents=True, exist_ok=True)
    path = _folder() / name
    made = Worktree(str(path), str(path / prefix), str(source), f"relay/{name}", commit, time.time())
    has_branch = await git.line("branch", "--list", made.branch)
    git.seconds = 600
    if path.exists() and not earlier:  # a checkout that was cut off, in which no agent has worked
        await git.run("worktree", "remove", "--force", "--force", made.path)
    if not path.exists():
        start = (made.path, made.branch) if has_branch else ("-b", made.branch, made.path, commit)
        await git.run("worktree", "add", "--force", *start)
    (fresh := path.with_suffix(".new")).write_text(json.dumps(asdict(made)))
    fresh.replace(path.with_suffix(".json"))
    return made


async def state_of(worktree: Worktree) -> str:
    """`merged` if it is clean too, else why it must stay."""
    try:
        source, tips = await Git.at(Path(worktree.source)), [worktree.branch]
        tips = tips if await source.line("branch", "--list", worktree.branch) else []
        if Path(worktree.path).exists():
            own = await Git.at(Path(worktree.path))
            if await own.run("status", "--porcelain", "--untracked-files=normal", "--ignore-submodules=none"):
                return "uncommitted changes"
            tips.append(await own.line("rev-parse", "HEAD"))
        return "unmerged commits" if tips and await source.line("rev-list", "-1", *tips, "^HEAD", "--") else "merged"
    except (RelayError, OSError) as error:
        return f"unknown: {error}"


async def remove(worktree: Worktree) -> None:
    """Git itself refuses if anything would be lost, except files that it ignores."""
    git = await Git.at(Path(worktree.source))
    if f"worktree {worktree.path}" in await git.names("worktree", "list", "--porcelain", "-z"):
        await git.run("worktree", "remove", worktree.path)
    if await git.line("branch", "--list", worktree.branch):
        await git.run("branch", "--delete", worktree.branch)
    Path(worktree.path).with_suffix(".json").unlink()
