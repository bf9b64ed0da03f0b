"""`mute` stops the alerts about one session, or about all of them for a while. `unmute` lets them through again."""

from sqlmodel import col, select

from relay.common.text import duration, parse_duration
from relay.errors import UsageError
from relay.hub.bindings import bindings, machines
from relay.hub.control_kit import ArgKind, Audience, ChannelCall, channel_control, optional
from relay.hub.core.buttons import ForSession
from relay.store.database import Transaction
from relay.store.tables import Binding, Mute, Session

_LONGEST_SECONDS = 365 * 86400
_HOW = "Write `/mute` in the thread of the session that you mean, or `/mute 2h` to mute all of them for two hours."


def is_muted(tx: Transaction, channel: str, session: Session, *, at: float) -> bool:
    """Return whether the session is muted, or a mute of all sessions had not run out at that time."""
    applies = (col(Mute.session_id) == session.id) | (col(Mute.until) > at)
    return tx.exec(select(Mute.id).where(Mute.channel == channel, applies)).first() is not None


def _gets_alerts(call: ChannelCall) -> bool:
    if not call.is_direct:
        return False
    has_had_one = any(each.owner == call.actor for each in bindings.thread_only_in(call.tx, call.channel))
    return has_had_one or bool(machines.of_person(call.tx, call.policy, call.actor))


_RECIPIENTS = Audience(
    "direct conversation",
    _gets_alerts,
    "That control is for the alerts about your own terminals. Use it in the conversation where they arrive.",
)


def _agent_meant(call: ChannelCall) -> Binding | None:
    """Return the thread-only agent whose button was clicked, or in whose thread the control was written."""
    if isinstance(call.action, ForSession):
        agents = bindings.thread_only_in(call.tx, call.channel)
        return next((each for each in agents if each.session_id == call.action.session_id), None)
    return next(
        (each for each in bindings.reachable_from(call.tx, call.channel, call.thread) if each.thread_only), None
    )


def _clear(call: ChannelCall, **columns: object) -> int:
    mutes = call.tx.exec(select(Mute).filter_by(channel=call.channel, **columns)).all()
    for each in mutes:
        call.tx.delete(each)
    return sum(each.until is None or each.until > call.tx.now for each in mutes)


@channel_control(
    "mute",
    _RECIPIENTS,
    "stop the alerts about this thread's session, or about all sessions for a while",
    args=optional(ArgKind.WORDS, "DURATION"),
    button=ForSession,
    rare=True,
)
def mute(call: ChannelCall) -> str:
    if call.args:
        return _mute_all(call)
    binding = _agent_meant(call)
    if not binding:
        raise UsageError(f"Nothing was muted. {_HOW}")
    _clear(call, session_id=binding.session_id)
    call.tx.add(Mute(channel=call.channel, session_id=binding.session_id))
    return f"You will get no alerts about later turns of {binding.name}. Send me `unmute` to get them again."


def _mute_all(call: ChannelCall) -> str:
    try:
        seconds = parse_duration(call.args.lower().removeprefix("all").strip().removeprefix("for"))
    except ValueError:
        raise UsageError(f"Nothing was muted. {_HOW}") from None
    if not 1 <= seconds <= _LONGEST_SECONDS:
        raise UsageError("Nothing was muted: the time must be between a second and a year.")
    _clear(call, session_id=None)
    call.tx.add(Mute(channel=call.channel, until=call.tx.now + seconds))
    return f"You will get no new alerts for {duration(seconds)}. Send me `unmute` to end that sooner."


@channel_control(
    "unmute", _RECIPIENTS, "get alerts again: about this thread's session or, elsewhere, about all", rare=True
)
def unmute(call: ChannelCall) -> str:
    if call.args:
        raise UsageError("Nothing was done: `/unmute` takes nothing after it.")
    if binding := _agent_meant(call):
        was_muted = _clear(call, session_id=binding.session_id)
        if is_muted(call.tx, call.channel, binding.session, at=call.tx.now):
            return "All alerts are still muted for a while. Send me `unmute` outside this thread to end that."
        return f"You will get alerts about {binding.name} again." if was_muted else f"{binding.name} is not muted."
    return "You will get alerts about every session again." if _clear(call) else "Nothing is muted."
