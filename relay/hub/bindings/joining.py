"""Decide what a session becomes in a channel: the new session of an agent there, or another agent."""

from dataclasses import dataclass

from platforms.base import ChannelInfo
from relay.hub.bindings import agent_names, bindings, lifecycle, sessions
from relay.hub.core import audit, directories
from relay.protocol.http import Attach
from relay.store.database import Transaction
from relay.store.tables import Binding, Mode


@dataclass(frozen=True, slots=True)
class Joined:
    binding: Binding
    news: str  # What has changed for the people in the channel. It may be empty.


def plan(tx: Transaction, bridge: str, channel: ChannelInfo, wanted: Attach) -> Binding | str:
    """Return the agent that would get the session, or the name of a new one. Raise if that name cannot be used."""
    agents = bindings.attached_in(tx, channel.id)
    if binding := _agent_to_replace(agents, bridge, wanted):
        return binding
    name = wanted.name or wanted.runtime
    if not wanted.name and _is_another_project(agents, bridge, wanted.info.directory):
        name = agent_names.from_directory(agents, wanted.info.directory)
    agent_names.check_valid(name)
    agent_names.check_free(tx, channel, name)
    return name


def join(tx: Transaction, actor: str, bridge: str, channel: ChannelInfo, wanted: Attach) -> Joined:
    """Put the session in the channel, as `plan` decides. `wanted.owner` must be a full id, with its platform."""
    planned = plan(tx, bridge, channel, wanted)
    if isinstance(planned, Binding):
        return _replace_session(tx, actor, planned, wanted)
    others = bindings.attached_in(tx, channel.id)
    binding = lifecycle.attach(
        tx,
        actor,
        channel,
        runtime=wanted.runtime,
        info=wanted.info,
        name=planned,
        owner=wanted.owner,
        mode=Mode(wanted.mode or Mode.MENTION),
        bridge=bridge,
    )
    if not _is_another_project(others, bridge, binding.directory):
        return Joined(binding, "")
    if wanted.traits.default:
        lifecycle.make_default(tx, binding)
    elif len(others) == 1:
        lifecycle.make_default(tx, others[0])
    news = (
        f"`@{binding.name}` has joined as another agent, since it works in another directory, "
        f"{directories.shown(binding.directory)}. Begin a message with `@{binding.name}` to reach it. "
        "Earlier threads stay with their own agents."
    )
    if default := next((each for each in others if each.is_default), None):
        news += f" Messages that name no agent still go to `@{default.name}`."
    return Joined(binding, news)


def _is_another_project(agents: list[Binding], bridge: str, directory: str) -> bool:
    """Return whether the channel's agents are known to work in other directories than this one."""
    is_known = bool(directory) and any(each.directory for each in agents)
    return is_known and not any(bindings.works_in(each, bridge, directory) for each in agents)


def _agent_to_replace(agents: list[Binding], bridge: str, wanted: Attach) -> Binding | None:
    """Return the agent whose session is replaced. It must have the same owner and the same directory."""
    directory = wanted.info.directory
    if not directory:
        return None
    candidates = [each for each in agents if bindings.works_in(each, bridge, directory) and each.owner == wanted.owner]
    if wanted.name:
        return bindings.by_name(candidates, wanted.name) if wanted.here else None
    same_runtime = [each for each in candidates if each.session.runtime == wanted.runtime]
    if not wanted.here:
        # Only an agent with an automatic name is replaced. A name that a person chose means that it should stay.
        directory_name = agent_names.from_directory([], directory)
        return bindings.by_name(same_runtime, wanted.runtime) or bindings.by_name(same_runtime, directory_name)
    for binding in same_runtime:
        if binding.session.reference == wanted.info.reference:
            return binding
    if named_after_runtime := bindings.by_name(candidates, wanted.runtime):
        return named_after_runtime
    if len(same_runtime) == 1:
        return same_runtime[0]
    return candidates[0] if len(candidates) == 1 else None


def _replace_session(tx: Transaction, actor: str, binding: Binding, wanted: Attach) -> Joined:
    old, old_name = binding.session, binding.name
    sessions.point_at(tx, binding, sessions.session_for(tx, wanted.runtime, wanted.info, old.bridge))
    binding.name = wanted.name or binding.name
    binding.mode = Mode(wanted.mode or binding.mode)
    if binding.session is old:
        return Joined(binding, "")
    audit.record(tx, actor, "switched", binding.channel, detail=wanted.runtime)
    news = f"This session replaces the one that `@{old_name}` had in {directories.shown(binding.directory)}."
    if binding.name != old_name:
        news += f" The agent is now named `@{binding.name}`."
    if old.reference:
        news += f" `/switch @{binding.name} back` returns to that one."
    return Joined(binding, news)
