"""`relay db` moves the database to PostgreSQL, and finishes a restore there."""

import contextlib
from collections.abc import Iterator
from typing import TYPE_CHECKING

import typer

from relay.cli import output
from relay.cli.app import ConfigOption, app, load
from relay.cli.commands.backup import make_safe, move_aside
from relay.common.text import count
from relay.errors import RelayError

if TYPE_CHECKING:
    from relay.installation.installation import Installation
    from relay.store.database import Store

db_app = typer.Typer(
    no_args_is_help=True, rich_markup_mode=None, help="Move the database to PostgreSQL, or finish a restore there."
)
app.add_typer(db_app, name="db")


@contextlib.contextmanager
def _locked_postgres(installation: "Installation") -> "Iterator[Store]":
    """Open the PostgreSQL database while holding the hubs' lock, so that no hub starts meanwhile."""
    from relay.store.database import Store

    url = installation.config.settings.database_url
    if not url:
        raise RelayError(f"Set `database_url` in {installation.config.path} to the PostgreSQL database first.")
    from relay.store.postgres import AnotherHubIsActive, Postgres

    try:
        with contextlib.closing(Store(Postgres(url, as_hub=True))) as store:
            yield store
    except AnotherHubIsActive:
        raise RelayError("A hub is running on that database. Stop every hub, and run this again.") from None


@db_app.command("copy")
def copy_to_postgres(config: ConfigOption = None) -> None:
    """Copy the SQLite database to PostgreSQL. `database_url` must name an empty database. Every row is verified."""
    from relay.store import copying
    from relay.store.database import Store
    from relay.store.migrate import check_integrity

    installation = load()
    state = installation.state
    if not state.database.exists():
        raise RelayError(f"There is nothing to copy: {state.database} does not exist. Check `state_dir`.")
    check_integrity(state.database)
    with state.serve():
        with contextlib.closing(Store(state.database)) as source, _locked_postgres(installation) as target:
            counts = source.run_now(lambda reading: target.run_now(copying.copy, reading))
        # If the old file were served again by mistake, it would repeat turns that have run on PostgreSQL since.
        aside = move_aside(state.database, "copied")
    output.say(f"Copied {count(sum(counts.values()), 'row')} of {len(counts)} tables, and read each back unchanged.")
    output.say(f"The SQLite database is now {aside}. Start `relay serve`.")


@db_app.command()
def restored(config: ConfigOption = None) -> None:
    """Finish a `pg_restore`. Commands that were unfinished in the backup then wait for a person."""
    from relay.store.postgres import skip_unknown_ids

    with _locked_postgres(load()) as store:
        store.run_now(skip_unknown_ids)
        report = store.run_now(make_safe, None)
    output.say(report)
