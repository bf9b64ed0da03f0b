"""The controls that read the record of turns."""

from datetime import datetime

from sqlmodel import col, select

from relay.common.redact import note_for
from relay.common.text import count, duration, excerpt
from relay.errors import RelayError
from relay.hub import outbox
from relay.hub.bindings import bindings
from relay.hub.controls.registry import Call, control, find_command
from relay.hub.core import notices, turn_log
from relay.store.tables import Command, Role

_PRIVATE_CHARS = 3_500  # a private answer cannot be longer, or a file


def _latest(call: Call) -> Command | None:
    started = select(Command).where(Command.channel == call.binding.channel, col(Command.started_at).is_not(None))
    started = (
        started.where(Command.binding_id == call.binding.id)
        if bindings.attached_in(call.tx, call.binding.channel)[1:]
        else started
    )
    started = started.where(Command.thread == call.thread) if call.own_thread else started
    return call.tx.exec(started.order_by(col(Command.started_at).desc()).limit(1)).first()


@control("log [ID]", Role.OPERATOR, "list a turn's steps; with no id, the latest turn's", after_detach=True)
def log(call: Call) -> str:
    command = find_command(call.tx, call.args) if call.args else _latest(call)
    if not command or command.channel != call.binding.channel:
        raise RelayError("There is no such turn here. Each reply's label has its command's id.")
    if not (turn := turn_log.latest_of(call.tx, command)) or not turn.steps:
        return f"#{command.id} has no recorded steps."
    steps = turn_log.steps_of(call.tx, turn)
    lines = "\n".join(f"{step.number}. [{duration(step.seconds)}] {excerpt(step.text, 300)}" for step in steps)
    text = notices.paragraphs(
        f"#{command.id} took {count(turn.steps, 'step')}:\n{notices.fenced(lines)}", note_for(lines)
    )
    if len(text) <= _PRIVATE_CHARS:
        return text
    whole = "\n".join(f"{step.number}. [{duration(step.seconds)}] {step.text}" for step in steps)
    outbox.reply_with_text_file(call.tx, command, notices.paragraphs(notices.fenced(whole), note_for(whole)), None)
    return f"The {turn.steps} steps of #{command.id} are posted in its thread, as a file."


def _spent(totals: turn_log.Totals) -> str:
    if totals.input_tokens is None:
        return count(totals.turns, "turn") + ", with no figures from the agent" * bool(totals.turns)
    cost = f", ${totals.cost:,.{2 if totals.cost >= 0.1 else 4}f}" if totals.cost else ""
    return f"{totals.input_tokens:,} tokens in and {totals.output_tokens:,} out, in {count(totals.turns, 'turn')}{cost}"


@control(
    "usage",
    Role.OPERATOR,
    "show the tokens that chat's turns used in the last hour and today",
    after_detach=True,
    rare=True,
)
def usage(call: Call) -> str:
    tx, binding = call.tx, call.binding
    midnight = datetime.fromtimestamp(tx.now).replace(hour=0, minute=0, second=0, microsecond=0).timestamp()
    lines = [f"Last hour: {_spent(turn_log.totals(tx, binding, tx.now - 3600))}"]
    lines.append(f"Today: {_spent(turn_log.totals(tx, binding, midnight))}")
    if (turn := turn_log.latest_in(tx, binding, call.session)) and turn.quota:
        lines.append(f"Quota, {duration(tx.now - turn.updated_at)} ago: {turn.quota}")
    return "\n".join([f"{binding.name} has used:", *(f"- {line}" for line in lines)])
