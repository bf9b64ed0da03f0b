"""How Slack's own failures reach the outbox. Its rules are tested in tests/hub."""

import pytest

from runtimes.testing.steps import say
from tests.support.chat import LOSE_REQUEST, LOSE_RESPONSE
from tests.support.loopback import until
from tests.support.slack import text_of

LONG = "\n\n".join(f"Paragraph {number}. " + "word " * 1500 for number in range(3)).strip()


@pytest.mark.slow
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


async def test_an_answer_whose_parent_was_deleted_goes_to_the_channel(rig):
    await rig.start()
    gate = rig.model.hold("orphan")
    asked = await rig.slack.mention("orphan")
    await gate.reached.wait()
    await rig.slack.delete(asked)
    gate.open()

    (post,) = await until(rig.slack.posts)
    assert (text_of(post), post.get("thread_ts")) == ("finished orphan", None)


async def test_status_says_how_to_mend_a_refusal(rig):
    await rig.start()
    rig.slack.fail("chat.postMessage", "is_archived")

    await rig.slack.mention("hello")
    await rig.settled()

    assert "is_archived: unarchive the channel" in await rig.relay("status")
