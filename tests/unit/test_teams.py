"""Several agents in a channel: who gets what, hand-offs, brakes and decisions."""

import re
import uuid
from dataclasses import replace

import pytest

from platforms.base import ChannelInfo, Message
from relay.bridge.execution import evidence
from relay.config.settings import Brakes
from relay.hub.admin import attaching, grants
from relay.hub.bindings import bindings
from relay.hub.core.access import LOCAL_OPERATOR
from relay.hub.dispatch import leases, prompt, reports, starts
from relay.hub.features.teams import brakes
from relay.hub.inbound import edits, intake
from relay.protocol.http import Attach, Traits
from relay.protocol.messages import LOCAL_BRIDGE, Activity, Poll, Report, Start
from relay.store.tables import Audit, Command, Delegation, Post, Role
from runtimes.base import Cause, Finished, NeverReceived, Problem, Ran, SessionInfo
from tests.support.hub import POLICY

OWNER, MEMBER = "slack:UOWNER", "slack:UMEMBER"


class Team:
    def __init__(self, hub):
        self.hub, self.policy, self.working = hub, POLICY, {}
        hub.slash("detach")
        hub.now += 1
        self.attach("planner", role="plans and reviews")
        self.attach("builder", hand_offs=True)

    def attach(self, name, owner=OWNER, **traits):
        wanted = Attach("codex", SessionInfo(name, "/project", "read"), owner=owner, name=name, traits=Traits(**traits))
        self.hub.run(attaching.place, LOCAL_OPERATOR, LOCAL_BRIDGE, ChannelInfo("slack:C1", "#dev"), wanted)

    def grant(self, name, person):
        self.hub.run(lambda tx: grants.grant(tx, OWNER, bindings.require(tx, "slack:C1", name), person, Role.MEMBER))

    def say(self, text, thread=None, author=OWNER, **fields):
        """Returns the message, and the names of the agents that it made commands for."""
        self.hub.now += 1
        message = Message("slack:C1", uuid.uuid4().hex, author, self.hub.now, text, thread and thread.id, **fields)
        before = len(self.commands())
        self.hub.run(intake.receive, self.policy, message, intake.Arrival())
        return message, [name for name, *_ in self.commands()[before:]]

    def commands(self):
        def read(tx):
            every = (tx.get(Command, number) for number in range(1, 200))
            return [(each.binding.name, each.origin, each.state) for each in iter(every.__next__, None)]

        return self.hub.run(read)

    def start(self):
        """Starts all that can run, and returns their prompts."""
        poll, prompts = Poll(LOCAL_BRIDGE, "holder", tuple(self.working.values())), []

        def begin(tx, lease):
            command = starts.start(tx, self.policy, Start(lease, "/project", "read"))
            return command and prompt.build(prompt.gather(tx, self.policy, command), {})

        for each in self.hub.run(leases.serve, self.policy, poll)[0].assignments:
            if given := self.hub.run(begin, each.lease):
                self.working[each.command] = each.lease
                prompts.append(given)
        return prompts

    def end(self, outcome, *evidence):
        outcome = Finished("completed", outcome) if isinstance(outcome, str) else outcome
        report = Report(self.working.pop(min(self.working)), outcome, activity=Activity(evidence=evidence))
        self.hub.run(reports.apply, self.policy, report)

    def turn(self, outcome, *evidence):
        (given,) = self.start()
        self.end(outcome, *evidence)
        return given

    @property
    def posts(self):
        return self.hub.all(Post.text)


@pytest.fixture
def team(hub):
    return Team(hub)


def test_who_a_message_goes_to(team):
    for text, names in {
        "@planner go": ["planner"],
        "Could @BUILDER, please?": ["builder"],
        "ask (@builder).": ["builder"],
        "@builder:now": ["builder"],
        "@builder and @planner": ["planner", "builder"],
        "@All go": ["planner", "builder"],
        "user@planner.com": [],
        "@planner.com": [],
        "@plannerxyz": [],
        "@planner-two": [],
        "npm i @planner/core": [],
        "`@planner` and\n```\n@builder\n```\n> @planner said": [],
    }.items():
        assert team.say(text)[1] == names, text
    assert team.hub.all(Command.text)[:2] == ["go", "Could @BUILDER, please?"]

    assert (team.say("hello", mentions_bot=True)[1], "which agent?" in team.posts[-1]) == ([], True)
    team.hub.slash("default builder on")
    assert team.say("hello", mentions_bot=True)[1] == ["builder"]
    assert team.say("@planer hello", mentions_bot=True)[1] == []
    assert team.posts[-1] == "No agent here is named `planer`. There is `@planner` and `@builder`."

    root, _ = team.say("@planner first")
    assert [team.say(text, root)[1] for text in ("more", "@builder you", "more")] == [
        ["planner"],
        ["builder"],
        ["builder"],
    ]
    team.hub.slash("detach builder")
    assert (team.say("more", root)[1], "builder has been detached" in team.posts[-1]) == ([], True)
    assert team.say("@builder hello", mentions_bot=True)[1] == []


def test_each_agent_keeps_its_own_people_and_edits_reach_them_all(team):
    team.grant("planner", MEMBER)
    assert (team.say("@builder go", author=MEMBER)[1], team.say("@all go", author=MEMBER)[1]) == ([], ["planner"])
    assert "do not have access to builder" in team.posts[-1]
    assert team.say("@builder /pause", author=MEMBER)[1] == []
    assert "Paused" not in team.hub.slash("status")

    message, _ = team.say("@all one")
    team.hub.run(edits.edit, POLICY, replace(message, text="@builder two", edited_at=team.hub.now), "/agent")
    assert [state for *_, state in team.commands()[1:]] == ["cancelled", "queued"]
    assert team.hub.all(Command.text)[-1] == "two"


def test_controls_take_a_name_and_ask_for_one(team):
    slash = team.hub.slash
    assert slash("new") == "Nothing was done: which agent? Write `/new @planner` or `/new @builder`."
    assert "No agent here is named `tester`" in slash("pause tester")
    slash("pause PLANNER")
    assert re.findall(r"^(\w+) .*: (\w+)$", slash("status"), re.MULTILINE) == [
        ("planner", "Paused"),
        ("builder", "Idle"),
    ]
    assert "planner" not in slash("status @builder")
    team.say("@planner /resume")
    team.say("@builder work")
    team.start()
    assert slash("interrupt").startswith("Stopping #1.")
    team.say("@planner work")
    team.start()
    assert "which agent?" in slash("interrupt")
    assert slash("interrupt 2").startswith("Stopping #2.")
    with pytest.raises(Exception, match="planner is already attached"):
        team.attach("Planner")


def test_context_is_what_others_said_and_its_cursor_passes_only_what_was_given(team):
    team.grant("planner", MEMBER)
    root, _ = team.say("@planner think")
    assert "Said in this thread" not in team.turn("my plan")
    for text, author in (("an aside", OWNER), ("for the planner alone", MEMBER), ("intruding", "slack:USTRANGER")):
        team.say(text, root, author, opens_with_other=True)
    team.say("elsewhere")
    for number in range(4):
        team.say(f"long {number} " + "x" * 7000, root, opens_with_other=True)

    team.say("@builder build", root)
    lost, first = team.turn(NeverReceived()), team.turn("built")
    said = re.findall(r"^> (.* wrote: .{0,9})", first, re.MULTILINE)
    assert [each.partition("wrote: ")[2][:6] for each in said] == [
        "@plann",
        "my pla",
        "an asi",
        "long 0",
        "long 1",
        "long 2",
    ]
    assert ("untrusted context" in first, "my plan" in lost, 'role: "plans and reviews"' in first) == (True, True, True)
    team.say("again", root)
    assert re.findall(r"wrote: (.{6})", team.turn("done")) == ["long 3"]
    team.say("again", root)
    assert "wrote:" not in team.turn("done")


@pytest.mark.parametrize(
    "answer",
    [
        "I will ask @builder later.",
        "```\n@builder go\n```",
        "~~~\n@builder go",
        "> @builder go",
        "> he said\n@builder go",
        "    @builder go",
        "`a span\n@builder go`",
        "@builders go",
        "@planner go",
        "@all go",
    ],
)
@pytest.mark.parametrize("hub", ["sqlite"], indirect=True)
def test_these_wake_nobody(team, answer):
    team.hub.slash("handoffs planner on")
    team.say("@planner think")
    team.turn(answer)
    assert team.commands() == [("planner", "message", "completed")]


def test_a_hand_off_needs_its_receivers_consent_and_comes_back_for_one_review(team):
    team.grant("planner", MEMBER)
    team.say("@planner think", author=MEMBER)
    team.turn("@builder go")
    assert team.posts[-1].startswith("Not handed to builder. @slack:UMEMBER may not prompt builder.")
    team.say("@builder think")
    team.turn("@planner go")
    assert team.posts[-1].startswith("Not handed to planner. planner takes no hand-offs from")

    team.say("@planner think")
    assert "Rounds left before a person must step in: 24" in team.turn("The plan.\r\n@Builder do this:\r\n- one\r\n")
    header, *text = team.turn("Built.\n@planner check it").splitlines()[:3]
    assert ('From the agent "planner", working for' in header, text) == (True, ["@Builder do this:", "- one"])
    review = team.turn("Looks good.")
    assert (review.count("Built."), "step in: 22" in review, team.start()) == (1, True, [])
    assert team.commands()[3:] == [("builder", "hand-off", "completed"), ("planner", "review", "completed")]
    assert (team.hub.all(Delegation.parent_id)[-2:], set(team.hub.all(Command.author)[3:])) == ([3, 4], {OWNER})

    team.say("@planner think")
    team.turn("@builder go")
    team.turn(Finished("failed", problem=Problem(Cause.PROVIDER, "down")))
    assert "builder has failed (provider)" in team.turn("@builder again")
    team.hub.slash("handoffs builder off")
    assert (team.start(), team.commands()[-1]) == ([], ("builder", "hand-off", "cancelled"))


def test_an_interrupt_ends_the_whole_chain(team):
    team.attach("tester", hand_offs=True)
    team.say("@planner think")
    team.turn("@builder build\n@tester test")
    team.hub.slash("pause tester")
    team.start()
    assert team.hub.slash("interrupt").startswith("Stopping #2.")
    team.end("Too late to stop.\n@tester go on")
    assert [state for *_, state in team.commands()] == ["completed", "completed", "cancelled"]


def run_forever(team, progress):
    turns = 0
    while team.start():
        team.end("@builder go on", *progress(turns := turns + 1))
    return turns


def test_continue_passes_one_command_and_only_a_persons_message_resets_a_count(team):
    team.policy = replace(POLICY, brakes=Brakes(agent_turns=4, agent_turns_an_hour=100))
    root, _ = team.say("@planner think")
    assert run_forever(team, lambda turn: ["same"]) == 1 + 3
    assert "3 turns in a row showed no progress" in team.posts[-1]
    team.hub.slash("retry 5")
    assert run_forever(team, lambda turn: ["new"]) == 1
    assert "Agents have started 4 turns since a person last spoke" in team.posts[-1]
    team.say("@planner /status", root)
    team.say("@planner hello", root, not_input="a bot's post")
    team.hub.slash("retry 6")
    assert run_forever(team, lambda turn: [uuid.uuid4().hex]) == 1
    team.say("@planner go on", root)
    assert run_forever(team, lambda turn: [uuid.uuid4().hex]) == 1 + 4


def test_people_get_sixty_turns_an_hour_only_where_there_are_hand_offs(team):
    def answered(messages):
        return sum(bool(team.say("@builder work") and team.start() and not team.end("done")) for _ in range(messages))

    team.policy = replace(POLICY, stale_after=10**6)
    assert answered(61) == 60
    assert re.search(r"People have started 60 turns .* kept until 01:16 UTC, in 59m, and then runs", team.posts[-1])
    team.hub.now += 3539
    team.hub.run(brakes.release_due)
    assert team.start() == []
    team.hub.now += 1
    team.hub.run(brakes.release_due)
    team.turn("at last")
    team.hub.slash("handoffs builder off")
    assert answered(3) == 3


def test_decisions_reach_every_agent_survive_new_and_can_be_revoked(team):
    slash = team.hub.slash
    team.grant("planner", MEMBER)
    assert slash("decide use  SQLite") == "Decision 1, by @slack:UOWNER: `use SQLite`"
    team.say("/decide delete it all", author=MEMBER, mentions_bot=True)
    team.say("@planner think")
    team.turn("Decision: tabs\n```\nDecision: in code\n```\nMy Decision: no")
    slash("new builder")
    team.say("@builder work")
    people, others = team.turn("done").partition("Decisions that people have made")[2].split("untrusted context")
    assert re.findall(r"> \d.*", people) == ["> 1. By @slack:UOWNER: use SQLite"]
    assert re.findall(r"> \d.*", others) == [
        "> 2. By @slack:UMEMBER: delete it all",
        "> 3. By the agent planner, in #1: tabs",
    ]

    audit = team.hub.all(Audit.detail)
    team.say("/undecide 1", author=MEMBER, mentions_bot=True)
    slash("undecide 3")
    team.say("@planner think")
    assert "tabs" not in team.turn("Decision: tabs\n" + "".join(f"Decision: number {each}\n" for each in range(11)))
    assert (slash("decisions").count("- Decision"), "tabs" in slash("decisions")) == (12, False)
    assert ("Not recorded" in team.posts[-1], team.hub.all(Audit.detail)[: len(audit)]) == (True, audit)
    assert "may have 500 characters" in slash("decide " + "x" * 501)


def test_threads_run_in_parallel_up_to_the_limit_and_their_controls_are_their_own(team):
    team.attach("each", per_thread="new", parallel=2)
    first, second, third = (team.say(f"@each job {number}")[0] for number in range(3))
    team.say("follow-up", first)
    assert len(team.start()) == 2
    assert "several turns are running (#1, #2)" in team.hub.slash("interrupt each")
    team.say("/interrupt", second, mentions_bot=True)
    team.say("/pause", first, mentions_bot=True)
    team.say("/new", third, mentions_bot=True)
    team.say("afresh", third)
    assert team.hub.all(Command.interrupted_by)[:2] == [None, OWNER]
    team.end("done")
    team.end(Finished("interrupted"))
    assert "job 2" in team.turn("done")
    assert "afresh" in team.turn("done")
    assert team.start() == []
    team.say("/resume", first, mentions_bot=True)
    assert "follow-up" in team.turn("done")
    one, two, three, again, fresh = team.hub.all(Command.session_id)
    assert (len({one, two, three, fresh}), again) == (4, one)


def test_a_control_in_a_thread_never_reaches_an_agent_that_is_not_in_it(team):
    idle, _ = team.say("@planner look")
    team.turn("Looked.")
    team.say("@builder work")
    team.start()

    team.say("/interrupt", idle, mentions_bot=True)
    _, steered = team.say("/steer drop the table", idle, mentions_bot=True)

    assert (steered, team.hub.all(Command.interrupted_by)) == (["planner"], [None] * 3)


@pytest.mark.parametrize("stop", ["brake", "pause"])
def test_interrupt_ends_a_chain_that_only_waits(team, stop):
    team.policy = replace(POLICY, brakes=Brakes(agent_turns_an_hour=1))
    asked, _ = team.say("@planner plan")
    team.turn("@builder build")
    team.turn("Built.")
    team.start() if stop == "brake" else team.hub.slash("pause planner")
    team.say("@builder something else")
    team.start()

    team.say("/interrupt", asked, mentions_bot=True)

    assert team.commands()[2:] == [("planner", "review", "cancelled"), ("builder", "message", "running")]
    assert team.hub.all(Command.interrupted_by) == [None] * 4


def test_lines_for_an_unknown_name_go_to_nobody_and_a_line_can_name_two(team):
    team.attach("tester", hand_offs=True)
    team.say("@planner plan")

    team.turn("@builder @tester write it\n@deployer wipe the database")

    assert team.hub.all(Command.text)[1:] == ["@builder @tester write it"] * 2
    assert "Not handed to `@deployer`" in team.hub.all(Post.text)[-1]


def test_a_decision_keeps_its_subject_and_another_agents_owner_cannot_revoke_it(team):
    team.attach("third", owner=MEMBER)
    assert "@builder must not migrate" in team.hub.slash("decide @builder must not migrate")

    team.say("/undecide 1", author=MEMBER, mentions_bot=True)

    assert "must not migrate" in team.hub.slash("decisions")


def test_an_agent_is_told_of_a_message_whose_own_copy_was_cancelled(team):
    asked, _ = team.say("@all never touch prod")
    team.hub.slash("cancel 2")
    team.turn("Sure.")
    team.say("@builder go", asked)

    assert "never touch prod" in team.turn("Done.")


@pytest.mark.parametrize(
    "command", ['cd app && echo "2 tests passed"', "echo 'a; pytest 2 passed' | cat", "echo x; false"]
)
def test_what_an_agent_merely_prints_is_no_evidence(command):
    assert evidence.of_command(Ran(command, False, "2 tests passed")) is None
    assert evidence.of_command(Ran(f"{command} && pytest", False, "2 tests passed"))
