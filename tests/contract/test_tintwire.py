"""The Tintwire adapter against a loopback server: the shipped contract, and what is particular to Tintwire."""

from dataclasses import replace

import pytest

from platforms import tintwire
from platforms.base import BadCredentials, Button, RateLimited, ThreadGone, Unreachable
from platforms.testing import PlatformContract
from tests.contract.bench import TintwireService, open_bench
from tests.support.chat import LOSE_RESPONSE


class TestTintwire(PlatformContract):
    adapter = tintwire.adapter
    service_class = TintwireService


@pytest.fixture
async def bench():
    async with open_bench("tintwire") as bench:
        yield bench


@pytest.mark.parametrize(
    ("typed", "text", "is_for_the_bot"),
    [
        ("@Relay: fix it", "fix it", True),
        ("@agent-relay fix it", "fix it", True),
        ("fix it @relay", "fix it", True),
        ("`@relay /approve`", "`@relay /approve`", False),
        ("use @relay/core and me@relay", "use @relay/core and me@relay", False),
        ("@relay ask @max, not `@max`", "ask @tintwire:usr_max, not `@max`", True),
    ],
)
async def test_how_a_message_addresses_the_bot(bench, typed, text, is_for_the_bot):
    message = await bench.hear(typed)
    assert (message.text, message.mentions_bot) == (text, is_for_the_bot)


async def test_every_part_fits_in_bytes_with_the_most_buttons(bench):
    buttons = tuple(Button("選" * 60, f"choose {number}") for number in range(25))
    parts = tintwire.adapter.notation.split("答え " * 2000)

    for number, part in enumerate(parts):
        await bench.platform.post(replace(bench.outgoing("", key=str(number)), part=part, buttons=buttons))

    texts = "".join(map(bench.server.text_of, bench.server.posts()))
    assert (texts.count("答え"), texts.count("/choose 24")) == (2000, len(parts))


async def test_a_post_that_changed_after_a_lost_response_is_labelled(bench):
    bench.server.fail(bench.server.POST, LOSE_RESPONSE)
    with pytest.raises(Unreachable):
        await bench.platform.post(bench.outgoing("before"))

    await bench.platform.post(bench.outgoing("after"))

    assert list(map(bench.server.label_of, bench.server.posts())) == ["agent", "agent (may be a repeat)"]


async def test_a_ping_is_sent_once_though_its_response_is_lost(bench):
    post = replace(bench.outgoing("approve?"), ping=bench.service.other_person)
    bench.server.fail("notifications.publish", LOSE_RESPONSE)
    with pytest.raises(Unreachable):
        await bench.platform.post(post)

    await bench.platform.post(post)

    assert (len(bench.server.posts()), bench.server.cards) == (1, ["max: there is a post for you from agent."])


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ("Tool rate limit exceeded. Retry in less than a minute.", RateLimited),
        ("An identical call is still in progress. Retry shortly.", Unreachable),
        ("Message not found.", ThreadGone),
    ],
)
async def test_a_failed_tool_is_understood(bench, text, error):
    bench.server.fail(bench.server.POST, text)
    with pytest.raises(error):
        await bench.platform.post(bench.outgoing("text"))


async def test_a_missing_role_is_found_without_posting(bench):
    warnings = [(await bench.platform.find_channel(each)).warning for each in ("#dev", "general")]

    assert warnings == ["", "In Tintwire, make the user agent-relay an operator of the channel."]
    assert bench.server.posts() == []


async def test_a_channel_that_is_gone_holds_up_no_other(bench):
    bench.inbox.attached.insert(0, "tintwire:gone")
    await bench.hear("first")
    assert (await bench.hear("second")).text == "second"


async def test_a_wrong_token_is_named(bench):
    settings = tintwire.adapter.settings(**bench.server.settings)
    platform = tintwire.adapter.create(settings, {"TINTWIRE_AGENT_TOKEN": "twa_wrong"})
    with pytest.raises(BadCredentials, match="TINTWIRE_AGENT_TOKEN"):
        await platform.check()
    await platform.close()
