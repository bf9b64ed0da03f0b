import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from relay.cli.app import ConfigOption, app, load
from relay.redact import redact


@app.command()
def serve(config: ConfigOption = None) -> None:
    """Run the relay until it is stopped."""
    import asyncio

    from platforms.base import BadCredentials
    from relay import service
    from relay.errors import SetUpError
    from relay.systemd.notify import BAD_SET_UP, RESTART, Notifier

    notifier = Notifier()
    try:
        if asyncio.run(service.serve(load(), notifier=notifier)):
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
