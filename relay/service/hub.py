"""Run `relay serve`: a hub and a bridge in one process, joined by direct calls."""

import asyncio
import contextlib
import gc
import os
from collections.abc import Callable
from functools import partial

import structlog

from platforms.base import ShowsAvailability, ShowsTyping, TellsTime
from relay.bridge.sessions.discovery import missing_runtimes
from relay.bridge.workspace.roots import Workspace
from relay.common import logs, tasks
from relay.common.tasks import supervised
from relay.config import addresses
from relay.config.room_notation import ROOM
from relay.config.secrets import VOICE_KEY
from relay.errors import RelayError
from relay.hub import controls
from relay.hub.bindings import bindings
from relay.hub.core import platform_records
from relay.hub.core.hints import Hints
from relay.hub.core.names import Names
from relay.hub.delivery.availability import AvailabilityDisplay
from relay.hub.delivery.progress import ProgressMessages
from relay.hub.delivery.reactions import Reactions
from relay.hub.delivery.typing_sign import TypingSign
from relay.hub.delivery.worker import Delivery
from relay.hub.dispatch.service import Dispatch
from relay.hub.features.schedules import worker as schedules
from relay.hub.features.status_card.keeper import CardKeeper
from relay.hub.features.terminal import alerts
from relay.hub.inbound.attachments import Fetcher
from relay.hub.inbound.catch_up import CatchUp, stop_waiting_for
from relay.hub.inbound.connections import Listening
from relay.hub.inbound.inbox import HubInbox
from relay.hub.queue import presence
from relay.installation.installation import Installation
from relay.room.platform import RoomPlatform
from relay.room.push.notifier import PushNotifier
from relay.service import maintenance
from relay.service.reloading import Reloader
from relay.service.signals import Signals
from relay.speech.transcriber import Transcriber
from relay.store.database import Store, Topic, Transaction
from relay.store.migrate import check_integrity
from relay.user_service.notify import Notifier
from relay.web import server
from relay.web.calls import Relay
from relay.web.page_api.notifications import PUSH_NOTIFIER

log = structlog.get_logger()

_FLUSH_SECONDS = 10
_OFFLINE_CARD_SECONDS = 4
_MAX_CHECKED_BYTES = 16 * 2**20  # Checking a larger database would delay the start, so `relay doctor` does it.


async def serve(
    installation: Installation,
    on_ready: Callable[[str], object] = lambda url: None,
    notifier: Notifier | None = None,
    *,
    leaves_agents_running: bool = True,
) -> bool:
    """Run the hub until it is stopped. Return whether systemd has asked for a restart.

    `on_ready` is called with the page's address once that is being served.
    """
    logs.configure()
    notifier = notifier or Notifier()
    signals = Signals(notifier, leaves_agents_running=leaves_agents_running)
    reloader = Reloader(installation, signals)
    state = installation.state
    settings = installation.config.settings
    page_access = installation.page_access
    async with contextlib.AsyncExitStack() as stack:
        # Everything that can be refused comes before anything is written.
        state.refuse_if_served()
        services = {
            name: await stack.enter_async_context(installation.platform(name)) for name in installation.services_on
        }
        listener = stack.enter_context(server.bind(settings.web))
        listening = Listening(list(services))
        await listening.check(services)
        if not settings.database_url and state.database.exists() and state.database.stat().st_size < _MAX_CHECKED_BYTES:
            check_integrity(state.database)
        state.create()
        holder = stack.enter_context(state.serve(as_a_service=notifier.is_service))
        port = listener.getsockname()[1]
        page_access.note_port(port)

        async def run_active(store: Store, lock_lost: asyncio.Event) -> None:
            """Work as the active hub, until a signal comes or another hub takes the database's lock."""
            room = RoomPlatform(store)
            for name, each in services.items():
                platform_records.provide(name, each, lambda: store)
            store.platforms |= services
            store.platform_clocks |= {name: each.now for name, each in services.items() if isinstance(each, TellsTime)}
            platforms = {**services, ROOM: room}
            dispatch = Dispatch(store, installation.policy, Names(platforms), signals.stopping)
            relay = Relay(
                installation=installation,
                store=store,
                room=room,
                platforms=platforms,
                runtimes=installation.runtimes(),
                rejected=listening.rejected,
                stopping=signals.stopping,
                dispatch=dispatch,
            )
            key_file = state.path / "push-key"
            push_notifier = PushNotifier(store, installation.policy, page_access.devices, key_file, settings.push)
            app = server.application(relay)
            app[PUSH_NOTIFIER] = push_notifier
            with state.listening(partial(store.wake, *Topic)):
                async with server.serving(listener, app):
                    attached_count = len(await store.run(bindings.attached))
                    log.info("serving", bindings=attached_count, state=str(state.path), port=port)
                    page_access.metrics_token()  # This creates the token's file, for a monitor to read.
                    on_ready(page_access.url())
                    async with notifier.ready(partial(maintenance.status, relay)):
                        await _Service(relay, listening, holder, push_notifier).run(signals, reloader, lock_lost)

        if settings.database_url:
            from relay.service import standby

            await standby.run(installation, listener, notifier, signals.stopping, reloader, run_active)
        else:
            store = stack.enter_context(contextlib.closing(Store(state.database)))
            await run_active(store, asyncio.Event())
    log.info("stopped")
    return signals.restarting


def _greet(relay: Relay, *, is_service: bool) -> None:
    """Print the page's address, and warn if no agent is installed."""
    missing = missing_runtimes(relay.runtimes)
    if len(missing) == len(relay.runtimes):
        log.warning("no agent is installed here, so only a bridge can run one. " + " ".join(missing.values()))
    url = relay.installation.page_access.url()  # From now on the token is also masked in logs and posts.
    if is_service or "INVOCATION_ID" in os.environ:  # The token must stay out of a service's log.
        log.info("`relay url` prints the page's address")
    else:
        print(f"\nOpen the room. Keep this address private:\n\n  {url}\n", flush=True)


class _Service:
    """The background tasks of an active hub, and the order in which they stop."""

    def __init__(self, relay: Relay, listening: Listening, holder: str, push_notifier: PushNotifier) -> None:
        store = relay.store
        platforms = relay.platforms
        settings = relay.installation.config.settings
        policy = relay.installation.policy
        self._relay = relay
        self._listening = listening
        self._push_notifier = push_notifier
        self._catch_ups = {name: CatchUp(store, policy, name, platform) for name, platform in platforms.items()}
        self._inboxes = {
            name: HubInbox(store, policy, self._catch_ups[name], name, each) for name, each in platforms.items()
        }
        self._marks = [Reactions(store, name, platform) for name, platform in platforms.items()]
        self._progress = [
            ProgressMessages(store, name, each, addresses.notations()[name]) for name, each in platforms.items()
        ]
        self._typing = [
            TypingSign(store, name, each) for name, each in platforms.items() if isinstance(each, ShowsTyping)
        ]
        hints = Hints(controls.CONTROLS)
        self._card_keepers = [
            CardKeeper(store, name, each, addresses.notations()[name], hints)
            for name, each in platforms.items()
            if name != ROOM
        ]
        self._displays = [
            AvailabilityDisplay(store, name, each)
            for name, each in platforms.items()
            if isinstance(each, ShowsAvailability)
        ]
        transcriber = Transcriber(settings.voice, relay.installation.secrets.get(VOICE_KEY))
        self._fetcher = Fetcher(store, platforms, transcriber)
        self._delivery = Delivery(store, platforms, relay.dispatch.names, hints)
        workspace = Workspace(settings.allowed_roots, trusts_attached=True)
        self._bridge = relay.installation.bridge(relay.dispatch, holder, relay.runtimes, workspace)

    async def run(self, signals: Signals, reloader: Reloader, lock_lost: asyncio.Event) -> None:
        """Run every task. A signal stops them in order, and a lost lock stops them at once."""
        installation = self._relay.installation
        recipient = installation.config.settings.notify.to
        await self._relay.store.run(alerts.end_former_access, installation.policy, recipient)
        await self._relay.store.run(alerts.open_room, recipient)
        for name in addresses.notations():
            catch_up = self._catch_ups.get(name)
            if catch_up:
                await catch_up.hold_stored()
            else:
                await self._relay.store.run(stop_waiting_for, name)
        intake = [
            asyncio.create_task(self._listening.listen(name, platform, self._inboxes[name]))
            for name, platform in self._relay.platforms.items()
        ]
        intake += [asyncio.create_task(supervised("catch-up", each.run)) for each in self._catch_ups.values()]
        work = [("bridge", self._bridge.run), ("outbox", self._delivery.run), ("fetching", self._fetcher.run)]
        work.append(("pruning", partial(maintenance.keep_pruning, self._relay)))
        work.append(("brakes", partial(maintenance.keep_releasing, self._relay)))
        work.append(("reminders", partial(maintenance.keep_reminding, self._relay)))
        work.append(("leases", partial(maintenance.keep_ending_lapsed, self._relay)))
        work.append(("presence", partial(presence.keep_sweeping, self._relay.store, self._relay.dispatch.policy)))
        work.append(("reloading", partial(reloader.run, self._apply_settings)))
        work.append(
            ("schedules", partial(schedules.run, self._relay.store, installation.policy, self._relay.platforms))
        )
        work.append(("notifications", self._push_notifier.run))
        work += [("progress", progress.run) for progress in self._progress]
        work += [("progress states", progress.follow_states) for progress in self._progress]
        work += [("typing", sign.run) for sign in self._typing]
        work += [("status cards", keeper.run) for keeper in self._card_keepers]
        work += [("availability", display.run) for display in self._displays]
        work += [("reactions", marks.run) for marks in self._marks]
        workers = [asyncio.create_task(supervised(name, run)) for name, run in work]
        main = asyncio.create_task(self._until_stopped(signals, intake, workers))
        replaced = asyncio.create_task(lock_lost.wait())
        try:
            await asyncio.wait([main, replaced], return_when=asyncio.FIRST_COMPLETED)
        finally:
            await tasks.cancel([main, replaced, *intake, *workers])
            await asyncio.gather(*(inbox.close() for inbox in self._inboxes.values()))
            await self._bridge.close(stop_agents=signals.stop_agents.is_set())
        if not main.cancelled():
            main.result()

    async def _apply_settings(self) -> None:
        installation, store = self._relay.installation, self._relay.store

        def apply(tx: Transaction) -> None:
            installation.update_policy()  # On the store's thread, no other operation sees half of the change.
            alerts.end_former_access(tx, installation.policy, installation.config.settings.notify.to)

        installation.update_bridge(self._bridge)
        try:
            await store.run(apply)
        except RelayError as error:  # A removed admin must lose access even so.
            installation.update_policy()
            log.warning("the store could not be told of the new settings", error=str(error))
        store.wake(*Topic)

    async def _until_stopped(
        self, signals: Signals, intake: list[asyncio.Task[None]], workers: list[asyncio.Task[None]]
    ) -> None:
        """Wait for a signal or a failed task. Then take no more input, drain the bridge, and send what is left."""
        _greet(self._relay, is_service=signals.is_service)
        gc.freeze()  # Otherwise each full garbage collection would walk everything that was imported.
        signalled = asyncio.create_task(signals.stopping.wait())
        try:
            ended, _ = await asyncio.wait([signalled, *intake, *workers], return_when=asyncio.FIRST_COMPLETED)
        finally:
            signalled.cancel()
        log.info("stopping")
        signals.stopping.set()
        await tasks.cancel(intake)
        await signals.drain(self._bridge, self._relay.installation.config.settings.queue.shutdown_grace)
        await self._flush()
        await self._show_as_offline()
        for task in ended:
            task.result()

    async def _show_as_offline(self) -> None:
        try:
            async with asyncio.timeout(_OFFLINE_CARD_SECONDS):
                await asyncio.gather(
                    *(keeper.go_offline() for keeper in self._card_keepers),
                    *(display.go_offline() for display in self._displays),
                )
        except (TimeoutError, RelayError):
            log.warning("a channel could not be told that the relay is offline")

    async def _flush(self) -> None:
        if not await self._delivery.flush(_FLUSH_SECONDS):
            log.warning("some posts could not be sent; they go out at the next start")
            return
        with contextlib.suppress(TimeoutError, RelayError):
            await asyncio.wait_for(asyncio.gather(*(marks.flush() for marks in self._marks)), 1)
