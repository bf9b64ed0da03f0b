"""Takes a checkpoint. Git's index says what has changed since the previous one, so only that is looked at."""

import asyncio
import os
import stat
import time
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from pathlib import Path

from relay.bridge.checkpoints import fingerprint
from relay.bridge.checkpoints.checkpoint import Checkpoint, Manifest, NoCheckpoint, Reason
from relay.bridge.checkpoints.fingerprint import RECENT_SECONDS, exact_status
from relay.bridge.checkpoints.ignoring import IgnoreRules
from relay.bridge.checkpoints.repository import Repository
from relay.bridge.checkpoints.scanning import Scan, Scanner, TooLarge, surviving_folders
from relay.config.checkpoint_limits import CheckpointLimits
from relay.errors import RelayError

_TRIES = 3


@dataclass(frozen=True, slots=True)
class _Previous:
    """The checkpoint that the index holds, and what the next one needs to know of it."""

    checkpoint: Checkpoint | None = None
    total_files: int = 0
    total_bytes: int = 0
    # Git compares times in whole seconds, so it could miss a second change to these. Each has its exact status.
    recent: dict[str, str] = field(default_factory=dict)
    may_hold_ignored: bool = False  # It ended a turn that changed what is ignored.
    fingerprint: str = ""  # While the directory has this one, a new checkpoint would have the same files.


def _read_previous(repository: Repository) -> _Previous:
    saved = repository.read_latest()
    checkpoint = repository.load(saved["checkpoint"]) if saved else None
    if not (saved and checkpoint):
        return _Previous()
    saved["checkpoint"] = checkpoint
    return _Previous(**saved)


def _previous_and_fingerprint(
    repository: Repository, limits: CheckpointLimits, skipped: Collection[str]
) -> tuple[_Previous, str]:
    previous = _read_previous(repository)
    if not previous.checkpoint:
        return previous, ""
    settings = f"{limits!r} {sorted(skipped)}"
    return previous, fingerprint.of(repository.directory, previous.checkpoint.manifest.folders, settings)


def _write_previous(repository: Repository, previous: _Previous) -> None:
    assert previous.checkpoint
    saved = {each.name: getattr(previous, each.name) for each in fields(previous)}
    repository.write_latest(saved | {"checkpoint": repository.save(previous.checkpoint)})


class _Respelled(Exception):
    """A name differs from another only in its case. Some disks still find a file under its old spelling."""


async def take(
    repository: Repository, limits: CheckpointLimits, skipped: Collection[str], before_the_turn: Checkpoint | None
) -> Checkpoint:
    """Copy the directory as it is now, or raise `NoCheckpoint`. The caller holds the repository's lock."""
    error: Exception | None = None
    for _ in range(_TRIES):
        previous, present = await asyncio.to_thread(_previous_and_fingerprint, repository, limits, skipped)
        is_unchanged = bool(present) and present == previous.fingerprint
        try:
            if not previous.checkpoint:
                await repository.start_afresh()
            elif is_unchanged and (same := await _unless_less_is_ignored(previous.checkpoint, repository)):
                return same
            return await _take_after(previous, repository, limits, skipped, before_the_turn, present)
        except TooLarge:
            if not previous.checkpoint:
                raise
            repository.forget_latest()  # The totals were estimates, so count everything.
        except _Respelled:
            repository.forget_latest()
        except (RelayError, OSError) as failure:  # Most likely a file changed while it was read.
            error = failure
            repository.forget_latest()
    why = error.strerror if isinstance(error, OSError) else error
    raise NoCheckpoint(f"The directory could not be copied: {str(why).rstrip('.')}.")


async def _unless_less_is_ignored(checkpoint: Checkpoint, repository: Repository) -> Checkpoint | None:
    """Return the checkpoint with the present commit, or None if something that it left out is no longer ignored.

    A fingerprint cannot tell, since git's index and some of its rules are outside the directory's files.
    """
    rules = IgnoreRules(repository.directory, repository.git)
    ignored = {path for path, row in checkpoint.manifest.left_out.items() if row.reason == Reason.IGNORED}
    head = await rules.begin(expects_ignored=True) if ignored else await rules.head()
    return replace(checkpoint, head=head) if await rules.ignored(ignored) == ignored else None


def _changed_again(directory: Path, recent: Mapping[str, str]) -> set[str]:
    changed = set()
    for path, status in recent.items():
        try:
            if exact_status(os.lstat(f"{directory}/{path}")) != status:
                changed.add(path)
        except OSError:
            changed.add(path)
    return changed


async def _take_after(
    previous: _Previous,
    repository: Repository,
    limits: CheckpointLimits,
    skipped: Collection[str],
    before_the_turn: Checkpoint | None,
    fingerprint_at_start: str,
) -> Checkpoint:
    git, directory = repository.git, repository.directory
    before = previous.checkpoint.manifest if previous.checkpoint else Manifest()
    began_ns = time.time_ns()
    rules = IgnoreRules(directory, git)
    changed, new, head, folders, changed_again = await asyncio.gather(
        git.names("diff-files", "--name-only", "-z"),
        git.names("ls-files", "--others", "--directory", "-z"),
        rules.begin(expects_ignored=any(row.reason == Reason.IGNORED for row in before.left_out.values())),
        asyncio.to_thread(surviving_folders, directory, before.folders),
        asyncio.to_thread(_changed_again, directory, previous.recent),
    )
    known = {*changed, *changed_again}
    unknown = {path.rstrip("/") for path in new}
    touched = known | (unknown - before.left_out.keys())
    has_new_rules = previous.may_hold_ignored or any(path.rpartition("/")[2] == ".gitignore" for path in touched)
    if has_new_rules and not before_the_turn:
        known |= await rules.ignored([*await git.names("ls-files", "-z"), *folders])
    # Git lists no `.git`, so those that were seen before are looked at again.
    repositories = {".git", *(path for path, row in before.left_out.items() if row.reason == Reason.REPOSITORY)}
    scan = Scan(folders, previous.total_files, previous.total_bytes)
    left_out_before = before_the_turn.manifest.left_out if before_the_turn else {}
    scanner = Scanner(directory, rules, limits, scan, skipped=skipped, left_out_before=left_out_before)
    if before_the_turn:  # A turn cannot put its edit of a file beyond an undo by ignoring that file.
        scanner.copied_even_if_ignored = known
    await scanner.examine(known | unknown | repositories)
    if previous.checkpoint and _has_two_spellings(scan, unknown - before.folders.keys()):
        raise _Respelled

    tree = previous.checkpoint.tree if previous.checkpoint else ""
    if known or scan.files or not tree:
        repository.forget_latest()  # After a crash in between, the index would not match it.
        # Git reads a file again only if it sees a change itself, or no longer knows the file.
        if dropped := (known - scan.files.keys() - scan.missing) | (changed_again - set(changed)):
            await git.names("update-index", "--force-remove", "-z", "--stdin", given=dropped)
        paths = [*(known & scan.missing), *sorted(scan.files)]
        await git.names("update-index", "--add", "--remove", "--replace", "-z", "--stdin", given=paths)
        tree = await git.line("write-tree")
        repository.new_bytes += sum(status.st_size for status in scan.files.values())

    if not previous.checkpoint:
        before = _with_usual_modes(scan.files.values())
    checkpoint = Checkpoint(tree, _manifest(before, known, scan), head)
    may_hold_ignored = bool(before_the_turn) and (has_new_rules or scan.has_ignored_files)
    recent = _recent(previous, known, scan, began_ns)
    # What a turn has ignored or moved is treated differently once that turn is over.
    is_settled = not may_hold_ignored and all(row.reason != Reason.MOVED for row in scan.left_out.values())
    taken = _Previous(
        checkpoint=checkpoint,
        total_files=scan.total_files,
        total_bytes=scan.total_bytes,
        recent=recent,
        may_hold_ignored=may_hold_ignored,
        fingerprint=fingerprint_at_start if is_settled else "",
    )
    if taken != previous or known:
        await asyncio.to_thread(_write_previous, repository, taken)
    return checkpoint


def _has_two_spellings(scan: Scan, new: Collection[str]) -> bool:
    copied = [path for path in new if path in scan.files or path in scan.folders]
    if not copied:
        return False
    spellings = Counter(path.casefold() for path in (*scan.files, *scan.folders))
    return any(spellings[path.casefold()] > 1 for path in copied)


def _recent(previous: _Previous, known: Collection[str], scan: Scan, began_ns: int) -> dict[str, str]:
    statuses = {path: status for path, status in previous.recent.items() if path not in known}
    statuses |= {path: exact_status(status) for path, status in scan.files.items()}
    since_ns = began_ns - RECENT_SECONDS * 10**9
    return {path: status for path, status in statuses.items() if int(status.partition(" ")[0]) >= since_ns}


def _with_usual_modes(statuses: Iterable[os.stat_result]) -> Manifest:
    """Return an empty manifest with the most common modes, so that few files need to be listed."""
    counts = Counter(stat.S_IMODE(status.st_mode) for status in statuses if stat.S_ISREG(status.st_mode))
    modes = [mode for mode, _ in counts.most_common()]
    return Manifest(
        plain_mode=next((mode for mode in modes if not mode & stat.S_IXUSR), 0o644),
        executable_mode=next((mode for mode in modes if mode & stat.S_IXUSR), 0o755),
    )


def _manifest(before: Manifest, known: Collection[str], scan: Scan) -> Manifest:
    modes = {path: mode for path, mode in before.modes.items() if path not in known}
    for path, status in scan.files.items():
        mode = stat.S_IMODE(status.st_mode)
        if stat.S_ISREG(status.st_mode) and mode not in (before.plain_mode, before.executable_mode):
            modes[path] = mode
    return replace(before, modes=modes, folders=scan.folders, left_out=scan.left_out)
