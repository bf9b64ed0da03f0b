"""Fetches a command's files and thread from its platform as soon as it is stored, because files' addresses expire."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable, Mapping, Sequence
from functools import partial
from typing import Any, TypeVar

import structlog
from sqlalchemy import text
from sqlmodel import select
from tenacity import AsyncRetrying, retry_if_exception_type, stop_after_attempt

from platforms.base import (
    Attachment,
    Excerpt,
    Fetches,
    Message,
    Place,
    Platform,
    PlatformError,
    QuotesMessages,
    RateLimited,
    ReadsHistory,
    Refused,
    Unreachable,
)
from relay.common import tasks
from relay.common.text import storable
from relay.config.addresses import platform_of
from relay.hub.core import files
from relay.hub.delivery.sending import wait_to_retry
from relay.hub.inbound import context, omissions, resending
from relay.hub.inbound.voice import hearing, notes
from relay.protocol.messages import MAX_FILE_BYTES
from relay.speech.transcriber import Transcriber
from relay.store.backend import StoreUnavailable
from relay.store.database import Store, Topic, Transaction
from relay.store.tables import Command, CommandContext, Content, File, Origin, State

T = TypeVar("T")

log = structlog.get_logger()

_AT_ONCE = 4  # Each download may hold a whole file in memory.


def expect_for(tx: Transaction, command: Command, message: Message) -> None:
    """Store what a newly queued command's message shows the agent, and have its files and its thread fetched."""
    subject = context.replied_to(tx, command, message)
    wants_thread = bool(message.thread and message.mentions_bot) and context.is_new_to_thread(tx, command)
    has_files = message.files or message.attachments or message.quoted_attachments
    refused_id = resending.refused_before(tx, command)
    if not (subject or refused_id or wants_thread or has_files or message.left_out):
        return
    shown = tx.get(CommandContext, command.id) or CommandContext(command_id=command.id)
    tx.add(shown)
    _add_own_files(tx, command, shown, message)
    omissions.add_left_out(shown, message.left_out)
    context.add_forwarded(tx, command, shown, message)
    if subject:
        context.add_subject(tx, command, shown, subject)
    if refused_id:
        shown.subject_id, shown.wants_subject = refused_id, True
    if refused_id or wants_thread or message.attachments or files.context_of(tx, command):
        shown.wants_thread, shown.fetching = wants_thread, True
        tx.wake(Topic.FETCHING)
    else:
        omissions.tell(tx, command, shown)


def expect_about(tx: Transaction, command: Command, message_id: str) -> None:
    """Have the message fetched that a shortcut was used on. The person chose it, so `context off` does not apply."""
    wants_thread = message_id != command.thread and context.is_new_to_thread(tx, command)
    tx.add(
        CommandContext(
            command_id=command.id, subject_id=message_id, wants_subject=True, wants_thread=wants_thread, fetching=True
        )
    )
    tx.wake(Topic.FETCHING)


def _add_own_files(tx: Transaction, command: Command, shown: CommandContext, message: Message) -> None:
    files.expect(tx, command, message.attachments)
    notes.expect(tx, command, message)
    others = [each for each in message.attachments if not each.is_voice]
    clips = [each for each in others if each.transcript]
    shown.transcripts = [*shown.transcripts, *([each.name, storable(context.transcript_of(each))] for each in clips)]
    omissions.add_clips(shown, others)
    for name in Counter(message.files) - Counter(each.name for each in message.attachments):
        if not any(name in what for what in message.left_out):
            omissions.add(shown, f"{omissions.named(name)} is not a file that the bot can download.")


def _waiting(tx: Transaction) -> list[tuple[Command, CommandContext]]:
    fetching = tx.exec(select(CommandContext).where(text("fetching"))).all()
    return [(tx.get_one(Command, each.command_id), each) for each in fetching]


def _keep_messages(
    tx: Transaction, command_id: int, subject: Excerpt | Message | None, thread: Sequence[Excerpt], failures: list[str]
) -> None:
    command, shown = tx.get_one(Command, command_id), tx.get(CommandContext, command_id)
    if not shown or not (shown.wants_subject or shown.wants_thread) or command.state is State.CANCELLED:
        return
    shown.wants_subject = shown.wants_thread = False
    for failure in failures:
        omissions.add(shown, failure)
    if isinstance(subject, Message):
        context.add_refused(tx, command, shown, subject)
        thread = [each for each in thread if not (subject.replies_to and subject.replies_to.id == each.id)]
    elif subject:
        context.add_subject(tx, command, shown, subject)
    context.add_thread(tx, command, shown, thread)


def _keep_file(tx: Transaction, file_id: str, data: bytes) -> None:
    if file := tx.get(File, file_id):  # Otherwise its command has been cancelled.
        file.source = ""
        tx.add(Content(file_id=file_id, data=data))


def _give_up(tx: Transaction, command_id: int, file: File, error: PlatformError) -> None:
    files.delete(tx, file.id)
    if shown := tx.get(CommandContext, command_id):
        omissions.add(shown, omissions.failed(f"{omissions.named(file.name)} could not be fetched", error))


def _next_file(tx: Transaction, command_id: int) -> File | None:
    """Return a file that is still to be fetched."""
    return next((file for file in files.of(tx, tx.get_one(Command, command_id)) if file.source), None)


def _finish(tx: Transaction, command_id: int) -> None:
    """Say what is missing, and let the command start."""
    command = tx.get_one(Command, command_id)
    if shown := tx.get(CommandContext, command_id):
        shown.fetching = False
        if command.state is not State.CANCELLED:
            omissions.tell(tx, command, shown)
    tx.wake(Topic.QUEUE, command.session.bridge)


class Fetcher:
    def __init__(self, store: Store, platforms: Mapping[str, Platform], transcriber: Transcriber) -> None:
        self._store, self._platforms, self._transcriber = store, platforms, transcriber
        self._changed, self._slots = store.watch(Topic.FETCHING), asyncio.Semaphore(_AT_ONCE)

    async def run(self) -> None:
        working: dict[int, asyncio.Task[None]] = {}
        try:
            while True:
                self._changed.clear()
                # Finished tasks are dropped before the query, so that an old result starts no second fetch.
                working = {command: task for command, task in working.items() if not task.done()}
                for command, shown in await self._store.run(_waiting):
                    if command.id not in working:
                        work = partial(self._fetch, command, shown)
                        working[command.id] = asyncio.create_task(tasks.supervised("fetching", work))
                await self._changed.wait()
        finally:
            await tasks.cancel(working.values())
            await self._transcriber.close()

    async def _fetch(self, command: Command, shown: CommandContext) -> None:
        if shown.wants_subject or shown.wants_thread:
            await self._fetch_messages(command, shown)
        while file := await self._store.run(_next_file, command.id):
            await self._fetch_file(command, file)
        await hearing.hear_all(self._store, self._transcriber, command.id)
        await self._store.run(_finish, command.id)

    async def _fetch_messages(self, command: Command, shown: CommandContext) -> None:
        place = Place(command.channel, command.thread)
        subject, thread, failures = None, [], []
        if shown.wants_subject and shown.subject_id:
            try:
                subject = await self._fetch_subject(command, shown.subject_id)
            except PlatformError as error:
                is_resent = command.origin is Origin.MESSAGE
                what = (
                    "What came with the message that did not run" if is_resent else "The message that was asked about"
                )
                failures.append(omissions.failed(f"{what} could not be read", error))
        if shown.wants_thread:
            end = command.source_key if command.origin is Origin.MESSAGE else shown.subject_id
            try:
                thread = await self._ask(command, Fetches, lambda it: it.thread_before(place, end))
            except PlatformError as error:
                failures.append(omissions.failed("The thread could not be read", error))
        await self._store.run(_keep_messages, command.id, subject, thread, failures)

    async def _fetch_subject(self, command: Command, message_id: str) -> Excerpt | Message:
        """Read the message that the command is about. A refused one is read whole, with what it replied to."""
        place = Place(command.channel, command.thread)
        if not await self._store.run(resending.was_refused, command.channel, message_id):
            excerpt: Excerpt = await self._ask(command, QuotesMessages, lambda it: it.excerpt(place, message_id))
            return excerpt
        wanted = {message_id: None if message_id == command.thread else command.thread}
        found: dict[str, Message] = await self._ask(command, ReadsHistory, lambda it: it.reread(place.channel, wanted))
        if message_id not in found:
            raise Refused("it was deleted")
        return found[message_id]

    async def _fetch_file(self, command: Command, file: File) -> None:
        attachment = Attachment(file.name, file.source)
        async with self._slots:
            try:
                data = await self._ask(command, Fetches, lambda it: it.fetch(attachment, MAX_FILE_BYTES))
            except PlatformError as error:
                await self._store.run(_give_up, command.id, file, error)
            else:
                await self._store.run(_keep_file, file.id, data)

    async def _ask(self, command: Command, capability: type, call: Callable[[Any], Awaitable[T]]) -> T:
        """Call the command's platform, with retries. Raise `PlatformError` if that gets no result."""
        if not isinstance(platform := self._platforms.get(platform_of(command.channel)), capability):
            raise Refused("its platform is off, or cannot do that")
        passing = retry_if_exception_type((RateLimited, Unreachable))
        retrying = AsyncRetrying(retry=passing, wait=wait_to_retry, stop=stop_after_attempt(5), reraise=True)
        try:
            async for attempt in retrying:
                with attempt:
                    return await call(platform)
        except (PlatformError, StoreUnavailable):
            raise
        except Exception as error:  # A fault in an adapter must not hold up the agent's queue for ever.
            log.exception("a platform failed at fetching something", command=command.id)
            raise Refused("the relay failed at it, and its log says why") from error
        raise AssertionError("the last failure is raised")
