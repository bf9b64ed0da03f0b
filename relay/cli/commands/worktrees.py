"""`relay worktrees` lists and prunes the git worktrees that the relay made."""

from pathlib import Path
from typing import Annotated

import typer

from relay.cli import output
from relay.cli.app import ConfigOption, HubOption, JsonOption, app, load


@app.command("worktrees")
def list_worktrees(
    prune: Annotated[bool, typer.Option("--prune", help="Delete clean, merged worktrees and their branches.")] = False,
    as_json: JsonOption = False,
    hub: HubOption = None,
    config: ConfigOption = None,
) -> None:
    """List or prune the agents' git worktrees on this machine."""
    import asyncio
    from dataclasses import asdict

    from relay.bridge.workspace import worktrees
    from relay.bridge.workspace.write_lock import WriteLock
    from relay.cli.commands.open import own_bindings
    from relay.errors import RelayError

    attached = [each.directory for each in own_bindings(load())]

    async def inspect(worktree: worktrees.Worktree) -> str:
        """Return the worktree's state, after deleting it if `--prune` applies to it."""
        state = await worktrees.state_of(worktree)
        if state != "merged":
            return state
        in_use = [*attached, *await WriteLock().directories_in_use()]
        if any(Path(directory).is_relative_to(worktree.path) for directory in in_use):
            return "in use"
        if not prune:
            return state
        try:
            with worktrees.using(Path(worktree.path), alone=True):
                await worktrees.remove(worktree)
        except BlockingIOError:
            return "in use"
        except RelayError as error:
            return f"not pruned: {error}"
        return "pruned"

    listed = [asdict(each) | {"state": asyncio.run(inspect(each))} for each in worktrees.every()]
    if as_json:
        output.show_json(listed)
        return
    output.show_table(
        ["BRANCH", "STATE", "OF", "PATH"],
        [
            [each["branch"], each["state"], output.short_path(each["source"]), output.short_path(each["path"])]
            for each in listed
        ],
        "There are none. `relay attach --per-thread new --worktree` gives each thread one.",
    )
