"""`relay backup`, `relay restore` and `relay db`."""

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
    from relay.installation.installation import Installation
    from relay.store.database import Store, Transaction

_HOW_TO_CONFIRM = (
    "Remove any that should not return, with `relay revoke` or `relay token revoke`. "
    "Then `relay confirm-access` turns the rest on."
)
ForceOption = Annotated[bool, typer.Option("--force", help="Replace what is there.")]
db_app = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="Move to PostgreSQL, or restore there.")
app.add_typer(db_app, name="db")


def _on_sqlite(on_postgres: str) -> "StateFolder":
    if (installation := load()).config.settings.database_url:
        raise RelayError(f"This installation is on PostgreSQL. {on_postgres}")
    return installation.state


@contextlib.contextmanager
def _postgres_alone(installation: "Installation") -> "Iterator[Store]":
    """With the hubs' lock, so that none starts meanwhile."""
    from relay.store.database import Store

    if not (url := installation.config.settings.database_url):
        raise RelayError(f"Set `database_url` in {installation.config.path} to the PostgreSQL database first.")
    from relay.store.postgres import Postgres, Taken

    try:
        with contextlib.closing(Store(Postgres(url, as_hub=True))) as store:
            yield store
    except Taken:
        raise RelayError("A hub is running on that database. Stop every hub, and run this again.") from None


@db_app.command("copy")
def copy_to_postgres(config: ConfigOption = None) -> None:
    """Copy this SQLite installation into the empty PostgreSQL database that `database_url` names, and verify it."""
    from relay.store import copying
    from relay.store.database import Store
    from relay.store.migrate import check_integrity

    state = (installation := load()).state
    if not state.database.exists():
        raise RelayError(f"There is nothing to copy: {state.database} does not exist. Check `state_dir`.")
    check_integrity(state.database)
    with state.serve():
        with contextlib.closing(Store(state.database)) as source, _postgres_alone(installation) as target:
            counts = source.run_now(lambda reading: target.run_now(copying.copy, reading))
        # Served again by mistake, it would run what PostgreSQL has run since.
        aside = _move_aside(state.database, "copied")
    output.say(f"Copied {count(sum(counts.values()), 'row')} of {len(counts)} tables, and read each back unchanged.")
    output.say(f"The SQLite database is now {aside}. Start `relay serve`.")


@db_app.command()
def restored(config: ConfigOption = None) -> None:
    """After `pg_restore`: make what the backup shows as unfinished wait for a person."""
    from relay.store.postgres import skip_unknown_ids

    with _postgres_alone(load()) as store:
        store.run_now(skip_unknown_ids)
        report = store.run_now(_make_safe, None)
    output.say(report)


def _move_aside(database: Path, why: str) -> str:
    aside = f"{database}.{why}-{time.strftime('%Y%m%d-%H%M%S')}"
    while Path(aside).exists():
        aside += "-again"
    for ending in ("", "-wal", "-shm"):
        with contextlib.suppress(FileNotFoundError):
            Path(f"{database}{ending}").rename(aside + ending)
    return aside


@app.command()
def backup(file: Path, force: ForceOption = False, config: ConfigOption = None) -> None:
    """Copy the database, with its stored files, to FILE. The relay may be running."""
    from relay.store.backup import copy

    state = _on_sqlite(
        "Back it up with `pg_dump --format=custom --file=FILE DATABASE`. That has everything, stored files included."
    )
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
    from relay.store.backup import copy, skip_used_ids
    from relay.store.database import Store
    from relay.store.migrate import check_is_backup

    state = _on_sqlite("With every hub stopped, run `pg_restore` into an empty database, and then `relay db restored`.")
    check_is_backup(file)
    state.refuse_if_served()
    if state.database.exists() and not force:
        raise RelayError(f"{state.database} exists. With --force it is moved aside, and the backup takes its place.")
    state.create()
    with state.serve(), tempfile.TemporaryDirectory(dir=state.path) as scratch:
        copy(file, fresh := Path(scratch, state.database.name))
        with contextlib.closing(Store(fresh)) as store, _copy_of(state.database, Path(scratch)) as replaced:
            if replaced:
                report = replaced.run_now(lambda reading: store.run_now(_make_safe, reading))
            else:
                report = store.run_now(_make_safe, None)
        skip_used_ids(fresh, state.database)
        aside = _move_aside(state.database, "replaced")
        fresh.rename(state.database)
    if Path(aside).exists():
        output.say(f"The old database is now {aside}.")
    output.say(report)


@contextlib.contextmanager
def _copy_of(database: Path, scratch: Path) -> "Iterator[Store | None]":
    """Gives None if the database is missing or damaged. The original stays as it is, in whatever format."""
    from relay.store.backup import copy
    from relay.store.database import Store
    from relay.store.migrate import check_integrity

    try:
        copy(database, copied := scratch / "replaced.db")
        check_integrity(copied)
        store = Store(copied)
    except RelayError:
        yield None
    else:
        with contextlib.closing(store):
            yield store


def _make_safe(tx: "Transaction", replaced: "Transaction | None") -> str:
    """Return what to tell the operator."""
    from relay.hub.admin import restored_access, restoring

    taken = restored_access.carry_over(tx, replaced)
    held = restoring.hold_everything(tx)
    lines = [f"Restored. {count(held, 'unfinished command')} will wait for a person: see `relay queue`."]
    lines.append("Messages written since the backup will not run.")
    if not replaced:
        lines.append("Repeat any `relay detach` or `relay token rotate` from after the backup.")
    if taken:
        lines += ["This access is not restored:", *(f"  {each}" for each in taken)]
    if unconfirmed := restored_access.unconfirmed(tx):
        lines.append("No database could tell whether these were revoked after the backup, so they are off:")
        lines += [*(f"  {each}" for each in unconfirmed), _HOW_TO_CONFIRM]
    return "\n".join(lines)


@app.command()
def confirm_access(
    yes: Annotated[bool, typer.Option("--yes", help="Turn them on without asking.")] = False,
    config: ConfigOption = None,
) -> None:
    """After a restore: list the grants and tokens that are off, and turn them on."""
    from relay.hub.admin import restored_access

    with open_store(load()) as store:
        if not (listed := store.run_now(restored_access.unconfirmed)):
            output.say("No grant or token waits to be confirmed.")
            return
        output.say("\n".join(["These came from a backup, and are off:", *(f"  {each}" for each in listed)]))
        if not (yes or prompts.agrees("Turn them all on?")):
            raise RelayError(f"Nothing was turned on. {_HOW_TO_CONFIRM}")
        store.run_now(restored_access.confirm, listed)
    output.say("They are on. A bridge that was refused meanwhile must be started again.")
