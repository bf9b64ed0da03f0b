"""`relay serve`: a hub and a bridge in one process, joined by direct calls."""

import asyncio
import contextlib
import os
import signal
from collections.abc import Callable
from functools import partial

import structlog

from relay import addresses, logs, supervise, upkeep
from relay.attaching import missing_runtimes
from relay.bridge.open_sessions import OpenSessions
from relay.bridge.turn import Timing
from relay.bridge.worker import Bridge
from relay.bridge.workspace import Workspace
from relay.errors import RelayError
from relay.hub import bindings
from relay.hub.catch_up import CatchUp, stop_waiting_for
from relay.hub.delivery import Delivery
from relay.hub.dispatch import Dispatch
from relay.hub.fetching import Fetcher
from relay.hub.inbox import HubInbox
from relay.hub.listening import Listening
from relay.hub.marks import Marks
from relay.hub.names import Names
from relay.hub.progress import ProgressMessages
from relay.installation import Installation
from relay.protocol import LOCAL_BRIDGE
from relay.room.notation import ROOM
from relay.room.platform import RoomPlatform
from relay.store.database import Store, Topic
from relay.store.migrate import check_integrity
from relay.supervise import supervised
from relay.systemd.notify import Notifier
from relay.web import server
from relay.web.calls import Relay

log = structlog.get_logger()

_FLUSH_SECONDS = 10


async def serve(
    installation: Installation, on_ready: Callable[[str], object] = lambda url: None, notifier: Notifier | None = None
) -> bool:
    """Returns whether systemd has asked for a fresh start."""
    logs.configure()
    notifier, reloading = notifier or Notifier(), asyncio.Event()
    stopping, hurry = asyncio.Event(), asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, lambda: (hurry if stopping.is_set() else stopping).set())

    def reload() -> None:
        reloading.set()
        stopping.set()

    if notifier.is_service:  # by hand, SIGHUP is a terminal that has closed
        asyncio.get_running_loop().add_signal_handler(signal.SIGHUP, reload)
    state = installation.state
    async with contextlib.AsyncExitStack() as stack:
        # Everything that can be refused comes before anything is written.
        state.refuse_if_served()
        services = {
            name: await stack.enter_async_context(installation.platform(name)) for name in installation.services_on
        }
        runtimes = installation.runtimes()
        listener = stack.enter_context(server.bind(installation.config.settings.web))
        listening = Listening(list(services))
        await listening.check(services)
        check_integrity(state.database)
        state.create()
        holder = stack.enter_context(state.serve(by_systemd=notifier.is_service))
        store = stack.enter_context(contextlib.closing(Store(state.database)))
        installation.entrance.note_port(port := listener.getsockname()[1])
        stack.enter_context(state.answering(partial(store.wake, *Topic)))
        room = RoomPlatform(store)
        relay = Relay(installation, store, room, {**services, ROOM: room}, runtimes, listening.rejected, stopping)
        await stack.enter_async_context(server.serving(listener, relay))
        log.info("serving", bindings=len(await store.run(bindings.attached)), state=str(state.path), port=port)
        installation.entrance.metrics_token()
        on_ready(installation.entrance.url())
        notifier.tell("READY=1")
        telling = partial(notifier.keep_telling, partial(upkeep.status, relay))
        stack.callback(asyncio.create_task(supervised("watchdog", telling)).cancel)
        await _Service(relay, listening, holder).run(stopping, hurry)
    log.info("stopped")
    return reloading.is_set()


def _greet(relay: Relay) -> None:
    if len(missing := missing_runtimes(relay.runtimes)) == len(relay.runtimes):
        log.warning("no agent is installed. " + " ".join(missing.values()))
    token_stays_out_of_the_journal = "INVOCATION_ID" in os.environ
    url = relay.installation.entrance.url()  # which also has the token masked from now on
    if token_stays_out_of_the_journal:
        log.info("`relay url` prints the page's address")
    else:
        print(f"\nOpen the room. Keep this address private:\n\n  {url}\n", flush=True)


class _Service:
    def __init__(self, relay: Relay, listening: Listening, holder: str) -> None:
        store, platforms, runtimes = relay.store, relay.platforms, relay.runtimes
        settings, policy, names = relay.installation.config.settings, relay.installation.policy, Names(platforms)
        self._relay, self._listening, self._shutdown_grace = relay, listening, settings.queue.shutdown_grace
        self._catch_ups = {name: CatchUp(store, policy, name, platform) for name, platform in platforms.items()}
        self._inboxes = {name: HubInbox(store, policy, catch_up) for name, catch_up in self._catch_ups.items()}
        self._marks = [Marks(store, name, platform) for name, platform in platforms.items()]
        self._progress = [
            ProgressMessages(store, name, each, addresses.notations()[name]) for name, each in platforms.items()
        ]
        self._fetcher = Fetcher(store, platforms)
        self._dispatch, self._delivery = Dispatch(store, policy, names), Delivery(store, platforms, names)
        workspace = Workspace(settings.allowed_roots, trusts_attached=True)
        sessions = OpenSessions(runtimes, workspace, settings.queue.release_after, settings.queue.max_processes)
        timing = Timing(settings.queue.quiet_after, settings.queue.interrupt_grace, settings.queue.progress_after)
        self._bridge = Bridge(self._dispatch, LOCAL_BRIDGE, holder, sessions, timing)

    async def run(self, stopping: asyncio.Event, hurry: asyncio.Event) -> None:
        for name in addresses.notations():
            catch_up = self._catch_ups.get(name)
            await (catch_up.hold_stored() if catch_up else self._relay.store.run(stop_waiting_for, name))
        intake = [
            asyncio.create_task(self._listening.listen(name, platform, self._inboxes[name]))
            for name, platform in self._relay.platforms.items()
        ]
        intake += [asyncio.create_task(supervised("catch-up", each.run)) for each in self._catch_ups.values()]
        work = [("bridge", self._bridge.run), ("outbox", self._delivery.run), ("fetching", self._fetcher.run)]
        work.append(("pruning", partial(upkeep.keep_pruning, self._relay)))
        work += [("progress", progress.run) for progress in self._progress]
        work += [("reactions", marks.run) for marks in self._marks]
        workers = [asyncio.create_task(supervised(name, run)) for name, run in work]
        signalled = asyncio.create_task(stopping.wait())
        try:
            _greet(self._relay)
            ended, _ = await asyncio.wait([signalled, *intake, *workers], return_when=asyncio.FIRST_COMPLETED)
            log.info("stopping")
            self._dispatch.claiming = False
            await supervise.cancel(intake)
            await self._bridge.drain(self._shutdown_grace, hurry)
            await self._flush()
        finally:
            await supervise.cancel([signalled, *intake, *workers])
            await self._bridge.close()
        for task in ended:
            task.result()

    async def _flush(self) -> None:
        if not await self._delivery.flush(_FLUSH_SECONDS):
            log.warning("some posts could not be sent; they go out at the next start")
            return
        with contextlib.suppress(TimeoutError, RelayError):
            await asyncio.wait_for(asyncio.gather(*(marks.flush() for marks in self._marks)), 1)
