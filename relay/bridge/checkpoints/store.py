"""The store of checkpoints: a folder with one private repository for each directory in which agents work."""

import asyncio
import hashlib
import os
import time
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from relay.bridge.checkpoints import pruning, taking
from relay.bridge.checkpoints.checkpoint import Checkpoint, NoCheckpoint
from relay.bridge.checkpoints.repository import Change, Repository
from relay.bridge.checkpoints.scanning import TooLarge
from relay.bridge.execution.attachments import FOLDER as ATTACHMENTS
from relay.bridge.workspace.write_lock import overlap
from relay.common import tasks
from relay.config.checkpoint_limits import CheckpointLimits

_PRUNE_EVERY_SECONDS = 3600
_RECOUNT_AFTER_SECONDS = 120
_AT_THE_SAME_TIME = "Another turn ran in this directory at the same time, so its changes are mixed in."
_NO_TOOLS = "The agent reported no use of a tool in this turn, so these may be someone else's edits."
_ENDED_UNSEEN = "The relay was stopped during this turn, so edits that others made until it returned are mixed in."


@dataclass(slots=True)
class _UnderWay:
    directory: Path
    doubt: str = ""


@dataclass(frozen=True, slots=True)
class _Refusal:
    reason: str
    rules: int  # This is when the directory's `.gitignore` had been written.
    until: float


def _time_of(file: Path) -> int:
    return file.stat().st_mtime_ns if file.is_file() else 0


def _lacks_its_end(change: Change, unseen_end: float) -> bool:
    """Return whether the second checkpoint is missing, or the turn has gone on since, as an approved plan does."""
    return not change.after or change.unseen_end not in (0, unseen_end)


class CheckpointStore:
    """Directories are given as real paths. `places_to_skip` are the folders of the relay and the agents."""

    def __init__(self, folder: Path, limits: CheckpointLimits, places_to_skip: Iterable[Path] = ()) -> None:
        self.limits = limits
        self.folder = folder
        self.places_to_skip = {folder.resolve(), *places_to_skip}
        self._repositories: dict[str, Repository] = {}  # By the name of the folder.
        self._under_way: dict[str, _UnderWay] = {}  # By the change's id.
        self._too_large: dict[Path, _Refusal] = {}
        self._has_grown = asyncio.Event()

    def repository(self, directory: Path) -> Repository:
        name = hashlib.sha256(os.fsencode(directory)).hexdigest()[:24]
        repository = self._repository_named(name)
        repository.use_for(directory)
        return repository

    def _repository_named(self, name: str) -> Repository:
        if name not in self._repositories:
            self._repositories[name] = Repository(self.folder / name)
        return self._repositories[name]

    async def take(self, repository: Repository, before_the_turn: Checkpoint | None = None) -> Checkpoint:
        """Copy a directory as it is now, or raise `NoCheckpoint`. The caller holds the repository's lock."""
        directory = repository.directory
        places = self.places_to_skip
        if Path.home().resolve().is_relative_to(directory):
            raise NoCheckpoint("A home directory is never copied. Attach a session in a project's own folder.")
        if directory in places:
            raise NoCheckpoint("The directory is the relay's or an agent's own, which is never copied.")
        skipped = {str(place.relative_to(directory)) for place in places if place.is_relative_to(directory)}
        checkpoint = await taking.take(repository, self.limits, {ATTACHMENTS, *skipped}, before_the_turn)
        if repository.new_bytes > self.limits.max_store_mib * 2**20 / 10:
            self._has_grown.set()
        return checkpoint

    def note_under_way(self, directory: Path, change_id: str) -> None:
        """Note that a turn is running. `begin` does this, and so must a bridge that has rejoined the turn."""
        this = _UnderWay(directory)
        self._under_way.pop(change_id, None)
        for other in self._under_way.values():
            if overlap(str(other.directory), str(directory)):
                other.doubt = this.doubt = _AT_THE_SAME_TIME
        self._under_way[change_id] = this

    async def begin(self, directory: Path, change_id: str) -> None:
        """Take the checkpoint before a turn, or raise `NoCheckpoint`. Follow it with `end` or `abandon` either way."""
        self.note_under_way(directory, change_id)
        # Counting takes seconds, so it is done again only after a while, or once the ignore rules have been edited.
        rules = _time_of(directory / ".gitignore")
        if (last := self._too_large.get(directory)) and last.rules == rules and time.monotonic() < last.until:
            raise TooLarge(last.reason)
        repository = self.repository(directory)
        async with repository.lock:
            try:
                before = await self.take(repository)
            except TooLarge as error:
                self._too_large[directory] = _Refusal(str(error), rules, time.monotonic() + _RECOUNT_AFTER_SECONDS)
                raise
            await asyncio.to_thread(repository.write_change, Change(change_id, before))

    async def end(
        self, directory: Path, change_id: str, *, used_tools: bool = True, unseen_end: float = 0
    ) -> Change | None:
        """Take the checkpoint after a turn, unless that has been done. Return None if the turn never began."""
        repository = self.repository(directory)
        try:
            async with repository.lock:
                if not (change := await asyncio.to_thread(repository.read_change, change_id)):
                    return None
                if _lacks_its_end(change, unseen_end):
                    after = await self.take(repository, change.before)
                    under_way = self._under_way.get(change_id)
                    doubt = under_way.doubt if under_way else _ENDED_UNSEEN
                    change = replace(change, after=after, doubt=doubt, unseen_end=0)
                change = replace(change, doubt=change.doubt or ("" if used_tools else _NO_TOOLS))
                await asyncio.to_thread(repository.write_change, change)
                return change
        finally:
            self.abandon(change_id)

    async def end_unseen(self, directory: Path, change_id: str, ended_at: float, doubt: str) -> None:
        """Take the checkpoint after a turn that has just ended with no relay, unless a relay has been quicker."""
        repository = self.repository(directory)
        async with repository.lock:
            change = repository.read_change(change_id)
            if change and _lacks_its_end(change, ended_at):
                after = await self.take(repository, change.before)
                repository.write_change(replace(change, after=after, doubt=doubt, unseen_end=ended_at))

    def abandon(self, change_id: str) -> None:
        self._under_way.pop(change_id, None)

    def has_a_turn_in(self, directory: Path) -> bool:
        """Return whether a turn that can write is running in this directory, or in one that overlaps it."""
        return any(overlap(str(each.directory), str(directory)) for each in self._under_way.values())

    def repositories(self) -> list[Repository]:
        names = [entry.name for entry in self.folder.iterdir() if entry.is_dir()] if self.folder.exists() else []
        return [self._repository_named(name) for name in names]

    async def prune(self) -> None:
        await pruning.prune(self.repositories(), self.limits, self._under_way.keys())

    async def keep_pruned(self) -> None:
        """Prune now, every hour, and whenever much has been copied, until cancelled."""
        while True:
            self._has_grown.clear()
            await self.prune()
            await tasks.wait_for(self._has_grown, _PRUNE_EVERY_SECONDS)
