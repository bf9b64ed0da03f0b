"""Changes an agent's settings by running the usual controls as the viewer, and waits to learn whether that worked."""

import secrets
import time
from dataclasses import dataclass
from typing import Literal

from platforms.base import Invocation, Place
from relay.common.tasks import wait_for
from relay.config.addresses import platform_of
from relay.config.room_notation import ROOM, local
from relay.errors import CallRefused, RelayError
from relay.hub import outbox
from relay.hub.control_kit import ChannelCall
from relay.hub.controls import running
from relay.hub.controls.registry import AGENT_CONTROLS
from relay.hub.core import names
from relay.hub.core.access import Policy
from relay.hub.core.notices import code
from relay.hub.queue import bridge_calls
from relay.room.settings import summaries
from relay.store.database import Store, Topic, Transaction
from relay.store.tables import Binding

Setting = Literal["model", "effort", "mode"]

_GIVE_UP_SECONDS = 30


@dataclass(frozen=True, slots=True)
class _Begun:
    answer: str
    binding_id: int
    key: str
    is_under_way: bool  # The agent's machine must still check the choice.


async def start_new(store: Store, policy: Policy, person: str, channel: str, name: str) -> str:
    """Give the agent a new conversation, and return what to tell the person."""
    return (await store.run(_run_control, policy, person, channel, name, "new", "")).answer


async def compact(store: Store, policy: Policy, person: str, channel: str, name: str) -> str:
    """Queue a summary of the agent's conversation, and return what to tell the person."""
    return (await store.run(_run_control, policy, person, channel, name, "compact", "")).answer


async def choose(
    store: Store, policy: Policy, person: str, channel: str, name: str, *, setting: Setting, value: str
) -> str:
    """Choose a value, or `default`. Return what to tell the person, or raise if the choice has not taken effect."""
    deadline = time.monotonic() + _GIVE_UP_SECONDS
    with store.watching(Topic.VIEWS) as changed:
        begun = await store.run(_run_control, policy, person, channel, name, setting, value)
        if not begun.is_under_way:
            return begun.answer
        while not await store.run(_has_taken_effect, begun, setting, value):
            if not await wait_for(changed, deadline - time.monotonic()) or time.monotonic() > deadline:
                raise RelayError("The agent's machine has not answered yet. Its answer will be posted in the room.")
            changed.clear()
    return f"From the next turn the {setting} is {code(value)}."


def _run_control(tx: Transaction, policy: Policy, person: str, channel: str, name: str, word: str, args: str) -> _Begun:
    binding, role = summaries.require_agent(tx, policy, person, channel, name)
    invocation = Invocation(f"settings-{secrets.token_hex(8)}", Place(channel), person, f"{word} {args}".strip())
    call = ChannelCall(tx=tx, policy=policy, channel=channel, actor=person, word=word, args=args, invocation=invocation)
    try:
        answer = running.run(call.for_agent(binding, role, is_named=True), AGENT_CONTROLS[word])
    except RelayError as error:
        raise CallRefused(error.code, with_names(str(error))) from None
    tx.wake(Topic.VIEWS)
    return _Begun(
        answer=with_names(answer),
        binding_id=binding.id,
        key=invocation.key,
        is_under_way=bool(bridge_calls.pending(tx, binding_id=binding.id, source_key=invocation.key)),
    )


def with_names(text: str) -> str:
    """Write each mention of a room's person or of a room with its plain name."""
    in_rooms = [each for each in names.mentioned_in(text) if platform_of(each) == ROOM]
    return names.spell_out(text, {each: local(each) for each in in_rooms})


def _has_taken_effect(tx: Transaction, begun: _Begun, setting: Setting, value: str) -> bool:
    """Return False while the agent's machine has not answered. Raise if the choice was refused."""
    if bridge_calls.pending(tx, binding_id=begun.binding_id, source_key=begun.key):
        return False
    binding = tx.get_one(Binding, begun.binding_id)
    if failure := outbox.first_part(tx, bridge_calls.failure_key(binding.channel, binding.id, begun.key)):
        raise RelayError(with_names(failure.text))
    if binding.detached_at is not None:
        raise RelayError(f"{binding.name} has been detached, so the choice has no effect.")
    now = summaries.chosen_mode(tx, binding) if setting == "mode" else getattr(binding, setting)
    if now.lower() != value.lower():
        raise RelayError(f"The {setting} was not changed: the agent does not offer {code(value)} now. Choose another.")
    return True
