"""Which messages are instructions, who may give them, and what becomes of each."""

from platforms.base import Mark
from runtimes.base import Blocked, Cause
from tests.support.in_process.agent import failure
from tests.support.in_process.chat import DEV, DIRECT, MEMBER, OPS, OWNER, STRANGER

BY_A_BOT = {"not_input": "it was posted by a bot"}


async def test_messages_that_are_not_addressed_to_the_agent_get_no_reaction(rig, chat, agent):
    early = chat.write_mention("before the attach")
    await rig.start()

    await chat.deliver(early)
    chatter = await chat.say("chatter")
    await chat.say("a reply in people's own thread", thread=chatter)
    await chat.mention("from a bot", **BY_A_BOT)
    await chat.edit(chatter, "edited into a mention", mentions_bot=True)
    await rig.settled()

    assert (agent.prompts, chat.posts, chat.whispers) == ([], [], [])


async def test_a_reply_in_the_agents_thread_needs_no_mention_unless_it_addresses_someone_else(rig, chat, agent):
    await rig.start()
    asked = await chat.mention("one")

    await chat.say(f"@{MEMBER} what do you think?", thread=asked)
    await chat.say("two", thread=asked)
    await rig.settled()

    assert asked.texts == ["echo: one", "echo: two"]


async def test_a_mention_in_peoples_own_thread_does_not_make_it_the_agents(rig, chat, agent):
    await rig.start()
    await chat.slash("context off")
    chatter = await chat.say("chatter")

    await chat.mention("a question", thread=chatter)
    await chat.say("still people's own thread", thread=chatter)
    await rig.settled()

    assert (agent.prompts, chatter.texts) == (["a question"], ["echo: a question"])


async def test_text_that_only_resembles_a_control_is_a_prompt(rig, chat, agent):
    await rig.start()

    for text in ("status of the build, please", "/deploy now", "/ask status"):
        await chat.mention(text)
    await rig.settled()

    assert agent.prompts == ["status of the build, please", "/deploy now", "status"]


async def test_dedicated_channels_and_direct_messages_need_no_mention(rig, chat, agent):
    await rig.attach(channel=OWNER)
    await rig.start("--mode", "dedicated")

    alert = await chat.say("an alert", **BY_A_BOT)
    await chat.say("a reply to the alert", thread=alert)
    assert await (await chat.say("status")).reply() == "echo: status"
    assert await (await chat.say("in private", channel=DIRECT)).reply() == "echo: in private"
    assert agent.prompts == ["status", "in private"]


async def test_ask_opens_a_thread_that_can_be_continued(rig, chat):
    await rig.start()

    assert await chat.slash(f"ask is it done, @{MEMBER}?") == "Queued as #1."
    await rig.settled()

    opening, _ = chat.posts
    assert opening.text.startswith("@Olive Owner asked:")
    assert opening.texts == ["echo: is it done, @Max Member?"]
    assert opening.marks == [Mark.DONE]
    assert await (await chat.say("go on", thread=opening)).reply() == "echo: go on"


async def test_a_stranger_is_refused_and_told_once_in_private_whom_to_ask(rig, chat, agent):
    await rig.start()

    for text in ("let me in", "please", "status"):
        await chat.mention(text, STRANGER)
    for _ in range(2):
        assert f"To ask @{OWNER}" in await chat.slash("ask anything", STRANGER)
    await rig.settled()

    assert chat.private_texts(STRANGER) == [
        f"You do not have access to scripted. To ask @{OWNER} for it, write `/access scripted`."
    ]
    assert (agent.prompts, chat.posts) == ([], [])
    assert [entry["action"] for entry in await rig.json("audit") if entry["actor"] == STRANGER] == ["refused"] * 5


async def test_an_admin_needs_no_grant(rig, chat):
    await rig.start(admins=[STRANGER])

    assert await chat.ask("an admin's", STRANGER) == "echo: an admin's"


async def test_a_channel_without_an_agent_says_how_to_attach_one(rig, chat):
    await rig.start()

    assert f"relay attach {OPS}" in await chat.slash("status", channel=OPS)


async def test_grant_and_revoke_work_from_chat(rig, chat):
    await rig.start()

    await chat.slash(f"grant @{MEMBER}")
    assert "Idle" in await chat.slash("status", MEMBER)
    await chat.slash(f"revoke @{MEMBER}")
    assert "do not have access" in await chat.slash("status", MEMBER)


async def test_a_revocation_acts_at_once_and_on_waiting_messages_but_not_on_the_running_turn(rig, chat, agent):
    await rig.start()
    await rig.relay("grant", "chat:#dev", MEMBER)
    gate = agent.hold("slow")
    running = await chat.mention("slow", MEMBER)
    await gate.reached()
    waiting = await chat.mention("never runs", MEMBER)

    await rig.relay("revoke", DEV, MEMBER)
    await chat.mention("refused", MEMBER)
    gate.open()
    await rig.settled()

    assert (running.texts, waiting.texts) == (["finished slow"], ["Cancelled: its author no longer has access."])
    assert (agent.prompts, len(chat.private_texts(MEMBER))) == (["slow"], 1)


async def test_a_message_that_is_too_long_or_has_no_text_is_refused_in_its_thread(rig, chat, agent):
    await rig.start()
    await chat.slash("pause")

    assert "100,001 characters" in await chat.ask("x" * 100_001)
    assert "no text" in await chat.ask("", files={"a.png": b""}, attachments=())
    await chat.mention("x" * 100_000)
    assert rig.states() == ["queued"]


async def test_a_full_queue_refuses_more(rig, chat):
    await rig.start()
    await chat.slash("pause")
    for number in range(100):
        await chat.mention(f"message {number}")

    assert "100 messages are already waiting" in await chat.ask("one too many")
    assert "100 messages are already waiting" in await chat.slash("ask one too many")
    assert rig.states() == ["queued"] * 100


async def test_messages_run_once_and_in_order_and_each_shows_its_state(rig, chat, agent):
    await rig.start()
    gate = agent.hold("the long job")
    agent.on("broken", failure("The model is unwell."))
    first = await chat.mention("the long job")
    await gate.reached()
    broken, last = await chat.mention("broken"), await chat.mention("last")
    await chat.deliver(last, redelivered=True)
    await rig.delivered()
    assert [first.marks, broken.marks, last.marks] == [[Mark.WORKING], [Mark.QUEUED], [Mark.QUEUED]]

    gate.open()
    await rig.settled()

    assert agent.prompts == ["the long job", "broken", "last"]
    assert [first.marks, broken.marks, last.marks] == [[Mark.DONE], [Mark.FAILED], [Mark.DONE]]
    assert "The model is unwell." in broken.texts[0]


async def test_a_message_waits_while_another_program_has_the_session(rig, chat, agent):
    session = await rig.start()
    session.blocked = Blocked(Cause.BUSY, "The session is open in another program.")

    asked = await chat.mention("are you there?")
    assert "open in another program" in await asked.reply()
    assert ("Paused" in await chat.slash("status"), agent.prompts) == (True, [])
    session.blocked = None
    rig.skip(10)
    await rig.settled()

    assert asked.texts[1:] == ["echo: are you there?"]


async def test_why_explains_what_became_of_any_message(rig, chat):
    await rig.start()
    cases = {
        "accepted as #1, which is completed": await chat.mention("hello"),
        "ignored: it does not mention the bot": await chat.say("chatter"),
        "ignored: it was posted by a bot": await chat.mention("hello", **BY_A_BOT),
        "refused: its author has no access": await chat.mention("hello", STRANGER),
        "a control: status": await chat.mention("status"),
        "never saw it, and no agent is attached": chat.write("unseen", channel=OPS),
    }
    await rig.settled()

    for words, message in cases.items():
        assert words in await rig.relay("why", message.link)
    steps = (await rig.json("why", "#1"))["steps"]
    assert [step["action"] for step in steps] == ["queued", "claimed", "running", "completed"]
    assert (await rig.run("why", "yesterday's")).status == 2
