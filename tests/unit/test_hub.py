"""Rules of the hub that turn on the clock, or on an order of events that is hard to arrange from outside."""

import asyncio
import contextlib
import gc
import sqlite3
import threading
from concurrent import futures
from dataclasses import replace

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.command import upgrade
from alembic.config import Config
from alembic.migration import MigrationContext
from sqlalchemy.exc import IntegrityError
from sqlmodel import SQLModel

from platforms.base import Invocation, Place
from relay.common import tasks
from relay.errors import RelayError
from relay.hub import controls, outbox
from relay.hub.admin import clock_repair, retention
from relay.hub.bindings import bindings
from relay.hub.core import audit
from relay.hub.core.hints import Hints
from relay.hub.core.names import Names
from relay.hub.delivery.worker import Delivery
from relay.hub.dispatch import bridge_calls, reports
from relay.hub.inbound import catch_up, edits, intake
from relay.hub.inbound.catch_up import CatchUp
from relay.hub.inbound.inbox import HubInbox
from relay.hub.queue.commands import move
from relay.protocol.messages import CallResult, Found, Paused, Report
from relay.protocol.tasks import TakeOver
from relay.room.platform import RoomPlatform
from relay.store import database
from relay.store.backend import StoreUnavailable
from relay.store.database import Store, Topic
from relay.store.migrate import MIGRATIONS
from relay.store.postgres import Postgres
from relay.store.tables import Audit, Channel, Command, PendingCall, Post, Receipt, Said, Session, State
from relay.store.tables.search import FULL_TEXT_INDEX
from runtimes.base import Cause, Cut, Finished, NeverReceived, Problem, Terminal
from tests.contract.bench import open_bench
from tests.support.chat import Hold
from tests.support.hub import POLICY


def test_the_migrations_give_the_declared_schema_with_full_durability(hub):
    def is_declared(name, kind, parents):
        return not (name or "").startswith(FULL_TEXT_INDEX)

    def inspect(tx):
        connection = tx.connection()
        context = MigrationContext.configure(connection, opts={"compare_type": False, "include_name": is_declared})
        return compare_metadata(context, SQLModel.metadata), {
            each: connection.exec_driver_sql(each).scalar() for each in durable
        }

    durable = (
        {"PRAGMA journal_mode": "wal", "PRAGMA synchronous": 2} if hub.on_sqlite else {"SHOW synchronous_commit": "on"}
    )
    assert hub.run(inspect) == ([], durable)


def test_numbers_and_texts_of_any_size_that_chat_can_send_are_handled(hub):
    hub.receive("a", "a NUL \0 and half a pair \ud83d")
    assert "no command with that id" in hub.slash(f"cancel {10**14}")
    assert hub.start(*hub.claim()).text == "a NUL \ufffd and half a pair \ufffd"


@pytest.mark.parametrize("hub", ["sqlite"], indirect=True)
@pytest.mark.parametrize("revision", ["0001", "0002"])
def test_an_older_database_keeps_its_work_and_is_backed_up_first(hub, tmp_path, revision):
    hub.receive("a", "waiting since the upgrade")
    hub.run(outbox.say, Place("slack:C1"), "codex", "not yet posted")
    engine = sa.create_engine(f"sqlite:///{tmp_path}/old.db")
    with engine.begin() as old:
        alembic = Config(attributes={"connection": old})
        alembic.set_main_option("script_location", str(MIGRATIONS))
        upgrade(alembic, revision)
        (schema := sa.MetaData()).reflect(old)
        for table in filter(lambda table: table.name != "alembic_version", schema.sorted_tables):
            query = SQLModel.metadata.tables[table.name].select()
            for row in hub.run(lambda tx, query=query: tx.connection().execute(query).mappings().all()):
                row = {**row, "decisions": row.get("retries"), "decision": row.get("kind")}  # These were renamed.
                old.execute(table.insert(), {name: row[name] for name in row if name in table.columns})
    engine.dispose()
    hub.store.close()

    hub.store = Store(tmp_path / "old.db", lambda: hub.now)
    hub.run = hub.store.run_now
    assert b"waiting since the upgrade" in (tmp_path / f"old.db.format-{revision}").read_bytes()
    assert hub.start(*hub.claim()).text == "waiting since the upgrade"
    assert (hub.all(Post.text), hub.slash("verbose")[:21]) == (["not yet posted"], "The level is `normal`")


def test_the_database_itself_refuses_two_turns_in_a_session(hub):
    for key in "ab":
        hub.receive(key)
    hub.claim()
    with pytest.raises(IntegrityError):
        hub.run(lambda tx: move(tx, tx.get(Command, 2), State.CLAIMED, "a fault"))
    with pytest.raises(ValueError, match="cannot go from queued to completed"):
        hub.run(lambda tx: move(tx, tx.get(Command, 2), State.COMPLETED, "a fault"))


@pytest.mark.parametrize("obstacle", [None, "pause", "age"])
def test_an_idle_terminal_is_ended_only_for_a_message_that_would_run(hub, obstacle):
    hub.run(lambda tx: setattr(bindings.latest(tx, "slack:C1"), "takes_over_idle", True))
    hub.receive("a")
    (claimed,) = hub.claim()
    hub.now += 4000 * (obstacle == "age")
    hub.slash("pause" if obstacle == "pause" else "status")
    hub.run(reports.apply, POLICY, Report(claimed.lease, Paused(Problem(Cause.BUSY, "Open.", Terminal("1.2", "idle")))))
    assert hub.all(PendingCall.task) == ([] if obstacle else [TakeOver("1.2")])


def test_pruning_keeps_the_receipts_that_catch_up_may_still_need_and_bars_the_rest(hub):
    old = hub.message("old", "/status")
    hub.run(intake.receive, POLICY, old, intake.Arrival())
    hub.now += 10**6
    hub.run(retention.prune_records, hub.now)
    assert hub.all(Receipt.source_key) == ["old"]  # the channel's cursor has not passed it

    hub.run(lambda tx: setattr(tx.get(Channel, "slack:C1"), "cursor", hub.now))
    hub.run(retention.prune_records, hub.now - 10**5)
    assert hub.all(Receipt.source_key) == hub.all(Audit.id) == []
    hub.run(intake.receive, POLICY, replace(old, text="work"), intake.Arrival())
    hub.receive("new")
    assert hub.all(Command.source_key) == ["new"]


def test_a_refused_person_is_told_once_an_hour(hub):
    for key, wait, told in (("a", 0, 1), ("b", 3599, 1), ("c", 2, 2), ("d", 1, 2)):
        hub.now += wait
        hub.receive(key, author="slack:USTRANGER")
        assert list(filter(None, hub.all(Post.person))) == ["slack:USTRANGER"] * told


def test_a_late_result_counts_until_another_claim(hub):
    hub.receive("a")
    (first,) = hub.claim()
    hub.start(first)
    assert hub.claim("second") == ()
    hub.now += POLICY.lease_seconds
    (recovery,) = hub.claim("second")
    assert (recovery.task, recovery.tag) == ("recover", first.tag)

    assert not hub.run(reports.apply, POLICY, Report(first.lease, Finished("completed", "fenced out")))
    assert "fenced out" in hub.all(Audit.action)
    assert hub.run(reports.apply, POLICY, Report(recovery.lease, Cut("It was received.")))
    assert hub.all(Command.state) == ["uncertain"]
    assert hub.run(reports.apply, POLICY, Report(recovery.lease, Finished("completed", "late")))
    assert (hub.all(Command.state), hub.all(Command.answer), hub.all(Post.buttons)) == (
        ["completed"],
        ["late"],
        [[], []],
    )


def test_another_holders_history_never_causes_a_second_run(hub):
    hub.receive("a")
    hub.start(*hub.claim())
    hub.now += POLICY.lease_seconds
    hub.run(reports.apply, POLICY, Report(hub.claim("second")[0].lease, NeverReceived()))
    assert (hub.all(Command.state), hub.claim("second")) == (["uncertain"], ())


def test_a_claim_that_a_laptop_slept_on_is_subject_to_stale_after(hub):
    hub.receive("a")
    (claimed,) = hub.claim()
    hub.now += 3601
    assert (hub.start(claimed), hub.claim(), hub.all(Command.state)) == (None, (), ["held"])


def test_a_message_that_grew_stale_in_the_queue_is_held(hub):
    hub.receive("a")
    hub.now += 3601
    hub.receive("b")
    assert [assignment.command for assignment in hub.claim()] == [2]
    assert hub.run(lambda tx: tx.get(Command, 1).state) == "held"


def test_the_latest_edit_by_its_author_counts_until_the_prompt_is_sent(hub):
    hub.receive("a")
    (assignment,) = hub.claim()
    for text, fields in [
        ("newest", {"edited_at": 3}),
        ("older", {"edited_at": 2}),
        ("an app's", {"edited_at": 4, "not_input": "an app"}),
        ("another's", {"edited_at": 5, "author": "slack:UOTHER"}),
    ]:
        hub.run(edits.edit, POLICY, hub.message("a", text, **fields), "/agent")
    assert hub.start(assignment).text == "newest"


def test_a_deletion_that_overtakes_its_message_stops_it(hub):
    hub.run(edits.delete, "slack:C1", "a")
    hub.receive("a")
    assert hub.claim() == ()


@pytest.mark.parametrize(
    ("text", "mentioned", "expected"),
    [
        ("status", True, ("status", "")),
        ("", True, ("help", "")),
        ("/Cancel\u00a0 12", True, ("cancel", "12")),
        ("/agent retry 3", False, ("retry", "3")),
        ("stop", True, ("interrupt", "")),
        ("/agent /skip 3", False, ("cancel", "3")),
        ("stop the server", True, None),
        ("status", False, None),
        ("/status", False, None),
        ("new feature please", True, None),
        ("cancel all", True, None),
        ("/etc/hosts is wrong", True, None),
        ("/", True, None),
    ],
)
def test_which_texts_are_controls(text, mentioned, expected):
    assert controls.parse(text, "/agent", mentioned=mentioned) == expected


def test_an_edit_that_is_no_longer_a_prompt_cancels(hub):
    for key, edited in {"a": {"text": "/cancel"}, "b": {"mentions_bot": False}}.items():
        hub.receive(key)
        hub.run(edits.edit, POLICY, replace(hub.message(key, edited_at=1), **edited), "/agent")
    assert hub.all(Command.state) == ["cancelled", "cancelled"]


def test_a_turn_can_be_seen_and_stopped_after_a_detach_and_attach(hub):
    hub.receive("a")
    hub.start(*hub.claim())
    hub.slash("detach")
    hub.attach()
    assert "Running #1" in hub.slash("status")
    assert hub.slash("interrupt").startswith("Stopping #1.")


def test_messages_that_wait_on_a_replaced_session_are_accounted_for(hub):
    hub.receive("a")
    hub.run(reports.apply, POLICY, Report(hub.claim()[0].lease, Paused(Problem(Cause.SESSION, "It is archived."))))
    hub.slash("new")
    assert "`/cancel all` drops every waiting message. It is archived." in hub.slash("status")
    assert hub.slash("interrupt") == "Nothing is running."
    hub.slash("resume")
    assert [assignment.task for assignment in hub.claim()] == ["probe"]
    hub.slash("cancel all")
    assert "Idle" in hub.slash("status")


def test_messages_of_one_instant_run_in_the_order_of_their_ids(hub):
    hub.receive("1002", "second")
    hub.receive("1001", "first")
    assert hub.start(*hub.claim()).text == "first"


async def test_operations_that_wait_together_share_a_commit_and_one_failure_spoils_no_other(hub, monkeypatch):
    monkeypatch.setattr(database, "_LONGEST_GROUP_SECONDS", 60)
    is_free, transactions = threading.Event(), {}

    def record(tx, action):
        assert is_free.wait(30)
        transactions.setdefault(action, tx)
        audit.record(tx, "tester", action, None)
        if action == "bad":
            raise RelayError("refused")

    running = [asyncio.create_task(hub.store.run(record, action)) for action in ("first", "bad", "last", "cancelled")]
    await asyncio.sleep(0)
    running[-1].cancel()
    is_free.set()
    outcomes = await asyncio.gather(*running, return_exceptions=True)

    assert [type(each) for each in outcomes] == [type(None), RelayError, type(None), asyncio.CancelledError]
    assert (hub.all(Audit.action)[1:], transactions["first"] is transactions["bad"]) == (["first", "last"], True)


async def test_operations_that_share_a_commit_leave_nothing_queued_behind_them(hub, monkeypatch):
    """A store that is never idle would keep it for good."""
    monkeypatch.setattr(database, "_LONGEST_GROUP_SECONDS", 60)
    is_free = threading.Event()

    def queued_for_threads(tx):
        return sum(type(each) is futures.Future for each in gc.get_objects())

    before = await hub.store.run(queued_for_threads)
    operations = [*[lambda tx: is_free.wait(30)] * 500, queued_for_threads]
    running = [asyncio.create_task(hub.store.run(each)) for each in operations]
    await asyncio.sleep(0)
    is_free.set()

    assert (await asyncio.gather(*running))[-1] <= before + 2


def test_a_command_claimed_before_a_gap_waits_until_its_message_has_been_read_again(hub):
    hub.receive("a")
    (claimed,) = hub.claim()
    hub.run(catch_up._close_gates, "slack")
    assert (hub.start(claimed), hub.claim()) == (None, ())
    hub.run(catch_up.stop_waiting_for, "slack")
    assert hub.start(*hub.claim()).text == "work"


def test_a_command_that_a_fork_took_along_is_not_mistaken_for_the_copys_first_claim(hub):
    hub.receive("a")
    hub.run(reports.apply, POLICY, Report(hub.claim()[0].lease, Paused(Problem(Cause.BUSY, "Open."), can_fork=True)))
    hub.slash("fork")
    hub.run(
        bridge_calls.finish,
        POLICY,
        CallResult(*hub.all(PendingCall.id), "done", found=(Found("codex", "copy", "/project"),)),
    )
    hub.slash("cancel all")
    hub.receive("b", "in the copy")
    assert hub.start(*hub.claim()).text == "in the copy"


@pytest.mark.parametrize("hub", ["sqlite"], indirect=True)
async def test_posts_go_on_after_the_store_has_failed_during_one(hub):
    hub.run(outbox.say, Place("slack:C1"), "codex", "the answer")
    async with open_bench("slack") as bench:
        bench.server.fail("chat.postMessage", hold := Hold(after_effect=True))
        delivery = Delivery(hub.store, platforms := {"slack": bench.platform}, Names(platforms), Hints(()))
        first = asyncio.create_task(delivery.run())
        await hold.reached.wait()
        with contextlib.closing(sqlite3.connect(hub.store.backend._file)) as other:
            other.execute("BEGIN IMMEDIATE")
            hub.store.wake(Topic.OUTBOX)
            with pytest.raises(StoreUnavailable):
                await first

        again = asyncio.create_task(delivery.run())
        assert await delivery.flush(30)
        await tasks.cancel([again])
        hold.released.set()
        assert (hub.all(Post.state), len(bench.server.posts())) == (["sent"], 1)


async def test_a_control_overtakes_other_channels_messages_but_never_its_own_channels(hub):
    inbox, is_free = (
        HubInbox(
            hub.store,
            POLICY,
            CatchUp(hub.store, POLICY, "slack", RoomPlatform(hub.store)),
            "slack",
            RoomPlatform(hub.store),
        ),
        threading.Event(),
    )
    inputs = [
        hub.store.run(lambda tx: is_free.wait(30)),
        inbox.message(replace(hub.message("flood"), channel="slack:C2")),
        inbox.invoked(Invocation("quick", Place("slack:C1"), "slack:UOWNER", "status")),
        inbox.message(hub.message("own")),
        inbox.invoked(Invocation("behind", Place("slack:C1"), "slack:UOWNER", "cancel")),
    ]
    running = list(map(asyncio.create_task, inputs))
    await asyncio.sleep(0)
    is_free.set()
    await asyncio.gather(*running)

    assert hub.all(Audit.action)[1] == "control status"
    assert hub.all(Command.state) == ["cancelled"]


@pytest.mark.slow
def test_postgres_is_not_migrated_under_an_active_hub(postgres):
    with contextlib.closing(Store(Postgres(url := postgres.new_database(), as_hub=True))) as active:
        active.run_now(lambda tx: tx.connection().exec_driver_sql("UPDATE alembic_version SET version_num = '0009'"))
        with pytest.raises(RelayError, match="Restart it first"):
            Store(Postgres(url))


@pytest.mark.parametrize("outcome", ["done", "ended"])
def test_a_steer_is_in_the_transcript_whether_or_not_its_turn_had_ended(hub, outcome):
    hub.run(lambda tx: setattr(tx.get(Channel, "slack:C1"), "keeps_transcript", True))
    hub.receive("a")
    hub.start(*hub.claim())
    hub.receive("b", "/steer use pnpm", thread="a")
    hub.run(bridge_calls.finish, POLICY, CallResult(1, outcome))
    assert hub.all(Said.text) == ["work", "use pnpm"]


def test_a_steer_is_in_doubt_when_a_stop_had_to_end_the_agents_process(hub):
    hub.receive("a")
    hub.start(*(claimed := hub.claim()))
    hub.receive("b", "/steer use pnpm", thread="a")
    hub.run(bridge_calls.finish, POLICY, CallResult(1, "done"))
    hub.slash("interrupt")
    hub.run(reports.apply, POLICY, Report(claimed[0].lease, Cut("It was received.")))
    assert "may not have read what was added" in hub.all(Post.text)[-1]


def test_a_lease_that_was_taken_with_a_fast_clock_ends_once_the_clock_is_right(hub):
    hub.now += (year := 365 * 86400)
    hub.receive("b")
    hub.claim()
    hub.now -= year
    hub.run(clock_repair.correct_timers)
    assert max(hub.all(Session.lease_expires_at)) <= hub.now + 60
