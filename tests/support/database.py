"""Reading a running relay's database, and waiting until it has no work left."""

import contextlib
import sqlite3

from tests.support import postgres
from tests.support.loopback import until

# Each query finds the work of one kind that the relay will still do by itself. Add one for every new kind of work.
_UNDELIVERED = {
    "posts": "SELECT 1 FROM post WHERE state = 'pending'",
    "progress messages": "SELECT 1 FROM turn WHERE due IS NOT NULL",
    "reactions": "SELECT 1 FROM reaction WHERE due IS NOT NULL",
    "bridge calls": "SELECT 1 FROM bridge_call",
    "new schedules": "SELECT 1 FROM schedule WHERE zone = ''",
    # A card's text is worked out and not stored, so wait for that with `until`.
    "status cards": "SELECT 1 FROM status_card WHERE has_ended OR NOT is_pin_tried",
}
_ALL_WORK = _UNDELIVERED | {"commands": "SELECT 1 FROM command WHERE state IN ('queued', 'claimed', 'running')"}


class ReadsDatabase:
    """The methods that both rigs share. A rig provides `config` and `state`, its state folder."""

    def query(self, sql):
        if url := self.config.get("database_url"):
            return postgres.query(url, sql)
        with contextlib.closing(sqlite3.connect(f"file:{self.state}/relay.db?mode=ro", uri=True)) as database:
            return database.execute(sql).fetchall()

    def write_rows(self, sql, rows):
        with contextlib.closing(sqlite3.connect(self.state / "relay.db")) as database, database:
            database.executemany(sql, rows)

    def states(self):
        """Return the state of every command, oldest first."""
        return [state for (state,) in self.query("SELECT state FROM command ORDER BY id")]

    async def settled(self):
        """Wait until nothing more will happen by itself, so that a test can say what did not happen.

        It knows only of stored work. Discord acknowledges no message, so there, wait for a reply or a reaction first.
        """
        await self._wait_for_none(_ALL_WORK)

    async def delivered(self):
        """Wait like `settled`, except for commands. Use it while a turn is running or the queue is paused."""
        await self._wait_for_none(_UNDELIVERED)

    def unfinished_work(self, queries=_ALL_WORK):
        """Return the kinds of work that the relay has left."""
        # One statement sees one moment, so work cannot slip by as it changes from one kind into another.
        sql = " UNION ".join(f"SELECT '{kind}' WHERE EXISTS ({query})" for kind, query in queries.items())
        return [kind for (kind,) in self.query(sql)]

    async def _wait_for_none(self, queries):
        try:
            await until(lambda: not self.unfinished_work(queries))
        except AssertionError:
            raise AssertionError(f"the relay never finished its {', '.join(self.unfinished_work(queries))}") from None
