"""The summary of a turn that has ended: how long it took, what it changed, and how to see or undo that.

It replaces the turn's progress message. A turn that changed files and has no such message gets it as a post.
"""

from dataclasses import dataclass

from platforms.base import Button
from relay.common.text import count, duration, tokens
from relay.config.addresses import notations, platform_of
from relay.hub import outbox
from relay.hub.core import buttons, notices, turn_log
from relay.hub.core.access import Policy
from relay.protocol.messages import Activity, Changes
from relay.store.database import Transaction
from relay.store.tables import Command, State, Turn, TurnChanges, Verbosity

HINTED_CONTROLS = ("diff", "undo")
# The reply is the one notice of a stop, so an interrupted turn has "worked" too.
_ENDINGS = {State.COMPLETED: "Worked for", State.INTERRUPTED: "Worked for", State.FAILED: "Failed after"}
_MOST_NAMED = 3
_NAME_CHARS = 60


@dataclass(frozen=True, slots=True)
class Summary:
    text: str
    buttons: tuple[Button, ...] = ()


def in_place_of_progress(tx: Transaction, turn: Turn) -> Summary:
    """Return what the progress message shows once the turn has ended."""
    changes = _news_of(tx, turn)
    if changes and not _is_always_a_post(turn.command):
        return _with_changes(turn, changes)
    return Summary(_figures(turn, "" if changes else _files(turn)))


def post_unless_in_progress_message(tx: Transaction, policy: Policy, command: Command, activity: Activity) -> None:
    """Post the summary after the answer, if the turn has changed files and no progress message will say so."""
    if activity.changes in (None, Changes()) or not (turn := turn_log.latest_of(tx, command)):
        return
    if not turn.attempted or _is_always_a_post(command):
        post(tx, turn)


def post(tx: Transaction, turn: Turn) -> None:
    """Post the summary by itself, once, if it has something to say about files."""
    command = turn.command
    changes = _news_of(tx, turn)
    if not changes or command.binding.verbosity is Verbosity.QUIET or outbox.lacks_opening(tx, command):
        return
    summary = _with_changes(turn, changes, has_figures=not (turn.message_id and _is_always_a_post(command)))
    # This is not one of the command's own posts. Those are its outcome, and lose their buttons at a retry.
    place, label = outbox.place_of(command), outbox.label_of(command)
    outbox.say(tx, place, label, summary.text, buttons=summary.buttons, once=f"summary-{turn.tag}")


def _is_always_a_post(command: Command) -> bool:
    """Where the progress message streams the agent's words, it is a live view and carries no buttons afterwards."""
    return notations()[platform_of(command.channel)].streams


def _news_of(tx: Transaction, turn: Turn) -> TurnChanges | None:
    """Return the turn's changes. That it had no checkpoints is no news if it used no tool."""
    changes = tx.get(TurnChanges, turn.id)
    if changes and changes.why_no_checkpoint and not (turn.steps or turn.files_changed):
        return None
    return changes


def _files(turn: Turn, changes: TurnChanges | None = None) -> str:
    """Count the files and their lines. Never say that none has changed, since ignored folders are not seen."""
    if not turn.files_changed:
        return ""
    files = f"{'' if turn.all_files_counted else 'at least '}{count(turn.files_changed, 'file')} changed"
    if changes and (changes.lines_added or changes.lines_removed):
        return f"{files}, +{changes.lines_added} -{changes.lines_removed}"
    return files


def _figures(turn: Turn, files: str) -> str:
    ending = _ENDINGS.get(turn.ended_as or State.FAILED, "Stopped after")
    parts = [f"{ending} {duration(turn.updated_at - turn.started_at)}", files]
    if turn.input_tokens is not None:
        parts.append(f"{tokens(turn.input_tokens + (turn.output_tokens or 0))} tokens")
    return " · ".join(filter(None, parts))


def _with_changes(turn: Turn, changes: TurnChanges, *, has_figures: bool = True) -> Summary:
    """Without `has_figures`, the time and the tokens are left out, because another message has them."""
    command = turn.command
    files = _files(turn, changes)
    first_line = _figures(turn, files) if has_figures else files
    if changes.why_no_checkpoint:
        warning = f"What this turn changed cannot be undone. {as_text(changes.why_no_checkpoint)}"
        return Summary(notices.paragraphs(first_line, warning))
    if not changes.undoable_files:
        return Summary(notices.paragraphs(first_line, _cannot_be_undone(turn, changes)))
    hints = f"`/diff {command.id}` shows the changes, and `/undo {command.id}` takes them back."
    offered = (buttons.for_command("Diff", "diff", command), buttons.for_command("Undo", "undo", command))
    return Summary(notices.paragraphs(first_line, _cannot_be_undone(turn, changes), hints), offered)


def _cannot_be_undone(turn: Turn, changes: TurnChanges) -> str:
    if not changes.left_out:
        return ""
    named = [f"{_name(path)} ({why})" for path, why in changes.left_out[:_MOST_NAMED]]
    more = turn.files_changed - changes.undoable_files - len(named)
    return f"Cannot be undone: {', '.join(named)}{f', and {more} more' if more > 0 else ''}."


def _name(path: str) -> str:
    """Return a path as one line of code. A long one loses its beginning, which says the least."""
    line = " ".join(path.split()) or "…"
    return notices.code(line if len(line) <= _NAME_CHARS else f"…{line[1 - _NAME_CHARS :]}")


def as_text(why_no_checkpoint: str) -> str:
    """Return the bridge's reason as Markdown. Git's own words may have a file's name in them, so they go in code."""
    ours, says, gits = why_no_checkpoint.partition("git says: ")
    return f"{ours}{says}{notices.short_code(gits, 200)}" if gits else ours
