"""Follow a turn in the user's daemon.

The prompt goes through Codex's queue, because `turn/start` would steer a turn that a terminal has just started.
"""

import asyncio

from runtimes.base import MARK_START, AgentLost, Finished, Noted, SessionInfo
from runtimes.codex import history, progress
from runtimes.codex.messages import Message, ServerRequest, Signal, UnreadableEnd
from runtimes.codex.records.items import Item, UserMessage
from runtimes.codex.records.notifications import ItemStarted, Notification, TurnCompleted, TurnStarted
from runtimes.codex.records.responses import Queue, QueueDeleted
from runtimes.codex.run import Run
from runtimes.codex.server import AppServer
from runtimes.jsonrpc import RpcError
from runtimes.records import Json, Malformed
from runtimes.turns import Turn

REJOIN = "relay/rejoin"  # in place of a method: follow a turn that was started earlier
_CHECK_SECONDS = 1
_MAX_IDLE_CHECKS = 5
_JOINED = Noted("Something that was typed at the terminal has joined this turn, so the answer may be to both.")


async def find_in_queue(server: AppServer, thread: str, tag: str) -> str | None:
    """Return the id of the queued prompt with this tag, if there is one."""
    queue = await server.fetch("thread/queue/list", Queue, threadId=thread, limit=100)
    return next((prompt.id for prompt in queue.data if prompt.client_user_message_id == tag), None)


class QueuedRun(Run):
    """A run that shares its session with a terminal, and so must pick out the messages of its own turn."""

    def __init__(self, server: AppServer, info: SessionInfo, turn: Turn) -> None:
        super().__init__(server, info, turn)
        self._is_compaction = False
        self._is_overtaken = False  # the terminal has gone on since the turn ended
        self.sub_agents: dict[str, str] = {}  # turn id -> thread id

    async def follow(self, method: str, **params: object) -> Finished:
        starting = asyncio.create_task(self._make_sure_it_starts())
        try:
            result = await super().follow(method, **params)
            self.plan = "" if self._is_overtaken else self.plan
            return result
        finally:
            starting.cancel()

    async def _start(self, method: str, params: Json) -> None:
        thread = self._info.reference
        if method == REJOIN:
            for request in params["requests"]:
                self.inbox.put_nowait(request)
            await self._rejoin()
            self.open_items |= params["changes"]
        elif method == "turn/start":
            prompt = {name: params.pop(name) for name in ("input", "clientUserMessageId")}
            if settings := {name: value for name, value in params.items() if value}:
                await self._server.call("thread/settings/update", threadId=thread, **settings)
            await self._server.call("thread/queue/add", threadId=thread, **prompt)
        else:
            self._is_compaction = True
            await super()._start(method, params)

    async def _rejoin(self) -> None:
        thread, tag = self._info.reference, self._turn.tag
        if await find_in_queue(self._server, thread, tag):
            return
        if match := await history.find(self._server, thread, tag):
            turn, is_newest = match
            for event in progress.steps_in(turn.items):
                self._turn.emit(event)
            self._is_overtaken = not is_newest
            self.id = turn.id
            self.open_items = {item.id: item for item in turn.items if item.status == "inProgress"}
            self._started.set()
            if turn.status != "inProgress":
                self.inbox.put_nowait(TurnCompleted(thread_id=thread, turn=turn))

    async def _make_sure_it_starts(self) -> None:
        """Start the prompt if Esc in the terminal has stalled the queue. Give up if a person has removed it."""
        idle_checks = 0
        while True:
            await asyncio.sleep(_CHECK_SECONDS)
            if self.id:
                return
            try:
                thread = await self._server.read_thread(self._info.reference)
                idle_checks = 0 if thread.status.type == "active" else idle_checks + 1
                was_removed = await self._start_or_remove(remove=self.stopping or idle_checks >= _MAX_IDLE_CHECKS)
            except RpcError:
                continue
            except Malformed as error:
                self.inbox.put_nowait(UnreadableEnd(self._info.reference, error))
                return
            except AgentLost:
                return
            if was_removed or idle_checks > _MAX_IDLE_CHECKS:
                self.inbox.put_nowait(Signal.NEVER_STARTED)
                return

    async def _start_or_remove(self, *, remove: bool) -> bool:
        """Start the queued prompt, or take it out of the queue. Return whether it was taken out."""
        thread = self._info.reference
        queued = await find_in_queue(self._server, thread, self._turn.tag)
        if not queued:
            return False
        if not remove:
            await self._server.call("thread/queue/start", threadId=thread, queuedSubmissionId=queued)
            return False
        response = await self._server.fetch(
            "thread/queue/delete", QueueDeleted, threadId=thread, queuedSubmissionId=queued
        )
        return response.deleted

    def _handle(self, message: Message) -> Finished | None:
        if message is Signal.NEVER_STARTED and not self.id:
            if self._had_unreadable_output:  # the unreadable message may have been the turn's start
                raise AgentLost("its output could not be read")
            return Finished("interrupted")
        if isinstance(message, Notification):
            self._note_own_turns(message)
        if not self._concerns_this_run(message):
            return None
        if isinstance(message, ItemStarted) and message.turn_id == self.id and _is_from_terminal(message.item):
            self._turn.emit(_JOINED)
        return super()._handle(message)

    def _note_own_turns(self, notification: Notification) -> None:
        """Learn the id of this run's turn from its first item, and the ids of its sub-agents' turns."""
        if isinstance(notification, ItemStarted) and not self.id and self._is_first_item(notification.item):
            self.id = notification.turn_id
        elif isinstance(notification, TurnStarted) and self.id:
            turn = notification.turn
            if turn.root_turn_id == self.id and turn.id != self.id:
                self.sub_agents[turn.id] = notification.thread_id

    def _is_first_item(self, item: Item) -> bool:
        if self._is_compaction:
            return item.type == "contextCompaction"
        return isinstance(item, UserMessage) and item.client_id == self._turn.tag

    def _concerns_this_run(self, message: Message) -> bool:
        if isinstance(message, Notification) and message.about_turn:
            return self._is_own_turn(message.about_turn)
        if isinstance(message, ServerRequest) and message.turn_id:
            return self._is_own_turn(message.turn_id)
        if isinstance(message, ServerRequest):
            return self.id is not None and message.thread_id == self._info.reference
        return True

    def _is_own_turn(self, turn_id: str) -> bool:
        return turn_id == self.id or turn_id in self.sub_agents

    def _abandon(self, request: ServerRequest) -> None:
        """Leave the request open. The terminal can still answer it, and so can the relay after a restart."""


def _is_from_terminal(item: Item) -> bool:
    return isinstance(item, UserMessage) and MARK_START not in item.text
