"""Each post arrives once and in order, whatever becomes of the calls that send it."""

from platforms.base import Mark, RateLimited, Refused, Unreachable
from tests.support.in_process.chat import OPS
from tests.support.loopback import until

# Each paragraph fills a post of its own.
LONG = "\n\n".join(f"Paragraph {number}. " + "word " * 700 for number in range(3)).strip()
PARAGRAPHS = ["Paragraph 0", "Paragraph 1", "Paragraph 2"]


def containing(words):
    return lambda outgoing: words in outgoing.part.text


def beginnings(message):
    return [text[:11] for text in message.texts]


async def test_a_post_whose_response_was_lost_is_not_sent_again(rig, chat, agent):
    await rig.start()
    chat.fail("post", Unreachable("no answer"), when=containing("Paragraph 1"), after_effect=True)
    chat.fail("find", Unreachable("no answer"))
    agent.on("long", LONG)

    asked = await chat.mention("long")
    await rig.settled()

    assert beginnings(asked) == PARAGRAPHS


async def test_a_post_whose_request_was_lost_is_sent_again_ahead_of_later_ones(rig, chat, agent):
    await rig.start()
    chat.fail("post", Unreachable("no answer"), when=containing("Paragraph 1"))
    agent.on("long", LONG)

    asked = await chat.mention("long")
    await chat.say("follow-up", thread=asked)
    await until(lambda: chat.calls_to("find"))
    rig.skip(2)  # The relay gives the post this long to show up.
    await rig.settled()

    assert beginnings(asked) == [*PARAGRAPHS, "echo: follo"]


async def test_a_post_that_was_in_flight_at_a_kill_is_not_sent_again(rig, chat):
    await rig.start()
    posting = chat.hold("post", after_effect=True)
    asked = await chat.mention("once")
    await posting.reached.wait()

    await rig.restart()
    await rig.settled()

    assert asked.texts == ["echo: once"]


async def test_a_rate_limit_is_waited_out(rig, chat):
    await rig.start()
    chat.fail("post", RateLimited(0.5))

    assert await chat.ask("hello") == "echo: hello"

    limited, again = chat.calls_to("post")
    assert again.at - limited.at >= 0.5


async def test_a_limited_channel_and_slow_reactions_delay_no_other_reply(rig, chat):
    await rig.attach(channel=OPS, session=await rig.start())
    chat.hold("mark", times=100)
    chat.fail("post", RateLimited(600), when=lambda outgoing: outgoing.place.channel == OPS)

    limited = await chat.mention("limited", channel=OPS)

    assert await chat.ask("elsewhere") == "echo: elsewhere"
    assert limited.texts == []


async def test_a_failing_thread_delays_no_other_and_keeps_its_own_order(rig, chat):
    await rig.start()
    fault = chat.fail("post", Unreachable("no answer"), times=float("inf"), when=containing("cursed"))
    failing = await chat.mention("cursed")
    await chat.say("behind it", thread=failing)
    elsewhere = await chat.mention("elsewhere")

    await rig.skip_until(lambda: elsewhere.texts)
    assert (elsewhere.texts, failing.texts) == (["echo: elsewhere"], [])
    fault.times = 0
    await rig.skip_until(lambda: len(failing.texts) == 2)

    assert failing.texts == ["echo: cursed", "echo: behind it"]


async def test_an_answer_whose_thread_was_deleted_goes_to_the_channel(rig, chat, agent):
    await rig.start()
    gate = agent.hold("orphan")
    asked = await chat.mention("orphan")
    await gate.reached()

    await chat.delete(asked)
    gate.open()
    await rig.settled()

    assert [(post.text, post.thread) for post in chat.posts] == [("finished orphan", None)]


async def test_a_refused_answer_is_kept_shown_printed_and_resent(rig, chat, agent):
    await rig.start()
    chat.fail("post", Refused("unarchive the channel"))
    agent.on("long", LONG)
    asked = await chat.mention("long")
    await chat.ask("behind it")

    (kept,) = (await rig.json("status"))["undelivered"]
    assert (kept["command"], asked.texts) == (1, [])
    assert "unarchive the channel" in await rig.relay("status")
    assert await rig.relay("outbox", "show", kept["id"]) == LONG + "\n"

    await rig.relay("outbox", "resend", kept["id"])
    await rig.settled()
    assert beginnings(asked) == PARAGRAPHS
    assert await rig.json("outbox", "list") == []
    assert (await rig.run("outbox", "resend", kept["id"])).status == 1


async def test_a_state_that_changes_while_its_reaction_is_being_sent_is_shown_too(rig, chat, agent):
    await rig.start()
    reacting, gate = chat.hold("mark"), agent.hold("slow")
    asked = await chat.mention("slow")
    await reacting.reached.wait()
    gate.open()
    await asked.reply()

    reacting.released.set()
    await rig.settled()

    assert asked.marks == [Mark.DONE]


async def test_a_post_that_was_refused_outright_is_resent_without_being_looked_for(rig, chat):
    await rig.start()
    chat.fail("post", Refused("unarchive the channel"))
    asked = await chat.mention("hello")
    await rig.settled()
    (kept,) = await rig.json("outbox", "list")

    await rig.relay("outbox", "resend", kept["id"])
    await rig.settled()

    assert (asked.texts, chat.calls_to("find")) == (["echo: hello"], [])


async def test_a_post_that_may_have_been_sent_before_a_refusal_is_not_resent_twice(rig, chat):
    await rig.start()
    chat.fail("post", Unreachable("no answer"), after_effect=True)
    chat.fail("find", Refused("the bot was removed"))
    asked = await chat.mention("hello")
    await rig.settled()
    (kept,) = await rig.json("outbox", "list")

    await rig.relay("outbox", "resend", kept["id"])
    await rig.settled()

    assert asked.texts == ["echo: hello"]
