"""Channels, messages and files."""

import secrets
from collections.abc import Sequence

from sqlalchemy import ColumnElement
from sqlmodel import col, func, select

from platforms.base import Place
from relay.api import messages as api
from relay.common.redact import MASK, NOTE, redact, redact_and_say_so
from relay.errors import UsageError
from relay.hub import outbox
from relay.hub.api.callers import Caller, not_found
from relay.hub.api.handling import handles, page
from relay.hub.bindings import bindings
from relay.hub.core import audit, files, notices
from relay.protocol.messages import FileRef
from relay.store.database import Transaction
from relay.store.tables import Channel, Command, File, Said, Speaker, State


@handles(api.ListChannels)
def list_channels(caller: Caller, _: api.ListChannels) -> api.Channels:
    def describe(channel: str) -> api.Channel:
        agents = [each.name for each in bindings.attached_in(caller.tx, channel)]
        return api.Channel(id=channel, name=caller.tx.get_one(Channel, channel).name, agents=agents)

    return api.Channels(channels=list(map(describe, caller.channels)))


def _shown(tx: Transaction, said: Said) -> api.Message:
    first = tx.exec(select(func.min(Said.id)).where(Said.channel == said.channel, Said.thread == said.thread)).one()
    return api.Message(
        id=said.id,
        channel=said.channel,
        thread=first,
        speaker=said.speaker.value,
        name=said.name,
        person=said.person,
        text=redact(said.text),
        files=said.files,
        created_at=said.created_at,
    )


def _page(tx: Transaction, after: int, limit: int, *where: ColumnElement[bool], latest: bool = False) -> api.Messages:
    query = select(Said).where(Said.id > after, *where).order_by(col(Said.id).desc() if latest else col(Said.id))
    found, more = page(tx.exec(query.limit(limit + 1)).all(), limit, lambda said: said.text)
    messages = [_shown(tx, said) for said in sorted(found, key=lambda said: said.id)]
    return api.Messages(messages=messages, cursor=messages[-1].id if messages else after, more=more and not latest)


@handles(api.ListMessages)
def list_messages(caller: Caller, wanted: api.ListMessages) -> api.Messages:
    caller.require(wanted.channel)
    return _page(caller.tx, wanted.after, wanted.limit, col(Said.channel) == wanted.channel, latest=wanted.latest)


def _find(caller: Caller, number: int, channels: Sequence[str]) -> Said:
    if not (said := caller.tx.get(Said, number)) or said.channel not in channels:
        raise not_found("message")
    return said


@handles(api.GetMessage)
def get_message(caller: Caller, wanted: api.GetMessage) -> api.MessageInThread:
    said = _find(caller, wanted.message, caller.channels)
    in_thread = col(Said.channel) == said.channel, col(Said.thread) == said.thread
    return api.MessageInThread(
        message=_shown(caller.tx, said), thread=_page(caller.tx, wanted.after, wanted.limit, *in_thread)
    )


def take_files(caller: Caller, ids: Sequence[str], command: Command | None = None) -> list[File]:
    """They are no longer the caller's."""

    def take(place: int, file_id: str) -> File:
        if not (file := caller.tx.get(File, file_id)) or file.bridge != caller.id:
            raise not_found("file, or has used it already")
        return files.hand_over(caller.tx, file, place, command)

    return [take(place, file_id) for place, file_id in enumerate(ids)]


@handles(api.Publish)
def publish(caller: Caller, wanted: api.Publish) -> api.Message:
    tx, label = caller.tx, f"{caller.name} (API)"
    caller.require(wanted.channel)
    if not (text := redact_and_say_so(wanted.text)).strip():
        raise UsageError("The message is empty.")
    outbox.refuse_if_behind(tx, wanted.channel)
    thread = (
        outbox.unopened_thread() if wanted.thread is None else _find(caller, wanted.thread, [wanted.channel]).thread
    )
    place, sent = Place(wanted.channel, thread), take_files(caller, wanted.files)
    outbox.say(tx, place, label, text, is_answer=True, opens=wanted.thread is None)
    for file in sent:
        note = NOTE if MASK.encode() in files.read(tx, file.id).data else ""
        outbox.upload(tx, place, label, notices.paragraphs(notices.code(file.name), note), FileRef(file.id, file.name))
    said = Said(
        channel=wanted.channel,
        thread=thread,
        key=f"published-{secrets.token_hex(8)}",
        speaker=Speaker.PARTICIPANT,
        name=caller.name,
        person=caller.person,
        binding_id=caller.turn.binding_id if caller.turn else None,
        text=text,
        files=[file.name for file in sent],
        created_at=tx.now,
    )
    tx.add(said)
    tx.flush()
    audit.record(tx, caller.actor, "published", wanted.channel, detail=f"for {caller.person}")
    return _shown(tx, said)


@handles(api.UploadFile)
def upload(caller: Caller, wanted: api.UploadFile) -> api.StoredFile:
    """Its data has been redacted."""
    files.check_room_for(caller.tx, caller.id)
    files.put(caller.tx, file := FileRef(secrets.token_hex(16), redact(wanted.name)), wanted.data, caller.id)
    return api.StoredFile(id=file.id, name=caller.tx.get_one(File, file.id).name)


@handles(api.GetFile)
def get_file(caller: Caller, wanted: api.GetFile) -> api.FileData:
    file = caller.tx.get(File, wanted.file)
    command = caller.tx.get(Command, file.command_id) if file and file.command_id else None
    if not (command and command.state is State.RUNNING and command.session.bridge == caller.id):
        raise not_found("file")
    caller.require(command.channel)
    return api.FileData(data=files.read(caller.tx, wanted.file).data)
