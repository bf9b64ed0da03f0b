"""What only Telegram does, seen by the people in a chat."""

import pytest

from tests.support.chat import LOSE_RESPONSE
from tests.support.in_process.agent import approval
from tests.support.loopback import until
from tests.support.telegram_api import FORUM, SMALL

pytestmark = pytest.mark.on("telegram")


async def test_a_private_chat_needs_no_mention_and_its_hints_no_name(rig, chat):
    await rig.attach(channel=chat.OWNER)
    await rig.serve()

    await (await chat.say("work", channel=chat.OWNER)).reply("echo: work")

    assert "like this: /status." in await (await chat.say("/start", channel=chat.OWNER)).reply()


async def test_each_answer_replies_to_its_own_message(rig, chat):
    await rig.start()
    first = await chat.mention("first")
    answer = await first.post_with("echo: first")
    follow_ups = [await chat.say(text, thread=answer) for text in ("second", "third")]

    posts = [await first.post_with(f"echo: {text}") for text in ("second", "third")]

    assert [each["reply_to_message"]["message_id"] for each in posts] == [each.raw["message_id"] for each in follow_ups]


async def test_each_topic_has_its_own_agent(rig, chat, agent):
    bugs, chatter = chat.add_topic(FORUM, "bugs"), chat.add_topic(FORUM, "chatter")
    await rig.attach(channel=bugs)
    await rig.serve()

    await chat.mention("not here", channel=chatter)
    await (await chat.mention("work", channel=bugs)).reply("echo: work")

    assert agent.prompts == ["work"]
    assert f"relay attach telegram:{chatter} " in (await until(lambda: chat.private_texts(chat.OWNER)))[0]


@pytest.mark.parametrize("clicked", [0, 1], ids=["the first copy", "the repeat"])
async def test_both_copies_of_a_card_settle_the_one_request(rig, chat, agent, clicked):
    await rig.start()
    chat.fail(chat.POST, LOSE_RESPONSE, when=lambda arguments: "The agent asks" in arguments["text"])
    agent.on("work", approval("make deploy"), approval("make clean"), "Done.")
    asked = await chat.mention("work")
    await rig.skip_until(lambda: len(asked.posts) == 2)
    copies = [dict(each) for each in asked.posts]
    assert list(map(chat.label_of, copies)) == ["codex · #1", "codex · #1 (may be a repeat)"]

    assert await chat.click(copies[clicked], "Allow once") == "Allowed once."
    await asked.post_with("make clean")

    assert "has been answered" in await chat.click(copies[1 - clicked], "Allow once")
    assert len(agent.turns[0].answers) == 1


async def test_a_repeat_keeps_its_label_when_it_is_edited(rig, chat, agent):
    await rig.start()
    chat.fail(chat.POST, LOSE_RESPONSE, when=lambda arguments: "The agent asks" in arguments["text"])
    agent.on("work", approval("make deploy"), "Done.")
    asked = await chat.mention("work")
    await rig.skip_until(lambda: len(asked.posts) == 2)

    await chat.click(asked.posts[1], "Allow once")

    await rig.skip_until(lambda: "Allowed" in chat.text_of(asked.posts[1]))
    assert chat.label_of(asked.posts[1]) == "codex · #1 (may be a repeat)"


async def test_a_strangers_click_does_nothing(rig, chat, agent):
    await rig.start()
    agent.on("work", approval("make deploy"))
    card = await (await chat.mention("work")).post_with("The agent asks")

    assert "You do not have access" in await chat.click(card, "Allow once", chat.STRANGER)
    assert agent.turns[0].answers == []


async def test_a_paste_that_the_client_split_is_one_prompt(rig, chat, agent):
    await rig.attach(channel=chat.OWNER)
    await rig.serve()
    pieces = ["a" * 4096, "b" * 4096, "the end"]

    first, *_ = [await chat.say(each, channel=chat.OWNER) for each in pieces]

    await first.reply("echo: the end")
    assert agent.prompts == ["\n".join(pieces)]


async def test_an_album_is_one_prompt_with_all_its_pictures(rig, chat, agent):
    await rig.start()

    first = await chat.mention("compare", photo=chat.photo(b"one"), media_group_id="a")
    await chat.say("", photo=chat.photo(b"two"), media_group_id="a")

    await first.reply("echo: ")
    (turn,) = agent.turns
    assert ("photo-95.jpg" in turn.prompt, "photo-96.jpg" in turn.prompt) == (True, True)


@pytest.mark.parametrize(("hours", "is_told"), [(23, False), (25, True)])
async def test_after_more_than_a_day_the_chat_is_told_that_messages_may_be_missing(rig, chat, hours, is_told):
    await rig.start()
    await rig.service.stop()
    rig.skip(hours * 3600)

    await rig.serve()
    await (await chat.mention("work")).reply("echo: work")

    assert any("cannot read what was written" in chat.text_of(post) for post in chat.posts()) == is_told


@pytest.mark.parametrize("is_told", [True, False], ids=["by an update", "by a refused post"])
async def test_an_agent_follows_its_group_to_a_supergroup(rig, chat, agent, is_told):
    await rig.attach(channel=str(SMALL))
    await rig.relay("grant", f"telegram:{SMALL}", chat.MEMBER)
    await rig.serve()
    gate = agent.hold("first")
    await chat.mention("first", channel=str(SMALL))
    await gate.reached()

    new = chat.upgrade(SMALL, is_told=is_told)
    gate.open()
    await until(lambda: "finished first" in map(chat.text_of, chat.posts(new)))

    await (await chat.mention("second", chat.MEMBER, new)).reply("echo: second")
    assert [each["channel"] for each in (await rig.json("status"))["bindings"]] == [f"telegram:{new}"]


async def test_a_busy_group_stays_within_its_limit_and_gets_every_answer(rig, chat):
    await rig.start()

    asked = [await chat.mention(f"task {number}") for number in range(25)]
    await rig.skip_until(lambda: all(each.marks == [chat.DONE] for each in asked) and asked[-1].posts)

    assert [call.method for call in chat.calls if call.status == 429] == []


async def test_the_menu_has_every_control_that_telegram_can_show(rig, chat):
    await rig.start()
    menu = await until(lambda: chat.menu)
    assert ({"status", "approve", "help"} <= set(menu), "start" in menu) == (True, False)


async def test_doctor_fails_in_privacy_mode(rig, chat):
    await rig.start()
    chat.is_admin = False

    ran = await rig.run("doctor")

    assert (ran.status, "Make it an admin" in ran.out) == (1, True)
