"""`relay status` and `relay queue`: how things stand."""

from typing import TYPE_CHECKING

from relay.cli import output
from relay.cli.app import ConfigOption, HubOption, JsonOption, app, load, open_store
from relay.cli.commands.records import show_undelivered
from relay.common.text import duration

if TYPE_CHECKING:
    from relay.hub.bindings.status import BindingStatus
    from relay.installation.installation import Installation


@app.command()
def status(as_json: JsonOption = False, hub: HubOption = None, config: ConfigOption = None) -> None:
    """Show each binding's state, and any post that could not be delivered."""
    from relay.hub.admin.records import undelivered
    from relay.hub.admin.restored_access import unconfirmed
    from relay.hub.bindings.status import of_attached
    from relay.protocol.messages import LOCAL_BRIDGE

    installation = load()
    if installation.hub_addresses:
        _show_bridge(installation, as_json)
        return
    with open_store(installation) as store:
        serving = installation.ring(store)
        states = store.run_now(of_attached, online=serving)
        posts, off = store.run_now(undelivered), store.run_now(unconfirmed)
    if as_json:
        output.show_json({"serving": serving, "bindings": states, "undelivered": posts})
        return
    output.say("The relay is running." if serving else "The relay is not running. Start it with `relay serve`.")
    output.show_table(
        ["CHANNEL", "NAME", "RUNTIME", "STATE", "QUEUED", "DIRECTORY", "DETAIL"],
        [
            [
                *(f"{each.channel} {each.channel_name}", each.name, each.runtime, each.state, each.queued),
                output.short_path(each.directory)
                if each.bridge == LOCAL_BRIDGE
                else f"{each.bridge}:{each.directory or 'its own'}",
                _detail(each),
            ]
            for each in states
        ],
        "No agent is attached. Open the page that `relay url` names, or see `relay attach --help`.",
    )
    if off:
        output.say("\nSome grants or tokens have been off since a restore. `relay confirm-access` lists them.")
    if posts:
        output.say(
            "\nThese posts are undelivered. `relay outbox show ID` prints one; `relay outbox resend ID` sends it."
        )
        show_undelivered(posts)


def _show_bridge(installation: "Installation", as_json: bool) -> None:
    from relay.cli.clients import remote_hub

    own = remote_hub.hello(installation)
    if as_json:
        output.show_json(own)
        return
    output.say(f"The bridge {own.name} is {'online' if own.online else 'offline. Start it with `relay bridge`'}.")
    output.say(f"Open to it: {', '.join(own.channels) or 'no channel yet'}.")
    output.show_table(
        ["CHANNEL", "NAME", "RUNTIME", "STATE", "QUEUED", "DIRECTORY", "DETAIL"],
        [
            [
                *(f"{each.channel} {each.channel_name}", each.name, each.runtime, each.state, each.queued),
                *(output.short_path(each.directory), each.reason),
            ]
            for each in own.bindings
        ],
        "None of this machine's sessions is attached. See `relay attach --help`.",
    )


def _detail(binding: "BindingStatus") -> str:
    parts = [
        f"#{binding.running.id} for {duration(binding.running.elapsed)}." if binding.running else "",
        binding.reason,
        f"{binding.undecided} held or uncertain: see `relay queue`." if binding.undecided else "",
    ]
    return " ".join(filter(None, parts))


@app.command()
def queue(as_json: JsonOption = False, config: ConfigOption = None) -> None:
    """List the unfinished commands."""
    from relay.hub.admin import overview

    with open_store(load()) as store:
        commands = store.run_now(overview.unfinished_commands)
    if as_json:
        output.show_json(commands)
        return
    output.show_table(
        ["ID", "CHANNEL", "STATE", "FOR", "AUTHOR", "TEXT"],
        [[each.id, each.channel, each.state, duration(each.elapsed), each.author, each.text] for each in commands],
        "The queue is empty.",
    )
