"""`relay status` and `relay queue`: how things stand."""

from typing import TYPE_CHECKING

from relay.cli import output
from relay.cli.app import ConfigOption, JsonOption, app, load, open_store
from relay.cli.records import show_undelivered, undelivered
from relay.text import duration

if TYPE_CHECKING:
    from relay.hub.status import BindingStatus


@app.command()
def status(as_json: JsonOption = False, config: ConfigOption = None) -> None:
    """Show each binding's state, and any post that could not be delivered."""
    from relay.hub.status import of_attached

    installation = load()
    serving = installation.state.ring()
    with open_store(installation) as store:
        states = store.run_now(of_attached, online=serving)
        posts = store.run_now(undelivered)
    if as_json:
        output.show_json({"serving": serving, "bindings": states, "undelivered": posts})
        return
    output.say("The relay is running." if serving else "The relay is not running. Start it with `relay serve`.")
    output.show_table(
        ["CHANNEL", "NAME", "RUNTIME", "STATE", "QUEUED", "DIRECTORY", "DETAIL"],
        [
            [
                *(f"{each.channel} {each.channel_name}", each.name, each.runtime, each.state, each.queued),
                *(output.short_path(each.directory), _detail(each)),
            ]
            for each in states
        ],
        "No agent is attached. Open the page that `relay url` names, or see `relay attach --help`.",
    )
    if posts:
        output.say(
            "\nThese posts are undelivered. `relay outbox show ID` prints one; `relay outbox resend ID` sends it."
        )
        show_undelivered(posts)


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
    from relay.hub.queue import UNFINISHED, commands_of
    from relay.hub.status import of_command

    with open_store(load()) as store:
        commands = store.run_now(lambda tx: [of_command(tx, each) for each in commands_of(tx, None, UNFINISHED)])
    if as_json:
        output.show_json(commands)
        return
    output.show_table(
        ["ID", "CHANNEL", "STATE", "FOR", "AUTHOR", "TEXT"],
        [[each.id, each.channel, each.state, duration(each.elapsed), each.author, each.text] for each in commands],
        "The queue is empty.",
    )
