"""Takes the checkpoints around a turn, and adds what they show to the activity that is reported with its outcome."""

import asyncio
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import structlog

from relay.bridge.checkpoints import comparing, unseen_end
from relay.bridge.checkpoints.checkpoint import Reason
from relay.bridge.checkpoints.repository import Change
from relay.bridge.checkpoints.store import CheckpointStore
from relay.bridge.execution import evidence
from relay.bridge.execution.attempt import Attempt
from relay.bridge.workspace.project_files import has_private_name
from relay.common.text import storable
from relay.errors import RelayError
from relay.protocol.messages import Activity, Changes

log = structlog.get_logger()

_MAX_CHANGED_FILES = 500
_MOST_LEFT_OUT = 20


async def before_turn(attempt: Attempt, store: CheckpointStore) -> None:
    """Take the first checkpoint. If there can be none, the turn still runs."""
    attempt.can_write = True
    try:
        await store.begin(Path(attempt.spec.directory), attempt.assignment.tag)
        attempt.why_no_checkpoint = ""
        if kept := attempt.kept:
            directory, is_guarded = Path(attempt.spec.directory), bool(kept.facts.guard)
            kept.facts.at_unseen_end = unseen_end.command(store, directory, kept.tag, is_guarded=is_guarded)
    except Exception as error:  # Nothing about checkpoints may stop a turn.
        attempt.why_no_checkpoint = _explain(error)


async def after_turn(attempt: Attempt, store: CheckpointStore) -> None:
    """Take the second checkpoint, and compare the two. After a crash, the first is found by the turn's tag."""
    directory = await asyncio.to_thread(Path(attempt.spec.directory).resolve)
    activity = attempt.activity or Activity()
    used_tools = bool(activity.earlier_steps or activity.steps or attempt.files_named_by_tools)
    why_none = attempt.why_no_checkpoint
    if not why_none and (attempt.can_write or attempt.assignment.task == "recover"):
        try:
            tag = attempt.assignment.tag
            if change := await store.end(directory, tag, used_tools=used_tools, unseen_end=attempt.unseen_end):
                attempt.activity = await _with_change(attempt, activity, store, directory, change)
                return
        except Exception as error:  # The answer must still be reported.
            why_none = _explain(error)
    if why_none:
        log.info("the turn has no checkpoints", why=why_none)
        attempt.activity = _without_checkpoints(attempt, activity, directory, why_none)


def _explain(error: Exception) -> str:
    if isinstance(error, RelayError):
        return str(error)
    if isinstance(error, OSError):
        return f"The directory could not be copied: {error.strerror}."
    log.error("a checkpoint failed", exc_info=error)
    return "The relay itself failed; its log has the details."


async def _with_change(
    attempt: Attempt, activity: Activity, store: CheckpointStore, directory: Path, change: Change
) -> Activity:
    assert change.after
    repository = store.repository(directory)
    comparison = await comparing.compare(repository, change.before, change.after)
    counts = await comparing.count(repository, change.before, change.after, comparison)
    too_much = {path: reason for path, reason in comparison.not_covered.items() if reason is not Reason.IGNORED}
    # Any test run writes ignored files, so the summary names a changed one only if it may hold settings or keys.
    had_before = change.before.manifest.left_out
    left_out: dict[str, str] = {
        path: reason
        for path, reason in comparison.not_covered.items()
        if path in too_much or (path in had_before and has_private_name(path))
    }
    for path in _named_by_tools(attempt, directory):
        if path.startswith("/"):
            left_out[Path(path).name] = "outside the directory"
        elif path not in comparison.files and (reason := change.after.why_left_out(path)):
            left_out[path] = reason
    changes = Changes(
        undoable_files=counts.files,
        lines_added=counts.added,
        lines_removed=counts.removed,
        left_out=_listed(left_out),
    )
    activity = replace(activity, files_changed=counts.files + len(left_out), all_files_counted=True, changes=changes)
    if not attempt.assignment.order.wants_evidence:
        return activity
    not_copied = [path for path, reason in too_much.items() if reason is not Reason.IGNORED_AND_DELETED]
    changed = sorted(storable(path) for path in {*comparison.files, *not_copied, *_named_inside(attempt, directory)})
    return replace(
        activity,
        changed=tuple(changed[:_MAX_CHANGED_FILES]),
        evidence=(evidence.of_checkpoint(directory, change.after), *activity.evidence),
        baseline=evidence.of_checkpoint(directory, change.before),
    )


def _without_checkpoints(attempt: Attempt, activity: Activity, directory: Path, why: str) -> Activity:
    """Return the activity of a turn of which only the agent's own tools can say what it changed."""
    activity = replace(activity, changes=Changes(why_no_checkpoint=why))
    named = _named_inside(attempt, directory)
    if not (named and attempt.assignment.order.wants_evidence):
        return activity
    changed = tuple(storable(path) for path in named[:_MAX_CHANGED_FILES])
    return replace(activity, changed=changed, evidence=(evidence.of_files(directory, named), *activity.evidence))


def _named_by_tools(attempt: Attempt, directory: Path) -> list[str]:
    """Return the files that the agent's tools say they changed. Only those outside the directory have full paths."""
    return sorted(path.removeprefix(f"{directory}/") for path in attempt.files_named_by_tools)


def _named_inside(attempt: Attempt, directory: Path) -> list[str]:
    return [path for path in _named_by_tools(attempt, directory) if not path.startswith("/")]


def _listed(left_out: Mapping[str, str]) -> tuple[tuple[str, str], ...]:
    return tuple((storable(path), str(reason)) for path, reason in list(left_out.items())[:_MOST_LEFT_OUT])
