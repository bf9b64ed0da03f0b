"""`relay status` and `relay queue` show what the agents are doing and what waits for them."""

from typing import TYPE_CHECKING

from relay.cli import output, unattended
from relay.cli.app import ConfigOption, HubOption, JsonOption, app, load, open_store
from relay.cli.commands.records import show_undelivered
from relay.common.text import duration

if TYPE_CHECKING:
    from relay.hub.bindings.status import BindingStatus
    from relay.installation.installation import Installation
    from relay.protocol.http import OwnBinding

_HEADINGS = ["CHANNEL", "NAME", "RUNTIME", "STATE", "QUEUED", "DIRECTORY", "DETAIL"]


@app.command()
def status(as_json: JsonOption = False, hub: HubOption = None, config: ConfigOption = None) -> None:
    """Show what each agent is doing. It also lists the posts that could not be delivered."""
    from relay.cli.clients import service
    from relay.hub.admin.records import undelivered
    from relay.hub.admin.restored_access import unconfirmed
    from relay.hub.bindings.status import given_platforms, of_all

    installation = load()
    if installation.hub_addresses:
        _show_bridge(installation, as_json)
        return
    with open_store(installation) as store:
        serving = installation.wake_hub(store)
        states, thread_only = store.run_now(of_all, online=serving)
        posts = store.run_now(undelivered)
        unconfirmed_access = store.run_now(unconfirmed)
    if serving and (platforms_on := service.platforms_on(installation)):
        states = [given_platforms(each, platforms_on) for each in states]
        thread_only = [given_platforms(each, platforms_on) for each in thread_only]
    if as_json:
        output.show_json({"serving": serving, "bindings": states, "thread_only": thread_only, "undelivered": posts})
        return
    output.say("The relay is running." if serving else "The relay is not running. Start it with `relay serve`.")
    unattended.show(installation.state)
    output.show_table(
        _HEADINGS,
        [_row(each, _directory(each), _detail(each)) for each in states],
        "No agent is attached to a whole channel."
        if thread_only
        else "No agent is attached. Open the page that `relay url` names, or see `relay attach --help`.",
    )
    _show_thread_only([_row(each, _directory(each), _detail(each)) for each in thread_only])
    if unconfirmed_access:
        output.say("\nSome grants or tokens have been off since a restore. `relay confirm-access` lists them.")
    if posts:
        output.say(
            "\nThese posts are undelivered. `relay outbox show ID` prints one; `relay outbox resend ID` sends it."
        )
        show_undelivered(posts)


def _show_bridge(installation: "Installation", as_json: bool) -> None:
    from relay.cli.clients import remote_hub

    welcome = remote_hub.hello(installation)
    if as_json:
        output.show_json(welcome)
        return
    output.say(
        f"The bridge {welcome.name} is {'online' if welcome.online else 'offline. Start it with `relay bridge`'}."
    )
    output.say(f"Open to it: {', '.join(welcome.channels) or 'no channel yet'}.")
    output.show_table(
        _HEADINGS,
        [_row(each, output.short_path(each.directory), each.reason) for each in welcome.bindings],
        "None of this machine's sessions is attached. See `relay attach --help`.",
    )
    _show_thread_only([_row(each, output.short_path(each.directory), each.reason) for each in welcome.thread_only])


def _show_thread_only(rows: list[list[object]]) -> None:
    if rows:
        output.say("\nOnly their own threads reach these sessions. `relay detach CHANNEL --name NAME` ends that.")
        output.show_table(_HEADINGS, rows, "")


def _row(binding: "BindingStatus | OwnBinding", directory: str, detail: str) -> list[object]:
    channel = f"{binding.channel} {binding.channel_name}"
    return [channel, binding.name, binding.runtime, binding.state, binding.queued, directory, detail]


def _directory(binding: "BindingStatus") -> str:
    """Return the agent's directory, with its machine's name if that is not this one."""
    from relay.protocol.messages import LOCAL_BRIDGE

    if binding.bridge == LOCAL_BRIDGE:
        return output.short_path(binding.directory)
    return f"{binding.bridge}:{binding.directory or 'its own'}"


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

    installation = load()
    with open_store(installation) as store:
        commands = store.run_now(overview.unfinished_commands)
    if as_json:
        output.show_json(commands)
        return
    output.show_table(
        ["ID", "CHANNEL", "STATE", "FOR", "AUTHOR", "TEXT"],
        [[each.id, each.channel, each.state, duration(each.elapsed), each.author, each.text] for each in commands],
        "The queue is empty.",
    )
    unattended.show(installation.state)
