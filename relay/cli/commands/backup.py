"""`relay backup`, `relay restore` and `relay confirm-access` back up and restore the database."""

import contextlib
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from relay.cli import output, prompts
from relay.cli.app import ConfigOption, app, load, open_store
from relay.common.text import count, size
from relay.errors import RelayError

if TYPE_CHECKING:
    from relay.config.state_folder import StateFolder
    from relay.store.database import Store, Transaction

_HOW_TO_CONFIRM = (
    "Remove any that should not return, with `relay revoke` or `relay token revoke`. "
    "Then `relay confirm-access` turns the rest on."
)
ForceOption = Annotated[bool, typer.Option("--force", help="Replace the file or database that is already there.")]


def _sqlite_state_folder(advice_for_postgres: str) -> "StateFolder":
    """Return the state folder, or raise with this advice if the installation is on PostgreSQL."""
    installation = load()
    if installation.config.settings.database_url:
        raise RelayError(f"This installation is on PostgreSQL. {advice_for_postgres}")
    return installation.state


def move_aside(database: Path, why: str) -> str:
    """Rename a SQLite database and its side files, and return its new path."""
    aside = f"{database}.{why}-{time.strftime('%Y%m%d-%H%M%S')}"
    while Path(aside).exists():
        aside += "-again"
    for ending in ("", "-wal", "-shm"):
        with contextlib.suppress(FileNotFoundError):
            Path(f"{database}{ending}").rename(aside + ending)
    return aside


@app.command()
def backup(file: Path, force: ForceOption = False, config: ConfigOption = None) -> None:
    """Copy the database to a file. The copy includes stored files. The relay may be running."""
    from relay.store.backup import copy

    state = _sqlite_state_folder(
        "Back it up with `pg_dump --format=custom --file=FILE DATABASE`. That has everything, stored files included."
    )
    if not state.database.exists():
        raise RelayError(f"There is nothing to back up: {state.database} does not exist. Check `state_dir`.")
    if file.is_dir():
        raise RelayError(f"{file} is a folder. Name a file, such as {file / 'relay-backup.db'}.")
    if file.resolve().is_relative_to(state.path.resolve()):
        raise RelayError(f"Name a file outside the state folder, such as {Path.home() / 'relay-backup.db'}.")
    if file.exists() and not force:
        raise RelayError(f"{file} exists. Name another file, or add --force.")
    copy(state.database, file)
    output.say(
        f"Wrote {file} ({size(file.stat().st_size)}). It has every stored message, but none of your chat tokens."
    )


@app.command()
def restore(file: Path, force: ForceOption = False, config: ConfigOption = None) -> None:
    """Replace the database with a backup. Commands that were unfinished in the backup then wait for a person."""
    from relay.store.backup import copy, skip_used_ids
    from relay.store.database import Store
    from relay.store.migrate import check_is_backup

    state = _sqlite_state_folder(
        "With every hub stopped, run `pg_restore` into an empty database, and then `relay db restored`."
    )
    check_is_backup(file)
    if state.is_served():
        raise RelayError(
            "The relay is running. Stop it before you restore its database, and start it again afterwards."
        )
    if state.database.exists() and not force:
        raise RelayError(f"{state.database} exists. With --force it is moved aside, and the backup takes its place.")
    state.create()
    with state.serve(), tempfile.TemporaryDirectory(dir=state.path) as scratch:
        fresh = Path(scratch, state.database.name)
        copy(file, fresh)
        with contextlib.closing(Store(fresh)) as store, _copy_of(state.database, Path(scratch)) as replaced:
            if replaced:
                report = replaced.run_now(lambda reading: store.run_now(make_safe, reading))
            else:
                report = store.run_now(make_safe, None)
        skip_used_ids(fresh, state.database)
        aside = move_aside(state.database, "replaced")
        fresh.rename(state.database)
    if Path(aside).exists():
        output.say(f"The old database is now {aside}.")
    output.say(report)


@contextlib.contextmanager
def _copy_of(database: Path, scratch: Path) -> "Iterator[Store | None]":
    """Open a copy of the database, so that the original is not migrated. Yield None if it is missing or damaged."""
    from relay.store.backup import copy
    from relay.store.database import Store
    from relay.store.migrate import check_integrity

    copied = scratch / "replaced.db"
    try:
        copy(database, copied)
        check_integrity(copied)
        store = Store(copied)
    except RelayError:
        yield None
    else:
        with contextlib.closing(store):
            yield store


def make_safe(tx: "Transaction", replaced: "Transaction | None") -> str:
    """Hold unfinished commands and remove revoked access in a restored database. Return the report to print."""
    from relay.hub.admin import restored_access, restoring

    removed = restored_access.carry_over(tx, replaced)
    held = restoring.hold_everything(tx)
    lines = [f"Restored. {count(held, 'unfinished command')} will wait for a person: see `relay queue`."]
    lines.append("Messages written since the backup will not run.")
    if not replaced:
        lines.append("Repeat any `relay detach` or `relay token rotate` from after the backup.")
    if removed:
        lines.append("These changes came after the backup, and still hold:")
        lines += [f"  {each}" for each in removed]
    if unconfirmed := restored_access.unconfirmed(tx):
        lines.append("No database could tell whether these were revoked after the backup, so they are off:")
        lines += [f"  {each}" for each in unconfirmed]
        lines.append(_HOW_TO_CONFIRM)
    return "\n".join(lines)


@app.command()
def confirm_access(
    yes: Annotated[bool, typer.Option("--yes", help="Turn them on without asking.")] = False,
    config: ConfigOption = None,
) -> None:
    """Turn on the grants and tokens that a restore left off. They are listed first."""
    from relay.hub.admin import restored_access

    with open_store(load()) as store:
        listed = store.run_now(restored_access.unconfirmed)
        if not listed:
            output.say("No grant or token waits to be confirmed.")
            return
        output.say("These came from a backup, and are off:")
        for each in listed:
            output.say(f"  {each}")
        if not (yes or prompts.agrees("Turn them all on?")):
            raise RelayError(f"Nothing was turned on. {_HOW_TO_CONFIRM}")
        store.run_now(restored_access.confirm, listed)
    output.say("They are on. A bridge that was refused meanwhile must be started again.")
