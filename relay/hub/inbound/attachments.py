"""Getting a command's files and thread from its platform, as soon as it is stored: their addresses expire."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from typing import TypeVar

from sqlalchemy import text
from sqlmodel import select
from tenacity import AsyncRetrying, retry_if_exception_type, stop_after_attempt

from platforms.base import Attachment, Fetches, Place, Platform, PlatformError, RateLimited, Refused, Unreachable
from relay.common import tasks
from relay.common.text import file_name
from relay.config.addresses import platform_of
from relay.hub import outbox
from relay.hub.core import files
from relay.hub.delivery.sending import wait_to_retry
from relay.hub.inbound import context
from relay.protocol.messages import MAX_FILE_BYTES
from relay.store.database import Store, Topic, Transaction
from relay.store.tables import Command, Content, File

T = TypeVar("T")

_AT_ONCE = 4  # each may hold a whole file in memory


def _waiting(tx: Transaction) -> list[tuple[Command, list[File]]]:
    commands = tx.exec(select(Command).where(text("fetching"))).all()
    return [(command, [file for file in files.of(tx, command) if file.source]) for command in commands]


def _keep(tx: Transaction, file_id: str, data: bytes) -> None:
    if file := tx.get(File, file_id):  # else its command has been cancelled
        file.source = ""
        tx.add(Content(file_id=file_id, data=data))


def _give_up(tx: Transaction, command_id: int, file: File, why: str) -> None:
    files.delete(tx, file.id)
    notice = f"`{file_name(file.name)}` could not be fetched, so the agent will not have it: {why}. Send it again."
    outbox.reply(tx, tx.get_one(Command, command_id), notice)


def _finish(tx: Transaction, command_id: int, thread: str, why_not: str) -> None:
    command = tx.get_one(Command, command_id)
    command.fetching = command.wants_thread = False
    command.context = thread or command.context
    if why_not:
        outbox.reply(tx, command, f"The thread could not be read, so the agent sees only this message: {why_not}.")
    tx.wake(Topic.QUEUE)


class Fetcher:
    def __init__(self, store: Store, platforms: Mapping[str, Platform]) -> None:
        self._store, self._platforms = store, platforms
        self._changed, self._slots = store.watch(Topic.FETCHING), asyncio.Semaphore(_AT_ONCE)

    async def run(self) -> None:
        working: dict[int, asyncio.Task[None]] = {}
        try:
            while True:
                self._changed.clear()
                # Dropped before the look, so that no command is taken up again from an outdated one.
                working = {command: task for command, task in working.items() if not task.done()}
                for command, wanted in await self._store.run(_waiting):
                    if command.id not in working:
                        work = partial(self._fetch, command, wanted)
                        working[command.id] = asyncio.create_task(tasks.supervised("fetching", work))
                await self._changed.wait()
        finally:
            await tasks.cancel(working.values())

    async def _fetch(self, command: Command, wanted: list[File]) -> None:
        while wanted:
            await self._fetch_file(command, wanted[0])
            del wanted[0]
        thread = why_not = ""
        if command.wants_thread:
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
