"""The private git repository of one directory, and the records that are kept in it.

Git is pointed at it through the environment, so it reads neither the user's config nor their repository's, and writes
nothing in the directory. Beside git's own files there are these:

- `manifests/DIGEST.json`, which checkpoints share;
- `changes/ID.json`, with the checkpoints before and after one turn or one undo;
- `latest.json`, which describes the checkpoint that the index holds;
- `unfinished.json`, while an undo is writing.
"""

import asyncio
import hashlib
import json
import os
import shutil
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

from relay.bridge.checkpoints.checkpoint import Checkpoint, LeftOut, Manifest
from relay.bridge.checkpoints.folder_lock import FolderLock
from relay.bridge.checkpoints.ignoring import MAX_LISTING_BYTES
from relay.bridge.workspace.git import Git

_GIT_SECONDS = 300
# This file takes precedence over the directory's own attributes, so git converts nothing.
_ATTRIBUTES = "* -text -filter -ident -working-tree-encoding !eol !diff !merge\n"
_SETTINGS = {
    "core.fileMode": "true",
    "core.symlinks": "true",
    "core.ignoreCase": "false",
    "core.precomposeUnicode": "false",
    "core.protectNTFS": "false",
    "core.protectHFS": "false",
    "core.looseCompression": "1",
    "core.quotePath": "false",
    # Git trusts any object that exists, so a power cut must not leave an empty one.
    "core.fsync": "loose-object",
    "core.fsyncMethod": "batch",
    "index.version": "4",
    "index.skipHash": "true",
}


@dataclass(frozen=True, slots=True)
class Change:
    """What one turn or one undo did to a directory. `after` is None until it has ended."""

    id: str
    before: Checkpoint
    after: Checkpoint | None = None
    doubt: str = ""  # If others' edits may be mixed in, this is a sentence that says why.
    notes: dict[str, str] = field(default_factory=dict)  # An undo says here what it merged or left alone,
    failures: dict[str, str] = field(default_factory=dict)  # and here why it did not write a file after all.
    unseen_end: float = 0  # If `after` was taken while no relay ran, the turn had ended at this time.


def _read_json(file: Path) -> Any:
    """Return what a file holds, or None if it is missing or a power cut has emptied it."""
    try:
        return json.loads(file.read_bytes())
    except (FileNotFoundError, ValueError):
        return None


def _write(file: Path, text: str, *, durably: bool) -> None:
    temporary = file.with_suffix(".new")
    with temporary.open("w") as stream:
        stream.write(text)
        if durably:
            stream.flush()
            os.fsync(stream.fileno())
    temporary.replace(file)


class Repository:
    """Whoever takes a checkpoint, writes objects or prunes must hold `lock`."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.lock = FolderLock(folder)
        self.new_bytes = 0  # About this much has been copied since the last pruning.
        self.use_for(folder)

    def use_for(self, directory: Path) -> None:
        """Set the directory that this is a copy of. Pruning does not need to know it."""
        self.directory = directory
        self.git = self.new_git()

    def new_git(self) -> Git:
        """Return a `Git` for this repository whose settings can be changed."""
        git = Git(self.directory)
        git.timeout = _GIT_SECONDS
        git.max_output = MAX_LISTING_BYTES
        git.settings |= _SETTINGS
        git.environment |= {
            "GIT_DIR": str(self.folder),
            "GIT_WORK_TREE": str(self.directory),
            "GIT_INDEX_FILE": str(self.folder / "index"),
            "GIT_OBJECT_DIRECTORY": str(self.folder / "objects"),
            "GIT_CONFIG_GLOBAL": os.devnull,
            "GIT_CONFIG_NOSYSTEM": "1",
        }
        return git

    async def start_afresh(self) -> None:
        """Make the repository if it is missing, and empty its index. Earlier checkpoints stay."""
        self.folder.parent.mkdir(mode=0o700, exist_ok=True)
        for name in ("info", "manifests", "changes"):
            (self.folder / name).mkdir(parents=True, exist_ok=True)
        for name in ("index", "index.lock", "config.lock", "HEAD.lock"):
            (self.folder / name).unlink(missing_ok=True)
        (self.folder / "info" / "attributes").write_text(_ATTRIBUTES)
        await self.git.run("init", "--quiet", "--template=", "--object-format=sha1")

    def read_latest(self) -> dict[str, Any] | None:
        latest: dict[str, Any] | None = _read_json(self.folder / "latest.json")
        return latest if (self.folder / "index").exists() else None

    def write_latest(self, latest: dict[str, Any]) -> None:
        _write(self.folder / "latest.json", json.dumps(latest), durably=False)

    def forget_latest(self) -> None:
        (self.folder / "latest.json").unlink(missing_ok=True)

    def save(self, checkpoint: Checkpoint) -> dict[str, str]:
        """Store a checkpoint's manifest, and return the short form that `load` reads."""
        manifest = {each.name: getattr(checkpoint.manifest, each.name) for each in fields(Manifest)}
        text = json.dumps(manifest, sort_keys=True)
        digest = hashlib.sha256(text.encode()).hexdigest()
        file = self.folder / "manifests" / f"{digest}.json"
        if not file.exists():
            _write(file, text, durably=True)
        return {"tree": checkpoint.tree, "manifest": digest, "head": checkpoint.head}

    def load(self, saved: dict[str, str]) -> Checkpoint | None:
        manifest = _read_json(self.folder / "manifests" / f"{saved['manifest']}.json")
        if not manifest:
            return None
        manifest["left_out"] = {path: LeftOut(*row) for path, row in manifest["left_out"].items()}
        return Checkpoint(saved["tree"], Manifest(**manifest), saved["head"])

    def write_change(self, change: Change, *, durably: bool = False) -> None:
        after = self.save(change.after) if change.after else None
        record = {
            "before": self.save(change.before),
            "after": after,
            "doubt": change.doubt,
            "notes": change.notes,
            "failures": change.failures,
            "unseen_end": change.unseen_end,
        }
        _write(self.folder / "changes" / f"{change.id}.json", json.dumps(record), durably=durably)

    def read_change(self, change_id: str) -> Change | None:
        """Return a change, or None if it was never recorded or has been pruned."""
        record = _read_json(self.folder / "changes" / f"{change_id}.json")
        before = self.load(record["before"]) if record else None
        if not before:
            return None
        after = self.load(record["after"]) if record["after"] else None
        unseen_end = record.get("unseen_end", 0)
        return Change(change_id, before, after, record["doubt"], record["notes"], record["failures"], unseen_end)

    def mark_unfinished(self, change_id: str) -> None:
        """Record that an undo is about to write in the directory."""
        mark = {"id": change_id, "directory": str(self.directory)}
        _write(self.folder / "unfinished.json", json.dumps(mark), durably=True)

    def unfinished(self) -> tuple[str, Path] | None:
        """Return the id and the directory of an undo that was cut off."""
        mark = _read_json(self.folder / "unfinished.json")
        return (mark["id"], Path(mark["directory"])) if mark else None

    def mark_finished(self) -> None:
        (self.folder / "unfinished.json").unlink(missing_ok=True)

    def change_files(self) -> list[Path]:
        return list((self.folder / "changes").glob("*.json"))

    async def delete_unused(self) -> None:
        """Delete the objects and the manifests that neither a change nor the index needs."""
        used = await asyncio.to_thread(self._checkpoints_in_use)
        digests = {saved["manifest"] for saved in used}
        for file in (self.folder / "manifests").iterdir():
            if file.stem not in digests:
                file.unlink()
        # This does not run in the directory, which may be gone.
        await Repository(self.folder).git.run("prune", "--expire=now", *{saved["tree"] for saved in used})

    def _checkpoints_in_use(self) -> list[dict[str, str]]:
        records = filter(None, map(_read_json, self.change_files()))
        used = [saved for record in records for saved in (record["before"], record["after"]) if saved]
        latest = self.read_latest()
        return [*used, latest["checkpoint"]] if latest else used

    async def delete(self) -> None:
        self.forget_latest()
        await asyncio.to_thread(shutil.rmtree, self.folder)
