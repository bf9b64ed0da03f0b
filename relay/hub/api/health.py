"""Answers the health operation: finds what would hold up a caller's posts and jobs."""

from collections.abc import Iterator, Mapping

from sqlmodel import select

from relay.api.messages import Health, Trouble
from relay.config.addresses import platform_of
from relay.hub import queue
from relay.hub.api.callers import Caller
from relay.hub.bindings import bindings, status
from relay.hub.core import notices
from relay.hub.features.teams import hand_offs
from relay.hub.queue import cut_turns
from relay.store.queries import waits
from relay.store.tables import Binding, Post, PostState, State


def _channel_problems(caller: Caller, channel: str, connected: Mapping[str, bool]) -> Iterator[Trouble]:
    platform = platform_of(channel)
    if not connected.get(platform):
        what = f"The hub is not connected to {platform}, so posts wait."
        yield Trouble(what=what, fix="Run `relay doctor` on the hub.")
    if error := caller.tx.exec(select(Post.error).filter_by(state=PostState.UNDELIVERED, channel=channel)).first():
        yield Trouble(what=f"A post to {channel} was refused: {error}.", fix="Mend that, then see `relay outbox list`.")
    for held in queue.commands_in(caller.tx, channel, [State.HELD]):
        if reason := waits.of(caller.tx, held.id).reason:
            fix = f"A person can choose Continue under it, or send `/retry {held.id}`."
            yield Trouble(what=f"A brake holds #{held.id} in {channel}. {reason}", fix=fix)
            break
    for binding in bindings.attached_in(caller.tx, channel):
        yield from _agent_problems(caller, binding)


def _agent_problems(caller: Caller, binding: Binding) -> Iterator[Trouble]:
    channel = binding.channel
    agent = status.of_binding(caller.tx, binding, online=True)
    if agent.state in ("Offline", "Paused"):
        yield Trouble(what=f"{agent.name} in {channel} is {agent.state.lower()}.", fix=agent.reason)
    for cut in cut_turns.holding_in(caller.tx, binding):
        if cut.author == caller.person:
            what = f"#{cut.id} in {channel} was cut, so this token's jobs for {agent.name} wait."
            yield Trouble(what=what, fix=notices.choose("Retry", cut))
    if binding.takes_hand_offs and (why := hand_offs.refusal(caller.tx, caller.policy, binding, caller.person)):
        yield Trouble(what=f"{agent.name} in {channel} would refuse this token's jobs.", fix=why)


def check(caller: Caller, connected: Mapping[str, bool]) -> Health:
    """Return the problems in the caller's channels, each with its fix."""
    problems = [each for channel in caller.channels for each in _channel_problems(caller, channel, connected)]
    if not caller.channels:
        fix = f"Run `relay token open {caller.name} CHANNEL`."
        problems.append(Trouble(what="This token has no channel.", fix=fix))
    return Health(ok=not problems, token=caller.name, problems=problems)
