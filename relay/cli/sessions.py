"""`relay sessions`."""

import sys
import time
from typing import Annotated

import typer

from relay.cli import output
from relay.cli.app import ConfigOption, JsonOption, app, load
from relay.text import duration, excerpt

_NEWEST = 20


@app.command()
def sessions(
    runtime: Annotated[str | None, typer.Option(help="Only this runtime's.")] = None,
    every: Annotated[bool, typer.Option("--all", help=f"Show more than the newest {_NEWEST}.")] = False,
    as_json: JsonOption = False,
    config: ConfigOption = None,
) -> None:
    """List the agent sessions on this machine, newest first."""
    import asyncio

    from relay.attaching import list_sessions

    installation = load()
    runtimes = installation.runtimes(runtime)
    listing = asyncio.run(list_sessions(runtimes))
    listing.check_any_was_asked(runtimes)
    for problem in listing.broken.values():
        print(f"relay: {problem}", file=sys.stderr)
    found = listing.sessions
    if as_json:
        output.show_json(found)
        return
    shown = found if every else found[:_NEWEST]
    output.show_table(
        ["RUNTIME", "SESSION", "AGE", "DIRECTORY", "FIRST PROMPT"],
        [
            [
                *(each.runtime, each.id, duration(time.time() - each.updated_at)),
                *(output.short_path(each.directory), excerpt(each.first_prompt)),
            ]
            for each in shown
        ],
        "There are no sessions yet. Start your agent in a project, and give it one prompt.",
    )
    if len(shown) < len(found):
        output.say(f"--all shows {len(found) - len(shown)} older ones.")
