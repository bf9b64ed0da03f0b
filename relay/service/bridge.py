"""Run `relay bridge`: a bridge in a process of its own, which calls its hub over HTTP."""

import asyncio
import contextlib
import hashlib
from pathlib import Path
from typing import Any

import structlog

from relay.bridge.hub_client.buffered import BufferedHub
from relay.bridge.hub_client.http import RemoteHub
from relay.bridge.hub_client.journal import Journal
from relay.common import logs, tasks
from relay.config import secrets
from relay.errors import RelayError, SetUpError
from relay.installation.installation import Installation
from relay.protocol import http
from relay.service.reloading import Reloader
from relay.service.signals import Signals
from relay.user_service.notify import Notifier
from runtimes.system import machine_id

log = structlog.get_logger()

_LAST_CALLS_SECONDS = 3


def _holder(folder_id: str, folder: Path) -> str:
    """Return this bridge's identity. It includes the path and the machine, so a copy cannot pass for a restart."""
    where = f"{folder_id} {folder.resolve()} {machine_id()}"
    return hashlib.sha256(where.encode(errors="replace")).hexdigest()[:32]


async def run(installation: Installation, notifier: Notifier) -> bool:
    """Run the bridge until it is stopped. Return whether systemd has asked for a restart."""
    logs.configure()
    signals = Signals(notifier)
    state = installation.bridge_state
    link = installation.config.settings.bridge
    if not link.hub:
        raise SetUpError("Name the hub: give --hub URL, or set `hub` under [bridge] in the config.")
    workspace = installation.bridge_workspace()
    token = installation.bridge_token()
    runtimes = installation.runtimes()

    def reread_token() -> str:
        """Read the token from the secrets again, so that a rotation needs no restart."""
        with contextlib.suppress(RelayError):
            return secrets.take(installation.config.path).get("RELAY_TOKEN", "")
        return ""

    async with contextlib.AsyncExitStack() as stack:
        hub = await stack.enter_async_context(RemoteHub.at(link.hub, link.ca_file, token, reread_token))
        # A service keeps trying if the address does not answer like a hub: a laptop may boot behind a login page.
        hub.is_known = notifier.is_service
        installation.state.create()
        state.create()
        holder = _holder(stack.enter_context(state.serve(as_a_service=notifier.is_service)), state.path)
        (state.path / "link.json").write_text(link.model_dump_json(exclude_none=True))
        stack.enter_context(state.listening(lambda: None))
        buffered_hub = BufferedHub(hub, stack.enter_context(contextlib.closing(Journal(state.path / "journal.db"))))
        stack.push_async_callback(buffered_hub.close)
        bridge = installation.bridge(buffered_hub, holder, runtimes, workspace)

        async def status() -> str:
            return bridge.connection_status

        async def apply_settings() -> None:
            installation.update_bridge(bridge)

        await stack.enter_async_context(notifier.ready(status))
        reloading = asyncio.create_task(Reloader(installation, signals, is_bridge=True).run(apply_settings))
        working = asyncio.create_task(tasks.supervised("bridge", bridge.run))
        signalled = asyncio.create_task(signals.stopping.wait())
        try:
            either: list[asyncio.Future[Any]] = [signalled, hub.rejection]
            await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
            log.info("stopping")
            signals.stopping.set()
            if hub.rejection.done():  # Nobody could stop a turn now, so none may go on.
                signals.stop_with_agents()
            await signals.drain(bridge, installation.config.settings.queue.shutdown_grace)
        finally:
            await tasks.cancel([working, signalled, reloading])
            await bridge.close(stop_agents=signals.stop_agents.is_set())
        if hub.rejection.done():
            raise hub.rejection.result()
        with contextlib.suppress(TimeoutError, RelayError):
            async with asyncio.timeout(_LAST_CALLS_SECONDS):
                await buffered_hub.flush()
                await hub.call("leave", http.Leave(bridge.life))
    log.info("stopped")
    return signals.restarting
