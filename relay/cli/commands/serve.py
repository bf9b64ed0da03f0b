"""`relay serve`, `relay bridge` and `relay demo` start the programs that run until they are stopped."""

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
    from relay.user_service.notify import Notifier


@app.command()
def serve(config: ConfigOption = None) -> None:
    """Run the relay until it is stopped."""
    usual = gc.get_threshold()
    # The imports leave only young garbage, and collecting the older generations would delay the start.
    gc.set_threshold(usual[0], 10**6)
    _import_structlog_without_rich()
    from relay.service.hub import serve as serve_hub

    gc.freeze()
    gc.set_threshold(10_000, *usual[1:])  # At Python's usual 700, collections take a fifth of a burst's time.
    _as_a_service(lambda notifier: serve_hub(load(), notifier=notifier))


@app.command()
def bridge(
    hub: HubOption = None,
    ca_file: Annotated[Path | None, typer.Option(help="A PEM file with the certificates of a private CA.")] = None,
    config: ConfigOption = None,
) -> None:
    """Run this machine's agents for a remote hub. The token goes in RELAY_TOKEN. Repeat --hub for a standby."""
    _import_structlog_without_rich()
    from relay.service.bridge import run as run_bridge

    async def run(notifier: "Notifier") -> bool:
        installation = load()
        if ca_file:
            installation.config.settings.bridge.ca_file = ca_file.absolute()
        return await run_bridge(installation, notifier)

    _as_a_service(run)


def _import_structlog_without_rich() -> None:
    """Import structlog while Rich is hidden. It would load 4 MiB of Rich and Pygments, which the log does not use."""
    if "rich" not in sys.modules:
        sys.modules["rich"] = None  # type: ignore[assignment]
        import structlog  # noqa: F401

        del sys.modules["rich"]


def _as_a_service(run: "Callable[[Notifier], Coroutine[None, None, bool]]") -> None:
    """Run a long-lived program, and exit with the status that tells its manager whether to start it again."""
    import asyncio

    from platforms.base import BadCredentials
    from relay.errors import SetUpError
    from relay.user_service.notify import BAD_SET_UP, RESTART, Notifier

    notifier = Notifier()
    try:
        if asyncio.run(run(notifier)):
            raise typer.Exit(RESTART)
    except (SetUpError, BadCredentials) as error:
        if not notifier.is_service:
            raise
        message = redact(str(error))
        if notifier.is_under_launchd:  # After any other exit status, launchd would start it again and again.
            print(f"relay: {message}", file=sys.stderr)
            return
        print(f"<3>relay: {message}", file=sys.stderr)  # The prefix makes the journal record it as an error.
        notifier.tell(f"STATUS={message.splitlines()[0]}")
        raise typer.Exit(BAD_SET_UP) from None


@app.command()
def demo(port: Annotated[int, typer.Option(min=0, max=65535, help="The page's port. 0 picks a free one.")] = 0) -> None:
    """Try the relay with a scripted agent. It needs no login, and does not use your config or sessions."""
    import asyncio
    import tempfile
    import threading
    import webbrowser

    from relay.demo import runner

    def open_browser(url: str) -> None:
        has_display = sys.platform == "darwin" or "DISPLAY" in os.environ or "WAYLAND_DISPLAY" in os.environ
        if sys.stdout.isatty() and has_display:
            threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()

    with tempfile.TemporaryDirectory(prefix="relay-demo-") as folder:
        asyncio.run(runner.run(Path(folder).resolve(), port, open_browser))
