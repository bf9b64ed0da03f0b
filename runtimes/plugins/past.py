"""Complete a session's stored turns with what its terminal reports."""

from dataclasses import replace
from typing import TYPE_CHECKING

from runtimes.base import PastTurn

if TYPE_CHECKING:
    from runtimes.plugins.terminal import ConnectedTerminal


def with_state(turns: list[PastTurn], terminals: list["ConnectedTerminal"]) -> list[PastTurn]:
    """Say whether the last turn has ended, or waits for something that only the terminal can answer.

    A turn that failed, or whose request was refused, looks unfinished in the history. The plugin knows better, and
    reports as `idle_since` when its last turn ended.
    """
    if not turns or turns[-1].ended_at is not None or len(terminals) != 1:
        return turns
    last, report = turns[-1], terminals[0].report
    idle_since = report.details.get("idle_since")
    if report.state == "idle" and isinstance(idle_since, int | float) and idle_since >= last.started_at:
        last = replace(last, ended_at=idle_since)
    elif report.state == "waiting" and not report.requests:
        last = replace(last, waiting=True)
    return [*turns[:-1], last]
