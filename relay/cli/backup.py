"""`relay backup` and `relay restore`."""

import contextlib
import tempfile
import time
from pathlib import Path
from typing import Annotated

import typer

from relay.cli import output
from relay.cli.app import ConfigOption, app, load
from relay.errors import RelayError
from relay.text import count, size

ForceOption = Annotated[bool, typer.Option("--force", help="Replace what is there.")]


@app.command()
def backup(file: Path, force: ForceOption = False, config: ConfigOption = None) -> None:
    """Copy the database, with its stored files, to FILE. The relay may be running."""
    from relay.store.backup import copy

    state = load().state
    if not state.database.exists():
        raise RelayError(f"There is nothing to back up: {state.database} does not exist. Check `state_dir`.")
    if file.is_dir() or file.resolve().is_relative_to(state.path.resolve()):
        raise RelayError(f"Name a file outside the state folder, such as {Path.home() / 'relay-backup.db'}.")
    if file.exists() and not force:
        raise RelayError(f"{file} exists. Name another file, or add --force.")
    copy(state.database, file)
    output.say(f"Wrote {file} ({size(file.stat().st_size)}). It has every stored message, but no token.")


@app.command()
def restore(file: Path, force: ForceOption = False, config: ConfigOption = None) -> None:
    """Put a backup in the database's place. What it shows as unfinished then waits for a person."""
    from relay.hub.restoring import hold_everything
    from relay.store.backup import copy, skip_used_ids
    from relay.store.database import Store
    from relay.store.migrate import check_is_backup

    state = load().state
    check_is_backup(file)
    state.refuse_if_served()
    if state.database.exists() and not force:
        raise RelayError(f"{state.database} exists. With --force it is moved aside, and the backup takes its place.")
    state.create()
    with state.serve(), tempfile.TemporaryDirectory(dir=state.path) as scratch:
        copy(file, fresh := Path(scratch, state.database.name))
        with contextlib.closing(Store(fresh)) as store:
            held = store.run_now(hold_everything)
        skip_used_ids(fresh, state.database)
        aside = f"{state.database}.replaced-{time.strftime('%Y%m%d-%H%M%S')}"
        for ending in ("", "-wal", "-shm"):
            with contextlib.suppress(FileNotFoundError):
                Path(f"{state.database}{ending}").rename(aside + ending)
        fresh.rename(state.database)
    if Path(aside).exists():
        output.say(f"The old database is now {aside}.")
    output.say(f"Restored. {count(held, 'unfinished command')} will wait for a person: see `relay queue`.")
    output.say("Messages written since the backup will not run, and the grants are as they were then.")
