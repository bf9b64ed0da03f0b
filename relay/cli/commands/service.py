"""`relay service` installs and inspects the systemd user service."""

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
BridgeOption = Annotated[bool, typer.Option("--bridge", help="Use the bridge's unit, if the hub's is installed too.")]


def _exec(program: str, *arguments: str) -> None:
    """Replace this process with one of systemd's programs."""
    if not shutil.which(program):
        raise RelayError(f"This machine has no `{program}`, and so no systemd service.")
    os.execvp(program, [program, *arguments])


@service.command()
def install(hub: HubOption = None, config: ConfigOption = None) -> None:
    """Install and start the service, with this shell's settings. If a hub is named, it runs `relay bridge`."""
    install_for(load())


def install_for(installation: "Installation") -> None:
    """Check the set-up, install and start the unit, and print what was done."""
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

    name = manager.installed_name(of_bridge=bridge)
    if not manager.unit_file(name).exists():
        raise RelayError("The service is not installed. Run `relay service install`.")
    _exec("systemctl", "--user", "status", "--no-pager", name)


@service.command()
def logs(
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Keep showing new lines.")] = False,
    lines: Annotated[int, typer.Option("--lines", "-n", min=0, help="How many of the latest lines to show.")] = 100,
    bridge: BridgeOption = False,
) -> None:
    """Show the service's log, from the journal."""
    from relay.systemd import manager

    name = manager.installed_name(of_bridge=bridge)
    arguments = [f"--user-unit={name}", "--no-pager", f"--lines={lines}"]
    if follow:
        arguments.append("--follow")
    _exec("journalctl", *arguments)


@service.command()
def check(config: ConfigOption = None) -> None:
    """Check the config and the tokens. Installing and reloading both do this first."""
    _check(load())


def _check(installation: "Installation") -> None:
    """Raise if the service could not start. A missing network is not an error, since the service waits for it."""
    import asyncio
    import contextlib

    from platforms.base import RateLimited, Unreachable
    from relay.web.server import check_host

    async def check_one(name: str) -> None:
        with contextlib.suppress(Unreachable, RateLimited, TimeoutError):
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
    with contextlib.suppress(HubUnavailable):
        remote_hub.hello(installation)
