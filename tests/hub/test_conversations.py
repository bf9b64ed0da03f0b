"""In a thread, controls need no mention, and what people say to each other is no prompt."""

import pytest

from runtimes.base import Option, Request
from tests.support.in_process.agent import approval
from tests.support.in_process.chat import DEV, DIRECT, MEMBER, OPERATOR, OWNER, STRANGER

COLOURS = Request("question", "a question", "Which colour?", options=(Option("Red"), Option("Blue")), free_text=True)


@pytest.fixture
async def team(rig):
    await rig.start()
    await rig.relay("grant", DEV, MEMBER)
    await rig.relay("grant", DEV, OPERATOR, "--role", "operator")


@pytest.fixture
async def peoples_thread(team, rig, chat, agent):
    """A thread that people began, in which the agent waits for an approval."""
    agent.on("work", approval("make deploy"), "Finished.")
    root = await chat.say("the build is red", MEMBER)
    await chat.mention("work", thread=root)
    await root.post_with("The agent asks")
    await rig.delivered()
    return root


@pytest.mark.parametrize("typed", ["/approve", "approve", "Approve.", "`/approve`", "`@Agent Relay /approve`"])
async def test_approve_needs_no_mention_in_the_bots_thread(rig, chat, card_for, typed):
    asked, card = await card_for(approval("make deploy"))

    await chat.say(typed, thread=asked)
    await rig.settled()

    assert "Allowed once" in card.text


async def test_stop_with_a_full_stop_ends_the_threads_turn(team, rig, chat, agent):
    gate = agent.hold("slow")
    asked = await chat.mention("slow")
    await gate.reached()

    await chat.say("Stop.", thread=asked)
    await rig.settled()

    assert rig.states() == ["interrupted"]


async def test_a_bare_stop_leaves_another_threads_turn_alone(team, rig, chat, agent):
    done = await chat.mention("quick")
    gate = agent.hold("slow")
    await chat.mention("slow", MEMBER)
    await gate.reached()
    waiting = await chat.mention("next")

    await (await chat.say("stop", thread=done)).reply("Nothing is running in this thread")
    await chat.say("stop", thread=waiting)
    gate.open()
    await rig.settled()

    assert rig.states() == ["completed", "completed", "cancelled"]


async def test_a_bare_approve_does_not_reach_another_threads_request(rig, chat, card_for):
    _, card = await card_for(approval("make deploy"))
    other = await chat.mention("something else")

    await (await chat.say("approve", thread=other)).reply("That does not answer")

    assert "Allow once" in card.buttons


async def test_a_control_needs_no_mention_under_the_bots_own_post(team, rig, chat):
    await chat.slash(f"grant @{STRANGER}")
    post = await chat.new_thread("can now use", DEV)

    assert "Idle" in await (await chat.say("/status", thread=post)).reply()


async def test_a_control_that_mentions_a_person_still_needs_no_mention_of_the_bot(team, chat):
    asked = await chat.mention("hello")

    await (await chat.say(f"/grant @{STRANGER}", thread=asked)).reply("can now use")

    assert "Queue:" in await chat.slash("status", STRANGER)


async def test_controls_are_not_heard_in_a_thread_that_the_bot_has_no_part_in(rig, chat, card_for):
    _, card = await card_for(approval("make deploy"))
    root = await chat.say("lunch?", MEMBER)

    for text in ("approve", "/approve", "stop", "yes"):
        await chat.say(text, thread=root)
    await rig.delivered()

    assert (root.texts, chat.whispers, rig.states()) == ([], [], ["running"])
    assert "Allow once" in card.buttons


async def test_a_bare_approve_straight_after_the_card_works_in_peoples_thread(rig, chat, peoples_thread):
    await chat.say("approve", thread=peoples_thread)
    await rig.settled()

    assert peoples_thread.texts[-1] == "Finished."


@pytest.mark.parametrize(("word", "hint"), [("approve", "/approve"), ("stop", "/interrupt 1")])
async def test_a_bare_word_that_could_answer_a_colleague_does_nothing(rig, chat, peoples_thread, word, hint):
    await chat.say("shall I approve Ann's leave, or stop it?", MEMBER, thread=peoples_thread)

    await chat.say(word, OPERATOR, thread=peoples_thread)
    await rig.delivered()
    assert (len(peoples_thread.texts), rig.states()) == (1, ["running"])
    assert f"`{hint}`" in chat.private_texts(OPERATOR)[0]

    await chat.say(hint, OPERATOR, thread=peoples_thread)
    await rig.settled()
    assert rig.states() != ["running"]


async def test_a_strangers_words_in_peoples_thread_get_no_answer(rig, chat, peoples_thread):
    for text in ("approve", "stop", "/approve", "/help", "yes", "mute"):
        await chat.say(text, STRANGER, thread=peoples_thread)
    await rig.delivered()

    assert (len(peoples_thread.texts), chat.whispers, rig.states()) == (1, [], ["running"])


async def test_yes_approves_nothing_and_does_not_run_later(rig, chat, agent, card_for):
    asked, card = await card_for(approval("make deploy"))

    assert "reply `/approve` or `/decline`" in await (await chat.say("Yes!", thread=asked)).reply()
    for text in ("👍", "好的", "Allow once"):
        await chat.say(text, thread=asked)
    await chat.say("yes, and then update the docs", thread=asked)
    await chat.click(card, "Decline")
    await rig.settled()

    assert agent.prompts == ["work", "yes, and then update the docs"]


async def test_a_members_yes_is_told_whom_the_request_waits_for(rig, chat, card_for):
    asked, _ = await card_for(approval("make deploy"), author=MEMBER)

    assert "waits for @Olive Owner" in await (await chat.say("go ahead", MEMBER, thread=asked)).reply()
    assert rig.states() == ["running"]


@pytest.mark.parametrize("typed", ["3", "1, 2", "blue?", "Write an answer"])
async def test_an_unclear_choice_is_told_how_to_choose(rig, chat, card_for, typed):
    asked, _ = await card_for(COLOURS)

    assert "`/choose NUMBER` or `/answer TEXT`" in await (await chat.say(typed, thread=asked)).reply()
    assert rig.states() == ["running"]


async def test_a_missed_yes_does_not_run_after_its_request_has_closed(rig, chat, agent, card_for):
    asked, card = await card_for(approval("make deploy"))
    yes = chat.write("yes", thread=asked)
    await chat.click(card, "Decline")
    await rig.settled()

    chat.reconnect()
    await yes.reply("no longer open")

    assert rig.states() == ["completed"]


async def test_yes_is_a_prompt_when_no_request_is_open(team, chat):
    asked = await chat.mention("hello")

    assert await (await chat.say("yes", thread=asked)).reply("yes") == "echo: yes"


@pytest.mark.parametrize(
    ("text", "fields", "why"),
    [
        (f"what do you think @{MEMBER}?", {}, "mentions someone else"),
        ("thoughts, @backend?", {"mentions_others": True}, "mentions someone else"),
        (":+1::skin-tone-2:", {}, "only emoji"),
    ],
)
async def test_talk_in_the_agents_thread_is_no_prompt(team, rig, chat, agent, text, fields, why):
    asked = await chat.mention("hello")

    said = await chat.say(text, thread=asked, **fields)
    await rig.settled()

    assert agent.prompts == ["hello"]
    assert why in await rig.relay("why", said.link)


async def test_replies_that_only_look_like_talk_are_prompts(team, rig, chat):
    asked = await chat.mention("hello")

    await chat.mention(f"review the change by @{MEMBER}", thread=asked)
    await chat.say("announce it in #chat:ops", thread=asked)
    await chat.say(f"fix this:\n> @{MEMBER} broke it", thread=asked)
    await chat.say("👀", thread=asked, files={"a.txt": b"a"})
    await rig.settled()

    assert rig.states() == ["completed"] * 5


async def test_a_muted_thread_takes_only_mentions_and_controls_until_it_is_unmuted(team, rig, chat, agent):
    asked = await chat.mention("hello")
    await (await chat.say("mute", MEMBER, thread=asked)).reply("This thread is muted")
    await rig.restart()

    unheard = await chat.say("between us", thread=asked)
    await chat.mention("for you", thread=asked)
    await chat.say("/ask and this", thread=asked)
    await (await chat.say("/queue", thread=asked)).reply()
    await rig.settled()
    await (await chat.say("Unmute.", thread=asked)).reply("no longer muted")
    await chat.say("heard again", thread=asked)
    await rig.settled()

    assert agent.prompts == ["hello", "for you", "and this", "heard again"]
    assert "its thread is muted" in await rig.relay("why", unheard.link)


async def test_a_mute_with_a_time_ends_by_itself(team, rig, chat):
    asked = await chat.mention("hello")
    await (await chat.say("mute 10m", thread=asked)).reply("muted for 10m")

    rig.skip(601)

    assert await (await chat.say("back", thread=asked)).reply("back") == "echo: back"


async def test_mute_outside_a_thread_says_where_to_write_it(team, chat):
    assert "as a reply in the thread" in await chat.slash("mute")


async def test_stop_works_in_a_direct_conversation_as_a_phone_writes_it(rig, chat):
    await rig.attach(channel=OWNER)
    await rig.start()

    assert await (await chat.say("Stop.", channel=DIRECT)).reply() == "Nothing is running."


async def test_a_name_without_spaces_reaches_its_agent(rig, chat):
    await rig.attach("--name", "reviewer")
    await rig.start("--name", "builder", "--default")

    post = await (await chat.say("请@reviewer看一下")).post_with("echo")

    assert post.label.startswith("reviewer")


async def test_a_message_with_only_a_forwarded_file_is_a_prompt(team, rig, chat):
    picture = chat.write("", MEMBER, files={"a.txt": b"a"}).message.attachments

    await chat.mention("", quoted_attachments=picture)
    await rig.settled()

    assert rig.states() == ["completed"]


async def test_an_agent_that_has_the_bots_name_is_reached_by_typing_it(rig, chat):
    await rig.attach("--name", "codex")
    await rig.start("--name", "claude")
    await chat.slash("default @codex on")

    asked = await chat.mention("fix it", typed_name="Claude")

    assert (await asked.post_with("echo")).label.startswith("claude")
