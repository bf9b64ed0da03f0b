"""Saves the work that every test would repeat on its own SQLite store: migrating it, and compiling its queries."""

import contextlib
import functools
import tempfile
from pathlib import Path
from unittest import mock

from relay.store.database import Store
from relay.store.sqlite import Sqlite


@functools.cache
def _migrated_once():
    with tempfile.TemporaryDirectory() as folder:
        Store(path := Path(folder, "relay.db")).close()
        return path.read_bytes()


def write_empty_database(path):
    """Write a database that has had every migration and holds nothing else. Return its path."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    path.touch(mode=0o600)
    path.write_bytes(_migrated_once())
    return path


@contextlib.contextmanager
def sharing_compiled_queries():
    """Let the SQLite stores of this process share one cache of compiled SQL. No data is shared."""
    usual_init, compiled = Sqlite.__init__, {}
    first = Sqlite(None).engine
    first.connect().close()  # A dialect learns what the database can do at its first connection.
    first.dispose()

    def init(backend, *args, **kwargs):
        usual_init(backend, *args, **kwargs)
        backend.engine.dialect = first.dialect  # The dialect object is part of each key in the cache.
        backend.engine.update_execution_options(compiled_cache=compiled)

    with mock.patch.object(Sqlite, "__init__", init):
        yield
