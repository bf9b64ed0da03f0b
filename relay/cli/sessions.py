"""Finding the sessions on this machine. Nothing here resumes one."""

import time
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from relay.cli import output
from relay.cli.app import ConfigOption, JsonOption, app, load
from relay.errors import RelayError
from relay.text import duration, excerpt

if TYPE_CHECKING:
    from runtimes.base import Runtime, SessionInfo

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

    from relay.hub.prompt import without_header

    installation = load()
    found = [
        (name, replace(session, first_prompt=without_header(session.first_prompt)))
        for name in ([runtime] if runtime else installation.config.runtimes)
        for session in asyncio.run(installation.runtime(name).list_sessions())
    ]
    found.sort(key=lambda entry: entry[1].updated_at, reverse=True)
    if as_json:
        output.show_json(
            [
                {"runtime": name, "id": each.reference, "directory": each.directory}
                | {"first_prompt": each.first_prompt, "updated_at": each.updated_at}
                for name, each in found
            ]
        )
        return
    shown = found if every else found[:_NEWEST]
    output.show_table(
        ["RUNTIME", "SESSION", "AGE", "DIRECTORY", "FIRST PROMPT"],
        [
            [
                *(name, each.reference, duration(time.time() - each.updated_at)),
                *(output.short_path(each.directory), excerpt(each.first_prompt)),
            ]
            for name, each in shown
        ],
        "There are no sessions yet. Start your agent in a project, and give it one prompt.",
    )
    if len(shown) < len(found):
        output.say(f"--all shows {len(found) - len(shown)} older ones.")


async def choose(runtime: "Runtime", written: str | None) -> "SessionInfo":
    """By its id or a unique beginning of it; with None, the newest in this directory."""
    from relay.bridge.workspace import check_exists

    listed = await runtime.list_sessions()
    if written is None:
        here = Path.cwd()
        matches = [each.reference for each in listed if Path(each.directory).resolve() == here][:1]
        if not matches:
            raise RelayError(f"No session has {here} as its directory. `relay sessions` shows where each one is.")
    else:
        matches = [each.reference for each in listed if each.reference.lower().startswith(written.lower())]
        if len(matches) > 1:
            raise RelayError(
                f"{len(matches)} sessions begin with '{written}'. Give more of the id from `relay sessions`."
            )
    info = await runtime.validate(matches[0] if matches else str(written))
    check_exists(info.directory, info.directory)
    return replace(info, directory=str(Path(info.directory).resolve()))
