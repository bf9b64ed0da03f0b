"""One session in a terminal whose plugin is connected: its latest report, and the orders that wait for it."""

import asyncio
from collections import deque
from collections.abc import Callable

from runtimes.base import AgentLost, OpenTerminal, Terminal
from runtimes.plugins.messages import Order, Progress, PromptOrder, QueryOrder, Reply, Report
from runtimes.records import Json

_MOST_UNHEARD = 5000
_QUERY_SECONDS = 30


class ConnectedTerminal:
    """A terminal's session, for as long as one instance of the plugin keeps polling for it."""

    def __init__(self, reference: str, pid: int, identity: str, report: Report) -> None:
        self.reference = reference
        self.pid = pid
        self.identity = identity
        self.report = report
        self.is_gone = False
        self.has_just_ended_a_chat_turn = False
        self.on_progress: Callable[[Progress], None] | None = None
        self.follower: asyncio.Task[None] | None = None  # asks the requests of the latest chat turn
        self.unheard = deque(report.progress, _MOST_UNHEARD)  # it came before any turn listened, as after a restart
        self._last_progress = max((item.number for item in report.progress), default=0)
        self._orders: dict[str, Order] = {}  # an order stays here until the plugin says that it has arrived
        self._handed_out: set[str] = set()
        self._replies: dict[str, Reply | None] = {}  # by the id of each query that is being waited for
        self._changed = asyncio.Event()

    def as_open_terminal(self) -> OpenTerminal:
        state = self.report.state
        return OpenTerminal(
            self.reference, self.report.directory, "idle" if state == "closed" else state, self.report.typed_at
        )

    def as_terminal(self) -> Terminal:
        return Terminal(self.identity, self.as_open_terminal().state)

    def update(self, report: Report) -> None:
        """Take in a report. One that a later report has overtaken changes nothing."""
        for order in report.received:
            self._orders.pop(order, None)
            self._handed_out.discard(order)
        for item in report.progress:
            if item.number > self._last_progress:
                self._last_progress = item.number
                if self.on_progress:
                    self.on_progress(item)
                else:
                    self.unheard.append(item)
        for reply in report.replies:
            if reply.order in self._replies:
                self._replies[reply.order] = reply
        if report.number > self.report.number:
            self.report = report
        self.wake()

    def close(self) -> None:
        self.is_gone = True
        if self.follower:
            self.follower.cancel()
        self.wake()

    def send(self, order: Order) -> None:
        self._orders[order.id] = order
        self.wake()

    async def query(self, data: Json) -> object:
        """Have the plugin read something, and return it unparsed. Raise `AgentLost` if that fails."""
        order = QueryOrder(data=data)
        self._replies[order.id] = None
        self.send(order)
        try:
            async with asyncio.timeout(_QUERY_SECONDS):
                await self.until(lambda: self._replies[order.id])
        except TimeoutError:
            raise AgentLost("its terminal's plugin gave no answer") from None
        finally:
            reply = self._replies.pop(order.id)
            self.withdraw(order)
        assert reply
        if reply.error:
            raise AgentLost(f"its terminal's plugin could not read the session ({reply.error[:200]})")
        return reply.data

    def withdraw(self, order: Order) -> bool:
        """Take back an order. Return False if the plugin may have it already."""
        return order.id not in self._handed_out and self._orders.pop(order.id, None) is not None

    @property
    def orders(self) -> list[Order]:
        """The orders that are not known to have arrived, oldest first."""
        return list(self._orders.values())

    @property
    def has_prompt_on_its_way(self) -> bool:
        return any(isinstance(order, PromptOrder) for order in self._orders.values())

    def hand_out(self) -> list[Order]:
        """Return the orders for the answer to a poll. They can no longer be withdrawn."""
        self._handed_out.update(self._orders)
        return self.orders

    def wake(self) -> None:
        """Make every call of `until` check its condition again."""
        self._changed.set()
        self._changed = asyncio.Event()

    async def until(self, condition: Callable[[], object]) -> None:
        """Wait until the condition is true. Raise `AgentLost` if the terminal goes first."""
        while not condition():
            if self.is_gone:
                raise AgentLost("the terminal was closed, or its plugin stopped answering")
            await self._changed.wait()
