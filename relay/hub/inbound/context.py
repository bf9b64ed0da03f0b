"""Collects what others wrote and showed before a command, so that "fix this" has something to point at.

This context is quoted to the agent, and is never an instruction.
"""

from collections.abc import Iterable, Sequence

from sqlmodel import select

from platforms.base import Attachment, Excerpt, Message
from relay.common.text import file_name, size, storable
from relay.config.addresses import is_id
from relay.hub.core import files
from relay.hub.inbound import omissions
from relay.hub.queue import receipts
from relay.protocol.messages import MAX_FILE_BYTES
from relay.store.database import Transaction
from relay.store.tables import Command, CommandContext

_MOST_MESSAGES = 20
_MOST_FILES = 10
_AUTHOR_CHARS = 300
# What is past these two limits is not quoted in the prompt, but goes to the agent in a file.
_QUOTED_CHARS = 12_000
_QUOTED_MESSAGE_CHARS = 4_000
_WHOLE_MESSAGE_CHARS = 200_000
_THREAD_FILE, _SUBJECT_FILE = "earlier-messages.txt", "whole-message.txt"


def replied_to(tx: Transaction, command: Command, message: Message) -> Excerpt | None:
    """Return the message that this one replies to, unless that was a command, which the agent has seen."""
    if not (command.binding.brings_context and message.replies_to):
        return None
    receipt = receipts.find(tx, message.channel, message.replies_to.id)
    return None if receipt and receipt.command_id else message.replies_to


def is_new_to_thread(tx: Transaction, command: Command) -> bool:
    """Return whether the command's agent takes context, and no other input has made a command in its thread."""
    if not command.binding.brings_context:
        return False
    others = select(Command.id).where(
        Command.channel == command.channel, Command.thread == command.thread, Command.source_key != command.source_key
    )
    return tx.exec(others.limit(1)).first() is None


def transcript_of(clip: Attachment) -> str:
    """Return what is said in a voice clip, with a note if that is only its beginning."""
    return f"{clip.transcript}… (The transcript is cut here.)" if clip.transcript_is_cut else clip.transcript


def _heard_in(attachments: Iterable[Attachment]) -> list[str]:
    return [f"(Said in {file_name(each.name)}:) {transcript_of(each)}" for each in attachments if each.transcript]


def _quotation(excerpt: Excerpt) -> str:
    author = f"@{excerpt.author}" if is_id(excerpt.author) else excerpt.author
    names = ", ".join(file_name(each.name) for each in excerpt.attachments)
    lines = [f"{author[:_AUTHOR_CHARS]} wrote: {excerpt.text}", f"(With the files: {names})" if names else ""]
    return "\n".join(filter(None, [*lines, *_heard_in(excerpt.attachments)]))


def _shortened(quotation: str, whole_in: str) -> str:
    if len(quotation) <= _QUOTED_MESSAGE_CHARS:
        return quotation
    return f"{quotation[:_QUOTED_MESSAGE_CHARS]}… (The whole message is in the file {whole_in}.)"


def _add_as_file(tx: Transaction, command: Command, context: CommandContext, name: str, quotations: list[str]) -> None:
    if any(len(each) > _WHOLE_MESSAGE_CHARS for each in quotations):
        omissions.add(context, f"An earlier message is cut after {_WHOLE_MESSAGE_CHARS:,} characters.")
    text = "\n\n".join(each[:_WHOLE_MESSAGE_CHARS] for each in quotations)
    files.add_context(tx, command, name, data=storable(text).encode())


def _add_files(tx: Transaction, command: Command, context: CommandContext, attachments: Sequence[Attachment]) -> None:
    """Have other people's files fetched, as far as the limits allow. The first ones matter most."""
    room = _MOST_FILES - sum(bool(file.source) for file in files.context_of(tx, command))
    too_many = []
    for each in attachments:
        if each.size > MAX_FILE_BYTES:
            omissions.add(context, f"{omissions.named(each.name)} is over the limit of {size(MAX_FILE_BYTES)}.")
        elif room <= 0:
            too_many.append(omissions.named(each.name))
        else:
            files.add_context(tx, command, each.name, source=each.source)
            room -= 1
    if too_many:
        more = f" and {len(too_many) - _MOST_FILES} more" if len(too_many) > _MOST_FILES else ""
        names = ", ".join(too_many[:_MOST_FILES]) + more
        omissions.add(context, f"It gets at most {_MOST_FILES} files from other messages, which leaves out {names}.")
    omissions.add_clips(context, attachments)


def add_forwarded(tx: Transaction, command: Command, context: CommandContext, message: Message) -> None:
    """Add the files of the messages that were forwarded with this one. Their words are in `Command.quoted`."""
    _add_files(tx, command, context, message.quoted_attachments)
    context.text = "\n".join(filter(None, [context.text, *_heard_in(message.quoted_attachments)]))


def add_subject(
    tx: Transaction,
    command: Command,
    context: CommandContext,
    subject: Excerpt,
    heading: str = "(The message is about this one:)",
) -> None:
    """Add the one message that the command is about."""
    context.subject_id = subject.id
    _add_files(tx, command, context, subject.attachments)
    omissions.add_left_out(context, subject.left_out)
    quotation = _quotation(subject)
    if len(quotation) > _QUOTED_MESSAGE_CHARS:
        _add_as_file(tx, command, context, _SUBJECT_FILE, [quotation])
    lines = [context.text, heading, _shortened(quotation, _SUBJECT_FILE)]
    context.text = "\n".join(filter(None, lines))


def add_refused(tx: Transaction, command: Command, context: CommandContext, refused: Message) -> None:
    """Add the refused message that the command repeats, and what it replied to. Files sent anew replace its own."""
    if replied := replied_to(tx, command, refused):
        add_subject(tx, command, context, replied)
    text = "\n".join(filter(None, [refused.text, refused.quoted]))
    own_files = () if command.files else refused.attachments
    shown = Excerpt(refused.id, refused.author, text, own_files + refused.quoted_attachments, refused.left_out)
    add_subject(tx, command, context, shown, heading="(The message was first sent as this one, which did not run:)")


def add_thread(tx: Transaction, command: Command, context: CommandContext, thread: Sequence[Excerpt]) -> None:
    """Add the thread's first message, which says what it is about, and its latest ones."""
    shown = [each for each in thread if each.text.strip() or each.attachments or each.left_out]
    if not (shown := [each for each in shown if each.id != context.subject_id]):
        return
    first, latest = shown[0], shown[1:][-(_MOST_MESSAGES - 1) :]
    if has_gap := len(shown) > _MOST_MESSAGES:
        omissions.add(context, f"Of this thread, it gets only the first message and the latest {len(latest)}.")
    _add_files(tx, command, context, [file for each in (first, *reversed(latest)) for file in each.attachments])
    for each in (first, *latest):
        omissions.add_left_out(context, each.left_out)

    whole = [_quotation(each) for each in (first, *latest)]
    quoted = [_shortened(each, _THREAD_FILE) for each in whole]
    while sum(map(len, quoted)) > _QUOTED_CHARS:
        del quoted[1]
    if quoted != whole:
        _add_as_file(tx, command, context, _THREAD_FILE, whole)
    if len(quoted) < len(whole):
        quoted.insert(1, f"({len(whole) - len(quoted)} more are in the file {_THREAD_FILE}.)")
    if has_gap:
        quoted.insert(1, "(Some messages are left out here.)")
    context.text = "\n".join(filter(None, [*quoted, context.text]))
