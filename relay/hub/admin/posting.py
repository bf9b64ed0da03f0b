"""Queues the local operator's message for an agent in any channel, and says what has become of it."""

import secrets
from dataclasses import dataclass

from sqlmodel import col, select

from relay.errors import UsageError
from relay.hub import queue
from relay.hub.bindings import bindings
from relay.hub.core import names, notices
from relay.hub.core.access import LOCAL_OPERATOR, Policy
from relay.store.database import Transaction
from relay.store.queries import waits
from relay.store.tables import Binding, Command, Origin, Post, PostKind, State

_MOST_KEY_CHARS = 200


@dataclass(frozen=True, slots=True)
class Outcome:
    state: str
    text: str


def _agent_meant(tx: Transaction, channel: str, name: str | None) -> Binding:
    default = next((each for each in bindings.require_any(tx, channel) if each.is_default), None)
    return default if default and not name else bindings.require(tx, channel, name)


def post(tx: Transaction, policy: Policy, channel: str, text: str, *, agent: str | None, key: str | None) -> int:
    """Queue the text in a thread of its own, and return its command's id. A key that is used again queues nothing."""
    if key and not (key.isprintable() and len(key) <= _MOST_KEY_CHARS):
        raise UsageError(f"A key may have {_MOST_KEY_CHARS} characters, on one line.")
    binding = _agent_meant(tx, channel, agent)
    source_key = f"post-{key or secrets.token_hex(16)}"
    if earlier := tx.exec(select(Command).filter_by(binding_id=binding.id, source_key=source_key)).first():
        if not earlier.expired and earlier.text != text.strip():
            raise UsageError(f"That key was used for #{earlier.id}, which has another text. Use a new key.")
        return earlier.id
    new = queue.NewCommand(
        origin=Origin.ASK,
        binding=binding,
        author=LOCAL_OPERATOR,
        source_key=source_key,
        text=text.strip(),
        mentions=names.mentioned_in(text),
        opening=notices.asked(LOCAL_OPERATOR, text.strip()),
    )
    return queue.enqueue(tx, policy, new).id


def outcome_of(tx: Transaction, command_id: int) -> Outcome | None:
    """Return None until the command has ended, or needs a person."""
    command = tx.get_one(Command, command_id)
    if command.state is State.QUEUED or command.state in queue.ACTIVE:
        return None
    if command.state is State.COMPLETED:
        return Outcome(command.state, command.answer or notices.EMPTY_ANSWER)
    if command.state is State.HELD:
        reason = waits.of(tx, command.id).reason
        return Outcome(command.state, f"#{command.id} is held, and may still run. {reason} `relay retry` runs it now.")
    posts = select(Post.text).where(Post.command_id == command.id, Post.kind == PostKind.TEXT)
    return Outcome(command.state, tx.exec(posts.order_by(col(Post.id).desc())).first() or f"It is {command.state}.")
