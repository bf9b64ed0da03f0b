"""Deciding what each message is: a command, a control, refused or ignored."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from platforms.base import Message, Place
from relay.errors import UsageError
from relay.hub import controls, outbox, queue
from relay.hub.admin import clock_repair
from relay.hub.bindings import addressing, bindings
from relay.hub.controls import running
from relay.hub.core import access, clocks, notices, transcript
from relay.hub.core.access import Policy
from relay.hub.features.start import starting
from relay.hub.inbound import attachments, context
from relay.hub.queue import approvals, receipts
from relay.hub.queue.receipts import Verdict
from relay.store.database import Transaction
from relay.store.queries import commands
from relay.store.tables import Binding, Command, Gate, Mode, Origin, ReceiptKind, Role

_LIVE_SECONDS = 30  # a message this new confirms what we know of its platform's clock
MISSED = notices.MISSED_CONTROL, Verdict(ReceiptKind.IGNORED, "it is a control, and it was missed")


@dataclass(frozen=True, slots=True)
class Arrival:
    """How an input reached us."""

    prefix: str = "/agent"  # the platform's slash command
    gate: Gate | None = None
    missed: bool = False  # it was written while we were away


def receive(tx: Transaction, policy: Policy, message: Message, arrival: Arrival) -> bool:
    """Whether this delivery was the one that decided it."""
    if earlier := receipts.find(tx, message.channel, message.id):
        # A reply can overtake the message that began its thread.
        if not (earlier.reason == receipts.NO_COMMAND_THREAD and _command_began_thread(tx, message)):
            return False
        receipts.forget(tx, message.channel, message.id)
    verdict = _decide(tx, policy, message, arrival)
    receipts.record(tx, Place(message.channel, message.thread), message.id, message.author, verdict)
    return True


def _decide(tx: Transaction, policy: Policy, message: Message, arrival: Arrival) -> Verdict:
    if message.not_input:
        return Verdict(ReceiptKind.IGNORED, message.not_input)
    present = bindings.with_those_for_jobs(tx, message.channel, message.thread, message.text)
    if not arrival.missed and abs(clocks.now_in(tx, message.channel) - message.written_at) < _LIVE_SECONDS:
        clock_repair.correct_cutoffs(tx, message.channel, present, message.written_at)
    here = [each for each in present if each.listens_since <= message.written_at]
    message = addressing.as_addressed(present, message)
    called, rest = addressing.split_opening(here, message.text)
    control = control_in(replace(message, text=rest) if called else message, arrival.prefix)
    if control and control[0] == "start" and (message.mentions_bot or message.direct) and (here or not present):
        return _start_by_message(tx, policy, message, arrival, control[1])
    if not present or (present[0].detached_at is not None and not control):
        if not (message.mentions_bot or message.direct):
            return Verdict(ReceiptKind.IGNORED, receipts.NO_AGENT)
        return Verdict(ReceiptKind.REFUSED, receipts.NO_AGENT, None, notices.no_agent(message.channel, message.author))
    if not here or (addressing.named_in(present, message.text) and not addressing.named_in(here, message.text)):
        return Verdict(ReceiptKind.IGNORED, receipts.BEFORE_ATTACH)
    is_permitted = any(access.role_of(tx, policy, each, message.author) for each in here)
    if is_permitted and not control and len(message.text) <= queue.MAX_MESSAGE_CHARS:
        transcript.note_message(tx, message)
    if reason := why_unaddressed(tx, here, message):
        return Verdict(ReceiptKind.IGNORED, reason)
    if not is_permitted:
        return _no_access((called or here)[0])
    if not control:
        return _prompt(tx, policy, here, message, arrival)
    call = controls.Call(
        tx, policy, here[0], message.author, Role.MEMBER, control[1], arrival.prefix, None, arrival.gate, message
    )
    label, answer, verdict = (
        (here[0].name, *MISSED) if arrival.missed else running.for_a_person(call, here, called, control[0])
    )
    if verdict.kind is ReceiptKind.REFUSED:
        return Verdict(verdict.kind, verdict.reason, None, answer)
    if answer:
        outbox.say(tx, _reply_place(message), label, answer)
    return replace(verdict, command_id=commands.id_from_message(tx, message.channel, message.id))


def _no_access(binding: Binding) -> Verdict:
    return Verdict(ReceiptKind.REFUSED, receipts.NO_ACCESS, None, notices.no_access(binding))


def _prompt(tx: Transaction, policy: Policy, here: list[Binding], message: Message, arrival: Arrival) -> Verdict:
    try:
        meant = addressees(tx, here, message, arrival.prefix)
    except UsageError as error:
        outbox.say(tx, _reply_place(message), notices.NOBODYS_LABEL, str(error))
        return Verdict(ReceiptKind.REFUSED, str(error))
    allowed = [each for each in meant if access.role_of(tx, policy, each, message.author)]
    wanted_at = clocks.by_our_clock(tx, message.channel, message.written_at)
    verdicts = [accept(tx, policy, each, message, arrival, wanted_at=wanted_at) for each in allowed]
    if barred := [each for each in meant if all(each is not one for one in allowed)]:
        if not verdicts:
            return _no_access(barred[0])
        outbox.say(tx, _reply_place(message), notices.NOBODYS_LABEL, "\n".join(map(notices.no_access, barred)))
    return next((each for each in verdicts if each.command_id), verdicts[0])


def addressees(tx: Transaction, here: Sequence[Binding], message: Message, prefix: str) -> list[Binding]:
    mentioned = message.mentions_bot or message.direct or bool(message.thread)
    return addressing.of_prompt(tx, here, prompt_in(message, prefix), message.thread, mentioned=mentioned)


def _start_by_message(tx: Transaction, policy: Policy, message: Message, arrival: Arrival, args: str) -> Verdict:
    place = _reply_place(message)
    if arrival.missed and message.author in policy.admins:
        answer, verdict = MISSED
    else:
        answer, verdict = running.attempt(lambda: starting.ask(tx, policy, place, message.author, args) and "", "start")
    if verdict.kind is ReceiptKind.REFUSED:
        return replace(verdict, private_notice=answer)
    if answer:
        outbox.say(tx, place, notices.NOBODYS_LABEL, answer)
    return verdict


def _parsed(message: Message, prefix: str) -> tuple[str, str] | None:
    if message.unreadable or (not message.text and (message.quoted or message.files)):
        return None
    return controls.parse(message.text, prefix, mentioned=message.mentions_bot)


def control_in(message: Message, prefix: str) -> tuple[str, str] | None:
    control = _parsed(message, prefix)
    return None if control and control[0] == "ask" and control[1] else control


def prompt_in(message: Message, prefix: str) -> str:
    control = _parsed(message, prefix)
    return control[1] if control and control[0] == "ask" else message.text


def text_for(binding: Binding, message: Message, prefix: str) -> str:
    """Without the agent's name, where that is only an address."""
    called, rest = addressing.split_opening([binding], text := prompt_in(message, prefix))
    return rest if called and not addressing.opening_name(rest) else text


def why_unaddressed(tx: Transaction, here: Sequence[Binding], message: Message) -> str | None:
    if message.thread and message.opens_with_other:
        return "it is a reply that opens with someone else's mention"
    if message.mentions_bot or message.direct:
        return None
    if not message.thread:
        return None if any(each.mode is Mode.DEDICATED for each in here) else "it does not mention the bot"
    return None if _command_began_thread(tx, message) else receipts.NO_COMMAND_THREAD


def _command_began_thread(tx: Transaction, message: Message) -> bool:
    return bool(message.thread and commands.id_from_message(tx, message.channel, message.thread))


def accept(
    tx: Transaction, policy: Policy, binding: Binding, message: Message, arrival: Arrival, *, wanted_at: float
) -> Verdict:
    """Queue a permitted person's message for one agent, or say in its thread why the queue will not take it."""
    new = queue.NewCommand(
        origin=Origin.MESSAGE,
        binding=binding,
        author=message.author,
        source_key=message.id,
        thread=message.thread or message.id,
        message_id=message.id,
        text=text_for(binding, message, arrival.prefix),
        quoted=message.quoted,
        files=message.files,
        attachments=message.attachments,
        mentions=message.mentions,
        written_at=message.written_at,
        edited_at=message.edited_at,
        wanted_at=wanted_at,
        gate=arrival.gate,
    )
    wants_thread = context.wants_thread(tx, binding, message)  # This must be asked before the thread has a command.
    try:
        queue.check_readable(message)
        command = queue.enqueue(tx, policy, new)
    except queue.NotQueued as refusal:
        outbox.say(tx, _reply_place(message), binding.name, str(refusal))
        return Verdict(ReceiptKind.REFUSED, str(refusal))
    replied_to = context.quoted_by(tx, binding, message)
    attachments.expect(tx, command, message.attachments, context_text=replied_to, wants_thread=wants_thread)
    for request in approvals.open_in(tx, message.channel):
        if _blocks(request.command, command):
            outbox.reply(tx, command, notices.REQUEST_IS_WAITING, once=f"hint-{request.key}-{message.author}")
            break
    return Verdict(ReceiptKind.ACCEPTED, command_id=command.id)


def _blocks(asking: Command, waiting: Command) -> bool:
    return asking.thread == waiting.thread if waiting.binding.per_thread else queue.is_under(waiting.binding, asking)


def _reply_place(message: Message) -> Place:
    return Place(message.channel, message.thread or message.id)
