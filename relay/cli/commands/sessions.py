"""`relay sessions` lists the agent sessions that could be attached."""

import sys
import time
from typing import TYPE_CHECKING, Annotated

import typer

from relay.cli import output
from relay.cli.app import ConfigOption, JsonOption, app, load
from relay.common.text import duration, excerpt

if TYPE_CHECKING:
    from relay.bridge.sessions.discovery import FoundSession
    from relay.installation.installation import Installation

_NEWEST = 20


@app.command()
def sessions(
    runtime: Annotated[str | None, typer.Option(help="List only this runtime's sessions.")] = None,
    show_all: Annotated[bool, typer.Option("--all", help=f"Show more than the newest {_NEWEST}.")] = False,
    bridge: Annotated[str | None, typer.Option(help="On the hub: list this bridge's sessions instead.")] = None,
    as_json: JsonOption = False,
    config: ConfigOption = None,
) -> None:
    """List the agent sessions on this machine, newest first."""
    listed = _list_on_bridge(load(), bridge, runtime) if bridge else _list_on_this_machine(load(), runtime)
    if as_json:
        output.show_json(listed)
        return
    shown = listed if show_all else listed[:_NEWEST]
    output.show_table(
        ["RUNTIME", "SESSION", "AGE", "DIRECTORY", "FIRST PROMPT"],
        [
            [
                each.runtime,
                each.id,
                duration(time.time() - each.updated_at),
                output.short_path(each.directory),
                excerpt(each.first_prompt),
            ]
            for each in shown
        ],
        "There are no sessions yet. Start your agent in a project, and give it one prompt.",
    )
    if len(shown) < len(listed):
        output.say(f"--all shows {len(listed) - len(shown)} older ones.")


def _list_on_this_machine(installation: "Installation", runtime: str | None) -> "list[FoundSession]":
    import asyncio

    from relay.bridge.sessions.discovery import list_sessions

    runtimes = installation.runtimes(runtime)
    listing = asyncio.run(list_sessions(runtimes))
    listing.check_any_was_asked(runtimes)
    for problem in listing.broken.values():
        print(f"relay: {problem}", file=sys.stderr)
    return listing.sessions


def _list_on_bridge(installation: "Installation", bridge: str, runtime: str | None) -> "list[FoundSession]":
    from relay.bridge.sessions.discovery import FoundSession
    from relay.cli.clients import bridge_calls

    found = bridge_calls.list_sessions(installation, bridge, runtime)
    return [FoundSession(each.runtime, each.reference, each.directory, each.title, each.updated_at) for each in found]
