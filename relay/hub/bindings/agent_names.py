"""Decide what an agent may be called in a channel."""

import itertools
import re
import shlex
from pathlib import PurePath

from platforms.base import ChannelInfo
from relay.errors import Conflict, UsageError
from relay.hub.bindings import bindings
from relay.store.database import Transaction
from relay.store.tables import Binding

EVERYONE = ("all", "here", "channel", "everyone")  # These address all agents, so no agent may have such a name.
_DIRECTORY_NAME_CHARS = 28  # This leaves room for a number.


def check_valid(name: str) -> None:
    """Raise unless people could address an agent by this name."""
    if not re.fullmatch(r"\w([\w.-]{0,30}\w)?", name):
        raise UsageError(
            f"'{name}' cannot name an agent. Use up to 32 letters and digits, with dots or dashes between."
        )
    if name.lower() in EVERYONE:
        raise UsageError(f"'{name}' cannot name an agent, since @{name} addresses everyone. Choose another name.")


def check_free(tx: Transaction, channel: ChannelInfo, name: str) -> None:
    """Raise if an agent in the channel has this name already."""
    agents = bindings.attached_in(tx, channel.id) + bindings.thread_only_in(tx, channel.id)
    if taken := bindings.by_name(agents, name):
        raise Conflict(
            f"{taken.name} is already attached to {channel.name or channel.id}. Give this one another --name, "
            f"or run `relay detach {shlex.quote(channel.id)} --name {taken.name}` first."
        )


def from_directory(agents: list[Binding], directory: str) -> str:
    """Make a name from a directory's name. A number is added if one of `agents` has that name."""
    cleaned = re.sub(r"[^\w.-]+", "-", PurePath(directory).name.lower())
    base = cleaned[:_DIRECTORY_NAME_CHARS].strip(".-") or "project"
    candidates = itertools.chain([base], (f"{base}-{number}" for number in itertools.count(2)))
    return next(name for name in candidates if name not in EVERYONE and not bindings.by_name(agents, name))


def for_threads(tx: Transaction, channel: str, directory: str) -> str:
    """Make a name such as `shop.1` for a thread-only binding. That leaves `shop` free for an agent that is attached."""
    taken = bindings.attached_in(tx, channel) + bindings.thread_only_in(tx, channel)
    base = from_directory([], directory)[: _DIRECTORY_NAME_CHARS - 2].rstrip(".-")
    candidates = (f"{base}.{number}" for number in itertools.count(1))
    return next(name for name in candidates if not bindings.by_name(taken, name))
