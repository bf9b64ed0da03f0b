"""Builds the summary and the patch for `/diff`: what differs from the last commit in a session's directory."""

import asyncio
import contextlib
import os
import shutil
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from relay.bridge.workspace.git import Git, NoRepository
from relay.bridge.workspace.private_places import PrivatePlaces
from relay.bridge.workspace.project_files import is_withheld
from relay.common.redact import redact_file
from relay.common.text import count
from relay.errors import RelayError

_MAX_LISTED = 30
_DIFF_OPTIONS = (
    "--no-ext-diff",
    "--no-textconv",
    "--no-color",
    "--no-renames",
    "--relative",
    # Show only a submodule's commit. Its files are compared separately, with a `Git` of its own.
    "--ignore-submodules=dirty",
    "--submodule=short",
)


@dataclass(frozen=True, slots=True)
class Diff:
    summary: str
    patch: bytes
    is_masked: bool


@dataclass
class _Changes:
    lines: list[str] = field(default_factory=list)  # There is one for each file.
    added: int = 0
    removed: int = 0
    patch: bytes = b""

    @property
    def summary(self) -> str:
        if not self.lines:
            return ""
        heading = f"{count(len(self.lines), 'file')} changed, +{self.added} -{self.removed}"
        lines = [heading, *self.lines[:_MAX_LISTED]]
        if len(self.lines) > _MAX_LISTED:
            lines.append(f"and {len(self.lines) - _MAX_LISTED} more")
        return "\n".join(lines)

    def add_file(self, path: str, added: str, removed: str, *, is_withheld: bool) -> None:
        """Add a row of `git diff --numstat`, whose counts are "-" for a binary file."""
        if added == "-":
            figures = "(binary)"
        else:
            figures = f"+{added} -{removed}"
            self.added += int(added)
            self.removed += int(removed)
        self.lines.append(f"{path}  {'(left out of the patch)' if is_withheld else figures}")


async def _use_an_index_with_the_new_files(git: Git, directory: Path, scratch: Path) -> list[str]:
    """Point git at a scratch index that lists the new files. Return the untracked repositories in the directory."""
    index = directory / await git.line("rev-parse", "--git-path", "index")
    git.environment["GIT_INDEX_FILE"] = str(scratch / "index")
    with contextlib.suppress(FileNotFoundError):
        shutil.copy2(index, scratch / "index")
    untracked = await git.names("ls-files", "--others", "--exclude-standard", "-z")
    if new := [name for name in untracked if not name.endswith("/")]:
        (scratch / "new").write_bytes(b"\0".join(os.fsencode(f":(literal){name}") for name in new))
        await git.run("add", "--intent-to-add", f"--pathspec-from-file={scratch}/new", "--pathspec-file-nul")
    return [name for name in untracked if name.endswith("/")]


async def _add_repository(
    changes: _Changes, directory: Path, private: PrivatePlaces, *, prefix: str = "", recorded_commit: str | None = None
) -> None:
    """Add the changes of a repository, and then those of its submodules.

    A submodule is compared with the commit that its parent records for it, so that its own later commits show too.
    `prefix` is its path from the session's directory.
    """
    git = await Git.at(directory, is_a_submodule=recorded_commit is not None)
    base = await git.last_commit()
    if recorded_commit:
        with contextlib.suppress(RelayError):  # That commit may not have been fetched.
            base = await git.line("rev-parse", "--verify", f"{recorded_commit}^{{commit}}")
    submodules = await git.submodules(base)
    with tempfile.TemporaryDirectory() as scratch:
        repositories = await _use_an_index_with_the_new_files(git, directory, Path(scratch))
        rows = [row.split("\t", 2) for row in await git.names("diff", *_DIFF_OPTIONS, "--numstat", "-z", base)]
        names = [name for _, _, name in rows]
        withheld = await asyncio.to_thread(lambda: {name for name in names if is_withheld(directory, name, private)})
        prefixes = (f"--src-prefix=a/{prefix}", f"--dst-prefix=b/{prefix}")
        exclusions = [f":(exclude,literal){name}" for name in withheld]
        changes.patch += await git.run("diff", *_DIFF_OPTIONS, *prefixes, base, "--", ".", *exclusions)
    for added, removed, name in rows:
        changes.add_file(prefix + name, added, removed, is_withheld=name in withheld)
    changes.lines += [f"{prefix}{name}  (a repository of its own, left out of the patch)" for name in repositories]
    for name, commit in submodules.items():
        await _add_repository(changes, directory / name, private, prefix=f"{prefix}{name}/", recorded_commit=commit)


async def of(directory: Path, private: PrivatePlaces) -> Diff:
    """Return a directory's uncommitted changes, new files included, with secrets masked. It must be a real path."""
    changes = _Changes()
    try:
        await _add_repository(changes, directory, private)
    except NoRepository as error:
        raise RelayError(f"{error} Without commits there is nothing to compare. `/get PATH` posts one file.") from None
    unmasked = changes.patch.replace(b"\0", b"")  # `redact_file` would take a NUL for binary data, and mask nothing.
    patch = await asyncio.to_thread(redact_file, unmasked)
    return Diff(changes.summary, patch, is_masked=patch != unmasked)
