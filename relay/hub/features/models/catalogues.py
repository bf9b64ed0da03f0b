"""Remembers each session's list of models for a short time, so that names can be completed while a person types."""

import asyncio
import time
from dataclasses import dataclass

from relay.common import tasks
from relay.hub.core import threads
from relay.hub.features.models.controls import SESSIONS_OWN
from relay.hub.queue import bridge_calls, presence
from relay.protocol.tasks import ListModels
from relay.store.backend import StoreUnavailable
from relay.store.database import Store, Transaction
from relay.store.tables import EXTERNAL, Binding, PendingCall, Session
from runtimes.base import Catalogue

_KEEP_SECONDS = 120
_KEEP_FAILURE_SECONDS = 10
_GIVE_UP_SECONDS = 30
_POLL_SECONDS = 0.1


@dataclass(frozen=True, slots=True)
class Source:
    """The session whose list is wanted."""

    binding_id: int
    session_id: int
    chosen_model: str  # This was chosen in chat. Each model has its own efforts.


def source_for(tx: Transaction, binding: Binding, thread: str | None) -> Source | None:
    """Return the session that a control in this thread would ask, or None if it cannot be asked now."""
    own_thread = threads.with_own_session(tx, binding, thread)
    session = tx.get_one(Session, (own_thread or binding).session_id)
    if session.runtime == EXTERNAL or presence.absent(tx, session):
        return None
    return Source(binding.id, session.id, (own_thread or binding).model or binding.model)


def _ask(tx: Transaction, source: Source) -> int:
    """Store a bridge call that has no channel, so that its result is kept for collection and is not posted."""
    bridge = tx.get_one(Session, source.session_id).bridge
    call = tx.get_one(PendingCall, bridge_calls.add_for_cli(tx, bridge, ListModels("model")))
    call.binding_id, call.session_id = source.binding_id, source.session_id
    return call.id


def _withdraw(tx: Transaction, call_id: int) -> None:
    if call := tx.get(PendingCall, call_id):
        tx.delete(call)


class Catalogues:
    """Asks the bridges for their lists. A look-up goes on after its caller has given up, and serves the next one."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._look_ups: dict[int, asyncio.Task[Catalogue | None]] = {}  # By session.
        self._expires_at: dict[int, float] = {}  # This has only the look-ups that have ended.

    async def choices(self, source: Source, setting: str, seconds: float) -> list[str]:
        """Return the models or the efforts that can be chosen, or none if they are not known within that time."""
        for session_id in [each for each, at in self._expires_at.items() if at <= time.monotonic()]:
            del self._look_ups[session_id], self._expires_at[session_id]
        if source.session_id not in self._look_ups:
            self._look_ups[source.session_id] = asyncio.create_task(self._look_up(source))
        look_up = self._look_ups[source.session_id]
        await asyncio.wait([look_up], timeout=seconds)
        if not (look_up.done() and not look_up.cancelled() and (catalogue := look_up.result())):
            return []
        efforts = {each.name: each.efforts for each in catalogue.models}
        names = list(efforts if setting == "model" else efforts.get(source.chosen_model or catalogue.model, ()))
        return [*names, SESSIONS_OWN] if names else []

    async def close(self) -> None:
        await tasks.cancel(self._look_ups.values())

    async def _look_up(self, source: Source) -> Catalogue | None:
        catalogue = None
        try:
            catalogue = await self._from_the_bridge(source)
        except StoreUnavailable:
            return None
        finally:
            keep = _KEEP_SECONDS if catalogue else _KEEP_FAILURE_SECONDS
            self._expires_at[source.session_id] = time.monotonic() + keep
        return catalogue

    async def _from_the_bridge(self, source: Source) -> Catalogue | None:
        call_id = await self._store.run(_ask, source)
        deadline = time.monotonic() + _GIVE_UP_SECONDS
        result = None
        try:
            while not result and time.monotonic() < deadline:
                await asyncio.sleep(_POLL_SECONDS)
                result = await self._store.run(bridge_calls.take_result, call_id)
        finally:
            if not result:
                await self._store.run(_withdraw, call_id)
        return result.catalogue if result else None
