"""Whoever can unblock a turn is pinged and reminded, and whoever waits behind it is told whom it waits for."""

import pytest

from runtimes.base import Blocked, Cause, Option, Request, Terminal
from tests.support.in_process.agent import Gate, approval
from tests.support.in_process.chat import DEV, MEMBER, OPERATOR, OWNER

TEN_MINUTES = 600


async def reminders_after(rig, seconds):
    """Let the time pass and the reminders be looked for, and return those that were posted."""
    rig.skip(seconds)
    for _ in range(2):
        await rig.delivered()
        rig.skip(31)
    await rig.delivered()
    return [post for post in rig.chat.posts if "still waits for you" in post.text]


async def test_a_members_request_pings_the_owner_and_says_so(chat, card_for):
    _, card = await card_for(approval("make deploy"), author=MEMBER)

    assert chat.pinged == [OWNER]
    assert card.text.endswith("This waits for @Olive Owner, who may answer it.")


async def test_an_operators_request_pings_that_operator(chat, card_for):
    _, card = await card_for(approval("make deploy"), author=OPERATOR)

    assert chat.pinged == [OPERATOR]
    assert "waits for" not in card.text


async def test_an_answered_card_no_longer_says_whom_it_waits_for(rig, chat, card_for):
    _, card = await card_for(approval("make deploy"), author=MEMBER)

    await chat.click(card, "Allow once")
    await rig.settled()

    assert "waits for" not in card.text


async def test_an_unanswered_request_gets_one_reminder_with_a_link(rig, chat, card_for):
    asked, card = await card_for(approval("make deploy"), author=MEMBER)
    assert await reminders_after(rig, TEN_MINUTES / 2) == []

    rig.skip(TEN_MINUTES)
    reminder = await asked.post_with("still waits for you")

    assert (reminder.ping, f"[the request]({card.link})" in reminder.text) == (OWNER, True)
    assert await reminders_after(rig, 3 * TEN_MINUTES) == [reminder]


async def test_an_answered_request_gets_no_reminder(rig, chat, card_for):
    _, card = await card_for(approval("the first"), approval("the second"), author=MEMBER)
    rig.skip(TEN_MINUTES - 200)
    await chat.click(card, "Allow once")
    await card.post_with("the second")

    assert await reminders_after(rig, 250) == []


async def test_a_member_who_queues_behind_a_request_is_told_whom_it_waits_for(chat, card_for):
    _, card = await card_for(approval("make deploy"))

    told = await chat.ask("and the docs?", MEMBER)

    assert told == (
        f"Queued behind #1, which cannot go on until @Olive Owner answers [its request]({card.link}). "
        "To drop your message, write `/cancel 2`."
    )


async def test_someone_who_was_queued_before_the_request_is_told_once(rig, chat, agent):
    await rig.start()
    await rig.relay("grant", DEV, MEMBER)
    agent.on("work", gate := agent.hold("unused"), approval("the first"), approval("the second"), "Finished.")
    asked = await chat.mention("work")
    await gate.reached()
    queued = await chat.mention("and the docs?", MEMBER)

    gate.open()
    await chat.click(await asked.post_with("the first"), "Allow once")
    await asked.post_with("the second")
    await rig.delivered()

    assert len(queued.texts) == 1 and "until @Olive Owner answers" in queued.texts[0]


@pytest.fixture
async def behind_a_terminal(rig, chat):
    """Have two of a member's messages wait for a terminal that the owner can get past, and return the first notice."""
    session = await rig.start()
    await rig.relay("grant", DEV, MEMBER)
    session.blocked = Blocked(Cause.BUSY, "The session is open in a terminal.", Terminal("7", "idle"))
    notice = await (await chat.mention("one", MEMBER)).post_with("can choose")
    second = await chat.mention("two", MEMBER)
    await rig.skip_until(lambda: second.posts)
    return notice


async def test_the_owner_is_pinged_once_for_members_who_wait_for_a_terminal(chat, behind_a_terminal):
    assert chat.pinged == [OWNER]
    assert "@Olive Owner can choose" in behind_a_terminal.text


async def test_the_owner_is_reminded_of_a_terminal(rig, behind_a_terminal):
    rig.skip(TEN_MINUTES + 30)

    assert (await behind_a_terminal.post_with("still waits for you")).ping == OWNER


async def test_a_brake_that_waits_for_a_person_gets_a_reminder(rig, chat, agent):
    await rig.attach("--name", "ping", "--handoffs")
    await rig.start("--name", "pong", "--handoffs", brakes={"agent_turns": 1})
    agent.always("@ping go\n@pong go")
    held = await (await chat.say("@ping begin")).post_with("Held by a brake")
    await rig.delivered()

    rig.skip(TEN_MINUTES + 30)

    assert (held.ping, (await held.post_with("still waits for you")).ping) == (OWNER, OWNER)


async def test_a_members_question_tells_the_owner_how_to_answer_until_it_is_answered(rig, chat, card_for):
    question = Request("question", "a question", "Which?", options=(Option("Red", ""),), multiple=True)
    _, card = await card_for(question, author=MEMBER)
    await chat.click(card, "1. Red")
    await rig.delivered()
    assert "@Olive Owner, who may answer it. They can choose any, then Done. To answer in their own" in card.text

    await chat.click(card, "Done")
    await rig.settled()

    assert "waits for" not in card.text and "/answer" not in card.text


@pytest.mark.parametrize(("answerer", "pause", "ping"), [(OWNER, 0, None), (OWNER, 61, OWNER), (OPERATOR, 0, OWNER)])
async def test_whoever_has_just_answered_is_not_pinged_again(rig, chat, card_for, answerer, pause, ping):
    _, card = await card_for(approval("the first"), gate := Gate(), approval("the second"), author=MEMBER)
    await chat.click(card, "Allow once", answerer)
    await gate.reached()
    rig.skip(pause)

    gate.open()

    assert (await card.post_with("the second")).ping == ping


async def test_a_request_without_a_ping_gets_its_reminder(rig, chat, card_for):
    _, card = await card_for(approval("the first"), approval("the second"), author=MEMBER)
    await chat.click(card, "Allow once")
    await card.post_with("the second")
    await rig.delivered()

    rig.skip(TEN_MINUTES + 30)

    assert (await card.post_with("still waits for you")).ping == OWNER
