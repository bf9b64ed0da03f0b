"""Records what agents and permitted people say in a channel. It is kept only if another agent or a token reads it."""

from sqlmodel import col, select

from platforms.base import Message
from relay.store.database import Topic, Transaction
from relay.store.tables import Channel, Command, Said, Speaker, State

_COMMANDS_TO_BEGIN_WITH = 100


def is_kept(tx: Transaction, channel: str) -> bool:
    return tx.get_one(Channel, channel).keeps_transcript


def find(tx: Transaction, channel: str, key: str) -> Said | None:
    return tx.exec(select(Said).where(Said.channel == channel, Said.key == key)).first()


def add(tx: Transaction, said: Said) -> None:
    """Add an entry, if the channel keeps a transcript and does not have that entry yet."""
    if is_kept(tx, said.channel) and not find(tx, said.channel, said.key):
        tx.add(said)
        tx.wake(Topic.VIEWS)


def note_message(tx: Transaction, message: Message) -> None:
    """Add a person's message, whether or not it is addressed to an agent."""
    if not ((message.text or message.files) and is_kept(tx, message.channel)):
        return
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


def note_prompt(tx: Transaction, command: Command) -> None:
    """Add a command's text, unless its message is there already."""
    if not is_kept(tx, command.channel):
        return
    said = Said(
        channel=command.channel,
        thread=command.thread,
        key=command.source_key,
        speaker=Speaker.PERSON,
        person=command.author,
        text=command.text,
        files=command.files,
        created_at=command.written_at,
    )
    add(tx, said)


def note_answer(tx: Transaction, command: Command, answered_at: float) -> None:
    if not (command.answer.strip() and is_kept(tx, command.channel)):
        return
    said = Said(
        channel=command.channel,
        thread=command.thread,
        key=f"answer-{command.id}",
        speaker=Speaker.AGENT,
        name=command.binding.name,
        person=command.author,
        binding_id=command.binding_id,
        command_id=command.id,
        text=command.answer,
        created_at=answered_at,
    )
    add(tx, said)


def follow_edit(tx: Transaction, message: Message) -> None:
    said = find(tx, message.channel, message.id)
    if said and said.person == message.author:
        said.text = message.text


def forget(tx: Transaction, channel: str, message_id: str) -> None:
    if said := find(tx, channel, message_id):
        tx.delete(said)


def keep(tx: Transaction, channel: Channel, *, wanted: bool) -> None:
    """Turn the channel's transcript on or off. A new one begins with the latest answered prompts."""
    begins = wanted and not channel.keeps_transcript
    channel.keeps_transcript = wanted
    if not begins:
        return
    answered = select(Command).where(Command.channel == channel.id, Command.state == State.COMPLETED)
    latest = tx.exec(answered.order_by(col(Command.id).desc()).limit(_COMMANDS_TO_BEGIN_WITH)).all()
    for command in reversed(latest):
        if command.origin.is_a_persons_prompt and not command.expired:
            note_prompt(tx, command)
        note_answer(tx, command, command.started_at or command.written_at)
