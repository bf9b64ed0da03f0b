"""`relay service` installs and inspects the user service, and stops or reloads any running relay."""

import contextlib
import os
import shutil
import signal
import time
from typing import TYPE_CHECKING, Annotated

import typer

from relay.cli import output, unattended
from relay.cli.app import ConfigOption, HubOption, app, config_path, load
from relay.common.text import count
from relay.errors import RelayError, SetUpError

if TYPE_CHECKING:
    from relay.config.state_folder import StateFolder
    from relay.installation.installation import Installation

service = typer.Typer(
    no_args_is_help=True, help="Run the relay as a service, under systemd or launchd, and stop or reload it."
)
app.add_typer(service, name="service")
BridgeOption = Annotated[bool, typer.Option("--bridge", help="Use the bridge's service, if the hub's is there too.")]


def _exec(program: str, *arguments: str) -> None:
    """Replace this process with one of the service manager's programs."""
    if not shutil.which(program):
        raise RelayError(f"This machine has no `{program}`, and so no service.")
    os.execvp(program, [program, *arguments])


@service.command()
def install(hub: HubOption = None, config: ConfigOption = None) -> None:
    """Install and start the service, with this shell's settings. If a hub is named, it runs `relay bridge`."""
    install_for(load())


def install_for(installation: "Installation") -> None:
    """Check the set-up, install and start the unit, and print what was done."""
    from relay.config.edit import set_hub
    from relay.user_service import managers

    _check(installation)
    if addresses := installation.hub_addresses:
        set_hub(installation.config.path, addresses)
    for line in filter(None, managers.needed_by(installation).install(installation)):
        output.say(line)


@service.command()
def uninstall(bridge: BridgeOption = False) -> None:
    """Stop the service and its agents, and remove it."""
    from relay.user_service import managers

    manager = managers.installed(wants_bridge=bridge)
    if not manager.file.exists():
        output.say("The service is not installed.")
        return
    with contextlib.suppress(SetUpError):  # A broken config must not keep the service from being removed.
        _stop_agents(_state_of(load(), bridge=manager.is_bridge))
    manager.uninstall()
    output.say("The service has been stopped and removed. Its config, tokens and state stay.")


@service.command()
def stop(
    agents: Annotated[bool, typer.Option("--agents", help="Also interrupt running turns, and end the agents.")] = False,
    bridge: BridgeOption = False,
    config: ConfigOption = None,
) -> None:
    """Stop the relay, whether it is a service or not. Running turns go on, and the next start rejoins them."""
    from relay.user_service import managers

    state, is_bridge = _state_to_stop(bridge=bridge)
    manager = managers.of(is_bridge=is_bridge)
    was_running = state.is_served()
    cut_turns = _stop_agents(state) if agents else 0
    if state.is_served_as_a_service() and manager.file.exists():
        manager.stop()  # This also cancels a restart that is waiting.
    else:
        _signal_and_wait(state, signal.SIGTERM)
    output.say("The relay has stopped." if was_running else "The relay is not running.")
    if agents:
        cut = f" That ended {count(cut_turns, 'turn')}, which the next start settles." if cut_turns else ""
        output.say(f"Its agents have been stopped.{cut}")
    else:
        unattended.show(state)


@service.command()
def reload(bridge: BridgeOption = False, config: ConfigOption = None) -> None:
    """Apply a changed config. Admins, roots, brakes and timings change at once, with no restart."""
    from relay.config.state_folder import RELOAD

    installation = load()
    state = _state_of(installation, bridge=bridge)
    if not state.is_served():
        raise RelayError("The relay is not running. It reads the config when it starts.")
    state.refuse_if_older()
    if state.is_served_as_a_service():  # It may restart, and must then be able to start.
        _check(installation)
    elif state.path != installation.state.path:
        installation.bridge_workspace()
    output.say(state.ask_service(RELOAD))


def _state_of(installation: "Installation", *, bridge: bool) -> "StateFolder":
    """Return the state folder of the hub, or of the bridge if that is asked for or is all that this machine has."""
    hub_state, bridge_state = installation.state, installation.bridge_state
    has_only_a_bridge = bridge_state.path.exists() and not (hub_state.is_served() or hub_state.database.exists())
    is_bridge = bridge or has_only_a_bridge or (installation.hub_addresses and not hub_state.is_served())
    return bridge_state if is_bridge else hub_state


def _state_to_stop(*, bridge: bool) -> "tuple[StateFolder, bool]":
    """Return the state folder, and whether it is a bridge's. A mistake in the config must not prevent a stop."""
    from relay.config import settings
    from relay.config.state_folder import StateFolder

    try:
        installation = load()
    except SetUpError as error:
        if not (folder := settings.state_dir_alone(config_path())):
            raise SetUpError(f"Nothing was stopped, since the state folder is not known. {error}") from None
        hub_state, bridge_state = StateFolder(folder), StateFolder(folder / "bridge", "bridge")
        is_bridge = bridge or (bridge_state.path.exists() and not (hub_state.is_served() or hub_state.keepers.exists()))
        return (bridge_state if is_bridge else hub_state), is_bridge
    state = _state_of(installation, bridge=bridge)
    return state, state.path != installation.state.path


def _signal_and_wait(state: "StateFolder", number: int) -> None:
    import psutil

    with contextlib.suppress(psutil.NoSuchProcess):
        if pid := state.service_pid():
            relay = psutil.Process(pid)
            relay.send_signal(number)
            while relay.is_running() and relay.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.05)


def _stop_agents(state: "StateFolder") -> int:
    """Have a running relay interrupt its turns and stop. End any agents that are left, and count their turns."""
    import asyncio

    from relay.config.state_folder import STOP_WITH_AGENTS
    from runtimes.keeper.keepers import Keepers

    state.refuse_if_older()
    _signal_and_wait(state, STOP_WITH_AGENTS)
    return asyncio.run(Keepers(state.keepers).kill_all())


@service.command()
def status(bridge: BridgeOption = False) -> None:
    """Show systemd's or launchd's view of the service."""
    from relay.user_service import managers

    manager = managers.installed(wants_bridge=bridge)
    if not manager.file.exists():
        raise RelayError("The service is not installed. Run `relay service install`.")
    _exec(*manager.status_command())


@service.command()
def logs(
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Keep showing new lines.")] = False,
    lines: Annotated[int, typer.Option("--lines", "-n", min=0, help="How many of the latest lines to show.")] = 100,
    bridge: BridgeOption = False,
) -> None:
    """Show the service's log."""
    from relay.user_service import managers

    manager = managers.installed(wants_bridge=bridge)
    if follow and not manager.file.exists():
        raise RelayError("The service is not installed, so no line would come. Run `relay service install`.")
    _exec(*manager.logs_command(lines, follow=follow))


@service.command()
def check(config: ConfigOption = None) -> None:
    """Check the config and the tokens. Installing and reloading both do this first."""
    _check(load())


def _check(installation: "Installation") -> None:
    """Raise if the service could not start. A missing network is not an error, since the service waits for it."""
    import asyncio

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
    from relay.cli.clients import remote_hub
    from relay.protocol.messages import HubUnavailable

    installation.bridge_workspace()
    with contextlib.suppress(HubUnavailable):
        remote_hub.hello(installation)
