"""The chat's controls, for the operator at the desk."""

from typing import TYPE_CHECKING, Annotated

import typer

from relay.cli import output
from relay.cli.app import ChannelArgument, ConfigOption, HubOption, NameOption, app, known_channel, load, open_store
from relay.errors import RelayError

if TYPE_CHECKING:
    from relay.installation.installation import Installation

OptionalChannel = Annotated[str | None, typer.Argument(help="The channel. Not needed if only one is attached.")]


@app.command()
def detach(
    channel: ChannelArgument, name: NameOption = None, hub: HubOption = None, config: ConfigOption = None
) -> None:
    """End a binding. A running turn is still answered; the queue is cancelled."""
    from relay.cli.clients import remote_hub
    from relay.protocol.http import Detach

    if (installation := load()).hub_addresses:
        output.say(remote_hub.call(installation, "detach", Detach(channel, name or ""), str))
    else:
        _control(installation, "detach", channel, name=name)


@app.command()
def pause(channel: OptionalChannel = None, name: NameOption = None, config: ConfigOption = None) -> None:
    """Start no more turns in a channel. Messages still queue."""
    _control(load(), "pause", channel, name=name)


@app.command()
def resume(channel: OptionalChannel = None, name: NameOption = None, config: ConfigOption = None) -> None:
    """End a pause, or check at once whether its cause has cleared."""
    _control(load(), "resume", channel, name=name)


@app.command()
def cancel(
    command: Annotated[str, typer.Argument(metavar="ID|all", help="A command's id from `relay queue`, or all.")],
    channel: OptionalChannel = None,
    name: NameOption = None,
    config: ConfigOption = None,
) -> None:
    """Drop waiting, held or uncertain commands."""
    _control(load(), "cancel", channel, command, name)


@app.command()
def retry(command: Annotated[str, typer.Argument(metavar="ID")], config: ConfigOption = None) -> None:
    """Run a held, uncertain, failed or interrupted command."""
    _control(load(), "retry", None, command)


def _control(
    installation: "Installation",
    word: str,
    written_channel: str | None,
    args: str | None = None,
    name: str | None = None,
) -> None:
    from relay.hub import controls
    from relay.hub.bindings import bindings
    from relay.hub.core.access import LOCAL_OPERATOR
    from relay.store.database import Transaction
    from relay.store.tables import Binding, Role

    def target(tx: Transaction) -> Binding:
        if args is not None and (word, args.lower()) != ("cancel", "all"):
            if not (command := controls.find_command(tx, args)):
                raise RelayError(f"There is no command '{args}'. `relay queue` lists the ids.")
            if not channel or (channel == command.channel and command.binding.detached_at is None):
                return command.binding
        if channel:
            return bindings.require(tx, channel, name)
        if len(attached := {each.channel for each in bindings.attached(tx)}) != 1:
            raise RelayError(f"{len(attached)} channels are attached, so name one. `relay status` lists them.")
        return bindings.require(tx, attached.pop(), name)

    def run(tx: Transaction) -> str:
        call = controls.Call(tx, installation.policy, target(tx), LOCAL_OPERATOR, Role.OWNER, args or "")
        return f"{call.binding.name} in {call.binding.channel}: {controls.run(call, word)}"

    with open_store(installation) as store:
        channel = known_channel(installation, store, written_channel) if written_channel else None
        output.say(store.run_now(run))
