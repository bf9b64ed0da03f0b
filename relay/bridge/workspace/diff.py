"""What differs from the last commit in a session's directory, for `/diff`."""

import asyncio
import contextlib
import os
import shutil
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from relay.bridge.workspace.git import Git
from relay.bridge.workspace.private_places import PrivatePlaces
from relay.bridge.workspace.project_files import is_withheld
from relay.common.redact import redact_file
from relay.common.text import count
from relay.errors import RelayError

_MOST_LISTED = 30
_PLAIN = ("--no-ext-diff", "--no-textconv", "--no-color", "--no-renames", "--relative")
_SUBMODULES = ("--ignore-submodules=dirty", "--submodule=short")  # their commits; their files are read apart


@dataclass(frozen=True, slots=True)
class Diff:
    summary: str
    patch: bytes
    is_masked: bool


@dataclass
class _Changes:
    lines: list[str] = field(default_factory=list)  # one for each file
    added: int = 0
    removed: int = 0
    patch: bytes = b""

    @property
    def summary(self) -> str:
        if not self.lines:
            return ""
        more = [f"and {len(self.lines) - _MOST_LISTED} more"] if self.lines[_MOST_LISTED:] else []
        heading = f"{count(len(self.lines), 'file')} changed, +{self.added} -{self.removed}"
        return "\n".join([heading, *self.lines[:_MOST_LISTED], *more])


async def _use_an_index_with_the_new_files(git: Git, directory: Path, scratch: Path) -> list[str]:
    """Point git at a scratch index that lists the new files. Return the untracked repositories in the directory."""
    index = directory / await git.line("rev-parse", "--git-path", "index")
    git.environment["GIT_INDEX_FILE"] = str(scratch / "index")
    with contextlib.suppress(FileNotFoundError):
        shutil.copy2(index, scratch / "index")
    others = await git.names("ls-files", "--others", "--exclude-standard", "-z")
    if new := [name for name in others if not name.endswith("/")]:
        (scratch / "new").write_bytes(b"\0".join(os.fsencode(f":(literal){name}") for name in new))
        await git.run("add", "--intent-to-add", f"--pathspec-from-file={scratch}/new", "--pathspec-file-nul")
    return [name for name in others if name.endswith("/")]


async def _add(changes: _Changes, directory: Path, prefix: str, recorded: str | None, private: PrivatePlaces) -> None:
    """A submodule is compared with the commit that is `recorded` for it, so that its own commits show too."""
    git = await Git.at(directory, is_a_submodule=recorded is not None)
    base = await git.last_commit()
    if recorded:
        with contextlib.suppress(RelayError):  # it has not been fetched
            base = await git.line("rev-parse", "--verify", f"{recorded}^{{commit}}")
    submodules = await git.submodules(base)
    with tempfile.TemporaryDirectory() as scratch:
        repositories = await _use_an_index_with_the_new_files(git, directory, Path(scratch))
        rows = [row.split("\t", 2) for row in await git.names("diff", *_PLAIN, *_SUBMODULES, "--numstat", "-z", base)]
        withheld = await asyncio.to_thread(lambda: {name for *_, name in rows if is_withheld(directory, name, private)})
        prefixes = (f"--src-prefix=a/{prefix}", f"--dst-prefix=b/{prefix}")
        paths = [".", *(f":(exclude,literal){name}" for name in withheld)]
        changes.patch += await git.run("diff", *_PLAIN, *_SUBMODULES, *prefixes, base, "--", *paths)
    for added, removed, name in rows:
        figures = "(binary)" if added == "-" else f"+{added} -{removed}"
        changes.lines.append(f"{prefix}{name}  {'(left out of the patch)' if name in withheld else figures}")
        if added != "-":
            changes.added, changes.removed = changes.added + int(added), changes.removed + int(removed)
    changes.lines += [f"{prefix}{name}  (a repository of its own, left out of the patch)" for name in repositories]
    for name, commit in submodules.items():
        await _add(changes, directory / name, f"{prefix}{name}/", commit, private)


async def of(directory: Path, private: PrivatePlaces) -> Diff:
    """New files count too. `directory` is a real path."""
    await _add(changes := _Changes(), directory, "", None, private)
    whole = changes.patch.replace(b"\0", b"")
    patch = await asyncio.to_thread(redact_file, whole)
    return Diff(changes.summary, patch, is_masked=patch != whole)
