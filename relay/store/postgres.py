"""Connects the store to PostgreSQL."""

import contextlib
import os
import socket
import time
from typing import Any

import sqlalchemy as sa
from sqlalchemy import orm

from relay.common.text import excerpt
from relay.errors import RelayError, SetUpError
from relay.store import migrate
from relay.store.backend import StoreUnavailable
from relay.store.backup import IDS_TO_SKIP, TABLES_WITH_PUBLIC_IDS
from runtimes.extras import install_command

try:
    import psycopg
except ModuleNotFoundError:
    raise SetUpError(f"`database_url` needs the extra `postgres`. Run: {install_command('postgres')}") from None

NOTIFY_CHANNEL = "agent_relay"
SILENCE_SECONDS = 10  # The server ends a hub's connection after this much silence, which frees the hub's lock.
CONNECT_OPTIONS: dict[str, Any] = {
    "connect_timeout": 3,
    "application_name": "agent-relay",
    "client_encoding": "UTF8",
    "target_session_attrs": "read-write",  # A replica would give out a lock of its own.
}
# An advisory lock is named by two numbers. The first is "RELY" in ASCII.
_LOCK_CLASS = 0x52454C59
_HUB_LOCK = 1  # The active hub holds this for as long as it is connected.
_WRITE_LOCK = 2  # Each transaction holds this.
_SESSION_SETTINGS = f"""
    SET lock_timeout = '2s';
    SET idle_in_transaction_session_timeout = '{SILENCE_SECONDS}s';
    SET tcp_user_timeout = '{SILENCE_SECONDS}s';
    SET default_transaction_isolation = 'read committed';
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'
"""
_IS_HUB_LOCK_HELD = f"""
    SELECT 1 FROM pg_locks WHERE locktype = 'advisory' AND (classid, objid) = ({_LOCK_CLASS}, {_HUB_LOCK})
    AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
"""
_OLDEST_VERSION = 14


class AnotherHubIsActive(StoreUnavailable):
    """Another hub holds the lock on this database."""


class Postgres:
    """A backend with one connection to a PostgreSQL database."""

    def __init__(self, url: str, *, as_hub: bool = False) -> None:
        """With `as_hub`, the connection also takes the hub's lock. A hub that loses it can then commit nothing."""
        self.url = url
        self._as_hub = as_hub
        self.last_answer_at = time.monotonic()
        self.is_lost = False
        self._connection: psycopg.Connection | None = None
        self.engine = sa.create_engine(
            "postgresql+psycopg://",
            creator=self._connect,
            poolclass=sa.StaticPool,
            hide_parameters=True,
            use_native_hstore=False,
        )

    def _connect(self) -> psycopg.Connection:
        if self._as_hub and self._connection:
            raise StoreUnavailable("This hub has lost its connection to the database, and with it its lock.")
        with contextlib.ExitStack() as on_failure:
            connection = psycopg.connect(self.url, autocommit=True, **CONNECT_OPTIONS)
            on_failure.callback(connection.close)
            encoding = connection.info.parameter_status("server_encoding")
            if connection.info.server_version < _OLDEST_VERSION * 10_000 or encoding != "UTF8":
                raise SetUpError(f"`database_url` must name a UTF8 database on PostgreSQL {_OLDEST_VERSION} or later.")
            connection.execute(_SESSION_SETTINGS)
            if self._as_hub:
                connection.execute(f"SET idle_session_timeout = '{SILENCE_SECONDS}s'")
                answer = connection.execute(f"SELECT pg_try_advisory_lock({_LOCK_CLASS}, {_HUB_LOCK})").fetchone()
                if answer != (True,):
                    raise AnotherHubIsActive("Another hub is active.")
            on_failure.pop_all()
        connection.autocommit = False
        self._connection = connection
        return connection

    def migrate(self) -> None:
        try:
            with self.engine.begin() as connection:
                connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_LOCK_CLASS}, {_WRITE_LOCK})")
                tables = sa.inspect(connection).get_table_names()
                if tables and "alembic_version" not in tables:
                    raise SetUpError("`database_url` names a database with other tables. Give the relay its own.")
                revision = connection.exec_driver_sql("SELECT * FROM alembic_version").scalar() if tables else None
                if migrate.is_outdated(revision, "The database"):
                    if revision and not self._as_hub and connection.exec_driver_sql(_IS_HUB_LOCK_HELD).scalar():
                        raise migrate.served_by_an_older_version()
                    migrate.upgrade(connection)
        except sa.exc.DBAPIError as error:
            fix = "Make the relay's role the owner of its database."
            raise self.explain(error) or SetUpError(f"PostgreSQL says: {_message_of(error)}. {fix}") from None

    def begin(self, transaction: orm.Session) -> float:
        """Take the write lock, and return the server's time.

        Operations read and then write, and the CLI runs them too. The lock makes them take turns, as on SQLite.
        """
        query = f"SELECT extract(epoch FROM clock_timestamp()) FROM pg_advisory_xact_lock({_LOCK_CLASS}, {_WRITE_LOCK})"
        now = transaction.connection().exec_driver_sql(query).scalar_one()
        self.last_answer_at = time.monotonic()
        return float(now)

    def explain(self, error: sa.exc.DBAPIError) -> RelayError | None:
        if error.connection_invalidated:
            self.is_lost = True
        elif not isinstance(error, sa.exc.OperationalError | sa.exc.InternalError):
            return None
        elif self._connection:
            self.last_answer_at = time.monotonic()
        return StoreUnavailable(
            f"PostgreSQL cannot be used: {_message_of(error)}. Check the server, and `database_url`."
        )

    def hang_up(self) -> None:
        """Shut the connection's socket, which frees a thread that is waiting for an unreachable server."""
        if self._connection and not self._connection.closed:
            with (
                contextlib.suppress(OSError, psycopg.Error),
                socket.socket(fileno=os.dup(self._connection.fileno())) as sock,
            ):
                sock.shutdown(socket.SHUT_RDWR)


def _message_of(error: sa.exc.DBAPIError) -> str:
    return excerpt(str(error.orig).partition("\n")[0], 300).rstrip(".")


def wake_hub(transaction: orm.Session) -> None:
    """Tell the active hub, wherever it runs, that the database has changed."""
    transaction.connection().exec_driver_sql(f"NOTIFY {NOTIFY_CHANNEL}")


def has_active_hub(transaction: orm.Session) -> bool:
    return bool(transaction.connection().exec_driver_sql(_IS_HUB_LOCK_HELD).scalar())


def skip_unknown_ids(transaction: orm.Session) -> None:
    """Skip ids after a restore, so that a button or a cursor from after the backup cannot match a new row."""
    for table in TABLES_WITH_PUBLIC_IDS:
        skip = f"SELECT setval('{table}_id_seq', nextval('{table}_id_seq') + {IDS_TO_SKIP})"
        transaction.connection().exec_driver_sql(skip)
