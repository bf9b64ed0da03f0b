"""The store on PostgreSQL."""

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
from relay.store.backup import GIVEN_OUT, UNKNOWN_IDS
from runtimes.extras import install_command

try:
    import psycopg
except ModuleNotFoundError:
    raise SetUpError(f"`database_url` needs the extra `postgres`. Run: {install_command('postgres')}") from None

CHANNEL = "agent_relay"
SILENCE_SECONDS = 10  # after which the server ends a hub's connection, and with it the hub's lock
CONNECTING: dict[str, Any] = {"connect_timeout": 3, "application_name": "agent-relay", "client_encoding": "UTF8"}
CONNECTING["target_session_attrs"] = "read-write"  # a replica would give out a lock of its own
_LOCKS, _ACTIVE_HUB, _WRITING = 0x52454C59, 1, 2
_SETTINGS = f"""
    SET lock_timeout = '2s';
    SET idle_in_transaction_session_timeout = '{SILENCE_SECONDS}s';
    SET tcp_user_timeout = '{SILENCE_SECONDS}s';
    SET default_transaction_isolation = 'read committed';
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'
"""
_HUBS_LOCK = f"""
    SELECT 1 FROM pg_locks WHERE locktype = 'advisory' AND (classid, objid) = ({_LOCKS}, {_ACTIVE_HUB})
    AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
"""
_OLDEST = 14


class Taken(StoreUnavailable):
    """Another hub is the active one."""


class Postgres:
    def __init__(self, url: str, *, as_hub: bool = False) -> None:
        """A hub's one connection also holds its lock, so a hub that has lost the lock can commit nothing."""
        self.url, self._as_hub = url, as_hub
        self.heard_at, self.is_lost = time.monotonic(), False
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
        with contextlib.ExitStack() as unless_kept:
            connection = psycopg.connect(self.url, autocommit=True, **CONNECTING)
            unless_kept.callback(connection.close)
            encoding = connection.info.parameter_status("server_encoding")
            if connection.info.server_version < _OLDEST * 10_000 or encoding != "UTF8":
                raise SetUpError(f"`database_url` must name a UTF8 database on PostgreSQL {_OLDEST} or later.")
            connection.execute(_SETTINGS)
            if self._as_hub:
                connection.execute(f"SET idle_session_timeout = '{SILENCE_SECONDS}s'")
                if connection.execute(f"SELECT pg_try_advisory_lock({_LOCKS}, {_ACTIVE_HUB})").fetchone() != (True,):
                    raise Taken("Another hub is active.")
            unless_kept.pop_all()
        connection.autocommit, self._connection = False, connection
        return connection

    def migrate(self) -> None:
        try:
            with self.engine.begin() as connection:
                connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({_LOCKS}, {_WRITING})")
                tables = sa.inspect(connection).get_table_names()
                if tables and "alembic_version" not in tables:
                    raise SetUpError("`database_url` names a database with other tables. Give the relay its own.")
                revision = connection.exec_driver_sql("SELECT * FROM alembic_version").scalar() if tables else None
                if migrate.is_outdated(revision, "The database"):
                    if revision and not self._as_hub and connection.exec_driver_sql(_HUBS_LOCK).scalar():
                        raise migrate.served_by_an_older_version()
                    migrate.upgrade(connection)
        except sa.exc.DBAPIError as error:
            fix = "Make the relay's role the owner of its database."
            raise self.explain(error) or SetUpError(f"PostgreSQL says: {_words_of(error)}. {fix}") from None

    def begin(self, transaction: orm.Session) -> float:
        """An operation reads and then writes, and the CLI runs them too. They take turns, as they do on SQLite."""
        taking = f"SELECT extract(epoch FROM clock_timestamp()) FROM pg_advisory_xact_lock({_LOCKS}, {_WRITING})"
        now = transaction.connection().exec_driver_sql(taking).scalar_one()
        self.heard_at = time.monotonic()
        return float(now)

    def explain(self, error: sa.exc.DBAPIError) -> RelayError | None:
        if error.connection_invalidated:
            self.is_lost = True
        elif not isinstance(error, sa.exc.OperationalError | sa.exc.InternalError):
            return None
        elif self._connection:
            self.heard_at = time.monotonic()
        return StoreUnavailable(f"PostgreSQL cannot be used: {_words_of(error)}. Check the server, and `database_url`.")

    def hang_up(self) -> None:
        """Frees a thread that waits for a server which is out of reach."""
        if self._connection and not self._connection.closed:
            with (
                contextlib.suppress(OSError, psycopg.Error),
                socket.socket(fileno=os.dup(self._connection.fileno())) as it,
            ):
                it.shutdown(socket.SHUT_RDWR)


def _words_of(error: sa.exc.DBAPIError) -> str:
    return excerpt(str(error.orig).partition("\n")[0], 300).rstrip(".")


def ring(transaction: orm.Session) -> None:
    """Wakes the active hub, wherever it runs."""
    transaction.connection().exec_driver_sql(f"NOTIFY {CHANNEL}")


def has_active_hub(transaction: orm.Session) -> bool:
    return bool(transaction.connection().exec_driver_sql(_HUBS_LOCK).scalar())


def skip_unknown_ids(transaction: orm.Session) -> None:
    """Buttons for commands, and cursors of messages, that came after a backup must not fit new ones."""
    for table in GIVEN_OUT:
        skip = f"SELECT setval('{table}_id_seq', nextval('{table}_id_seq') + {UNKNOWN_IDS})"
        transaction.connection().exec_driver_sql(skip)
