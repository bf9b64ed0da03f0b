"""Schedules, from chat and from the CLI. tests/unit/test_schedule_times.py has their times."""

import json

import pytest

from runtimes.base import PermissionMode, Usage
from tests.support.in_process.agent import failure
from tests.support.in_process.chat import DEV, MEMBER, OPERATOR, OWNER
from tests.support.loopback import until
from tests.support.settings import CATALOGUE


@pytest.fixture
async def session(rig):
    session = await rig.start(profiles={"fast": {"model": "small", "effort": "low"}})
    await rig.relay("grant", DEV, MEMBER)
    await rig.relay("grant", DEV, OPERATOR, "--role", "operator")
    return session


async def let_it_run(rig, seconds=3600):
    runs = len(rig.states())
    rig.skip(seconds)
    await until(lambda: len(rig.states()) > runs)
    await rig.settled()


async def test_the_answer_repeats_the_schedule_with_its_zone_and_three_runs(rig, chat, session):
    answer = await chat.ask('/schedule "weekdays 9am Europe/Berlin" run the tests')

    assert "every weekday at 09:00, in the time zone `Europe/Berlin`" in answer
    assert answer.partition("Next runs:")[2].count("at 09:00") == 3


async def test_a_phones_quotation_marks_and_dashes_work(rig, chat, agent, session):
    await chat.ask("schedule \u201cevery 1h\u201d \u2014read-only look around")

    await let_it_run(rig)

    assert agent.turns[0].mode is PermissionMode.READ_ONLY


async def test_each_run_is_answered_in_a_thread_of_its_own_for_its_author(rig, chat, agent, session):
    agent.always("All green.")
    await chat.slash('schedule "every 1h" run the tests', OPERATOR)

    await let_it_run(rig)
    await rig.restart()
    await let_it_run(rig)

    assert len({post.thread for post in chat.posts if post.text == "All green."}) == 2
    assert rig.query("SELECT author FROM command") == [(OPERATOR,)] * 2
    assert [turn.session for turn in agent.turns] == [session, session]


async def test_a_member_cannot_make_a_schedule(rig, chat, session):
    assert "operator" in await chat.slash('schedule "every 1h" run the tests', MEMBER)
    assert rig.query("SELECT * FROM schedule") == []


async def test_a_schedule_whose_author_has_lost_access_is_paused_and_the_owner_is_told(rig, chat, agent, session):
    await chat.slash('schedule "every 1h" run the tests', OPERATOR)
    await rig.relay("grant", DEV, OPERATOR, "--role", "member")

    rig.skip(3600)

    notice = await chat.new_thread("is no longer an operator", DEV)
    assert (notice.ping, agent.turns) == (OWNER, [])


async def test_a_fresh_run_leaves_the_main_session_alone_and_replies_reach_its_own(rig, chat, agent, session):
    await chat.slash('schedule "every 1h" --fresh run the tests')
    await let_it_run(rig)

    await (await chat.say("why?", thread=chat.posts[-1])).reply("echo: why?")
    await chat.ask("something else")

    run, reply, other = (turn.session for turn in agent.turns)
    assert (run is session, reply is run, other is session) == (False, True, True)


@pytest.mark.parametrize(
    ("answer", "posts"),
    [
        ("NOTHING_TO_REPORT", 0),
        ("Nothing to report.", 0),
        ("All 40 pass.\n\n`NOTHING_TO_REPORT`", 0),
        ("Two tests fail.", 2),
        ("Two tests fail.\n\nLint:\nNothing to report.", 2),
    ],
)
async def test_a_quiet_schedule_posts_only_a_report(rig, chat, agent, session, answer, posts):
    agent.always(answer)
    await chat.slash('schedule "every 1h" --quiet run the tests')
    await rig.settled()
    before = len(chat.posts)

    await let_it_run(rig)

    assert (len(chat.posts) - before, rig.states()) == (posts, ["completed"])


async def test_three_failures_in_a_row_pause_a_schedule_and_ping_its_author(rig, chat, agent, session):
    for step in (failure(), "Fine.", failure(), failure(), failure()):
        agent.on("run the tests", step)
    await chat.slash('schedule "every 1h" run the tests', OPERATOR)

    for _ in range(5):
        assert "Paused" not in await chat.slash("schedule")
        await let_it_run(rig)

    assert (await chat.new_thread("its last 3 runs failed", DEV)).ping == OPERATOR
    assert rig.query("SELECT next_at FROM schedule") == [(None,)]


async def test_a_profile_sets_the_model_of_the_runs_and_not_of_the_main_session(rig, chat, agent, session):
    agent.catalogue = CATALOGUE
    await chat.slash('schedule "every 1h" --profile fast run the tests')

    await let_it_run(rig)

    assert (agent.turns[0].extras.model, agent.turns[0].extras.effort) == ("small", "low")
    assert agent.turns[0].session is not session


async def test_a_quiet_run_that_cannot_start_says_which_task_it_is(rig, chat, agent, session):
    agent.always(Usage(input_tokens=5), "Done.")
    await chat.slash("budget 5 tokens")
    await chat.ask("hello")

    await chat.slash('schedule "in 90s" --quiet water the plants')
    await let_it_run(rig, 90)

    opening = await chat.new_thread("A scheduled run", DEV)
    assert ("water the plants" in opening.text, "Held by a budget" in opening.texts[0]) == (True, True)


async def test_a_schedule_that_is_typed_in_a_room_has_the_browsers_zone(rig):
    await rig.attach(channel="room:dev")
    await rig.serve()
    headers = {"Authorization": f"Bearer {rig.console.token}", "X-Time-Zone": "America/New_York"}

    await rig.console.request("/api/rooms/dev/messages", {"key": "one", "text": '/schedule "daily 8am" work'}, headers)

    await until(lambda: rig.query("SELECT zone FROM schedule") == [("America/New_York",)])


async def test_a_schedule_that_runs_once_is_gone_afterwards(rig, chat, agent, session):
    await chat.slash('schedule "in 90s" remind me')

    await let_it_run(rig, 90)

    assert (len(agent.turns), "no schedules" in await chat.slash("schedule")) == (1, True)


async def test_a_channel_may_have_twenty_schedules(rig, chat, session):
    answers = [await chat.slash('schedule "every 1h" work') for _ in range(21)]

    assert ["may have 20" in answer for answer in answers] == [False] * 20 + [True]


async def test_the_cli_adds_pauses_runs_and_removes_a_schedule(rig, agent, session):
    assert "Next runs" in await rig.relay("schedule", "add", DEV, "--when", "every 2h", "run the tests")
    await rig.relay("schedule", "pause", "1")
    (listed,) = json.loads(await rig.relay("schedule", "list", "--json"))
    assert (listed["text"], listed["next_at"]) == ("run the tests", None)

    await rig.relay("schedule", "run", "1")
    await rig.settled()
    await rig.relay("schedule", "remove", "1")

    assert (rig.states(), "no schedules" in await rig.relay("schedule", "list")) == (["completed"], True)


async def test_a_restore_pauses_schedules_and_triggers(rig, chat, session):
    await chat.slash('schedule "every 1h" run the tests')
    await chat.slash("trigger add ci look at it")
    await rig.relay("backup", rig.root / "backup.db")
    await rig.service.stop()

    await rig.relay("restore", rig.root / "backup.db", "--force")

    for kind in ("schedule", "trigger"):
        assert "because the relay was restored" in await rig.relay(kind, "list")
