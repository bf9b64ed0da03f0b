"""Remembers across restarts how far each terminal has been dealt with, so that no alert is lost or sent again."""

import time
from pathlib import Path

import structlog
from pydantic import BaseModel, ValidationError

from relay.common.private_files import write_privately

log = structlog.get_logger()

_OLDEST_NEWS_SECONDS = 24 * 3600  # A turn that ended longer ago is not worth an alert.


class _Stored(BaseModel):
    on_since: float  # The relay first ran with [notify] on at this time.
    settled_at: dict[str, float] = {}  # By runtime and reference.


class AlertLog:
    """For each terminal, this holds the time up to which nothing that happened there still needs an alert."""

    def __init__(self, file: Path) -> None:
        self._file = file
        try:
            self._stored = _Stored.model_validate_json(file.read_bytes())
        except (OSError, ValidationError):
            self._stored = _Stored(on_since=time.time())
            self._save()

    @property
    def oldest_news(self) -> float:
        """Return the time before which no turn's end is reported."""
        return max(self._stored.on_since, time.time() - _OLDEST_NEWS_SECONDS)

    def settled_at(self, runtime: str, reference: str) -> float:
        return self._stored.settled_at.get(f"{runtime} {reference}", 0)

    def settle(self, runtime: str, reference: str, until: float) -> None:
        if until <= self.settled_at(runtime, reference):
            return
        recent = {key: moment for key, moment in self._stored.settled_at.items() if moment >= self.oldest_news}
        self._stored.settled_at = recent | {f"{runtime} {reference}": until}
        self._save()

    def _save(self) -> None:
        try:
            write_privately(self._file, self._stored.model_dump_json())
        except OSError as error:
            log.warning("alerts could not be recorded, so a restart may miss or repeat one", error=str(error))
