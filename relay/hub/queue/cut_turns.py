"""After a turn is cut in the middle of its work, its author's next messages wait until a person has chosen.

"Now deploy it" was written on the assumption that the turn before it would finish.
"""

import secrets
from collections.abc import Sequence
from typing import Literal

from sqlmodel import col, select

from platforms.base import EditsPosts
from relay.common.text import excerpt
from relay.hub import outbox
from relay.hub.core import buttons, capabilities, notices, turn_log
from relay.store.database import Topic, Transaction
from relay.store.queries import cut_turns as queries
from relay.store.queries import posts, waits
from relay.store.tables import Binding, Command, CutTurn, Post, State

_MOST_STEPS, _STEP_CHARS = 10, 200

_UNDECIDED = (State.UNCERTAIN, State.FAILED, State.INTERRUPTED)


def record(tx: Transaction, command: Command, from_history: Sequence[str] | None) -> CutTurn:
    """Note an attempt that is ending early. With None, the agent's history could not tell which steps ran."""
    turn = turn_log.latest_of(tx, command)
    reported = [excerpt(step.text, _STEP_CHARS) for step in turn_log.steps_of(tx, turn, _MOST_STEPS)] if turn else []
    steps = max(from_history or [], reported, key=len)
    cut = tx.get(CutTurn, command.id) or CutTurn(command_id=command.id)
    cut.steps = [*cut.steps, *steps][-_MOST_STEPS:]
    was_wanted = command.interrupted_by or command.binding.detached_at is not None
    cut.holds = not (was_wanted or command.origin.starts_by_itself) and bool(
        cut.steps or cut.holds or from_history is None
    )
    tx.add(cut)
    return cut


def notice_of(cut: CutTurn, command: Command, shown: str = "") -> str:
    """Return what the turn's last post must add about the waiting messages. `shown` is what it says already."""
    if not cut.holds:
        return ""
    listed = ""
    if any(step not in shown for step in cut.steps):
        listed = "The last steps that it tried, which may not all have run:\n" + notices.block("\n".join(cut.steps))
    return notices.paragraphs(listed, f"{_others_wait(command)} {notices.choose('Retry', command)}")


def _others_wait(command: Command) -> str:
    return f"Its work may be half done, so other messages from {notices.person(command.author)} to this agent wait."


def show_choice(tx: Transaction, command: Command, actor: str, *, runs: bool) -> bool:
    """Make each of the command's posts that asks whether to run or skip it say what was chosen.

    Return whether people will see that in any of them.
    """
    is_shown = False
    retry, skip = (buttons.for_command("", word, command).control for word in ("retry", "cancel"))
    for post_id in posts.ids_with_buttons(tx, command.id):
        post = tx.get_one(Post, post_id)
        labels = {control: label for label, control, _ in post.buttons}
        if skip in labels:
            run = labels.get(retry, "Retry")
            chosen = f"**{run if runs else labels[skip]}** was chosen by {notices.person(actor)}."
            text = post.text.replace(_others_wait(command), "Its work may have been half done.")
            post.text, post.buttons = text.replace(notices.choose(run, command), chosen), []
            outbox.show_again(tx, post)
            is_shown = is_shown or chosen in post.text
    return is_shown and not capabilities.lacks(tx, command.channel, EditsPosts)


def holds_others(tx: Transaction, command: Command) -> bool:
    """Return whether the command was cut, and its author's other messages wait for a choice about it."""
    return command.state in _UNDECIDED and bool((cut := tx.get(CutTurn, command.id)) and cut.holds)


def _held(tx: Transaction, rows: list[queries.Held]) -> list[tuple[Command, Command]]:
    pairs = [(tx.get_one(Command, waiting), tx.get_one(Command, cut)) for waiting, cut in rows]
    return [(waiting, cut) for waiting, cut in pairs if cut.state in _UNDECIDED]


def held_in(tx: Transaction, binding: Binding) -> list[tuple[Command, Command]]:
    """Return each queued command that waits for a person's choice, with the cut command that it waits for."""
    return _held(tx, queries.held_in_binding(tx, binding.id))


def why_waiting(waiting: Command, cut: Command) -> str:
    where = "" if cut.channel == waiting.channel else f" That is in #{cut.channel}."
    return f"Waiting for #{cut.id}, which stopped early and may be half done. {notices.choose('Retry', cut)}{where}"


def _notice_prefix(cut: Command) -> str:
    """Return how the keys of the posts begin that say that a message waits for this command."""
    return f"cut-{cut.id}-"


def tell_waiting(tx: Transaction, session_id: int) -> None:
    """Tell each of the session's held-back commands, once, which cut turn it waits for."""
    for waiting, cut in _held(tx, queries.held_in_session(tx, session_id)):
        if not waits.of(tx, waiting.id).reason:
            reason = why_waiting(waiting, cut)
            waits.save(tx, waiting.id, waits.Wait(reason))
            offered = [
                buttons.for_command(f"Retry #{cut.id}", "retry", cut),
                buttons.for_command(f"Skip #{cut.id}", "cancel", cut),
            ]
            key = _notice_prefix(cut) + secrets.token_hex(8)
            outbox.reply(tx, waiting, reason, offered if cut.channel == waiting.channel else [], once=key)


def note_choice(tx: Transaction, cut: Command, choice: Literal["retried", "skipped"]) -> None:
    """Take back the notices of those that wait for this command. Call it before its state changes."""
    if holds_others(tx, cut):
        for key in tx.exec(select(Post.key).where(col(Post.key).startswith(_notice_prefix(cut)))).all():
            outbox.rewrite(tx, key, f"This message waited for a choice about #{cut.id}, which was then {choice}.")
    for waiting, its_cut in _held(tx, queries.held_in_session(tx, cut.session_id)) + held_in(tx, cut.binding):
        if its_cut is cut:
            waits.delete(tx, waiting.id)
            outbox.remove_buttons(tx, waiting)


def skip(tx: Transaction, command: Command) -> None:
    """Let the others go on. The command itself stays as it ended."""
    if holds_others(tx, command):
        note_choice(tx, command, "skipped")
        tx.get_one(CutTurn, command.id).holds = False
        outbox.remove_buttons(tx, command)
        tx.wake(Topic.QUEUE, command.session.bridge)


def holding_in(tx: Transaction, binding: Binding) -> Sequence[Command]:
    """Return the binding's cut commands that hold back others."""
    holding = select(Command).join(CutTurn).where(col(CutTurn.holds), Command.binding_id == binding.id)
    return tx.exec(holding.where(col(Command.state).in_(_UNDECIDED))).all()


def steps_before_retry(tx: Transaction, command: Command) -> list[str] | None:
    """Return the steps of an earlier attempt that was cut, or None if no earlier attempt can have done anything."""
    cut = tx.get(CutTurn, command.id) if command.retries else None
    return cut.steps if cut and (cut.steps or cut.holds) else None
