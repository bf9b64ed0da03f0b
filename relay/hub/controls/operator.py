"""Run a control for an operator who is not in chat: at the CLI, on the page, or on a bridge's machine.

It is the same control as in chat, so it is audited and announced in the same way. This module is not in `hub/admin`
because the controls are the layer above that.
"""

from dataclasses import dataclass

from relay.errors import RelayError
from relay.hub.admin import bridges
from relay.hub.bindings import bindings
from relay.hub.control_kit import ChannelCall, find_command
from relay.hub.controls import running
from relay.hub.controls.registry import AGENT_CONTROLS
from relay.hub.core.access import LOCAL_OPERATOR, Policy
from relay.store.database import Transaction
from relay.store.tables import Binding, Role


@dataclass(frozen=True, slots=True)
class ControlResult:
    agent: str
    channel: str
    answer: str

    def __str__(self) -> str:
        return f"{self.agent} in {self.channel}: {self.answer}"


def run(
    tx: Transaction,
    policy: Policy,
    word: str,
    *,
    channel: str | None = None,
    agent: str | None = None,
    command: str | None = None,
) -> ControlResult:
    """Run a control as the local operator. `command` is a command's id, or `all` for `cancel`.

    A command's id is enough to find its agent. Otherwise the channel is needed, unless only one is attached.
    """
    if command is not None and (word, command.lower()) != ("cancel", "all"):
        named = find_command(tx, command)
        if not named:
            raise RelayError(f"There is no command '{command}'. `relay queue` lists the ids.")
        if not channel or (channel == named.channel and named.binding.detached_at is None):
            return _run_as_owner(tx, policy, LOCAL_OPERATOR, named.binding, word, command)
    binding = bindings.require(tx, channel or _only_channel(tx), agent)
    return _run_as_owner(tx, policy, LOCAL_OPERATOR, binding, word, command or "")


def detach_for_bridge(tx: Transaction, policy: Policy, digest: str, channel: str, agent: str) -> ControlResult:
    """Detach one of the agents of the bridge whose token has this digest."""
    bridge = bridges.identify(tx, digest)
    return _run_as_owner(tx, policy, bridge.actor, bridges.own_binding(tx, bridge.name, channel, agent), "detach")


def _only_channel(tx: Transaction) -> str:
    channels = {binding.channel for binding in bindings.attached(tx)}
    if len(channels) != 1:
        raise RelayError(f"{len(channels)} channels are attached, so name one. `relay status` lists them.")
    return channels.pop()


def _run_as_owner(
    tx: Transaction, policy: Policy, actor: str, binding: Binding, word: str, args: str = ""
) -> ControlResult:
    call = ChannelCall(tx=tx, policy=policy, channel=binding.channel, actor=actor, word=word, args=args)
    answer = running.run(call.for_agent(binding, Role.OWNER), AGENT_CONTROLS[word])
    return ControlResult(binding.name, binding.channel, answer)
