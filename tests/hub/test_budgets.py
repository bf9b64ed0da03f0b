"""Limits on tokens and cost."""

import json
import time

import pytest

from runtimes.base import Usage
from tests.support.in_process.agent import Gate, failure
from tests.support.in_process.chat import DEV, MEMBER, OPERATOR, OWNER


def uses(tokens, cost=None):
    return Usage(input_tokens=tokens - 1, output_tokens=1, cost=cost)


@pytest.fixture(autouse=True)
def far_from_midnight(rig):
    if time.localtime().tm_hour >= 20:
        rig.skip(5 * 3600)


@pytest.fixture
async def session(rig):
    session = await rig.start()
    await rig.relay("grant", DEV, MEMBER)
    await rig.relay("grant", DEV, OPERATOR, "--role", "operator")
    return session


async def spend(rig, tokens, author=OWNER, *, ending="Done.", cost=None):
    rig.agent.on("spend", uses(tokens, cost), ending)
    asked = await rig.chat.mention("spend", author)
    await rig.settled()
    return asked


async def test_a_budget_holds_at_exactly_its_number_across_a_restart_with_two_agents_running(rig, chat, agent):
    (other := rig.root / "other").mkdir()
    await rig.attach("--name", "one")
    await rig.attach("--name", "two", session=agent.new_session(other))
    await rig.serve()
    await rig.relay("budget", DEV, "--tokens", "1000")
    agent.on("first", first := Gate(), uses(600), "Done.")
    agent.on("second", second := Gate(), uses(399), "Done.")
    agent.on("the last token", uses(1), "Done.")
    await chat.say("@one first")
    await chat.say("@two second")
    for gate in (first, second):
        await gate.reached()
    first.open()
    second.open()
    await rig.settled()
    await rig.restart()

    await chat.say("@one the last token")
    await rig.settled()
    await rig.restart()
    await chat.say("@one more")
    await chat.say("@two more")
    await rig.settled()

    assert rig.states() == ["completed"] * 3 + ["held"] * 2


async def test_a_command_that_waits_for_its_directory_is_held_once_the_budget_is_used_up(rig, chat, agent):
    await rig.attach("--name", "one")
    await rig.start("--name", "two", queue={"progress_after": "0s"})
    await chat.slash("budget 100 tokens")
    agent.on("first", before := Gate(), uses(100), after := Gate(), "Done.")
    await chat.say("@one first")
    await before.reached()
    second = await chat.say("@two second")
    await second.reply("Waiting for #1")

    before.open()
    await rig.skip_until(lambda: rig.states() == ["running", "held"])
    after.open()

    await second.reply("Held by a budget")


async def test_the_owner_is_told_once_at_eighty_percent(rig, chat, session):
    await chat.slash("budget 1k tokens")

    warnings = []
    for tokens in (799, 1, 50):
        await spend(rig, tokens, MEMBER)
        warnings.append([post.ping for post in chat.posts if "80%." in post.text])

    assert warnings == [[], [OWNER], [OWNER]]


async def test_only_the_owner_can_continue_and_that_lets_one_command_through(rig, chat, session):
    await chat.slash("budget 100 tokens")
    await spend(rig, 100)
    card = await (await chat.mention("one more", MEMBER)).post_with("Held by a budget")
    await chat.mention("and another", MEMBER)
    assert card.ping == OWNER

    for person in (MEMBER, OPERATOR):
        assert "Only the owner" in await chat.click(card, "Continue", person)
    await chat.click(card, "Continue")

    await rig.settled()
    assert rig.states() == ["completed", "completed", "held"]


async def test_a_retry_of_a_turn_that_was_let_through_is_held_again(rig, chat, agent, session):
    await chat.slash("budget 100 tokens")
    await spend(rig, 100)
    agent.on("one more", failure())
    asked = await chat.mention("one more", MEMBER)
    await chat.click(await asked.post_with("Held by a budget"), "Continue")

    await chat.click(await asked.post_with("unwell"), "Retry", MEMBER)

    await rig.settled()
    assert (rig.states(), len(agent.turns)) == (["completed", "held"], 2)


async def test_a_held_command_runs_when_the_budget_is_raised(rig, chat, session):
    await chat.slash("budget 100 tokens")
    await spend(rig, 100)
    held = await chat.mention("one more")
    await held.reply("Held by a budget")

    await chat.slash("budget 200 tokens")

    await held.reply("echo: one more")


@pytest.mark.parametrize(("stale_after", "outcome"), [("2d", "echo: one more"), ("1h", "Choose Run or Skip")])
async def test_a_held_command_runs_the_next_day_unless_it_is_stale_by_then(rig, chat, stale_after, outcome):
    await rig.start(queue={"stale_after": stale_after})
    await chat.slash("budget 100 tokens")
    await spend(rig, 100)
    held = await chat.mention("one more")
    await held.reply("Held by a budget")

    rig.skip(86400)

    await held.reply(outcome)


async def test_a_persons_budget_holds_only_their_commands(rig, chat, session):
    await chat.slash(f"budget 100 tokens @{MEMBER}")
    await spend(rig, 500)
    await spend(rig, 100, MEMBER)

    await chat.mention("theirs", MEMBER)
    await chat.mention("mine")

    await rig.settled()
    assert rig.states()[2:] == ["held", "completed"]


async def test_a_failed_turn_counts(rig, chat, session):
    await chat.slash("budget 100 tokens")

    await spend(rig, 100, ending=failure())

    assert "Held by a budget" in await chat.ask("one more")


async def test_a_schedules_runs_count_and_are_held(rig, chat, agent, session):
    agent.always(uses(100), "Done.")
    await chat.slash("budget 100 tokens")
    await chat.slash('schedule "every 1h" work')

    for _ in range(2):
        await chat.slash("schedule run 1")
        await rig.settled()

    assert rig.states() == ["completed", "held"]


async def test_a_cap_for_one_turn_interrupts_a_runaway(rig, chat, agent):
    await rig.start(queue={"progress_after": "0s"})
    await chat.slash("budget 1k tokens a turn")
    agent.on("loop", uses(600), uses(400), Gate())

    await (await chat.mention("loop")).reply("it has used 1,000 tokens")

    await rig.settled()
    assert rig.states() == ["interrupted"]


async def test_dollars_are_refused_for_an_agent_that_reports_no_cost(rig, chat, session):
    assert "is not told what the turns of scripted cost" in await chat.slash("budget $5")


async def test_dollars_count_where_cost_is_reported(rig, chat, session):
    await spend(rig, 10, cost=0.1)
    await rig.relay("budget", DEV, "--dollars", "0.80")

    await spend(rig, 10, cost=0.7)

    assert "Held by a budget" in await chat.ask("one more")


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("500k tokens", (500_000, "day")),
        ("1,500,000 Tokens per week", (1_500_000, "week")),
        ("2.5M tokens/month", (2_500_000, "month")),
        ("500", None),
        ("500.000 tokens", None),
        ("0 tokens", None),
        ("-5 tokens", None),
    ],
)
async def test_an_amount_is_read_as_typed_or_refused(rig, chat, session, written, meant):
    await chat.slash(f"budget {written}")

    budgets = json.loads(await rig.relay("budget", DEV, "--json"))
    assert [(each["amount"], each["period"]) for each in budgets] == ([meant] if meant else [])


async def test_an_operator_cannot_change_a_budget(rig, chat, session):
    await chat.slash("budget 100 tokens")

    for change in ("budget off", "budget 1m tokens"):
        assert "may change that budget" in await chat.slash(change, OPERATOR)


async def test_usage_is_shown_by_person(rig, chat, session):
    await spend(rig, 101)
    await spend(rig, 701, MEMBER)

    by_person = (await chat.slash("usage")).partition("by person")[2].strip(":\n").splitlines()

    assert [("Max" in line or MEMBER in line, "700" in line) for line in by_person] == [(True, True), (False, False)]
