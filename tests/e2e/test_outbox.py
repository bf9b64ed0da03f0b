import pytest

from tests.support.chat import LOSE_REQUEST, LOSE_RESPONSE, Hold
from tests.support.loopback import until
from tests.support.model import say
from tests.support.slack import text_of

LONG = "\n\n".join(f"Paragraph {number}. " + "word " * 1500 for number in range(3)).strip()


async def test_each_chunk_is_posted_once_and_in_order_whatever_becomes_of_a_request(rig):
    await rig.start()
    for number, fault in enumerate((LOSE_RESPONSE, 429, LOSE_REQUEST)):
        rig.slack.fail(
            "chat.postMessage", fault, when=lambda arguments, n=number: f"Paragraph {n}" in arguments["text"]
        )
    rig.slack.fail("chat.postMessage", "internal_error", when=lambda arguments: "follow-up" in arguments["text"])
    rig.slack.fail("conversations.replies", 500)
    rig.model.on("long", say(LONG))

    asked = await rig.slack.mention("long")
    await rig.slack.say("follow-up", thread=asked)
    await rig.settled()

    assert [text[:11] for text in asked.texts] == ["Paragraph 0", "Paragraph 1", "Paragraph 2", "echo: follo"]
    _, limited, again, *_ = rig.slack.calls_to("chat.postMessage")
    assert limited.status == 429
    assert again.at - limited.at >= rig.slack.retry_after


@pytest.mark.slow
async def test_a_limited_channel_a_failing_thread_and_slow_reactions_delay_nothing_else(rig):
    await rig.attach()
    await rig.attach(channel="slack:C2", reference=rig.reference)
    await rig.serve()
    rig.slack.retry_after = 600
    rig.slack.fail("reactions.add", Hold(), times=100)
    rig.slack.fail("chat.postMessage", 429, when=lambda arguments: arguments["channel"] == "C2")
    cursed = rig.slack.fail("chat.postMessage", 500, float("inf"), lambda arguments: "cursed" in arguments["text"])

    limited = await rig.slack.mention("limited", channel="C2")
    failing = await rig.slack.mention("cursed")
    await rig.slack.say("behind it", thread=failing)
    assert await (await rig.slack.mention("elsewhere")).reply() == "echo: elsewhere"

    assert limited.texts == failing.texts == []
    cursed.times = 0
    await failing.reply("behind it")
    assert failing.texts == ["echo: cursed", "echo: behind it"]


async def test_an_answer_whose_parent_was_deleted_goes_to_the_channel(rig):
    await rig.start()
    gate = rig.model.hold("orphan")
    asked = await rig.slack.mention("orphan")
    await gate.reached.wait()
    await rig.slack.delete(asked)
    gate.open()

    (post,) = await until(rig.slack.posts)
    assert (text_of(post), post.get("thread_ts")) == ("finished orphan", None)


@pytest.mark.slow
async def test_a_refused_answer_is_kept_shown_printed_and_resent(rig):
    await rig.start()
    rig.slack.fail("chat.postMessage", "is_archived")
    rig.model.on("long", say(LONG))
    asked = await rig.slack.mention("long")
    await (await rig.slack.mention("behind it")).reply()

    (kept,) = (await rig.json("status"))["undelivered"]
    assert (kept["command"], asked.texts) == (1, [])
    assert "is_archived: unarchive the channel" in await rig.relay("status")
    assert await rig.relay("outbox", "show", str(kept["id"])) == LONG + "\n"

    await rig.relay("outbox", "resend", str(kept["id"]))
    await rig.settled()
    assert [text[:11] for text in asked.texts] == ["Paragraph 0", "Paragraph 1", "Paragraph 2"]
    assert await rig.json("outbox", "list") == []
    assert (await rig.run("outbox", "resend", str(kept["id"]))).status == 1
