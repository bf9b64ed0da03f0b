"""Promises 1 to 4 under any order of events, on the real store. Every protocol call passes through JSON."""

import tempfile
from collections import Counter
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule, run_state_machine_as_test
from pydantic import TypeAdapter
from sqlmodel import select

from platforms.base import ChannelInfo, Invocation, Message, Place
from relay.hub.bindings import lifecycle
from relay.hub.core.access import LOCAL_OPERATOR, Policy
from relay.hub.dispatch import leases, reports, starts
from relay.hub.inbound import intake, invocations
from relay.protocol.messages import LOCAL_BRIDGE, Assignment, Paused, Poll, Report, Returned, Start
from relay.store.database import Store
from relay.store.postgres import Postgres
from relay.store.tables import Audit, Command, Post, Receipt, Session, State
from runtimes.base import Cause, Cut, Finished, NeverReceived, Problem, SessionInfo
from tests.support.quick_store import write_empty_database

POLICY = Policy(frozenset(), stale_after=3600)
OWNER = "slack:UOWNER"
SESSION_OF = {"slack:C1": "shared", "slack:C2": "shared", "slack:C3": "alone"}
HOLDERS = st.sampled_from(["first", "first", "second"])
PICK = st.integers(0, 20)
SETTLED = {State.COMPLETED, State.FAILED, State.INTERRUPTED, State.CANCELLED, State.HELD, State.UNCERTAIN}
adapter_for = cache(TypeAdapter)


def through_json(value):
    adapter = adapter_for(type(value))
    copy = adapter.validate_json(adapter.dump_json(value))
    assert copy == value
    return copy


@dataclass(eq=False)
class Job:
    """A bridge's worker, one step at a time: assigned, open, started, sent, ended."""

    holder: str
    assignment: Assignment
    step: str = "assigned"
    outcome: object = None


class QueueMachine(RuleBasedStateMachine):
    def __init__(self, database=None):
        super().__init__()
        self.now = 1_000_000.0
        self.folder = tempfile.TemporaryDirectory()
        self.store = Store(database or write_empty_database(Path(self.folder.name, "relay.db")), lambda: self.now)
        for channel, reference in SESSION_OF.items():
            info = SessionInfo(reference, "/project", "read")
            place = ChannelInfo(channel, "")
            self.store.run_now(
                lifecycle.attach, LOCAL_OPERATOR, place, runtime="codex", info=info, name="codex", owner=OWNER
            )
        self.messages, self.jobs, self.reports = [], [], []
        self.history = {}  # the agent's own: tag -> its result, or None while it has none
        self.received, self.asked_again = Counter(), Counter()
        self.keys = iter(range(10**6))

    def rows(self, table):
        return self.store.run_now(lambda tx: tx.exec(select(table).order_by(*table.__table__.primary_key)).all())

    @rule(channel=st.sampled_from(list(SESSION_OF)), age=st.integers(0, 3))
    def a_message_arrives(self, channel, age):
        written_at = max(self.now - age, 1_000_000.0)
        self.messages.append(Message(channel, f"m{next(self.keys)}", OWNER, written_at, "work", mentions_bot=True))
        self.store.run_now(intake.receive, POLICY, self.messages[-1], intake.Arrival())

    @precondition(lambda self: self.messages)
    @rule(pick=PICK)
    def a_message_is_delivered_again(self, pick):
        self.store.run_now(intake.receive, POLICY, self.messages[pick % len(self.messages)], intake.Arrival())

    @precondition(lambda self: self.messages)
    @rule(pick=PICK, word=st.sampled_from(["retry", "retry", "cancel", "interrupt"]))
    def a_person_steers_and_it_is_delivered_twice(self, pick, word):
        index = pick % len(self.messages)
        invocation = Invocation(
            f"i{next(self.keys)}", Place(self.messages[index].channel), OWNER, f"{word} {index + 1}"
        )
        answer = self.store.run_now(invocations.invoke, POLICY, invocation, intake.Arrival()).text
        self.asked_again[index + 1] += answer.endswith("is queued again.")
        assert (
            "already been dealt with"
            in self.store.run_now(invocations.invoke, POLICY, invocation, intake.Arrival()).text
        )

    @rule(holder=HOLDERS, answer_lost=st.sampled_from([False, False, False, True]))
    def a_bridge_polls(self, holder, answer_lost=False):
        working = tuple(job.assignment.lease for job in self.jobs if job.holder == holder)
        before = {session.id: session for session in self.rows(Session)}
        work = through_json(
            self.store.run_now(leases.serve, POLICY, through_json(Poll(LOCAL_BRIDGE, holder, working)))[0]
        )
        commands = {command.id: command for command in self.rows(Command)}
        for assignment in work.assignments:
            session = before[assignment.lease.session]
            assert session.lease_holder in (None, holder) or session.lease_expires_at <= self.now, (
                "a live lease was taken"
            )
            assert assignment.lease.fence > session.fence
            if assignment.task == "run":
                waiting = [
                    each for each in commands.values() if (each.session_id, each.state) == (session.id, "queued")
                ]
                assert all(commands[assignment.command].written_at <= each.written_at for each in waiting), (
                    "out of order"
                )
            if not answer_lost:
                self.jobs.append(Job(holder, assignment))
        for session in self.rows(Session):  # renewed, or taken back at once
            if session.lease_holder == holder:
                assert session.lease_expires_at > self.now
                assert session.fence in [lease.fence for lease in (*working, *(a.lease for a in work.assignments))]

    @precondition(lambda self: self.jobs)
    @rule(pick=PICK, steps=st.integers(1, 5), luck=st.sampled_from(["good", "good", "good", "blocked", "fails"]))
    def a_job_goes_on(self, pick, steps, luck):
        job = self.jobs[pick % len(self.jobs)]
        for _ in range(steps):
            if job in self.jobs:
                self.advance(job, luck)

    def advance(self, job, luck):
        lease, tag = job.assignment.lease, job.assignment.tag
        if job.step == "assigned":
            # The machine-wide lock: a session is open in one place at a time.
            if not any(
                other.assignment.lease.session == lease.session and other.step != "assigned" for other in self.jobs
            ):
                job.step = "open"
        elif job.step == "ended":
            self.reports.append(Report(lease, job.outcome))
            self.report(self.reports[-1])
            self.jobs.remove(job)
        elif job.assignment.task == "recover":
            job.step, job.outcome = "ended", self.history.get(tag, NeverReceived()) or Cut("It was received.", steps=())
        elif job.step == "open" and luck == "blocked":
            job.step, job.outcome = "ended", Paused(Problem(Cause.BUSY, "It is open elsewhere."))
        elif job.assignment.task == "probe":
            job.step, job.outcome = "ended", Returned()
        elif job.step == "open":
            job.step = "started"
            if not self.store.run_now(starts.start, POLICY, through_json(Start(lease, "/project", "read"))):
                self.jobs.remove(job)
        elif job.step == "started":
            job.step, self.history[tag] = "sent", None
            self.received[job.assignment.command] += 1
        else:
            failure = Finished("failed", problem=Problem(Cause.USAGE_LIMIT, "No quota."))
            job.outcome = self.history[tag] = failure if luck == "fails" else Finished("completed", f"answer {tag}")
            job.step = "ended"

    def report(self, report):
        before = [(command.state, command.answer) for command in self.rows(Command)]
        (session,) = [session for session in self.rows(Session) if session.id == report.lease.session]
        accepted = self.store.run_now(reports.apply, POLICY, through_json(report))
        assert accepted == (session.fence == report.lease.fence), "only a newer claim refuses a late result"
        assert accepted or before == [(command.state, command.answer) for command in self.rows(Command)]

    @precondition(lambda self: self.reports)
    @rule(pick=PICK)
    def a_report_is_repeated(self, pick):
        self.report(self.reports[pick % len(self.reports)])

    @precondition(lambda self: any(isinstance(report.event, Cut) for report in self.reports))
    @rule()
    def a_result_comes_after_its_turn_was_given_up(self):
        given_up = [report for report in self.reports if isinstance(report.event, Cut)][-1]
        self.report(replace(given_up, event=Finished("completed", "late")))

    @precondition(lambda self: self.messages)
    @rule(step=st.sampled_from(["open", "started", "sent", "sent", "ended"]))
    def a_bridge_crashes_in_the_middle_of_a_job(self, step):
        """Single steps seldom line up like this, and it is where promise 2 is won or lost."""
        self.a_bridge_polls("first")
        for job in [job for job in self.jobs if job.holder == "first"]:
            for _ in range(4):
                if job in self.jobs and job.step != step:
                    self.advance(job, "good")
        self.a_bridge_crashes("first")

    @precondition(lambda self: self.jobs)
    @rule(holder=HOLDERS)
    def a_bridge_crashes(self, holder):
        self.jobs = [job for job in self.jobs if job.holder != holder]

    @rule(seconds=st.sampled_from([-500, 5, 45, 61, 61, 4000]))
    def the_clock_jumps(self, seconds):
        self.now += seconds

    @invariant()
    def the_promises_hold(self):
        commands, audit, posts = self.rows(Command), self.rows(Audit), self.rows(Post)
        receipts = {receipt.source_key: receipt.command_id for receipt in self.rows(Receipt)}
        assert [receipts[message.id] for message in self.messages] == [command.id for command in commands], "promise 1"
        for command in commands:
            assert self.received[command.id] <= 1 + self.asked_again[command.id], "promise 2"
            outcomes = [entry for entry in audit if entry.command_id == command.id and entry.action in SETTLED]
            told = [post for post in posts if post.command_id == command.id and not post.text.startswith("Waiting.")]
            told = [post for post in told if not post.text.startswith("No quota.")]
            assert len(told) == len(outcomes) >= (command.state in SETTLED), "promise 3"
            assert all((post.channel, post.thread) == (command.channel, command.message_id) for post in told)
        active = Counter(command.session_id for command in commands if command.state in (State.CLAIMED, State.RUNNING))
        assert max(active.values(), default=0) <= 1, "promise 4"

    def teardown(self):
        """Left in peace, every command comes to an outcome."""
        self.jobs = []
        for _ in range(len(self.messages) + 4):
            self.now += 600
            self.a_bridge_polls("first")
            while self.jobs:
                self.advance(self.jobs[0], "good")
        assert {command.state for command in self.rows(Command)} <= SETTLED
        self.the_promises_hold()
        self.store.close()
        self.folder.cleanup()


TestQueueMachine = QueueMachine.TestCase
TestQueueMachine.settings = settings(
    max_examples=15, stateful_step_count=50, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck)
)


@pytest.mark.slow
def test_the_machine_on_postgres(postgres):
    fewer = settings(TestQueueMachine.settings, max_examples=8)
    run_state_machine_as_test(lambda: QueueMachine(Postgres(postgres.new_database())), settings=fewer)
