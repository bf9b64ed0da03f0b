"""Follow one Codex turn: its notifications, its requests and its end."""

import asyncio
import contextlib
from dataclasses import replace

from runtimes.base import AgentLost, Alive, Cause, Finished, OutputLost, Problem, Retrying, SessionInfo, Unread
from runtimes.codex import history, progress, requests
from runtimes.codex.messages import Message, ServerRequest, Signal, UnreadableEnd
from runtimes.codex.records.items import AgentText, CodexTurn, Item, TurnError, UserMessage
from runtimes.codex.records.notifications import (
    Activity,
    ItemCompleted,
    ItemStarted,
    ModelError,
    Notification,
    RequestResolved,
    TokenUsage,
    TokenUsageUpdated,
    TurnCompleted,
    TurnStarted,
)
from runtimes.codex.records.responses import TurnStartResponse
from runtimes.codex.server import AppServer
from runtimes.jsonrpc import RequestId, RpcError
from runtimes.records import Json
from runtimes.turns import Turn

_UNREADABLE = Problem(
    Cause.OTHER, "Codex sent output that was malformed or too large to read. Ask again, for a shorter result."
)


class Run:
    """One turn as Codex counts them. A turn from chat has several if it goes through a plan."""

    def __init__(self, server: AppServer, info: SessionInfo, turn: Turn) -> None:
        # Notifications can overtake the response that names their turn, so they wait here.
        self.inbox = asyncio.Queue[Message]()
        self.stopping = False
        self.open_items: dict[str, Item] = {}  # started, and not yet completed
        self.plan = ""
        self._server = server
        self._info = info
        self._turn = turn
        self.id: str | None = None
        self._started = asyncio.Event()
        self._had_unreadable_output = False
        self._is_over = False
        self._texts: dict[str, Item] = {}
        self.unread: list[str] = []  # what people have added, and Codex has not read yet
        self._last_usage: dict[str, TokenUsage] = {}  # by thread id
        self._asking: dict[RequestId, asyncio.Task[None]] = {}

    async def follow(self, method: str, **params: object) -> Finished:
        """Start the turn with this call, and return its result."""
        interrupted = asyncio.create_task(self._turn.interrupt.wait())
        interrupted.add_done_callback(lambda _: self.inbox.put_nowait(Signal.INTERRUPT))
        try:
            try:
                await self._start(method, params)
            except RpcError as error:
                return Finished("failed", problem=history.problem_of(TurnError(message=str(error))))
            return await self.wait_for_end()
        finally:
            self._is_over = True
            self._started.set()
            for task in (interrupted, *self._asking.values()):
                task.cancel()
            while not self.inbox.empty():
                message = self.inbox.get_nowait()
                if isinstance(message, ServerRequest):
                    self._abandon(message)

    async def _start(self, method: str, params: Json) -> None:
        response = await self._server.fetch(method, TurnStartResponse, threadId=self._info.reference, **params)
        self.id = response.turn.id if response.turn else None

    def _abandon(self, request: ServerRequest) -> None:
        """Refuse a request that nobody will answer."""
        request.respond(request.refusal)

    async def steer_for_a_person(self, text: str) -> bool:
        """Steer the turn, and report the text as unread if the turn ends first.

        Codex holds the text until its next call of the model, and drops it if there is none.
        """
        self.unread.append(text)  # before the call, because the text's item can overtake the response
        is_accepted = await self.steer(text)
        if not is_accepted and text in self.unread:
            self.unread.remove(text)
        return is_accepted

    async def steer(self, text: str) -> bool:
        """Add text to the turn. Return whether Codex accepted it."""
        await self._started.wait()
        with contextlib.suppress(RpcError):
            if not (self._is_over or self.stopping):
                parts = [{"type": "text", "text": text}]
                await self._server.call(
                    "turn/steer", threadId=self._info.reference, expectedTurnId=self.id, input=parts
                )
                return True
        return False

    async def wait_for_end(self) -> Finished:
        has_sent_interrupt = False
        while (message := await self.inbox.get()) is not Signal.DISCONNECTED:
            if result := self._handle(message):
                return result
            # Codex rejects an interrupt before the turn's start, and never answers a second one.
            if self.stopping and self._started.is_set() and not has_sent_interrupt:
                has_sent_interrupt = True
                self._server.rpc.send("turn/interrupt", {"threadId": self._info.reference, "turnId": self.id})
        raise self._server.rpc.loss()

    def _handle(self, message: Message) -> Finished | None:
        """Act on one message. Return the result if it ends the turn."""
        match message:
            case Notification():
                return self._handle_notification(message)
            case ServerRequest():
                if message.turn_id == self.id:
                    self._started.set()
                self._asking[message.id] = asyncio.create_task(self._answer(message, dict(self.open_items)))
            case UnreadableEnd() if message.thread_id == self._info.reference:
                raise message.error  # the bridge then reads the result from the history
            case Signal.INTERRUPT:
                self.stopping = True
            case Signal.UNREADABLE:
                self.stopping = self._had_unreadable_output = True
            case Signal.OUTPUT_LOST:
                self._turn.emit(OutputLost())
        return None

    def _handle_notification(self, notification: Notification) -> Finished | None:
        if isinstance(notification, TurnStarted) and notification.thread_id == self._info.reference:
            self.id = self.id or notification.turn.id
        is_own_turn = self.id is not None and notification.about_turn == self.id
        match notification:
            case ItemStarted():
                self.open_items[notification.item.id] = notification.item
            case ItemCompleted():
                self._complete_item(notification.item, is_own_turn=is_own_turn)
            case TurnCompleted() if is_own_turn:
                return self._result(notification.turn)
            case RequestResolved() if notification.request_id in self._asking:
                self._asking.pop(notification.request_id).cancel()
            case ModelError(will_retry=True):
                self._turn.emit(Retrying(history.problem_of(notification.error)))
            case TokenUsageUpdated():
                self._count_tokens(notification, is_own_turn=is_own_turn)
        if is_own_turn:
            self._started.set()
        if isinstance(notification, Activity):  # retrying an unreachable model is no sign of life
            self._turn.emit(Alive())
            if event := progress.event_of(notification, is_own_turn=is_own_turn):
                self._turn.emit(event)
        return None

    def _complete_item(self, item: Item, *, is_own_turn: bool) -> None:
        self.open_items.pop(item.id, None)
        if isinstance(item, UserMessage) and item.text in self.unread:
            self.unread.remove(item.text)
        elif isinstance(item, AgentText) and is_own_turn:
            self._texts[item.id] = item

    def _count_tokens(self, update: TokenUsageUpdated, *, is_own_turn: bool) -> None:
        """Report new figures. Codex repeats its last ones at a resume, and whenever the quota changes."""
        is_sub_agent = update.thread_id != self._info.reference
        if (is_own_turn or is_sub_agent) and update.token_usage != self._last_usage.get(update.thread_id):
            usage = progress.usage_of(update.token_usage, self._server.quota)
            self._turn.emit(usage if is_own_turn else replace(usage, context_used=None, context_size=None))
        self._last_usage[update.thread_id] = update.token_usage

    def _result(self, turn: CodexTurn) -> Finished:
        for text in self.unread:
            self._turn.emit(Unread(text))
        if self._had_unreadable_output:
            return Finished("failed", problem=_UNREADABLE)
        items = (self._texts | {item.id: item for item in turn.items}).values()
        self.plan = "\n\n".join(item.text for item in items if isinstance(item, AgentText) and item.type == "plan")
        return history.result_of(turn, items)

    async def _answer(self, request: ServerRequest, items: dict[str, Item]) -> None:
        try:
            result, answer = await requests.ask(self._turn, request, items, self._info.directory)
            if reason := self._turn.reason(answer):
                await self.steer(reason)
        except (AgentLost, asyncio.CancelledError):
            self._abandon(request)
        else:
            request.respond(result)
