"""Fetches a command's files and thread from its platform as soon as it is stored, because files' addresses expire."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from functools import partial
from typing import NamedTuple, TypeVar

from sqlalchemy import text
from sqlmodel import select
from tenacity import AsyncRetrying, retry_if_exception_type, stop_after_attempt

from platforms.base import (
    Attachment,
    Fetches,
    Message,
    Place,
    Platform,
    PlatformError,
    RateLimited,
    Refused,
    Unreachable,
)
from relay.common import tasks
from relay.common.text import file_name
from relay.config.addresses import platform_of
from relay.hub import outbox
from relay.hub.core import files
from relay.hub.delivery.sending import wait_to_retry
from relay.hub.inbound import context
from relay.protocol.messages import MAX_FILE_BYTES
from relay.store.database import Store, Topic, Transaction
from relay.store.tables import Command, CommandContext, Content, File

T = TypeVar("T")

_AT_ONCE = 4  # Each download may hold a whole file in memory.


class _ToFetch(NamedTuple):
    command: Command
    files: list[File]
    wants_thread: bool


def expect(
    tx: Transaction, command: Command, attachments: Sequence[Attachment], *, context_text: str, wants_thread: bool
) -> None:
    """Store a new command's context, and keep it from starting until its files and its thread have been fetched."""
    fetching = wants_thread or bool(attachments)
    if fetching or context_text:
        tx.add(CommandContext(command_id=command.id, text=context_text, wants_thread=wants_thread, fetching=fetching))
    if fetching:
        files.expect(tx, command, attachments)
        tx.wake(Topic.FETCHING)


def expect_for(tx: Transaction, command: Command, message: Message) -> None:
    """Store what a newly queued command's message shows the agent, and have its files and its thread fetched."""
    replied_to = context.quoted_by(tx, command.binding, message)
    wants_thread = context.joins_thread(tx, command, message)
    expect(tx, command, message.attachments, context_text=replied_to, wants_thread=wants_thread)


def _waiting(tx: Transaction) -> list[_ToFetch]:
    waiting = []
    for command_context in tx.exec(select(CommandContext).where(text("fetching"))).all():
        command = tx.get_one(Command, command_context.command_id)
        unfetched = [file for file in files.of(tx, command) if file.source]
        waiting.append(_ToFetch(command, unfetched, command_context.wants_thread))
    return waiting


def _keep(tx: Transaction, file_id: str, data: bytes) -> None:
    if file := tx.get(File, file_id):  # Otherwise its command has been cancelled.
        file.source = ""
        tx.add(Content(file_id=file_id, data=data))


def _give_up(tx: Transaction, command_id: int, file: File, why: str) -> None:
    files.delete(tx, file.id)
    notice = f"`{file_name(file.name)}` could not be fetched, so the agent will not have it: {why}. Send it again."
    outbox.reply(tx, tx.get_one(Command, command_id), notice)


def _finish(tx: Transaction, command_id: int, thread: str, why_not: str) -> None:
    command = tx.get_one(Command, command_id)
    if command_context := tx.get(CommandContext, command_id):
        command_context.fetching = command_context.wants_thread = False
        command_context.text = thread or command_context.text
    if why_not:
        outbox.reply(tx, command, f"The thread could not be read, so the agent sees only this message: {why_not}.")
    tx.wake(Topic.QUEUE, command.session.bridge)


class Fetcher:
    def __init__(self, store: Store, platforms: Mapping[str, Platform]) -> None:
        self._store, self._platforms = store, platforms
        self._changed, self._slots = store.watch(Topic.FETCHING), asyncio.Semaphore(_AT_ONCE)

    async def run(self) -> None:
        working: dict[int, asyncio.Task[None]] = {}
        try:
            while True:
                self._changed.clear()
                # Finished tasks are dropped before the query, so that an old result starts no second fetch.
                working = {command: task for command, task in working.items() if not task.done()}
                for command, wanted, wants_thread in await self._store.run(_waiting):
                    if command.id not in working:
                        work = partial(self._fetch, command, wanted, wants_thread)
                        working[command.id] = asyncio.create_task(tasks.supervised("fetching", work))
                await self._changed.wait()
        finally:
            await tasks.cancel(working.values())

    async def _fetch(self, command: Command, wanted: list[File], wants_thread: bool) -> None:
        while wanted:  # If the task fails and is started again, it goes on with the files that are left.
            await self._fetch_file(command, wanted[0])
            del wanted[0]
        thread = why_not = ""
        if wants_thread:
            place = Place(command.channel, command.thread)
            try:
                thread = context.bounded(
                    await self._ask(command, lambda it: it.thread_before(place, command.source_key))
                )
            except PlatformError as error:
                why_not = str(error)
        await self._store.run(_finish, command.id, thread, why_not)

    async def _fetch_file(self, command: Command, file: File) -> None:
        async with self._slots:
            try:
                data = await self._ask(command, lambda it: it.fetch(Attachment(file.name, file.source), MAX_FILE_BYTES))
            except PlatformError as error:
                await self._store.run(_give_up, command.id, file, str(error))
            else:
                await self._store.run(_keep, file.id, data)

    async def _ask(self, command: Command, call: Callable[[Fetches], Awaitable[T]]) -> T:
        if not isinstance(platform := self._platforms.get(platform_of(command.channel)), Fetches):
            raise Refused("its platform is off, or cannot do that")
        passing = retry_if_exception_type((RateLimited, Unreachable))
        async for attempt in AsyncRetrying(retry=passing, wait=wait_to_retry, stop=stop_after_attempt(5), reraise=True):
            with attempt:
                return await call(platform)
        raise AssertionError("the last failure is raised")
