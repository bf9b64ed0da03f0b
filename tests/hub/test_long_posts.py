"""What becomes of an answer that is long or links to files, and of a file that the chat service refuses."""

import re
from dataclasses import replace

import pytest

from platforms.base import Place, Refused
from relay.config.addresses import notations
from runtimes.base import Answer, Image
from tests.support.files import picture
from tests.support.in_process.agent import approval
from tests.support.in_process.chat import MAX_POST_CHARS

RUNAWAY = "\n".join(f"line {number} of an answer that goes on" for number in range(4000))
LONG_COMMAND = f"echo {'y' * 12_000}; touch at-the-very-end"


def refuse_files(chat):
    def has_a_file(post):
        return post.part.as_file or post.upload

    return chat.fail("post", Refused("file_uploads_disabled"), times=float("inf"), when=has_a_file)


async def answered_with(rig, answer):
    rig.agent.on("go", answer)
    asked = await rig.chat.mention("go")
    await rig.settled()
    return asked


async def test_a_runaway_answer_is_eight_posts_and_the_last_has_all_of_it(rig):
    await rig.start()

    asked = await answered_with(rig, RUNAWAY)

    assert [post.files for post in asked.posts] == [{}] * 7 + [{"text.md": RUNAWAY.encode()}]


async def test_an_answer_that_fits_in_eight_posts_has_no_file(rig):
    await rig.start()

    asked = await answered_with(rig, "\n\n".join(["x" * (MAX_POST_CHARS - 10)] * 8))

    assert [post.files for post in asked.posts] == [{}] * 8


async def test_an_answer_whose_file_is_refused_says_where_the_rest_is(rig, chat):
    await rig.start()
    refuse_files(chat)

    notice = (await answered_with(rig, RUNAWAY)).texts[-1]

    assert "could not be posted as a file: file_uploads_disabled. Ask the agent for the rest" in notice
    assert RUNAWAY in await rig.relay(*re.search("`relay (outbox show .*)`", notice)[1].split())


async def test_a_platform_that_takes_no_files_is_not_sent_the_whole_answer(rig, chat, monkeypatch):
    await rig.start()
    no_files = replace(notations()["chat"], most_upload_bytes=0)
    monkeypatch.setattr("relay.hub.outbox.posts.notations", lambda: {"chat": no_files})

    asked = await answered_with(rig, RUNAWAY)

    assert [post.files for post in asked.posts] == [{}] * 8
    assert "the bot cannot send files here" in asked.texts[-1]


async def test_a_refused_upload_is_told_and_can_be_sent_again_as_the_notice_says(rig, chat, agent):
    await rig.start()
    refusing = refuse_files(chat)
    agent.on("draw", Image("image/png", picture(5, 5)), "Drawn.")
    asked = await chat.mention("draw")
    notice = await asked.reply("`image.png` could not be posted: file_uploads_disabled.")

    refusing.times = 0
    await rig.relay(*re.search("`relay (outbox resend .*)`", notice)[1].split())

    await rig.skip_until(lambda: asked.posts[-1].files == {"image.png": picture(5, 5)})


@pytest.fixture
async def unreadable_card(rig, chat, agent):
    """Return the card of an approval whose file was refused."""
    await rig.start()
    refuse_files(chat)
    agent.on("go", approval(LONG_COMMAND, for_session="this command"), "done")
    card = await (await chat.mention("go")).post_with("The agent asks")
    await rig.delivered()
    return card


async def test_the_card_of_an_approval_whose_file_was_refused_offers_only_decline(rig, chat, agent, unreadable_card):
    assert (chat.posts, unreadable_card.buttons) == ([unreadable_card], ["Decline"])
    assert re.search("only be declined.*file_uploads_disabled", unreadable_card.text)

    await chat.click(unreadable_card, "Decline")
    await rig.settled()

    assert agent.turns[0].answers == [Answer("decline")]


@pytest.mark.parametrize("control", ["approve", "approve session"])
async def test_an_approval_whose_file_was_refused_cannot_be_allowed(chat, agent, unreadable_card, control):
    button = replace(unreadable_card.button("Decline"), control=control)

    answers = [
        (await chat.press(button, Place(unreadable_card.channel, unreadable_card.thread))).text,
        await chat.slash(control),
        await chat.ask(f"/{control}", thread=unreadable_card),
    ]

    assert ["it can only be declined" in answer for answer in answers] == [True] * 3
    assert agent.turns[0].answers == []


async def test_a_link_to_a_file_is_a_path_in_chat_and_stays_as_written_for_the_api(rig):
    await rig.start()
    answer = f"See [app.py]({rig.project}/src/app.py:12)."

    asked = await answered_with(rig, answer)

    assert asked.texts == ["See `src/app.py:12`."]
    assert rig.query("SELECT answer FROM command") == [(answer,)]


async def test_an_answer_with_a_very_long_table_shows_its_beginning(rig, chat, agent):
    await rig.start()
    agent.on("table", answer := "Here it is.\n\n|a|b|\n|-|-|\n" + "|1|2|\n" * 6000)

    asked = await chat.mention("table")
    await rig.settled()

    first, whole = asked.posts
    assert (first.text.startswith("Here it is.\n\n|a|b|"), whole.files) == (True, {"text.md": answer.encode()})


async def test_a_table_with_too_many_cells_to_parse_comes_as_a_file(rig, chat, agent):
    await rig.start()
    agent.on("table", table := "|a" * 2000 + "|\n" + "|-" * 2000 + "|\n" + "x\n" * 40 + "end")

    asked = await chat.mention("table")
    await rig.settled()

    assert [post.files for post in asked.posts] == [{"text.md": table.encode()}]
