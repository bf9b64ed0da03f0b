"""Lets a control do without a mention in a thread of the bot's.

A control with a slash is plainly for the bot. A bare `approve`, `decline` or `stop` might not be, so it acts only on
the work of its own thread. Where people talk to each other, it also must not be readable as an answer to one of them.
"""

from collections.abc import Sequence
from dataclasses import replace
from enum import Enum, auto

from platforms.base import Message
from relay.hub import controls, outbox, queue
from relay.hub.bindings import addressing
from relay.hub.controls import recognising, registry
from relay.hub.core import access, notices
from relay.hub.core.access import Policy
from relay.hub.inbound import offered_words, reading, request_replies, talk
from relay.hub.inbound.reading import ControlWords
from relay.hub.inbound.voice import notes
from relay.hub.queue.receipts import Verdict
from relay.store.database import Transaction
from relay.store.queries import threads
from relay.store.tables import Binding, Command, ReceiptKind, State

_FOR_PEOPLE = Verdict(ReceiptKind.IGNORED, "it is a bare word in a thread where people talk, so it may be for them")
_NOTHING_TO_STOP = "Nothing is running in this thread. `/queue` shows what is running elsewhere."
# While nothing runs, these may answer the agent, so they stop only work that is under way.
_CALLS_IT_OFF = "(?:stop|cancel|abort|halt)(?: it| that| this)?"
_STOP = "stop(?: it| that| this)?"
_REASON_UNREAD = (
    "I took that as a stop. The agent has not read the rest of your message, so send that again if it needs to know."
)
_STOPPABLE = (*queue.ACTIVE, State.QUEUED, State.HELD)


class _Thread(Enum):
    THE_BOTS = auto()  # A prompt, a control or one of the bot's posts began it.
    SHARED = auto()  # People talk in it: they called the bot into their own thread, or have muted one of the bot's.
    PEOPLES = auto()  # The bot has no part in it.


def _kind_of(tx: Transaction, message: Message) -> _Thread:
    assert message.thread
    if talk.command_began_thread(tx, message) or threads.was_opened_by_the_bot(tx, message.channel, message.thread):
        return _Thread.SHARED if talk.why_unheard(tx, message) else _Thread.THE_BOTS
    return _Thread.SHARED if threads.has_commands(tx, message.channel, message.thread) else _Thread.PEOPLES


def is_in_the_bots_thread(tx: Transaction, message: Message) -> bool:
    return bool(message.thread) and _kind_of(tx, message) is not _Thread.PEOPLES


def _is_unaddressed_reply(message: Message) -> bool:
    return bool(message.thread) and not (message.mentions_bot or message.direct or message.opens_with_other)


def as_addressed(tx: Transaction, policy: Policy, agents: Sequence[Binding], message: Message, prefix: str) -> Message:
    """Mark a message as mentioning the bot if it is for the bot anyway, as `/status` in the bot's thread is."""
    message = notes.with_the_note_it_replies_to(tx, reading.as_addressed(agents, message, prefix))
    if not (agents and _is_unaddressed_reply(message) and registry.has_slash(message.text)):
        return message
    if not controls.parse(message.text, prefix, mentioned=True):
        return message
    kind = _kind_of(tx, message)
    is_permitted = any(access.role_of(tx, policy, each, message.author) for each in agents)
    is_heard = kind is _Thread.THE_BOTS or (kind is _Thread.SHARED and is_permitted)
    return replace(message, mentions_bot=True) if is_heard else message


def bare_word_in(message: Message, prefix: str) -> ControlWords | None:
    """Return the control that a reply without a mention or a slash would be, if it were for the bot."""
    if not _is_unaddressed_reply(message) or reading.shows_something(message) or registry.has_slash(message.text):
        return None
    return reading.control_in([], message, prefix, in_a_thread=True)


def meaning_of(
    tx: Transaction, policy: Policy, agents: Sequence[Binding], message: Message, control: ControlWords
) -> ControlWords | Verdict | None:
    """Return the control to run for a permitted person's bare word, or a verdict if there is none to run.

    Return None in a thread that the bot has no part in.
    """
    kind = _kind_of(tx, message)
    if kind is _Thread.PEOPLES:
        return None
    word, _ = control
    if word == "interrupt":
        return _stop(tx, policy, message, kind)
    if word in ("approve", "decline"):
        return _answer(tx, policy, agents, message, kind, word)
    return control if kind is _Thread.THE_BOTS or talk.why_unheard(tx, message) else _FOR_PEOPLE


def meaning_in_context(
    tx: Transaction, policy: Policy, agents: Sequence[Binding], message: Message
) -> ControlWords | Verdict | None:
    """Return the meaning of a word such as `cancel` or `retry`, if the thread has something that it applies to."""
    called, text = addressing.split_opening(agents, message.text)
    is_addressed = message.mentions_bot or message.direct
    if not (is_addressed or message.thread) or reading.shows_something(message):
        return None
    meaning = offered_words.meaning_of(tx, called or agents, message, text)
    has_a_reason = _is_a_stop_with_a_reason(text)
    if not (meaning or has_a_reason or recognising.is_only(text, _CALLS_IT_OFF)):
        return None
    kind = _Thread.THE_BOTS if is_addressed else _kind_of(tx, message)
    if kind is _Thread.PEOPLES:
        return None
    if not meaning:
        unfinished = queue.commands_in(tx, message.channel, _STOPPABLE)
        if has_a_reason and not message.thread:
            return _own_turn(called or agents, message, unfinished)
        if not message.thread:
            return ("interrupt", "") if unfinished else None
        return _stop(tx, policy, message, kind) if any(each.thread == message.thread for each in unfinished) else None
    if isinstance(meaning, str):
        if kind is _Thread.SHARED:
            return _FOR_PEOPLE
        outbox.say(tx, reading.reply_place(message), notices.NOBODYS_LABEL, meaning)
        return Verdict(ReceiptKind.CONTROL, "skip or retry, with nothing in its thread to apply to")
    if kind is _Thread.SHARED:
        typed = notices.hint(f"/{' '.join(meaning).strip()}")
        return replace(_FOR_PEOPLE, private_notice=f"If that was for me, write {typed}.")
    return meaning


def _is_a_stop_with_a_reason(text: str) -> bool:
    return recognising.is_first_clause(text, _STOP) and not recognising.is_only(text, _CALLS_IT_OFF)


def note_on_the_rest(agents: Sequence[Binding], message: Message) -> str:
    """Return what to tell the author of a message that was taken as a control, if there was more to it."""
    _, text = addressing.split_opening(agents, message.text)
    return _REASON_UNREAD if _is_a_stop_with_a_reason(text) else ""


def _own_turn(agents: Sequence[Binding], message: Message, commands: Sequence[Command]) -> ControlWords | None:
    """Return the control that stops the author's turn, if they have exactly one running."""
    own = [each for each in commands if each.author == message.author and each.state in queue.ACTIVE]
    own = [each for each in own if any(queue.is_under(agent, each) for agent in agents)]
    return ("interrupt", str(own[0].id)) if len(own) == 1 else None


def as_a_cancel(tx: Transaction, policy: Policy, agents: Sequence[Binding], message: Message) -> ControlWords | None:
    """Return the control for `@relay stop` if, like a bare `stop`, it means a message that waits in its thread."""
    meaning = meaning_in_context(tx, policy, agents, message)
    return meaning if isinstance(meaning, tuple) and meaning[0] == "cancel" else None


def _stop(tx: Transaction, policy: Policy, message: Message, kind: _Thread) -> ControlWords | Verdict:
    """Stop the thread's running turn, or else its next one. Prefer what the author may stop, and then their own."""
    unfinished = queue.commands_in(tx, message.channel, _STOPPABLE)
    here = [each for each in unfinished if each.thread == message.thread]
    if not here:
        if kind is _Thread.SHARED:
            return _FOR_PEOPLE
        outbox.say(tx, reading.reply_place(message), notices.NOBODYS_LABEL, _NOTHING_TO_STOP)
        return Verdict(ReceiptKind.CONTROL, "interrupt, with nothing to stop in its thread")
    own_or_operated = [
        each
        for each in here
        if each.author == message.author or access.may_operate(tx, policy, each.binding, message.author)
    ]
    command = min(
        own_or_operated or here, key=lambda each: (each.state not in queue.ACTIVE, each.author != message.author)
    )
    word = "interrupt" if command.state in queue.ACTIVE or command.origin.is_automatic else "cancel"
    is_anothers = command.author != message.author
    if kind is _Thread.SHARED and is_anothers and talk.others_talked_since(tx, message, command.wanted_at):
        return replace(_FOR_PEOPLE, private_notice=f"If that was for me, write `/{word} {command.id}`.")
    return word, str(command.id)


def _answer(
    tx: Transaction, policy: Policy, agents: Sequence[Binding], message: Message, kind: _Thread, word: str
) -> ControlWords | Verdict:
    requests = request_replies.open_for(tx, agents, message.channel)
    here = [each for each in requests if each.command.thread == message.thread]
    if kind is _Thread.THE_BOTS:
        return request_replies.explain(tx, policy, requests[0], message) if requests and not here else (word, "")
    if not here:
        return _FOR_PEOPLE
    if request_replies.could_be_for_a_colleague(tx, here[0], message):
        return replace(_FOR_PEOPLE, private_notice=f"If that was for the agent's request, write `/{word}`.")
    return word, ""
