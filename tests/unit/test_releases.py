"""What each release stored still opens, whole. The files in tests/releases/ never change."""

import contextlib
import shutil
import sqlite3

import pytest

from relay import api
from relay.hub.dispatch import tokens
from relay.protocol.http import digest_of
from relay.store.database import Store
from relay.store.tables import Content, TokenKind
from tests.support.checkout import CHECKOUT
from tests.unit.test_api import Holder

RELEASES = CHECKOUT / "tests" / "releases"


def rows_by_table(database):
    with contextlib.closing(sqlite3.connect(f"{database.as_uri()}?mode=ro", uri=True)) as connection:
        connection.row_factory = sqlite3.Row
        tables = connection.execute("SELECT name FROM sqlite_master WHERE type = 'table' AND name != 'alembic_version'")
        return {name: list(map(dict, connection.execute(f'SELECT * FROM "{name}"'))) for (name,) in tables.fetchall()}


@pytest.mark.parametrize("hub", ["sqlite"], indirect=True)
def test_the_first_releases_database_opens_whole_and_its_work_goes_on(hub, tmp_path):
    hub.store.close()
    hub.store = Store(copy := shutil.copyfile(RELEASES / "0.1.0.db", tmp_path / "relay.db"), lambda: hub.now)
    hub.run, hub.now = hub.store.run_now, 1010

    opened, released = rows_by_table(copy), rows_by_table(RELEASES / "0.1.0.db")
    directories = {session["id"]: session["directory"] for session in released["session"]}
    for binding in released["binding"]:  # which had one only after a change of session
        binding["directory"] = directories[binding["session_id"]]
    for table, rows in released.items():
        assert [row for row in rows if not any(row.items() <= each.items() for each in opened[table])] == [], table

    recovered, waiting = hub.claim("holder")
    assert (recovered.task, hub.start(waiting).text) == ("recover", "still waiting")
    assert "Keep the tables small" in hub.slash("decisions")
    assert hub.run(tokens.check, digest_of("relay_fixture_bridge"), TokenKind.BRIDGE).name == "laptop"
    ci = Holder(hub, "ci", secret="relay_fixture_agent")
    assert [note.payload for note in ci(api.ReadInbox(participant=ci.join("two"))).notes] == [{"build": 7}]
    assert ci.refusal(api.Publish(channel="slack:C1", text="other"), "published") == "id_conflict"
    assert hub.all(Content.data) == [b"\0\xff\n"]
