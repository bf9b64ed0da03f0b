"""`relay service`."""

import os
import shutil
from typing import TYPE_CHECKING, Annotated

import typer

from relay.cli import output
from relay.cli.app import ConfigOption, HubOption, app, load
from relay.errors import RelayError

if TYPE_CHECKING:
    from relay.installation.installation import Installation

service = typer.Typer(no_args_is_help=True, help="Run the relay as a systemd user service.")
app.add_typer(service, name="service")
BridgeOption = Annotated[bool, typer.Option("--bridge", help="The bridge's unit, where both are installed.")]


def _become(program: str, *arguments: str) -> None:
    if not shutil.which(program):
        raise RelayError(f"This machine has no `{program}`, and so no systemd service.")
    os.execvp(program, [program, *arguments])


@service.command()
def install(hub: HubOption = None, config: ConfigOption = None) -> None:
    """Write the unit for this shell's settings, and start it. With a hub, it is the bridge's."""
    install_for(load())


def install_for(installation: "Installation") -> None:
    from relay.config.edit import set_hub
    from relay.systemd import manager

    _check(installation)
    if addresses := installation.hub_addresses:
        set_hub(installation.config.path, addresses)
    for line in filter(None, manager.install(installation)):
        output.say(line)


@service.command()
def uninstall(bridge: BridgeOption = False) -> None:
    """Stop the service and remove its unit."""
    from relay.systemd import manager

    output.say(manager.uninstall(manager.installed_name(of_bridge=bridge)))


@service.command()
def status(bridge: BridgeOption = False) -> None:
    """Show systemd's view of the service."""
    from relay.systemd import manager

    if not manager.unit_file(name := manager.installed_name(of_bridge=bridge)).exists():
        raise RelayError("The service is not installed. Run `relay service install`.")
    _become("systemctl", "--user", "status", "--no-pager", name)


@service.command()
def logs(
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Keep showing new lines.")] = False,
    lines: Annotated[int, typer.Option("--lines", "-n", min=0, help="How many of the latest.")] = 100,
    bridge: BridgeOption = False,
) -> None:
    """Show the service's log, from the journal."""
    from relay.systemd import manager

    name = manager.installed_name(of_bridge=bridge)
    _become("journalctl", f"--user-unit={name}", "--no-pager", f"--lines={lines}", *["--follow"] * follow)


@service.command()
def check(config: ConfigOption = None) -> None:
    """Check the config and the tokens, as `install` and a reload do first."""
    _check(load())


def _check(installation: "Installation") -> None:
    import asyncio
    import contextlib

    from platforms.base import RateLimited, Unreachable
    from relay.web.server import check_host

    async def check_one(name: str) -> None:
        with contextlib.suppress(Unreachable, RateLimited, TimeoutError):  # no network is no error
            async with installation.platform(name) as platform, asyncio.timeout(10):
                await platform.check()

    if installation.hub_addresses:
        _check_bridge(installation)
        return
    check_host(installation.config.settings.web)
    installation.state.create()
    for name in installation.services_on:
        asyncio.run(check_one(name))


def _check_bridge(installation: "Installation") -> None:
    import contextlib

    from relay.cli.clients import remote_hub
    from relay.protocol.messages import HubUnavailable

    installation.bridge_workspace()
    with contextlib.suppress(HubUnavailable):  # no network is no error
        remote_hub.hello(installation)
