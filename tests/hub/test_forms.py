"""Buttons that ask for text: a reason for declining, a free answer, and changes to a plan."""

import pytest

from platforms.base import Place
from runtimes.base import Answer, Request
from tests.support.in_process.agent import approval
from tests.support.in_process.chat import MEMBER, OWNER

QUESTION = Request("question", "a question", "Which name?", free_text=True)
PLAN = Request("plan", "to carry out a plan", "Paint it red.")


def press(chat, card, label, author=OWNER):
    return chat.press(card.button(label), Place(card.channel, card.thread), author)


@pytest.mark.parametrize(
    ("asks", "label", "verdict"),
    [
        (approval("make deploy"), "Decline and say why", "decline"),
        (QUESTION, "Write an answer", "allow"),
        (PLAN, "Revise", "decline"),
    ],
)
async def test_the_text_of_a_form_reaches_the_agent_as_typed(rig, chat, agent, card_for, asks, label, verdict):
    _, card = await card_for(asks)
    text = "@scripted is wrong.\n\nUse `/status`, “please”…"

    opened = await press(chat, card, label)
    assert agent.turns[0].answers == []
    await chat.fill_in(opened.form, text, Place(card.channel, card.thread))
    await rig.settled()

    assert agent.turns[0].answers == [Answer(verdict, text=text)]


async def test_without_forms_the_button_says_what_to_type(chat, card_for):
    _, card = await card_for(PLAN)

    assert await chat.click(card, "Revise") == "Reply `/answer TEXT` with what should change."


async def test_a_member_gets_no_form(chat, card_for):
    _, card = await card_for(QUESTION, author=MEMBER)

    reply = await press(chat, card, "Write an answer", MEMBER)

    assert (reply.form, reply.text.startswith("Only an operator")) == (None, True)


async def test_a_form_that_is_sent_late_does_not_answer_the_next_request(chat, agent, card_for):
    asked, card = await card_for(approval("the first"), approval("the second"))
    opened = await press(chat, card, "Decline and say why")
    await chat.click(card, "Allow once")
    await asked.post_with("the second")

    reply = await chat.fill_in(opened.form, "too risky", Place(card.channel, card.thread))

    assert ("has been answered" in reply.text, reply.is_needless) == (True, False)
    assert agent.turns[0].answers == [Answer("allow")]


async def test_a_click_whose_effect_shows_on_the_card_needs_no_answer(chat, card_for):
    _, card = await card_for(approval("make deploy"))

    assert (await press(chat, card, "Allow once")).is_needless
