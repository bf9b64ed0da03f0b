"""The controls that read the record of turns."""

from collections.abc import Sequence

from sqlmodel import col, select

from relay.common.redact import note_for
from relay.common.text import count, duration, excerpt
from relay.errors import RelayError
from relay.hub import outbox, queue
from relay.hub.bindings import bindings
from relay.hub.control_kit import ArgKind, ControlCall, Scope, control, find_command, optional
from relay.hub.core import access, notices, private_threads, spending, turn_log
from relay.hub.core.access import LOCAL_OPERATOR
from relay.hub.features.budgets import limits, managing
from relay.hub.features.permissions import turns as permissions
from relay.store.tables import Binding, Command, Period, Role, Step, Turn

_TRIED = "These are the steps that the agent tried. One that was refused, or that failed, is listed too."
_PRIVATE_CHARS = 3_500  # A private answer cannot be longer than this, and cannot be a file.
# The lines of output for a command that failed, and for any other. The first pair that fits is used.
_OUTPUT_LINES = ((10, 3), (5, 1), (2, 1))
_LINE_CHARS = 160
_MOST_PEOPLE = 10


def _latest(call: ControlCall) -> Command | None:
    """Return the command that started last. A channel's only agent also answers for those that it replaced."""
    started = select(Command).where(Command.channel == call.channel, col(Command.started_at).is_not(None))
    if len(bindings.attached_in(call.tx, call.channel)) > 1 or bindings.is_personal(call.binding):
        started = started.where(Command.binding_id == call.binding.id)
    else:
        started = started.join(Binding).where(bindings.IS_ORDINARY | (col(Binding.owner) == LOCAL_OPERATOR))
    if call.own_thread:
        started = started.where(Command.thread == call.thread)
    return call.tx.exec(started.order_by(col(Command.started_at).desc()).limit(1)).first()


def _entry(step: Step, turn: Turn, text: str, output: Sequence[str]) -> str:
    """Return a step's lines. The output is set off, so that none of it can pass for a step or an outcome."""
    lines = [f"{step.number}. [{duration(step.seconds)}] {text}".replace("\n", "\n   > ")]
    lines += [f"   | {line}".rstrip() for line in output]
    if outcome := turn_log.outcome_of(step, turn):
        lines.append(f"   {'✗' if step.failed else '→'} {outcome}")
    return "\n".join(lines)


def _in_brief(step: Step, turn: Turn, most_lines: int) -> str:
    lines = [line for line in step.output.splitlines() if line.strip()]
    shown = [line if len(line) <= _LINE_CHARS else f"{line[:_LINE_CHARS]}…" for line in lines[-most_lines:]]
    if len(lines) > most_lines:
        shown.insert(0, "…")
    return _entry(step, turn, excerpt(step.text, 300), shown)


@control(
    "log",
    Role.OPERATOR,
    "list a turn's steps and permissions; with no id, the latest turn's",
    args=optional(ArgKind.COMMAND, "ID"),
    after_detach=True,
)
def log(call: ControlCall) -> str:
    command = find_command(call.tx, call.args) if call.args else _latest(call)
    is_personal = command and bindings.is_personal(command.binding) and command.binding_id != call.binding.id
    if not command or command.channel != call.binding.channel or is_personal:
        raise RelayError("There is no such turn here. Each reply's label has its command's id.")
    if private_threads.hides(call.tx, command, call.thread):
        raise RelayError(f"#{command.id} is in a private thread. Whoever sees that thread can write `/log` in it.")
    ran_under = permissions.describe(call.tx, command)
    if not (turn := turn_log.latest_of(call.tx, command)) or not turn.steps:
        nothing = f"#{command.id} has no recorded steps. Some agents report none that was refused."
        if command.state in queue.ACTIVE:
            nothing = f"#{command.id} is running, and no step has arrived yet. Ask again in a few seconds."
        return notices.paragraphs(nothing, ran_under)
    steps = turn_log.steps_of(call.tx, turn)
    heading = f"#{command.id} took {count(turn.steps, 'step')}"
    if failures := sum(bool(step.failed) for step in steps):
        heading += f", and {count(failures, 'command')} failed"
    for lines_if_failed, lines_otherwise in _OUTPUT_LINES:
        lines = "\n".join(_in_brief(step, turn, lines_if_failed if step.failed else lines_otherwise) for step in steps)
        text = notices.paragraphs(f"{heading}:\n{notices.fenced(lines)}", _TRIED, note_for(lines), ran_under)
        if len(text) <= _PRIVATE_CHARS:
            return text
    whole = "\n".join(_entry(step, turn, step.text, step.output.splitlines()) for step in steps)
    outbox.reply_with_text_file(call.tx, command, notices.paragraphs(notices.fenced(whole), note_for(whole)), None)
    return notices.paragraphs(f"{heading}. The steps are posted in its thread, as a file.", ran_under)


def _spent(totals: turn_log.Totals) -> str:
    turns = count(totals.turns, "turn")
    if totals.input_tokens is None:
        return f"{turns}, with no figures from the agent" if totals.turns else turns
    spent = f"{totals.input_tokens:,} tokens in and {totals.output_tokens:,} out, in {turns}"
    if not totals.cost:
        return spent
    return f"{spent}, ${totals.cost:,.2f}" if totals.cost >= 0.1 else f"{spent}, ${totals.cost:.4f}"


@control(
    "usage",
    Role.OPERATOR,
    "show the tokens that turns have used, by agent and by person",
    scope=Scope.CHANNEL,
    after_detach=True,
    rare=True,
)
def usage(call: ControlCall) -> str:
    tx = call.tx
    midnight, _ = spending.span_of(Period.DAY, tx.now)
    agents = [each for each in call.agents_meant() if access.may_operate(tx, call.policy, each, call.actor)]
    parts = [_usage_of(call, each, midnight) for each in agents]
    of_jobs = [] if call.is_named else _job_sessions(call, agents)
    if turns_of_jobs := spending.by_person(tx, of_jobs, midnight):
        tokens = sum(map(spending.tokens_in, turns_of_jobs.values()))
        parts.append(f"Jobs in sessions of their own have used {tokens:,} tokens today.")
    if people := spending.by_person(tx, [*agents, *of_jobs], midnight):
        lines = [f"{notices.person(person)}: {_spent(totals)}" for person, totals in people.items()]
        parts.append(f"Today, by person:\n{notices.bullets(lines, _MOST_PEOPLE)}")
    budgets = [managing.describe(tx, call.policy, each) for each in limits.in_channel(tx, call.channel)]
    return notices.paragraphs(*parts, f"Budgets:\n{notices.bullets(budgets, _MOST_PEOPLE)}" if budgets else "")


def _job_sessions(call: ControlCall, shown: Sequence[Binding]) -> list[Binding]:
    others = bindings.thread_only_in(call.tx, call.channel)
    return [each for each in others if not bindings.is_personal(each) and each not in shown]


def _usage_of(call: ControlCall, binding: Binding, midnight: float) -> str:
    tx = call.tx
    lines = [f"Last hour: {_spent(turn_log.totals(tx, binding, tx.now - 3600))}"]
    lines.append(f"Today: {_spent(turn_log.totals(tx, binding, midnight))}")
    session = call.session if binding is call.binding else binding.session
    if (turn := turn_log.latest_in(tx, binding, session)) and turn.quota:
        lines.append(f"Quota, {duration(tx.now - turn.updated_at)} ago: {turn.quota}")
    return "\n".join([f"{binding.name} has used:", *(f"- {line}" for line in lines)])
