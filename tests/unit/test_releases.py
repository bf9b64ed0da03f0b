"""What each release stored still opens, whole. The files in tests/releases/ never change."""

import contextlib
import json
import shutil
import sqlite3

import pytest
from sqlmodel import SQLModel

from relay import api
from relay.hub.dispatch import tokens
from relay.hub.queue import bridge_calls
from relay.protocol import tasks
from relay.protocol.http import digest_of
from relay.protocol.messages import CallResult
from relay.store import copying
from relay.store.database import Store
from relay.store.tables import Command, Content, Post, RoomSeen, TokenKind
from tests.support.checkout import CHECKOUT
from tests.unit.test_api import Holder

RELEASED = CHECKOUT / "tests" / "releases" / "0.1.0.db"

# Where each column of the release's `command` is now, and what it means that a command has no row there.
MOVED_FROM_COMMAND = {
    "mark": ("reaction", "shown", None),
    "mark_due": ("reaction", "due", None),
    "waits_for": ("command_wait", "reason", ""),
    "waits_behind": ("command_wait", "behind", None),
    "held_until": ("command_wait", "until", None),
    "context": ("command_context", "text", ""),
    "wants_thread": ("command_context", "wants_thread", False),
    "fetching": ("command_context", "fetching", False),
    "skill": ("skill_run", "name", ""),
    "sender": ("delegation", "sender", ""),
    "parent_id": ("delegation", "parent_id", None),
    "root_id": ("delegation", "root_id", None),
    "given_up_to": ("briefing", "given_up_to", 0),
    "counted_at": ("counted_turn", "counted_at", None),
}
# The released database leaves these columns at their defaults, so a second test fills them as the release would.
EVERY_COLUMN_USED = """
    UPDATE command SET origin = 'skill', skill = 'review', mark = 'done', mark_due = NULL WHERE id = 1;
    UPDATE command SET decisions = 2, context = 'Ann wrote: it is red' WHERE id = 4;
    UPDATE command SET waits_behind = 7 WHERE id = 5;
    UPDATE command SET wants_thread = 1, fetching = 1 WHERE id = 6;
    UPDATE command SET state = 'held', waits_for = 'The hour is full.', held_until = 4000 WHERE id = 7;
    UPDATE channel SET agent_turns = 5, stalled = 2, evidence = '["abc"]';
    UPDATE sqlite_sequence SET seq = 10007 WHERE name = 'command';
"""

# The release stored a call to a bridge as a control's word, its arguments and a tag.
ERRANDS = {
    ("steer", "use pnpm", "abc"): tasks.Steer(command=7, tag="abc", author="slack:UOWNER", text="use pnpm"),
    ("model", "gpt-5.5", ""): tasks.ListModels("model", "gpt-5.5"),
    ("effort", "", ""): tasks.ListModels("effort"),
    ("skill", "", ""): tasks.ListSkills(),
    ("diff", "", ""): tasks.Diff(),
    ("get", "my notes.txt", ""): tasks.GetFile("my notes.txt"),
    ("takeover", "1.2", "anyway"): tasks.TakeOver("1.2", even_if_busy=True),
    ("fork", "1.2", ""): tasks.Fork(),
    ("recap", "", ""): tasks.Recap(),
    ("watch", "", ""): tasks.CheckWatch(),
    ("sessions", "", ""): tasks.ListSessions(limit=15),
    ("switch", "claude other", ""): tasks.Switch("claude", "other"),
}
ERRAND = """
    INSERT INTO errand (
        word, args, tag, binding_id, session_id, author, thread, source_key, message_id, mentions, command_id,
        created_at
    )
    VALUES ('{}', '{}', '{}', 1, 1, 'slack:UOWNER', 'thread', 'key', 'message', '["slack:UANN"]', 7, 1005);
"""
INQUIRIES = """
    INSERT INTO inquiry (bridge, runtime, reference, created_at, start, result) VALUES
        ('local', 'pi', '', 1006, '{"channel": "slack:C1", "thread": null, "author": "slack:UOWNER", "name": "shop",
            "directory": "/shop", "read_only": true, "worktree": ""}', 'null'),
        ('laptop', '', '', 1007, 'null', '{"errand": 2, "outcome": "failed", "text": "No."}'),
        ('laptop', 'codex', '019a', 1008, NULL, NULL);
"""


def copy_of_the_release(tmp_path, changes=""):
    copy = shutil.copyfile(RELEASED, tmp_path / "released.db")
    with contextlib.closing(sqlite3.connect(copy)) as connection:
        connection.executescript(changes)
    return copy


def stored_rows(database):
    """Read the file without the relay's code, so that it stays in its released format."""
    with contextlib.closing(sqlite3.connect(database)) as connection:
        connection.row_factory = sqlite3.Row
        names = connection.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
        tables = {}
        for (name,) in names:
            types = dict(map(tuple, connection.execute("SELECT name, type FROM pragma_table_info(?)", [name])))
            tables[name] = [
                {key: json.loads(row[key]) if row[key] and types[key] == "JSON" else row[key] for key in types}
                for row in connection.execute(f'SELECT * FROM "{name}"')
            ]
    del tables["alembic_version"], tables["sqlite_sequence"]
    return {name: rows for name, rows in tables.items() if not name.startswith("search_words")}  # That is an index.


def released_rows(database):
    tables = stored_rows(database)
    directories = {session["id"]: session["directory"] for session in tables["session"]}
    for binding in tables["binding"]:  # The release stored this only after a change of session.
        binding["directory"] = directories[binding["session_id"]]
    return tables


def opened_rows(tx):
    return {
        name: [dict(row) for row in tx.connection().execute(table.select()).mappings()]
        for name, table in SQLModel.metadata.tables.items()
    }


def check_every_row_is_there(released, opened):
    for table, rows in released.items():
        now = opened[table] if rows else opened.get(table, [])
        assert len(now) == len(rows), table
        assert [row for row in rows if not any(row == {key: each[key] for key in row} for each in now)] == [], table


def rows_in_the_released_shape(tx):
    tables = opened_rows(tx)
    for command in tables["command"]:
        command["decisions"] = command["retries"]
        for old_name, (table, column, default) in MOVED_FROM_COMMAND.items():
            values = [row[column] for row in tables[table] if row["command_id"] == command["id"]]
            command[old_name] = values[0] if values else default
    for channel in tables["channel"]:
        (counts,) = [row for row in tables["brake_count"] if row["channel"] == channel["id"]]
        channel |= counts
    for binding in tables["binding"]:
        binding["for_jobs"] = binding["thread_only"]
    for receipt in tables["receipt"]:
        receipt["decision"] = receipt["kind"]
    return tables


def open_in(hub, database):
    """Give the hub the released data: by opening the file on SQLite, and by `relay db copy` on PostgreSQL."""
    opened = Store(database, lambda: hub.now)
    if hub.on_sqlite:
        hub.store.close()
        hub.store, hub.run = opened, opened.run_now
    else:
        names = ", ".join(f'"{name}"' for name in SQLModel.metadata.tables)
        hub.run(lambda tx: tx.connection().exec_driver_sql(f"TRUNCATE {names}"))
        opened.run_now(lambda source: hub.run(copying.copy, source))
        opened.close()
    hub.now = 1010


@pytest.mark.parametrize("changes", ["", EVERY_COLUMN_USED], ids=["as released", "with every column used"])
def test_every_row_of_the_first_release_is_there_with_all_its_values(hub, tmp_path, changes):
    database = copy_of_the_release(tmp_path, changes)
    released = released_rows(database)

    open_in(hub, database)

    check_every_row_is_there(released, hub.run(rows_in_the_released_shape))


def test_every_row_of_the_second_release_is_there_with_all_its_values(hub, tmp_path):
    database = shutil.copyfile(RELEASED.with_name("0.2.0.db"), tmp_path / "released.db")
    released = stored_rows(database)

    open_in(hub, database)

    check_every_row_is_there(released, hub.run(opened_rows))


def test_the_first_releases_work_goes_on(hub, tmp_path):
    open_in(hub, copy_of_the_release(tmp_path))

    recovered, waiting = hub.claim("holder")
    assert (recovered.task, hub.start(waiting).text) == ("recover", "still waiting")
    assert "Keep the tables small" in hub.slash("decisions")
    assert hub.run(tokens.check, digest_of("relay_fixture_bridge"), TokenKind.BRIDGE).name == "laptop"
    ci = Holder(hub, "ci", secret="relay_fixture_agent")
    assert [note.payload for note in ci(api.ReadInbox(participant=ci.join("two"))).notes] == [{"build": 7}]
    assert ci.refusal(api.Publish(channel="slack:C1", text="other"), "published") == "id_conflict"
    assert hub.all(Content.data) == [b"\0\xff\n"]


def test_what_was_read_in_a_room_stays_read_for_the_operator(hub, tmp_path):
    open_in(hub, copy_of_the_release(tmp_path))

    assert (hub.all(RoomSeen.person), hub.all(RoomSeen.message_id)) == (["room:operator"], [1])


def test_a_command_id_that_the_release_gave_out_is_not_used_again(hub, tmp_path):
    open_in(hub, copy_of_the_release(tmp_path, EVERY_COLUMN_USED))

    hub.slash("ask @builder more")

    assert hub.all(Command.id)[-1] == 10008


def test_a_control_that_waited_for_its_bridge_keeps_its_arguments(hub, tmp_path):
    open_in(hub, copy_of_the_release(tmp_path, "".join(ERRAND.format(*errand) for errand in ERRANDS)))

    calls = hub.run(bridge_calls.pending)

    assert [(call.control, call.task) for call in calls] == [(errand[0], task) for errand, task in ERRANDS.items()]
    first = calls[0]
    assert (first.bridge, first.binding_id, first.session_id, first.created_at) == ("local", 1, 1, 1005)
    assert (first.channel, first.thread, first.source_key, first.message_id) == ("slack:C1", "thread", "key", "message")
    assert (first.author, first.mentions) == ("slack:UOWNER", ["slack:UANN"])


def test_a_start_and_the_clis_questions_to_a_bridge_are_kept(hub, tmp_path):
    open_in(hub, copy_of_the_release(tmp_path, INQUIRIES))

    assert [(call.bridge, call.channel, call.task, call.result) for call in hub.run(bridge_calls.pending)] == [
        ("local", "slack:C1", tasks.CreateSession("shop", "pi", "/shop", "read-only"), None),
        ("laptop", None, tasks.ListSessions(limit=500), CallResult(2, "failed", "No.")),
        ("laptop", None, tasks.CheckSession("019a", "codex"), None),
    ]


def test_a_button_that_the_release_posted_still_works(hub, tmp_path):
    open_in(hub, copy_of_the_release(tmp_path))
    (_, control, token), _ = next(filter(None, hub.all(Post.buttons)))

    assert hub.slash(control, token) == "#4 is queued again."
