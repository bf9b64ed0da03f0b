"""Posts a control's answer where the whole channel reads it."""

from platforms.base import Invocation
from relay.hub import outbox
from relay.hub.control_kit import ControlCall
from relay.store.database import Transaction


def _key(invocation: Invocation, for_agent: str = "") -> str:
    return f"answer-{invocation.key}{for_agent}"


def announce(call: ControlCall, answer: str, *, ping: str | None = None) -> None:
    """Post the answer where the control was used."""
    name = call.binding.name
    key = _key(call.invocation, name if call.is_named else "") if call.invocation else None
    outbox.say(call.tx, call.place, name, answer, once=key, ping=ping)


def was_announced(tx: Transaction, invocation: Invocation, agent: str) -> bool:
    return any(outbox.first_part(tx, _key(invocation, each)) for each in ("", agent))


def answer_in_channel(tx: Transaction, invocation: Invocation, label: str, answer: str) -> None:
    """Post an invocation's answer once, even if it is both announced and too late to be given privately."""
    outbox.say(tx, invocation.place, label, answer, once=_key(invocation))
