import gc
import os
import sys
from collections.abc import Callable, Coroutine
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from relay.cli.app import ConfigOption, HubOption, app, load
from relay.common.redact import redact

if TYPE_CHECKING:
    from relay.systemd.notify import Notifier


@app.command()
def serve(config: ConfigOption = None) -> None:
    """Run the relay until it is stopped."""
    usual = gc.get_threshold()
    gc.set_threshold(usual[0], 10**6)  # the imports' garbage is young, and looking for older would delay the start
    _import_structlog_without_rich()
    from relay.service.hub import serve as serve_hub

    gc.freeze()
    gc.set_threshold(*usual)
    _as_a_service(lambda notifier: serve_hub(load(), notifier=notifier))


@app.command()
def bridge(
    hub: HubOption = None,
    ca_file: Annotated[Path | None, typer.Option(help="The certificates of a private CA, in PEM.")] = None,
    config: ConfigOption = None,
) -> None:
    """Run this machine's agents for a hub elsewhere. The token goes in RELAY_TOKEN. Repeat --hub for a standby."""
    _import_structlog_without_rich()
    from relay.service.bridge import run as run_bridge

    async def run(notifier: "Notifier") -> bool:
        link = (installation := load()).config.settings.bridge
        link.ca_file = ca_file.absolute() if ca_file else link.ca_file
        return await run_bridge(installation, notifier)

    _as_a_service(run)


def _import_structlog_without_rich() -> None:
    """It would load 4 MiB of Rich and Pygments, for tracebacks that the log does not use."""
    if "rich" not in sys.modules:
        sys.modules["rich"] = None  # type: ignore[assignment]
        import structlog  # noqa: F401

        del sys.modules["rich"]


def _as_a_service(run: "Callable[[Notifier], Coroutine[None, None, bool]]") -> None:
    import asyncio

    from platforms.base import BadCredentials
    from relay.errors import SetUpError
    from relay.systemd.notify import BAD_SET_UP, RESTART, Notifier

    notifier = Notifier()
    try:
        if asyncio.run(run(notifier)):
            raise typer.Exit(RESTART)
    except (SetUpError, BadCredentials) as error:
        if not notifier.is_service:
            raise
        print(f"<3>relay: {redact(str(error))}", file=sys.stderr)
        notifier.tell(f"STATUS={redact(str(error)).splitlines()[0]}")
        raise typer.Exit(BAD_SET_UP) from None


@app.command()
def demo(port: Annotated[int, typer.Option(min=0, max=65535, help="By default, a free one.")] = 0) -> None:
    """Try the room with a scripted agent. It needs no login, and touches nothing of yours."""
    import asyncio
    import tempfile
    import threading
    import webbrowser

    from relay.demo import stage

    def open_browser(url: str) -> None:
        if sys.stdout.isatty() and (sys.platform == "darwin" or {"DISPLAY", "WAYLAND_DISPLAY"} & os.environ.keys()):
            threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()

    with tempfile.TemporaryDirectory(prefix="relay-demo-") as folder:
        asyncio.run(stage.run(Path(folder).resolve(), port, open_browser))
