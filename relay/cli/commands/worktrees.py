"""`relay worktrees`."""

from pathlib import Path
from typing import Annotated

import typer

from relay.cli import output
from relay.cli.app import ConfigOption, HubOption, JsonOption, app, load


@app.command("worktrees")
def list_worktrees(
    prune: Annotated[bool, typer.Option("--prune", help="Delete the clean, merged ones, and their branches.")] = False,
    as_json: JsonOption = False,
    hub: HubOption = None,
    config: ConfigOption = None,
) -> None:
    """List the git worktrees that were made for agents on this machine."""
    import asyncio
    from dataclasses import asdict

    from relay.bridge.workspace import worktrees
    from relay.bridge.workspace.write_lock import WriteLock
    from relay.cli.commands.open import own_bindings
    from relay.errors import RelayError

    attached = [each.directory for each in own_bindings(load())]

    async def settle(worktree: worktrees.Worktree) -> str:
        state = await worktrees.state_of(worktree)
        if state == "merged" and any(
            Path(each).is_relative_to(worktree.path) for each in (*attached, *await WriteLock().directories_in_use())
        ):
            return "in use"
        try:
            if prune and state == "merged":
                with worktrees.using(Path(worktree.path), alone=True):
                    await worktrees.remove(worktree)
                return "pruned"
        except BlockingIOError:
            return "in use"
        except RelayError as error:
            return f"not pruned: {error}"
        return state

    found = [asdict(each) | {"state": asyncio.run(settle(each))} for each in worktrees.every()]
    if as_json:
        output.show_json(found)
        return
    output.show_table(
        ["BRANCH", "STATE", "OF", "PATH"],
        [
            [each["branch"], each["state"], *(output.short_path(each[key]) for key in ("source", "path"))]
            for each in found
        ],
        "There are none. `relay attach --per-thread new --worktree` gives each thread one.",
    )
