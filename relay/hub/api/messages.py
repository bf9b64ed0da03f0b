"""Handles the operations on channels, messages and files."""

import secrets
from collections.abc import Sequence

from sqlalchemy import ColumnElement
from sqlmodel import col, func, select

from platforms.base import Place
from relay.api import messages as api
from relay.common.redact import MASK, NOTE, redact, redact_and_say_so
from relay.config.addresses import platform_of
from relay.errors import CallRefused, UsageError
from relay.hub import outbox
from relay.hub.api.callers import Caller, not_found
from relay.hub.api.handling import handles, take_page
from relay.hub.bindings import bindings
from relay.hub.core import audit, files, notices, private_threads
from relay.protocol.messages import FileRef
from relay.store.database import Transaction
from relay.store.tables import Binding, Channel, Command, File, Said, Speaker, State


@handles(api.ListChannels)
def list_channels(caller: Caller, _: api.ListChannels) -> api.Channels:
    def describe(channel: str) -> api.Channel:
        agents = [each.name for each in bindings.attached_in(caller.tx, channel)]
        return api.Channel(id=channel, name=caller.tx.get_one(Channel, channel).name, agents=agents)

    return api.Channels(channels=[describe(channel) for channel in caller.channels])


_NOBODY_TO_PING = "This token's person is not on the channel's platform. To ping, make a token with `--person`."


def _describe(tx: Transaction, said: Said) -> api.Message:
    first = tx.exec(select(func.min(Said.id)).where(Said.channel == said.channel, Said.thread == said.thread)).one()
    return api.Message(
        id=said.id,
        channel=said.channel,
        thread=first,
        speaker=said.speaker.value,
        name=said.name,
        person=said.person,
        owner=tx.get_one(Binding, said.binding_id).owner if said.binding_id else "",
        text=redact(said.text),
        files=said.files,
        created_at=said.created_at,
    )


def _page_of_messages(
    tx: Transaction, after: int, limit: int, *where: ColumnElement[bool], latest: bool = False
) -> api.Messages:
    """Return the first page of the matching messages after a cursor, or with `latest` the last. Oldest come first."""
    query = select(Said).where(Said.id > after, *where).order_by(col(Said.id).desc() if latest else col(Said.id))
    found, more = take_page(tx.exec(query.limit(limit + 1)).all(), limit, lambda said: said.text)
    messages = [_describe(tx, said) for said in sorted(found, key=lambda said: said.id)]
    return api.Messages(messages=messages, cursor=messages[-1].id if messages else after, more=more and not latest)


@handles(api.ListMessages)
def list_messages(caller: Caller, request: api.ListMessages) -> api.Messages:
    caller.require_channel(request.channel)
    hidden = private_threads.hidden_from(caller.person, request.channel)
    readable = col(Said.channel) == request.channel, col(Said.thread).not_in(hidden)
    return _page_of_messages(caller.tx, request.after, request.limit, *readable, latest=request.latest)


def _find_message(caller: Caller, message_id: int, channels: Sequence[str]) -> Said:
    said = caller.tx.get(Said, message_id)
    if not said or said.channel not in channels:
        raise not_found("message")
    if private_threads.is_hidden_from(caller.tx, caller.person, said.channel, said.thread):
        raise not_found("message")
    return said


@handles(api.GetMessage)
def get_message(caller: Caller, request: api.GetMessage) -> api.MessageInThread:
    said = _find_message(caller, request.message, caller.channels)
    in_thread = col(Said.channel) == said.channel, col(Said.thread) == said.thread
    thread = _page_of_messages(caller.tx, request.after, request.limit, *in_thread)
    return api.MessageInThread(message=_describe(caller.tx, said), thread=thread)


def take_files(caller: Caller, ids: Sequence[str], command: Command | None = None) -> list[File]:
    """Hand the caller's uploads over to a command or a post. The caller cannot use them again."""
    taken = []
    for position, file_id in enumerate(ids):
        file = caller.tx.get(File, file_id)
        if not file or file.bridge != caller.id:
            raise not_found("file, or has used it already")
        taken.append(files.hand_over(caller.tx, file, position, command))
    return taken


@handles(api.Publish)
def publish(caller: Caller, request: api.Publish) -> api.Message:
    """Queue a post and its files under the caller's name, and add it to the channel's transcript."""
    tx = caller.tx
    label = caller.name if caller.turn else f"{caller.name} (API)"  # A token could be named after an agent.
    caller.require_channel(request.channel)
    text = redact_and_say_so(request.text)
    if not text.strip():
        raise UsageError("The message is empty.")
    outbox.refuse_if_behind(tx, request.channel)
    if request.thread is None:
        thread = outbox.unopened_thread()
    else:
        thread = _find_message(caller, request.thread, [request.channel]).thread
    place = Place(request.channel, thread)
    attached = take_files(caller, request.files)
    if request.ping and platform_of(caller.person) != platform_of(request.channel):
        raise CallRefused("refused", _NOBODY_TO_PING)
    ping = caller.person if request.ping else None
    outbox.say(tx, place, label, text, is_answer=True, opens=request.thread is None, ping=ping)
    for file in attached:
        note = NOTE if MASK.encode() in files.read(tx, file.id).data else ""
        outbox.upload(tx, place, label, notices.paragraphs(notices.code(file.name), note), FileRef(file.id, file.name))
    said = Said(
        channel=request.channel,
        thread=thread,
        key=f"published-{secrets.token_hex(8)}",
        speaker=Speaker.AGENT if caller.turn else Speaker.PARTICIPANT,
        name=caller.name,
        person=caller.person,
        binding_id=caller.turn.binding_id if caller.turn else None,
        text=text,
        files=[file.name for file in attached],
        created_at=tx.now,
    )
    tx.add(said)
    tx.flush()
    audit.record(tx, caller.actor, "published", request.channel, detail=caller.on_behalf)
    return _describe(tx, said)


@handles(api.UploadFile)
def upload(caller: Caller, request: api.UploadFile) -> api.StoredFile:
    """Store a file for the caller. The gateway has already masked the secrets in its data."""
    files.check_room_for(caller.tx, caller.id)
    file = FileRef(secrets.token_hex(16), redact(request.name))
    files.put(caller.tx, file, request.data, caller.id)
    return api.StoredFile(id=file.id, name=caller.tx.get_one(File, file.id).name)


@handles(api.GetFile)
def get_file(caller: Caller, request: api.GetFile) -> api.FileData:
    """Return a file of a command that the caller is running as an external worker."""
    file = caller.tx.get(File, request.file)
    command = caller.tx.get(Command, file.command_id) if file and file.command_id else None
    if not (command and command.state is State.RUNNING and command.session.bridge == caller.id):
        raise not_found("file")
    caller.require_channel(command.channel)
    return api.FileData(data=files.read(caller.tx, request.file).data)
