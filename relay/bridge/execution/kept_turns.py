"""Keeps what the bridge itself must know to rejoin a turn, in a file beside the log that the turn's keeper writes."""

import contextlib
from pathlib import Path

import structlog
from pydantic import BaseModel

from relay.common.private_files import write_privately
from relay.protocol.messages import ChosenMode, SessionSpec
from runtimes.keeper.keepers import Keepers

log = structlog.get_logger()


class Facts(BaseModel):
    """A newer release reads these, and so does the keeper. So keep the names, and give new fields defaults."""

    session: int
    spec: SessionSpec
    mode: ChosenMode | None
    token_digest: str | None
    guard: str = ""  # The turn has the write lock on this directory.
    at_unseen_end: list[str] = []  # The keeper runs this command if the turn ends while no relay follows it.


class KeptTurn:
    """The files of one turn. They exist from before its prompt is sent until the hub has its outcome."""

    def __init__(self, keepers: Keepers, tag: str, facts: Facts) -> None:
        self.keepers = keepers
        self.tag = tag
        self.facts = facts
        self.log = keepers.log_of(tag)

    @classmethod
    def find(cls, keepers: Keepers, tag: str) -> "KeptTurn | None":
        with contextlib.suppress(OSError, ValueError):
            return cls(keepers, tag, Facts.model_validate_json(_file_of(keepers, tag).read_bytes()))
        return None

    @property
    def would_outlive_the_relay(self) -> bool:
        is_on_disk = self.log.exists() and _file_of(self.keepers, self.tag).exists()  # The disk may have been full.
        return is_on_disk and self.keepers.would_outlive(self.tag)

    def guard(self, directory: str) -> None:
        if self.facts.guard != directory:
            self.facts.guard = directory
            if self.log.exists():  # Otherwise the turn has not begun, and `save` is still to come.
                self.save()

    def save(self) -> None:
        try:
            write_privately(_file_of(self.keepers, self.tag), self.facts.model_dump_json())
        except OSError as error:
            log.warning("the turn could not be noted on disk, so it cannot be rejoined", error=error.strerror)

    def remove(self) -> None:
        self.keepers.forget(self.tag)


def _file_of(keepers: Keepers, tag: str) -> Path:
    return keepers.log_of(tag).with_suffix(".json")
