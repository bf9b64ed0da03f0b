"""What agents and permitted people have said in a channel. It is kept only where somebody else reads it."""

from sqlmodel import col, select

from platforms.base import Message
from relay.store.database import Topic, Transaction
from relay.store.tables import Channel, Command, Errand, Said, Speaker, State

_LOOK_BACK = 100


def find(tx: Transaction, channel: str, key: str) -> Said | None:
    return tx.exec(select(Said).where(Said.channel == channel, Said.key == key)).first()


def add(tx: Transaction, said: Said) -> None:
    if (channel := tx.get(Channel, said.channel)) and channel.keeps_transcript and not find(tx, said.channel, said.key):
        tx.add(said)
        tx.wake(Topic.VIEWS)


def note_message(tx: Transaction, message: Message) -> None:
    if (message.text or message.files) and tx.get_one(Channel, message.channel).keeps_transcript:
        said = Said(
            channel=message.channel,
            thread=message.thread or message.id,
            key=message.id,
            speaker=Speaker.PERSON,
            person=message.author,
            text=message.text,
            files=list(message.files),
            created_at=message.written_at,
        )
        add(tx, said)


def _by_its_author(command: Command) -> Said:
    return Said(
        channel=command.channel,
        thread=command.thread,
        key=command.source_key,
        speaker=Speaker.PERSON,
        person=command.author,
        text=command.text,
        files=command.files,
        created_at=command.written_at,
    )


def note_prompt(tx: Transaction, command: Command) -> None:
    add(tx, _by_its_author(command))


def note_steering(tx: Transaction, errand: Errand) -> None:
    """The agent that was steered has read it, so only its peers are told."""
    said = Said(
        channel=errand.binding.channel,
        thread=errand.thread or "",
        key=errand.source_key,
        speaker=Speaker.PERSON,
        person=errand.author,
        binding_id=errand.binding_id,
        text=errand.args,
        created_at=errand.created_at,
    )
    add(tx, said)


def note_answer(tx: Transaction, command: Command, at: float) -> None:
    if command.answer.strip() and tx.get_one(Channel, command.channel).keeps_transcript:
        said = _by_its_author(command)
        said.key, said.speaker, said.name = f"answer-{command.id}", Speaker.AGENT, command.binding.name
        said.binding_id, said.command_id = command.binding_id, command.id
        said.text, said.files, said.created_at = command.answer, [], at
        add(tx, said)


def follow_edit(tx: Transaction, message: Message) -> None:
    if (said := find(tx, message.channel, message.id)) and said.person == message.author:
        said.text = message.text


def forget(tx: Transaction, channel: str, message_id: str) -> None:
    if said := find(tx, channel, message_id):
        tx.delete(said)


def keep(tx: Transaction, channel: Channel, *, wanted: bool) -> None:
    """It begins with the channel's latest answered prompts."""
    begins, channel.keeps_transcript = wanted and not channel.keeps_transcript, wanted
    answered = select(Command).where(Command.channel == channel.id, Command.state == State.COMPLETED)
    latest = tx.exec(answered.order_by(col(Command.id).desc()).limit(_LOOK_BACK)).all() if begins else []
    for command in reversed(latest):
        if command.origin in ("message", "ask") and not command.expired:
            note_prompt(tx, command)
        note_answer(tx, command, command.started_at or command.written_at)
