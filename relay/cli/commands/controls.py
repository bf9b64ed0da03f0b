"""These commands run the chat's controls from the operator's terminal."""

from typing import TYPE_CHECKING, Annotated

import typer

from relay.cli import output
from relay.cli.app import ChannelArgument, ConfigOption, HubOption, NameOption, app, load, open_store, resolve_channel

if TYPE_CHECKING:
    from relay.installation.installation import Installation

OptionalChannel = Annotated[str | None, typer.Argument(help="The channel. Not needed if only one is attached.")]


@app.command()
def detach(
    channel: ChannelArgument, name: NameOption = None, hub: HubOption = None, config: ConfigOption = None
) -> None:
    """Detach an agent from its channel. A running turn is still answered, and waiting messages are cancelled."""
    from relay.cli.clients import remote_hub
    from relay.protocol.http import Detach

    installation = load()
    if installation.hub_addresses:
        output.say(remote_hub.call(installation, "detach", Detach(channel, name or ""), str))
    else:
        _run_control(installation, "detach", channel=channel, agent=name)


@app.command()
def pause(channel: OptionalChannel = None, name: NameOption = None, config: ConfigOption = None) -> None:
    """Stop an agent from starting turns. New messages wait in the queue."""
    _run_control(load(), "pause", channel=channel, agent=name)


@app.command()
def resume(channel: OptionalChannel = None, name: NameOption = None, config: ConfigOption = None) -> None:
    """Let a paused agent carry on. If the relay paused it, this checks at once whether the cause has cleared."""
    _run_control(load(), "resume", channel=channel, agent=name)


@app.command()
def cancel(
    command: Annotated[str, typer.Argument(metavar="ID|all", help="A command's id from `relay queue`, or all.")],
    channel: OptionalChannel = None,
    name: NameOption = None,
    config: ConfigOption = None,
) -> None:
    """Cancel waiting, held or uncertain commands."""
    _run_control(load(), "cancel", channel=channel, agent=name, command=command)


@app.command()
def retry(
    command: Annotated[str, typer.Argument(metavar="ID", help="A command's id from `relay queue`.")],
    config: ConfigOption = None,
) -> None:
    """Run a held, uncertain, failed or interrupted command."""
    _run_control(load(), "retry", command=command)


def _run_control(
    installation: "Installation",
    word: str,
    *,
    channel: str | None = None,
    agent: str | None = None,
    command: str | None = None,
) -> None:
    from relay.hub.controls import operator

    with open_store(installation) as store:
        channel_id = resolve_channel(installation, store, channel) if channel else None
        result = store.run_now(
            operator.run, installation.policy, word, channel=channel_id, agent=agent, command=command
        )
    output.say(str(result))
