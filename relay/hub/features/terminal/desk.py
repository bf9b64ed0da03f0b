"""What follows from a take-over, a fork, a list of sessions, a switch, a recap or a watch."""

from collections.abc import Sequence
from pathlib import PurePath

from platforms.base import Button, ChannelInfo, Place
from relay.common.text import count, duration, without_header
from relay.errors import Conflict, UsageError
from relay.hub import outbox, queue
from relay.hub.bindings import bindings, joining, sessions
from relay.hub.core import audit, notices, threads
from relay.hub.core.notices import block, code, person
from relay.hub.queue import pauses, terminal_wait
from relay.protocol.http import Attach
from relay.protocol.messages import ErrandResult, Found
from relay.store.database import Topic, Transaction
from relay.store.tables import Binding, Command, Errand, Session, State
from runtimes.base import MARK_START, PastTurn, SessionInfo

FOR_THE_OWNER = "owner"  # as the tag of a recap, which then shows the turns that were typed at the desk too
_TITLE_CHARS, _PROMPT_CHARS, _ANSWER_CHARS = 60, 300, 700


def standing_orders(binding: Binding) -> str:
    said = ["What is typed at the desk is posted in the channel."] * bool(binding.watching_since)
    return " ".join(said + ["An idle terminal is ended when a message waits for it."] * binding.takes_over_idle)


def waiting_in(tx: Transaction, binding: Binding, session: Session) -> list[Command]:
    return [each for each in pauses.waiting_for(tx, session) if each.binding is binding]


def confirmation_key(tx: Transaction, binding: Binding, session: Session) -> str:
    """A warning counts only while the message that it was given for waits."""
    return "".join(f"anyway-{each.id}-{session.terminal}" for each in waiting_in(tx, binding, session)[:1])


def after_take_over(tx: Transaction, errand: Errand, result: ErrandResult) -> str:
    session, is_automatic = errand.session, errand.source_key == terminal_wait.AUTOMATIC
    if result.outcome != "busy":
        session.probe_at = 0
        tx.wake(Topic.QUEUE)
    if result.outcome == "ended":
        return "The terminal had already ended, so waiting messages go on."
    if result.outcome == "done":
        audit.record(tx, errand.author, "took over", errand.binding.channel)
        who = "It was idle, and the owner has asked for that" if is_automatic else f"{person(errand.author)} took over"
        return f"The terminal has been ended. {who}. At the desk, `relay open` takes the session back."
    waiting = waiting_in(tx, errand.binding, session)
    if is_automatic or not waiting:
        return ""
    doing = "waiting for an answer there" if result.text == "waiting" else "busy"
    text = f"Nothing was ended: the terminal is {doing}. Ending it now may leave a change half made."
    buttons = [Button("End it anyway", "takeover anyway", terminal_wait.token_of(session))]
    outbox.reply(tx, waiting[0], text, buttons, once=confirmation_key(tx, errand.binding, session))
    return ""


def _found_in(result: ErrandResult) -> tuple[str, SessionInfo]:
    """Return the runtime's name and the session."""
    if not result.found:
        raise UsageError("The result names no session.")
    found = result.found[0]
    return found.runtime, SessionInfo(found.reference, found.directory, found.permissions)


def after_fork(tx: Transaction, errand: Errand, result: ErrandResult) -> str:
    binding = errand.binding
    waiting = waiting_in(tx, binding, errand.session)
    if not waiting:
        return "No message waits any more, so the session stays as it was."
    copy = sessions.session_for(tx, *_found_in(result), errand.session.bridge)
    copy.is_fork = True
    for command in waiting:
        outbox.remove_buttons(tx, command)
        command.session, command.fence = copy, None  # the copy counts its claims afresh
    if own := threads.with_own_session(tx, binding, waiting[0].thread):
        own.session_id = copy.id if own.session_id == errand.session_id else own.session_id
    elif binding.session is errand.session:
        sessions.point_at(tx, binding, copy)
    audit.record(tx, errand.author, "forked", binding.channel)
    tx.wake(Topic.QUEUE)
    return (
        f"**Forked** by {person(errand.author)}. Chat goes on in a copy, and the terminal keeps the original: "
        "neither sees the other's later turns, though both work in one directory. "
        f"`{bindings.control_for(tx, binding, 'switch')} back` returns to it."
    )


def _join_beside(tx: Transaction, errand: Errand, runtime: str, info: SessionInfo) -> str:
    """A session from another directory gets an agent of its own, so that no thread or grant moves there."""
    binding = errand.binding
    wanted = Attach(runtime, info, owner=binding.owner, mode=binding.mode.value, here=True)
    try:
        joined = joining.join(tx, errand.author, errand.session.bridge, ChannelInfo(binding.channel, ""), wanted)
    except Conflict:
        return "Nothing was changed: this channel has other agents in that directory. Use `/switch` on one of those."
    news = joined.news or f"`@{joined.binding.name}` has that session. Begin a message with that name to reach it."
    return f"{news} {person(errand.author)} chose it. It may: {info.permissions}."


def after_switch(tx: Transaction, errand: Errand, result: ErrandResult) -> str:
    binding, (runtime, info) = errand.binding, _found_in(result)
    if binding.directory not in ("", info.directory):
        return notices.paragraphs(_join_beside(tx, errand, runtime, info), result.text)
    earlier = queue.count_of(tx, binding, (State.QUEUED, *queue.ACTIVE))
    sessions.point_at(tx, binding, session := sessions.session_for(tx, runtime, info, errand.session.bridge))
    binding.directory = info.directory
    audit.record(tx, errand.author, "switched", binding.channel, detail=session.runtime)
    return notices.paragraphs(
        f"Later messages go to another {session.runtime} session, in {code(PurePath(session.directory).name)}, as "
        f"{person(errand.author)} chose. It may: {session.permissions}. `/recap` shows its last turns."
        + f" The old one keeps {count(earlier, 'earlier message')}."
        * bool(earlier),
        standing_orders(binding),
        result.text,
    )


def _line(found: Found, now: float) -> str:
    title = notices.short_code(found.title, _TITLE_CHARS, "untitled")
    where, age = code(PurePath(found.directory).name), duration(now - found.updated_at)
    return f"{title}: {found.runtime} in {where}, {age} ago"


def after_listing(tx: Transaction, errand: Errand, result: ErrandResult) -> str:
    binding = errand.binding
    binding.listed = [[each.runtime, each.reference] for each in result.found]
    ours = {" (before)": binding.before_id and tx.get(Session, binding.before_id), " (now)": binding.session}
    notes = {(session.reference or "").partition("@")[0]: note for note, session in ours.items() if session}
    lines = [f"{at}. {_line(each, tx.now)}{notes.get(each.reference, '')}" for at, each in enumerate(result.found, 1)]
    heading = (
        f"Choose with `{bindings.control_for(tx, binding, 'switch')} NUMBER`." if lines else "There is no session."
    )
    text = "\n".join([f"{heading} Only the attached directory and `allowed_roots` are looked at.", *lines])
    outbox.whisper(tx, Place(binding.channel, errand.thread), errand.author, text)
    return ""


def recap_of(turns: Sequence[PastTurn], now: float) -> str:
    parts = []
    for turn in turns:
        where = "From chat" if MARK_START in turn.prompt else "At the desk"
        when = f", {duration(now - turn.started_at)} ago" * bool(turn.started_at)
        parts += [f"**{where}**{when}:", block(without_header(turn.prompt), _PROMPT_CHARS)]
        if turn.ended_at is None:
            parts.append("It has not finished.")
        elif turn.answer.strip():
            parts += ["The answer:", block(turn.answer.strip(), _ANSWER_CHARS)]
    return notices.paragraphs(*parts) or "The session has no turns yet."


def after_recap(tx: Transaction, errand: Errand, result: ErrandResult) -> str:
    shown = [turn for turn in result.turns if errand.tag == FOR_THE_OWNER or MARK_START in turn.prompt]
    if not (left_out := len(result.turns) - len(shown)):
        return recap_of(shown, tx.now)
    why = f"Left out: {count(left_out, 'turn')} from the desk. Only {person(errand.binding.owner)} may post those."
    return notices.paragraphs(recap_of(shown, tx.now) if shown else "", why)


def after_watch(tx: Transaction, errand: Errand, result: ErrandResult) -> str:
    errand.binding.watching_since = errand.binding.watching_since or tx.now
    tx.wake(Topic.QUEUE)
    return (
        f"Watching, as {person(errand.author)} asked: what is typed at the desk in this session is posted here, "
        "with its answer, for everyone in the channel to read. "
        f"`{bindings.control_for(tx, errand.binding, 'watch')} off` ends that."
    )


AFTER = {
    "takeover": after_take_over,
    "fork": after_fork,
    "switch": after_switch,
    "sessions": after_listing,
    "recap": after_recap,
    "watch": after_watch,
}
