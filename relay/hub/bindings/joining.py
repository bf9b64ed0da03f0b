"""What a session becomes when it joins a channel: the new session of an agent there, or another agent."""

import itertools
import re
from dataclasses import dataclass
from pathlib import PurePath

from platforms.base import ChannelInfo
from relay.hub.bindings import bindings, directories
from relay.hub.core import audit
from relay.protocol.http import Attach
from relay.store.database import Transaction
from relay.store.tables import Binding, Mode

_NAME_CHARS = 28  # which leaves room for a number


@dataclass(frozen=True, slots=True)
class Joined:
    binding: Binding
    news: str  # what has changed for the channel's people, or nothing


def _name_from_directory(here: list[Binding], directory: str) -> str:
    name = re.sub(r"[^\w.-]+", "-", PurePath(directory).name.lower())[:_NAME_CHARS].strip(".-") or "project"
    candidates = itertools.chain([name], (f"{name}-{number}" for number in itertools.count(2)))
    return next(each for each in candidates if each not in bindings.EVERYONE and not bindings.by_name(here, each))


def _is_from_elsewhere(here: list[Binding], bridge: str, directory: str) -> bool:
    is_known = bool(directory) and any(each.directory for each in here)
    return is_known and not any(bindings.works_in(each, bridge, directory) for each in here)


def _to_replace(here: list[Binding], bridge: str, wanted: Attach) -> Binding | None:
    """Return the agent whose session is replaced. It must have the same owner and the same directory."""
    directory = wanted.info.directory
    own = [each for each in here if bindings.works_in(each, bridge, directory) and each.owner == wanted.owner]
    if not directory:
        return None
    if wanted.name:
        return bindings.by_name(own, wanted.name) if wanted.here else None
    alike = [each for each in own if each.session.runtime == wanted.runtime]
    has_it = [each for each in alike if each.session.reference == wanted.info.reference]
    if wanted.here:
        fitting = [*has_it, bindings.by_name(own, wanted.runtime)]
        fitting += [group[0] for group in (alike, own) if len(group) == 1]
    else:  # a name that a person chose marks an agent that is meant to stay
        fitting = [bindings.by_name(alike, name) for name in (wanted.runtime, _name_from_directory([], directory))]
    return next(filter(None, fitting), None)


def plan(tx: Transaction, bridge: str, channel: ChannelInfo, wanted: Attach) -> Binding | str:
    """Return the agent that would get the session, or the name of a new one. Raises if that name cannot be used."""
    here = bindings.attached_in(tx, channel.id)
    if binding := _to_replace(here, bridge, wanted):
        return binding
    name = wanted.name or wanted.runtime
    if not wanted.name and _is_from_elsewhere(here, bridge, wanted.info.directory):
        name = _name_from_directory(here, wanted.info.directory)
    bindings.check_name(name)
    bindings.check_free(tx, channel, name)
    return name


def _replace(tx: Transaction, actor: str, binding: Binding, wanted: Attach) -> Joined:
    old = binding.session
    bindings.point_at(tx, binding, bindings.session_for(tx, wanted.runtime, wanted.info, old.bridge))
    binding.name, binding.mode = wanted.name or binding.name, Mode(wanted.mode or binding.mode)
    if binding.session is old:
        return Joined(binding, "")
    audit.record(tx, actor, "switched", binding.channel, detail=wanted.runtime)
    news = f"This session replaces the one that `@{binding.name}` had in {directories.shown(binding.directory)}."
    way_back = f" `/switch @{binding.name} back` returns to that one." if old.reference else ""
    return Joined(binding, news + way_back)


def join(tx: Transaction, actor: str, bridge: str, channel: ChannelInfo, wanted: Attach) -> Joined:
    """`wanted` has its owner's whole id by now."""
    if isinstance(planned := plan(tx, bridge, channel, wanted), Binding):
        return _replace(tx, actor, planned, wanted)
    here, mode = bindings.attached_in(tx, channel.id), Mode(wanted.mode or Mode.MENTION)
    binding = bindings.attach(tx, actor, channel, wanted.runtime, wanted.info, planned, wanted.owner, mode, bridge)
    if not _is_from_elsewhere(here, bridge, binding.directory):
        return Joined(binding, "")
    if wanted.traits.default or len(here) == 1:
        bindings.make_default(tx, binding if wanted.traits.default else here[0])
    news = (
        f"`@{binding.name}` has joined as another agent, since it works in another directory, "
        f"{directories.shown(binding.directory)}. Begin a message with `@{binding.name}` to reach it. "
        "Earlier threads stay with their own agents."
    )
    if default := next((each for each in here if each.is_default), None):
        news += f" Messages that name no agent still go to `@{default.name}`."
    return Joined(binding, news)
