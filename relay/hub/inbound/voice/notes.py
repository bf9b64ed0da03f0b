"""Stores a command's voice notes, and what was heard in each."""

import hashlib
from dataclasses import replace

from sqlmodel import col, delete, select

from platforms.base import Message
from relay.common.text import storable
from relay.hub import outbox, queue
from relay.hub.core import access, files, notices, transcript
from relay.hub.inbound import answer_words, near_controls, omissions
from relay.hub.queue import approvals, receipts, request_wait
from relay.store.database import Transaction
from relay.store.tables import Command, CommandContext, Content, State, VoiceNote

_DOWNLOADING = "This is the first voice note here, so the speech model is being downloaded. That can take minutes."
_CUT = "… (The transcript is cut here.)"


def with_the_note_it_replies_to(tx: Transaction, message: Message) -> Message:
    """Let a person address their own voice note by replying to it, since most clients cannot put a mention in one."""
    replied = message.replies_to
    if not (replied and message.mentions_bot and replied.author == message.author):
        return message
    clips = tuple(each for each in replied.attachments if each.is_voice)
    receipt = receipts.find(tx, message.channel, replied.id) if clips else None
    if not clips or (receipt and receipt.command_id):
        return message
    return replace(
        message,
        attachments=message.attachments + clips,
        files=message.files + tuple(each.name for each in clips),
        replies_to=replace(replied, attachments=()) if replied.text else None,
    )


def expect(tx: Transaction, command: Command, message: Message) -> None:
    """Note which of a new command's files are voice notes. Only a permitted person's message has a command."""
    if not any(each.is_voice for each in message.attachments):
        return
    for file, each in zip(files.sent_with(tx, command), message.attachments, strict=True):
        if each.is_voice:
            note = VoiceNote(
                command_id=command.id,
                file_id=file.id,
                name=each.name,
                seconds=each.seconds,
                platform_words=each.transcript,
                platform_words_are_cut=each.transcript_is_cut,
            )
            tx.add(note)


def next_of(tx: Transaction, command_id: int) -> tuple[VoiceNote, bytes | None] | None:
    """Return a note that is still to be heard, with its recording if that could be fetched."""
    command = tx.get_one(Command, command_id)
    for note in tx.exec(select(VoiceNote).filter_by(command_id=command_id).order_by(col(VoiceNote.file_id))).all():
        if command.state is not State.CANCELLED and note.name in command.files:  # An edit can take a note away.
            content = tx.get(Content, note.file_id)
            return note, content.data if content else None
        tx.delete(note)
    return None


def tell_of_download(tx: Transaction, command_id: int) -> None:
    outbox.reply(tx, tx.get_one(Command, command_id), _DOWNLOADING, once=f"speech-model-{command_id}")


def keep_words(tx: Transaction, note: VoiceNote, words: str, *, are_cut: bool = False) -> None:
    """Give the command what was heard, and show that in its thread."""
    if not (command := _settle(tx, note)):
        return
    words = storable(" ".join(words.split())) + (_CUT if are_cut else "")
    context = tx.get_one(CommandContext, command.id)
    context.transcripts = [*context.transcripts, [note.name, words]]
    if are_cut:
        omissions.add(context, f"The transcript of {omissions.named(note.name)} has only its beginning.")
    # Agents that got the same message share one post.
    digest = hashlib.sha256(f"{command.channel} {command.source_key} {words}".encode()).hexdigest()
    outbox.reply(tx, command, f"Heard:\n> {notices.escaped(words)}", once=f"heard-{digest[:16]}")
    if (said := transcript.find(tx, command.channel, command.source_key)) and words not in said.text:
        said.text = notices.paragraphs(said.text, f"(In a voice note:) {words}")
    if not command.text and not _keep_from_a_request(tx, command, words):
        near_controls.tell_if_not_stopped(tx, command, words)


def keep_failure(tx: Transaction, note: VoiceNote, why: str) -> None:
    """Say why a note gave no words. Without typed text, the agent would have no instruction, so nothing runs."""
    if not (command := _settle(tx, note)):
        return
    if command.text:
        sentence = f"The voice note {omissions.named(note.name)} was not transcribed: {why}."
        omissions.add(tx.get_one(CommandContext, command.id), sentence)
        return
    queue.withdraw(tx, command, access.RELAY, "its voice note was not transcribed")
    outbox.reply(tx, command, f"Not run: the voice note was not transcribed, because {why}. You can type it instead.")


def _settle(tx: Transaction, note: VoiceNote) -> Command | None:
    """Forget the note, and return its command unless that has been cancelled meanwhile."""
    tx.exec(delete(VoiceNote).filter_by(command_id=note.command_id, file_id=note.file_id))
    command = tx.get_one(Command, note.command_id)
    return None if command.state is State.CANCELLED else command


def _keep_from_a_request(tx: Transaction, command: Command, words: str) -> bool:
    """Withdraw a note that was meant as the answer to an open request. It must not run later as a prompt."""
    for request in approvals.open_in(tx, command.channel):
        asked = approvals.asked_in(request)
        is_under_a_question = asked.kind != "approval" and request.command.thread == command.thread
        if request_wait.blocks(request, command) and (is_under_a_question or answer_words.is_only_an_answer(words)):
            queue.withdraw(tx, command, access.RELAY, "it is a spoken answer to a request")
            way_on = request_wait.how_to_answer(request, asked, words=words if is_under_a_question else "")
            outbox.reply(tx, command, f"A voice note can be misheard. {way_on}")
            return True
    return False
