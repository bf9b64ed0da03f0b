"""Helpers for controls that find or queue a command."""

import re

from relay.errors import RelayError
from relay.hub import queue
from relay.hub.control_kit.calls import ControlCall
from relay.hub.core import access, notices
from relay.hub.core.access import NotAllowed
from relay.store.database import Transaction
from relay.store.tables import Command, Origin, Role


def parse_command_id(written: str) -> int:
    """Return the command's id that a person wrote, as `12` or `#12`. Return 0 for anything else."""
    number = re.fullmatch(r"#?([0-9]{1,15})", written.strip())
    return int(number[1]) if number else 0


def find_command(tx: Transaction, written: str) -> Command | None:
    """Return the command whose id a person wrote. It may be in any channel."""
    command_id = parse_command_id(written)
    return tx.get(Command, command_id) if command_id else None


def check_own(call: ControlCall, command: Command) -> None:
    """Raise unless the command is the person's own, or they are an operator."""
    if not access.may_act_on(call.role, call.actor, command):
        raise NotAllowed(notices.needs_role(call.binding, f"{call.word} another person's message", Role.OPERATOR))


def only_one(call: ControlCall, running: list[Command], how_to_choose: str) -> Command | None:
    """Return the turn that the control means. Raise if threads have their own sessions and several are running."""
    if len(running) > 1 and call.binding.per_thread:
        numbers = ", ".join(f"#{each.id}" for each in running)
        raise RelayError(
            f"Nothing was done: several turns are running ({numbers}). To {call.word} one, {how_to_choose}."
        )
    return running[0] if running else None


def enqueue(call: ControlCall, origin: Origin, text: str, shown: str) -> Command:
    """Queue a command for the person. Unless the control came in a message, a post of `shown` opens its thread."""
    if origin.is_skill_or_compact:
        call.check_not_external()
    new = queue.NewCommand(
        origin=origin,
        binding=call.binding,
        author=call.actor,
        source_key=call.source_key,
        thread=call.thread,
        message_id=call.message.id if call.message else None,
        opening="" if call.message else notices.asked(call.actor, shown),
        text=text,
        mentions=call.mentions,
        written_at=call.message.written_at if call.message else None,
        gate=call.gate,
    )
    return queue.enqueue(call.tx, call.policy, new)
