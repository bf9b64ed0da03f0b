"""Brings a database up to date, or refuses it and leaves it untouched."""

import contextlib
import sqlite3
from collections.abc import Callable
from pathlib import Path

import sqlalchemy as sa

from relay.errors import RelayError, SetUpError
from relay.store import backup

MIGRATIONS = Path(__file__).with_name("migrations")


def is_outdated(revision: str | None, database: object) -> bool:
    """Return whether a database at this revision needs migrating. Raise an error if it is from a newer release."""
    # A revision's id is the number that its file's name begins with.
    known = sorted(file.name[:4] for file in MIGRATIONS.glob("versions/[0-9]*.py"))
    if revision is not None and revision not in known:
        raise SetUpError(f"{database} was written by a newer Agent Relay (format {revision}). Upgrade this one.")
    return revision != known[-1]


def served_by_an_older_version() -> RelayError:
    return RelayError(
        "The running relay is older than this command, and could not use the database once it is upgraded. "
        "Restart it first: run `relay service install`, or stop `relay serve` and start it again."
    )


def _set_pragma(engine: sa.Engine, setting: str) -> None:
    """Change one of SQLite's settings, which cannot be done inside a transaction."""
    with contextlib.closing(engine.raw_connection()) as connection:
        connection.cursor().execute(f"PRAGMA {setting}")


def _upgrade_sqlite(engine: sa.Engine) -> None:
    """Run the migrations with foreign keys off, because SQLite must drop and rebuild a table for some changes."""
    _set_pragma(engine, "foreign_keys=OFF")
    try:
        with engine.begin() as connection:
            upgrade(connection)
            if broken := connection.exec_driver_sql("PRAGMA foreign_key_check").first():
                raise sqlite3.DatabaseError(f"a row of `{broken[0]}` refers to a missing row of `{broken[2]}`")
    finally:
        _set_pragma(engine, "foreign_keys=ON")


def _let_it_shrink(engine: sa.Engine) -> None:
    """Turn on the mode in which unused pages can be given back. That takes one rewrite of the file."""
    with contextlib.closing(engine.raw_connection()) as connection:
        cursor = connection.cursor()
        cursor.execute("PRAGMA auto_vacuum")
        if cursor.fetchall() == [(0,)]:
            cursor.execute("PRAGMA auto_vacuum=INCREMENTAL")
            cursor.execute("VACUUM")


def migrate(engine: sa.Engine, database: Path | None, is_served: Callable[[], bool]) -> None:
    """Bring a SQLite database up to date. A copy in its old format is left beside it."""
    try:
        revision = _revision(database) if database and database.exists() else None
        if is_outdated(revision, database):
            if database and revision:
                if is_served():
                    raise served_by_an_older_version()
                backup.copy(database, database.with_name(f"{database.name}.format-{revision}"))
            _upgrade_sqlite(engine)
            if database:
                _let_it_shrink(engine)
        _set_pragma(engine, "journal_mode=WAL")  # A restored backup is not in this mode.
    except (sqlite3.OperationalError, sa.exc.OperationalError) as error:
        cause = getattr(error, "orig", error)
        raise RelayError(f"Cannot open {database}: {cause}. Check its permissions and the disk's free space.") from None
    except sqlite3.DatabaseError as error:
        raise damaged(database, error) from None


def check_integrity(database: Path) -> None:
    """Read every page of the database, and raise if it is corrupt."""
    try:
        with contextlib.closing(backup.open_read_only(database)) as connection:
            (verdict,) = connection.execute("PRAGMA quick_check(1)").fetchone()
    except sqlite3.OperationalError:
        return  # It is missing or unreadable, which `migrate` deals with.
    except sqlite3.DatabaseError as error:
        raise damaged(database, error) from None
    if verdict != "ok":
        raise damaged(database, verdict.splitlines()[-1])


def check_is_backup(file: Path) -> None:
    """Raise an error unless the file is an intact database of the relay's."""
    with contextlib.suppress(sqlite3.Error, RelayError):
        if _revision(file.absolute()):
            check_integrity(file.absolute())
            return
    raise RelayError(f"{file} is not a whole backup. Name a file that `relay backup` wrote.")


def damaged(database: Path | None, cause: object) -> RelayError:
    return RelayError(
        f"The database {database} is corrupt ({cause}), and was left as it is. "
        "Use `relay restore` on a backup, or move it away to start afresh."
    )


def _revision(database: Path) -> str | None:
    """Return a SQLite database's revision, or None if it is empty. Raise an error if it is another program's."""
    with contextlib.closing(backup.open_read_only(database)) as connection:
        tables = {name for (name,) in connection.execute("SELECT name FROM sqlite_master")}
        if not tables:
            return None
        if "alembic_version" in tables and (row := connection.execute("SELECT * FROM alembic_version").fetchone()):
            return str(row[0])
    raise RelayError(f"{database} is not an Agent Relay database. Move it away, or set another `state_dir`.")


def upgrade(connection: sa.Connection) -> None:
    """Run the migrations that the database has not had yet."""
    from alembic import command, config  # Alembic is slow to import, and rarely needed.

    alembic = config.Config(attributes={"connection": connection})
    alembic.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    command.upgrade(alembic, "head")
