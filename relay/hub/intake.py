"""Deciding what each input is: a command, a control, refused or ignored."""

from dataclasses import dataclass, replace

from sqlmodel import select

from platforms.base import Invocation, Message, Place
from relay.errors import RelayError
from relay.hub import access, bindings, context, controls, files, notices, outbox, queue, receipts, requests
from relay.hub.access import NotAllowed, Policy
from relay.hub.receipts import Verdict
from relay.store.database import Topic, Transaction
from relay.store.tables import Binding, Command, Decision, Gate, Mode

_MISSED = notices.MISSED_CONTROL, Verdict(Decision.IGNORED, "it is a control, and it was missed")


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
        receipts.forget(tx, earlier)
    verdict = _decide(tx, policy, message, arrival)
    receipts.record(tx, Place(message.channel, message.thread), message.id, message.author, verdict)
    return True


def _decide(tx: Transaction, policy: Policy, message: Message, arrival: Arrival) -> Verdict:
    if message.not_input:
        return Verdict(Decision.IGNORED, message.not_input)
    binding = bindings.latest(tx, message.channel)
    line = control_in(message, arrival.prefix)
    if not binding or (binding.detached_at is not None and not line):
        if not (message.mentions_bot or message.direct):
            return Verdict(Decision.IGNORED, receipts.NO_AGENT)
        return Verdict(Decision.REFUSED, receipts.NO_AGENT, None, notices.no_agent(message.channel, message.author))
    if message.written_at < binding.listens_since:
        return Verdict(Decision.IGNORED, receipts.BEFORE_ATTACH)
    if reason := why_unaddressed(tx, binding, message):
        return Verdict(Decision.IGNORED, reason)
    if not (role := access.role_of(tx, policy, binding, message.author)):
        return Verdict(Decision.REFUSED, receipts.NO_ACCESS, None, notices.no_access(binding))
    if not line:
        return accept(tx, policy, binding, message, arrival, wanted_at=message.written_at)
    word, args = line
    if arrival.missed:
        answer, verdict = _MISSED
    else:
        call = controls.Call(
            tx, policy, binding, message.author, role, args, arrival.prefix, None, arrival.gate, message
        )
        answer, verdict = _control(call, word, answer_is_public=True)
        if verdict.decision is Decision.REFUSED:
            return Verdict(verdict.decision, verdict.reason, None, answer)
    if answer:
        outbox.say(tx, _reply_place(message), binding.name, answer)
    made = select(Command.id).where(Command.binding_id == binding.id, Command.source_key == message.id)
    return replace(verdict, command_id=tx.exec(made).first())


def _line(message: Message, prefix: str) -> tuple[str, str] | None:
    if message.unreadable or (not message.text and (message.quoted or message.files)):
        return None
    return controls.parse(message.text, prefix, mentioned=message.mentions_bot)


def control_in(message: Message, prefix: str) -> tuple[str, str] | None:
    line = _line(message, prefix)
    return None if line and line[0] == "ask" and line[1] else line


def prompt_in(message: Message, prefix: str) -> str:
    line = _line(message, prefix)
    return line[1] if line and line[0] == "ask" else message.text


def why_unaddressed(tx: Transaction, binding: Binding, message: Message) -> str | None:
    if message.thread and message.opens_with_other:
        return "it is a reply that opens with someone else's mention"
    if message.mentions_bot or message.direct:
        return None
    if not message.thread:
        return None if binding.mode is Mode.DEDICATED else "it does not mention the bot"
    return None if _command_began_thread(tx, message) else receipts.NO_COMMAND_THREAD


def _command_began_thread(tx: Transaction, message: Message) -> bool:
    root = select(Command.id).where(Command.channel == message.channel, Command.message_id == message.thread)
    return tx.exec(root).first() is not None


def accept(
    tx: Transaction, policy: Policy, binding: Binding, message: Message, arrival: Arrival, *, wanted_at: float
) -> Verdict:
    text = prompt_in(message, arrival.prefix)
    if refusal := notices.unreadable(message) or queue.refusal(tx, binding, text, message.quoted, message.attachments):
        outbox.say(tx, _reply_place(message), binding.name, refusal)
        return Verdict(Decision.REFUSED, refusal)
    command = Command(
        binding_id=binding.id,
        session_id=binding.session_id,
        source_key=message.id,
        origin="message",
        author=message.author,
        channel=message.channel,
        thread=message.thread or message.id,
        message_id=message.id,
        text=text,
        quoted=message.quoted,
        files=list(message.files),
        mentions=list(message.mentions),
        written_at=message.written_at,
        edited_at=message.edited_at,
        wanted_at=wanted_at,
        gate=arrival.gate,
        context=context.quoted_by(tx, binding, message),
        wants_thread=context.wants_thread(tx, binding, message),
    )
    command.fetching = command.wants_thread or bool(message.attachments)
    queue.add(tx, policy, command)
    files.expect(tx, command, message.attachments)
    if command.fetching:
        tx.wake(Topic.FETCHING)
    for request in requests.open_in(tx, message.channel)[:1]:
        outbox.reply(tx, command, notices.REQUEST_IS_WAITING, once=f"hint-{request.key}-{message.author}")
    return Verdict(Decision.ACCEPTED, command_id=command.id)


def invoke(tx: Transaction, policy: Policy, invocation: Invocation, arrival: Arrival) -> str:
    """A slash command or a click. It is always answered."""
    channel, author = invocation.place.channel, invocation.author
    if receipts.find(tx, channel, invocation.key):
        return "That has already been dealt with."
    if not (binding := bindings.latest(tx, channel)):
        answer, verdict = notices.no_agent(channel, author), Verdict(Decision.REFUSED, receipts.NO_AGENT)
    elif not (role := access.role_of(tx, policy, binding, author)):
        answer, verdict = notices.no_access(binding), Verdict(Decision.REFUSED, receipts.NO_ACCESS)
    elif invocation.missed:
        answer, verdict = _MISSED
    else:
        word, args = controls.split_line(invocation.text)
        call = controls.Call(tx, policy, binding, author, role, args, arrival.prefix, invocation, arrival.gate)
        answer, verdict = _control(call, word)
    receipts.record(tx, invocation.place, invocation.key, author, verdict)
    return answer


def answer_late(tx: Transaction, policy: Policy, invocation: Invocation, answer: str) -> None:
    """Someone with no access must not be able to make the bot post."""
    binding = bindings.latest(tx, invocation.place.channel)
    if binding and access.role_of(tx, policy, binding, invocation.author):
        controls.answer_in_channel(tx, invocation, binding.name, answer)


def _control(call: controls.Call, word: str, *, answer_is_public: bool = False) -> tuple[str, Verdict]:
    try:
        return controls.run(call, word, answer_is_public=answer_is_public), Verdict(Decision.CONTROL, word)
    except NotAllowed as refusal:
        return str(refusal), Verdict(Decision.REFUSED, f"a {call.role} may not use {word} that way")
    except RelayError as error:
        return str(error), Verdict(Decision.CONTROL, f"{receipts.DID_NOTHING}: {error}")


def _reply_place(message: Message) -> Place:
    return Place(message.channel, message.thread or message.id)
