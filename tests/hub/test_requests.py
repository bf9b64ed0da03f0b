"""Approvals, questions and plans: who may answer them, what the card shows, and what the agent is told."""

import pytest

from runtimes.base import Answer, Option, Request
from tests.support.in_process.agent import approval
from tests.support.in_process.chat import MEMBER, OPERATOR, OWNER, STRANGER

HUES = tuple(Option(label) for label in ("Red", "Green", "Blue"))


async def test_a_card_shows_the_request(chat, card_for):
    _, card = await card_for(approval("make deploy", directory="/srv/shop", reason="It is time."), author=MEMBER)

    assert [words for words in ("make deploy", "/srv/shop", "It is time.") if words not in card.text] == []
    assert card.buttons == ["Allow once", "Decline", "Decline and say why"]
    assert "Waiting for approval" in await chat.slash("status")


async def test_only_an_operator_may_answer(rig, chat, agent, card_for):
    _, card = await card_for(approval("make deploy"), author=MEMBER)

    assert "do not have access" in await chat.click(card, "Allow once", STRANGER)
    assert "Only an operator" in await chat.click(card, "Allow once", MEMBER)
    assert await chat.click(card, "Decline", OPERATOR) == "Declined."
    await rig.settled()

    assert agent.turns[0].answers == [Answer("decline")]


async def test_an_answer_closes_the_card_and_is_audited(rig, chat, agent, card_for):
    _, card = await card_for(approval("make deploy"))

    assert await chat.click(card, "Allow once") == "Allowed once."
    await rig.settled()

    assert "**Allowed once** by @Olive Owner" in card.text
    assert (card.buttons, agent.turns[0].answers) == ([], [Answer("allow")])
    decided = [(each["actor"], each["detail"]) for each in await rig.json("audit") if "decided" in each["action"]]
    assert decided == [(OWNER, "approval: allow")]
    assert "No request is waiting" in await chat.slash("approve")


async def test_a_plain_yes_is_neither_an_approval_nor_a_prompt(rig, chat, agent, card_for):
    asked, _ = await card_for(approval("make deploy"))

    await (await chat.say("yes", thread=asked)).reply("That does not answer")
    await chat.slash("decline")
    await rig.settled()

    assert (agent.turns[0].answers, agent.prompts) == ([Answer("decline")], ["work"])


async def test_an_answer_meant_for_an_earlier_request_does_not_reach_the_next(rig, chat, agent, card_for):
    asked, first = await card_for(approval("the first"), approval("the second"))
    delayed = chat.write_mention("/approve")
    await chat.click(first, "Allow once")
    await asked.reply("the second")
    await rig.delivered()

    await (await chat.deliver(delayed)).reply("written before the request")
    for label in ("Allow once", "Decline"):
        assert "has been answered" in await chat.click(first, label)
    assert agent.turns[0].answers == [Answer("allow")]


async def test_the_reason_for_declining_reaches_the_agent_and_the_card(rig, chat, agent, card_for):
    asked, card = await card_for(approval("make deploy"))
    shown = card.text

    await chat.mention("/decline use the staging server", thread=asked)
    await rig.settled()

    assert card.text.startswith(shown) and "use the staging server" in card.text
    assert agent.turns[0].answers == [Answer("decline", text="use the staging server")]


@pytest.mark.parametrize("ending", ["interrupt", "kill", "stop"])
async def test_a_request_dies_with_its_turn_or_the_relay(rig, chat, agent, card_for, ending):
    _, card = await card_for(approval("make deploy"), queue={"shutdown_grace": "0s"})

    if ending == "interrupt":
        await chat.slash("interrupt")
    else:
        await getattr(rig.service, ending)()
        await rig.serve()
    await rig.settled()

    assert ("No longer open" in card.text, card.buttons) == (True, [])
    assert "no longer open" in await chat.click(card, "Allow once")
    assert not any(answer.allows for answer in agent.turns[0].answers)


async def test_only_the_owner_allows_something_for_the_session(rig, chat, agent, card_for):
    _, card = await card_for(approval("make deploy", for_session="every make command"))

    assert "**Allow for this session** covers: `exactly this request again, for up to 24 hours`" in card.text
    assert "Only the owner" in await chat.click(card, "Allow for this session", OPERATOR)
    assert await chat.click(card, "Allow for this session") == "Allowed for this session."
    await rig.settled()

    assert agent.turns[0].answers == [Answer("allow")]


async def test_a_card_masks_secrets_and_spells_out_invisible_characters(rig, card_for):
    key = "sk-ant-api03-" + "a1B2" * 12

    _, card = await card_for(approval(f"KEY={key} PASSWORD=$(cat /etc/hostname) true \u202e#\u200b ```"))

    assert [part for part in (key, "\u202e", "\u200b") if part in card.text] == []
    assert [part for part in ("$(cat /etc/hostname)", "⟨U+202E⟩#⟨U+200B⟩", "has masked") if part not in card.text] == []
    assert key.encode() not in b"".join(file.read_bytes() for file in rig.state.glob("relay.db*"))


async def test_a_request_that_does_not_fit_is_posted_whole_as_a_file_above_its_card(card_for):
    command = f"echo {'y' * 12_000}; touch at-the-very-end"

    asked, _ = await card_for(approval(command))

    file, card = asked.posts
    assert "It does not fit here" in card.text
    assert command in b"".join(file.files.values()).decode()


async def test_a_request_that_nobody_answers_is_declined(rig, agent, card_for):
    _, card = await card_for(approval("make deploy"), queue={"decline_after": "1h"})

    rig.skip(3601)
    await rig.settled()

    (answer,) = agent.turns[0].answers
    assert (answer.verdict, "Nobody answered" in answer.text) == ("decline", True)
    assert ("Nobody answered in 1h" in card.text, card.buttons) == (True, [])


async def test_a_question_takes_an_option_or_free_text_but_no_approval(rig, chat, agent, card_for):
    questions = [Request("question", "a question", text, options=HUES) for text in ("Which hue?", "And the other?")]
    asked, card = await card_for(*questions)

    assert "takes `/answer TEXT`" in await chat.slash("approve")
    await chat.click(card, "3. Blue")
    await asked.reply("And the other?")
    await rig.delivered()
    await chat.mention("/answer a pale green", thread=asked)
    await rig.settled()

    assert agent.turns[0].answers == [Answer("allow", (2,)), Answer("allow", text="a pale green")]


async def test_a_multiple_choice_is_toggled_and_then_confirmed(rig, chat, agent, card_for):
    _, card = await card_for(Request("question", "a question", "Which hues?", options=HUES, multiple=True))

    assert "pick an option" in await chat.click(card, "Done")
    for label in ("1. Red", "2. Green", "3. Blue", "2. Green"):
        await chat.click(card, label)
    await rig.delivered()
    assert [label for label in card.buttons if "✓" in label] == ["✓ 1. Red", "✓ 3. Blue"]
    await chat.click(card, "Done")
    await rig.settled()

    assert agent.turns[0].answers == [Answer("allow", (0, 2))]


async def test_a_question_for_a_secret_is_declined_without_a_card(rig, chat, agent):
    await rig.start()
    agent.on("work", Request("question", "a question", "Paste your API key"))

    asked = await chat.mention("work")

    assert (await asked.reply("Paste your API key")).startswith("Declined: the agent asked for a secret")
    assert [answer.verdict for answer in agent.turns[0].answers] == ["decline"]


async def test_an_empty_plan_is_called_missing(rig, chat, agent):
    await rig.start()
    agent.on("work", Request("plan", "to leave plan mode", " \n", language="markdown"))

    card = await (await chat.mention("work")).post_with("No plan was given.")

    assert "```" not in card.text
    assert card.buttons == ["Approve", "Revise", "Decline"]


async def test_a_plan_is_revised_and_then_approved(rig, chat, agent, card_for):
    plans = [Request("plan", "to carry out a plan", text) for text in ("Paint it red.", "Paint it blue.")]
    asked, card = await card_for(*plans)

    assert card.buttons == ["Approve", "Revise", "Decline"]
    await chat.slash("answer blue")
    await chat.click(await asked.post_with("Paint it blue."), "Approve")
    await rig.settled()

    assert agent.turns[0].answers == [Answer("decline", text="blue"), Answer("allow")]


async def test_a_card_says_who_stopped_its_turn(rig, chat, card_for):
    _, card = await card_for(approval("make deploy"))

    await chat.slash("interrupt", OPERATOR)
    await rig.settled()

    assert card.text.endswith("No longer open: @Opal Operator stopped the turn.")
