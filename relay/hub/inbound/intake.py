"""Decides what each message is: a prompt, a control, something to refuse, or something to ignore."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from platforms.base import Message, Place
from relay.errors import UsageError
from relay.hub import controls, outbox, queue
from relay.hub.admin import clock_repair
from relay.hub.bindings import addressing, bindings, machines
from relay.hub.control_kit import ChannelCall
from relay.hub.controls import access_requests, running
from relay.hub.core import access, clocks, notices, transcript
from relay.hub.core.access import Policy
from relay.hub.inbound import attachments, context
from relay.hub.queue import approvals, receipts
from relay.hub.queue.receipts import Verdict
from relay.store.database import Transaction
from relay.store.queries import bindings as binding_queries
from relay.store.queries import commands, posts
from relay.store.tables import Binding, Gate, Mode, Origin, ReceiptKind

_LIVE_SECONDS = 30  # A message this new confirms what is known of its platform's clock.
MISSED = running.ControlOutcome(
    notices.MISSED_CONTROL, Verdict(ReceiptKind.IGNORED, "it is a control, and it was missed")
)


@dataclass(frozen=True, slots=True)
class Arrival:
    """How an input reached the hub."""

    prefix: str = "/agent"  # This is the platform's slash command.
    gate: Gate | None = None  # A command made from the input waits until catch-up opens this gate.
    missed: bool = False  # The input was written while the relay was away.


def receive(tx: Transaction, policy: Policy, message: Message, arrival: Arrival) -> bool:
    """Decide what the message is, and store a receipt. Return False if an earlier delivery has already done so."""
    if earlier := receipts.find(tx, message.channel, message.id):
        # A reply can overtake the message that began its thread.
        if not (earlier.reason == receipts.NO_COMMAND_THREAD and _command_began_thread(tx, message)):
            return False
        receipts.forget(tx, message.channel, message.id)
    verdict = _decide(tx, policy, message, arrival)
    if verdict.private_notice:
        verdict = replace(verdict, is_for_a_stranger=not access.has_any_role(tx, policy, message.author))
    receipts.record(tx, Place(message.channel, message.thread), message.id, message.author, verdict)
    return True


def give_up(tx: Transaction, policy: Policy, message: Message) -> bool:
    """Store a receipt for a message at which `receive` has failed, and tell its author if they have access."""
    if receipts.find(tx, message.channel, message.id):
        return False
    agents = bindings.reachable_from(tx, message.channel, message.thread)
    if not message.not_input and any(access.role_of(tx, policy, each, message.author) for each in agents):
        outbox.say(tx, _reply_place(message), notices.NOBODYS_LABEL, notices.RELAY_FAILED)
    verdict = Verdict(ReceiptKind.REFUSED, "the relay failed at it")
    receipts.record(tx, Place(message.channel, message.thread), message.id, message.author, verdict)
    return True


def _decide(tx: Transaction, policy: Policy, message: Message, arrival: Arrival) -> Verdict:
    if message.not_input:
        return Verdict(ReceiptKind.IGNORED, message.not_input)
    message = _in_the_thread_it_replies_to(tx, message)
    command_id = controls.command_id_in(controls.parse(message.text, arrival.prefix, mentioned=True))
    present = bindings.reachable_from(tx, message.channel, message.thread, command_id)
    if not arrival.missed and abs(clocks.now_in(tx, message.channel) - message.written_at) < _LIVE_SECONDS:
        clock_repair.correct_cutoffs(tx, message.channel, present, message.written_at)
    message = addressing.as_addressed(present, message, arrival.prefix)
    # An agent ignores what was written before it was attached, and so does a message that names only such agents.
    agents = [each for each in present if each.listens_since <= message.written_at]
    names_only_later_agents = addressing.named_in(present, message.text) and not addressing.named_in(
        agents, message.text
    )
    is_too_early = bool(present) and (not agents or bool(names_only_later_agents))

    called, rest = addressing.split_opening(agents, message.text)
    control = control_in(replace(message, text=rest) if called else message, arrival.prefix)
    call = _call_for(tx, policy, message, arrival, control) if control else None
    is_for_the_bot = message.mentions_bot or message.direct
    if call and is_for_the_bot and not is_too_early and (channel_control := controls.channel_control_for(call)):
        # Asking for access does no harm however late it comes, and a stranger must not make the bot say it was missed.
        is_urgent = channel_control.audience is not access_requests.ANYONE and channel_control.audience.includes(call)
        return _run_control(call, agents, called, is_missed=arrival.missed and is_urgent)
    # A detached agent takes no prompts, but still takes some controls.
    if not present or (present[0].detached_at is not None and not call):
        return _without_an_agent(tx, policy, message)
    if is_too_early:
        return Verdict(ReceiptKind.IGNORED, receipts.BEFORE_ATTACH)

    is_permitted = any(access.role_of(tx, policy, each, message.author) for each in agents)
    if is_permitted and not call and len(message.text) <= queue.MAX_MESSAGE_CHARS:
        transcript.note_message(tx, message)
    if reason := why_unaddressed(tx, agents, message):
        return Verdict(ReceiptKind.IGNORED, reason)
    if not is_permitted:
        return _no_access((called or agents)[0])
    if call:
        return _run_control(call, agents, called, is_missed=arrival.missed)
    return _prompt(tx, policy, agents, message, arrival)


def _in_the_thread_it_replies_to(tx: Transaction, message: Message) -> Message:
    """Put a reply to a thread-only agent's post in that post's thread. Some direct conversations have no threads."""
    if message.thread or not (message.direct and message.replies_to_post):
        return message
    thread = posts.thread_of_message(tx, message.channel, message.replies_to_post)
    is_its_own = thread and binding_queries.thread_only_ids(tx, message.channel, thread)
    return replace(message, thread=thread) if is_its_own else message


def no_agent_hint(tx: Transaction, policy: Policy, channel: str, person: str, *, is_direct: bool) -> str:
    """Say what to do where no agent is attached. A machine's owner need not go to the machine."""
    if is_direct and (machines.of_person(tx, policy, person) or bindings.thread_only_in(tx, channel)):
        return notices.PICK_A_SESSION
    return notices.no_agent(channel, person)


def _without_an_agent(tx: Transaction, policy: Policy, message: Message) -> Verdict:
    if not (message.mentions_bot or message.direct):
        return Verdict(ReceiptKind.IGNORED, receipts.NO_AGENT)
    hint = no_agent_hint(tx, policy, message.channel, message.author, is_direct=message.direct)
    if hint != notices.PICK_A_SESSION:
        return Verdict(ReceiptKind.REFUSED, receipts.NO_AGENT, private_notice=hint)
    outbox.say(tx, _reply_place(message), notices.NOBODYS_LABEL, hint)
    return Verdict(ReceiptKind.REFUSED, receipts.NO_AGENT)


def _call_for(
    tx: Transaction, policy: Policy, message: Message, arrival: Arrival, control: tuple[str, str]
) -> ChannelCall:
    word, args = control
    return ChannelCall(
        tx=tx,
        policy=policy,
        channel=message.channel,
        actor=message.author,
        word=word,
        args=args,
        prefix=arrival.prefix,
        message=message,
        gate=arrival.gate,
    )


def _run_control(call: ChannelCall, agents: list[Binding], called: list[Binding], *, is_missed: bool) -> Verdict:
    """Run a control that came in a message. Its answer is posted in the thread, but a refusal is private."""
    if is_missed:
        outcome = replace(MISSED, label=agents[0].name) if agents else MISSED
    else:
        outcome = running.for_a_person(call, agents, called)
    if outcome.verdict.kind is ReceiptKind.REFUSED:
        return replace(outcome.verdict, private_notice=outcome.answer)
    if outcome.answer:
        outbox.say(call.tx, call.place, outcome.label, outcome.answer)
    return replace(outcome.verdict, command_id=commands.id_from_message(call.tx, call.channel, call.source_key))


def _no_access(binding: Binding) -> Verdict:
    refusal = running.no_access(binding)
    return replace(refusal.verdict, private_notice=refusal.answer)


def _prompt(tx: Transaction, policy: Policy, agents: list[Binding], message: Message, arrival: Arrival) -> Verdict:
    """Queue a prompt for each agent that it addresses and that its author may reach."""
    try:
        meant = addressees(tx, agents, message, arrival.prefix)
    except UsageError as error:
        outbox.say(tx, _reply_place(message), notices.NOBODYS_LABEL, str(error))
        return Verdict(ReceiptKind.REFUSED, str(error))
    wanted_at = clocks.by_our_clock(tx, message.channel, message.written_at)
    verdicts, barred = [], []
    for binding in meant:
        if access.role_of(tx, policy, binding, message.author):
            verdicts.append(accept(tx, policy, binding, message, arrival, wanted_at=wanted_at))
        else:
            barred.append(binding)
    if not verdicts:
        return _no_access(barred[0])
    if barred:
        outbox.say(tx, _reply_place(message), notices.NOBODYS_LABEL, "\n".join(map(notices.no_access, barred)))
    return next((each for each in verdicts if each.command_id), verdicts[0])


def addressees(tx: Transaction, agents: Sequence[Binding], message: Message, prefix: str) -> list[Binding]:
    """Return the agents that a prompt is for, or raise if its author must say which."""
    mentioned = message.mentions_bot or message.direct or bool(message.thread)
    return addressing.of_prompt(tx, agents, prompt_in(message, prefix), message.thread, mentioned=mentioned)


def _parsed(message: Message, prefix: str) -> tuple[str, str] | None:
    if message.unreadable or (not message.text and (message.quoted or message.files)):
        return None
    return controls.parse(message.text, prefix, mentioned=message.mentions_bot, direct=message.direct)


def control_in(message: Message, prefix: str) -> tuple[str, str] | None:
    """Return the word and the arguments if the message is a control. `ask TEXT` counts as a prompt."""
    control = _parsed(message, prefix)
    return None if control and control[0] == "ask" and control[1] else control


def prompt_in(message: Message, prefix: str) -> str:
    """Return the message's text, without a leading `ask`."""
    control = _parsed(message, prefix)
    return control[1] if control and control[0] == "ask" else message.text


def text_for(binding: Binding, message: Message, prefix: str) -> str:
    """Return the prompt for one agent. Its own name is dropped from the start, unless another name follows."""
    text = prompt_in(message, prefix)
    called, rest = addressing.split_opening([binding], text)
    return rest if called and not addressing.opening_name(rest) else text


def why_unaddressed(tx: Transaction, agents: Sequence[Binding], message: Message) -> str | None:
    """Return the reason why the message is not for the agents, or None if it is."""
    if message.thread and message.opens_with_other:
        return "it is a reply that opens with someone else's mention"
    if message.mentions_bot or message.direct:
        return None
    if not message.thread:
        return None if any(each.mode is Mode.DEDICATED for each in agents) else "it does not mention the bot"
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
    approvals.tell_if_behind(tx, policy, command)
    return Verdict(ReceiptKind.ACCEPTED, command_id=command.id)


def _reply_place(message: Message) -> Place:
    return Place(message.channel, message.thread or message.id)
