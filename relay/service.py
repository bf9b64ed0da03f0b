"""`relay serve`: a hub and a bridge in one process, joined by direct calls."""

import asyncio
import contextlib
import signal
from collections.abc import Mapping
from functools import partial

import platformdirs
import structlog

from platforms.base import BadCredentials, Platform, PlatformError
from relay import logs, supervise
from relay.bridge.open_sessions import OpenSessions
from relay.bridge.turn import Timing
from relay.bridge.worker import Bridge
from relay.bridge.workspace import Workspace
from relay.config import APP
from relay.errors import RelayError
from relay.hub import bindings
from relay.hub.catch_up import CatchUp
from relay.hub.delivery import Delivery
from relay.hub.dispatch import Dispatch
from relay.hub.inbox import HubInbox
from relay.hub.marks import Marks
from relay.hub.names import Names
from relay.installation import Installation
from relay.protocol import LOCAL_BRIDGE
from relay.store.database import Store, Topic
from relay.store.migrate import check_integrity
from relay.supervise import supervised
from relay.web.server import listening
from runtimes.base import Blocked, Runtime

log = structlog.get_logger()

_CHECK_SECONDS = 10
_FLUSH_SECONDS = 10


async def serve(installation: Installation) -> None:
    logs.configure()
    stopping, hurry = asyncio.Event(), asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, lambda: (hurry if stopping.is_set() else stopping).set())
    state = installation.state
    async with contextlib.AsyncExitStack() as stack:
        # Everything that can be refused comes before anything is written.
        state.refuse_if_served()
        platforms = {name: await stack.enter_async_context(installation.platform(name)) for name in _on(installation)}
        runtimes = _runtimes(installation)
        port = await stack.enter_async_context(listening(installation.config.settings.web))
        await asyncio.gather(*map(_check, platforms.values()))
        check_integrity(state.database)
        state.create()
        holder = stack.enter_context(state.serve())
        store = stack.enter_context(contextlib.closing(Store(state.database)))
        stack.enter_context(state.answering(partial(store.wake, *Topic)))
        attached = len(await store.run(bindings.attached))
        log.info("serving", bindings=attached, state=str(state.path), port=port)
        if not attached:
            log.info("no agent is attached yet: see `relay sessions`, then `relay attach --help`")
        await _Service(installation, store, platforms, runtimes, holder).run(stopping, hurry)
    log.info("stopped")


def _on(installation: Installation) -> list[str]:
    if names := [name for name in installation.config.platforms if installation.has_secrets_for(name)]:
        return names
    steps = "\n\n".join(map(installation.how_to_set_up, installation.config.platforms))
    raise RelayError(
        f"No chat platform has its tokens yet.\n\n{steps}\n\n"
        "Then start the relay again, invite the bot to a channel, and run `relay sessions` and `relay attach`\n"
        "(in a checkout, the program is .venv/bin/relay)."
    )


def _runtimes(installation: Installation) -> dict[str, Runtime]:
    """One that is missing only pauses its own sessions, unless there is no other."""
    runtimes = {name: installation.runtime(name) for name in installation.config.runtimes}
    missing = []
    for runtime in runtimes.values():
        try:
            runtime.check_installed()
        except Blocked as blocked:
            missing.append(str(blocked))
    if len(missing) == len(runtimes):
        raise RelayError("\n".join(missing))
    return runtimes


async def _check(platform: Platform) -> None:
    try:
        async with asyncio.timeout(_CHECK_SECONDS):
            await platform.check()
    except BadCredentials:
        raise
    except (PlatformError, TimeoutError) as error:  # a laptop may well start with no network
        log.warning("the tokens could not be checked yet", error=str(error) or "no answer")


async def _listen(platform: Platform, inbox: HubInbox) -> None:
    """Returns only by raising `BadCredentials`, which no restart would mend."""
    rejected: list[BadCredentials] = []

    async def listen() -> None:
        try:
            await platform.listen(inbox)
        except BadCredentials as error:
            rejected.append(error)

    await supervised("chat connection", listen)
    raise rejected[0]


class _Service:
    def __init__(
        self,
        installation: Installation,
        store: Store,
        platforms: Mapping[str, Platform],
        runtimes: Mapping[str, Runtime],
        holder: str,
    ) -> None:
        settings, policy, names = installation.config.settings, installation.policy, Names(platforms)
        self._shutdown_grace = settings.queue.shutdown_grace
        self._catch_ups = [CatchUp(store, policy, name, platform) for name, platform in platforms.items()]
        inboxes = [HubInbox(store, policy, catch_up) for catch_up in self._catch_ups]
        self._listeners = list(zip(platforms.values(), inboxes, strict=True))
        self._dispatch = Dispatch(store, policy, names)
        self._delivery, self._marks = Delivery(store, platforms, names), Marks(store, platforms)
        workspace = Workspace(settings.allowed_roots, trusts_attached=True)
        locks = platformdirs.user_cache_path(APP) / "session-locks"
        sessions = OpenSessions(runtimes, workspace, locks, settings.queue.release_after)
        timing = Timing(settings.queue.quiet_after, settings.queue.interrupt_grace)
        self._bridge = Bridge(self._dispatch, LOCAL_BRIDGE, holder, sessions, timing)

    async def run(self, stopping: asyncio.Event, hurry: asyncio.Event) -> None:
        for catch_up in self._catch_ups:
            await catch_up.hold_stored()
        intake = [asyncio.create_task(_listen(platform, inbox)) for platform, inbox in self._listeners]
        intake += [asyncio.create_task(supervised("catch-up", catch_up.run)) for catch_up in self._catch_ups]
        work = {"bridge": self._bridge.run, "outbox": self._delivery.run, "reactions": self._marks.run}
        workers = [asyncio.create_task(supervised(name, run)) for name, run in work.items()]
        signalled = asyncio.create_task(stopping.wait())
        try:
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
            await asyncio.wait_for(self._marks.flush(), 1)
