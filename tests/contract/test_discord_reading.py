"""What the Discord adapter reads in a message: who it addresses, and what it shows."""

import pytest

from platforms.base import Attachment, Place, Refused
from tests.contract.bench import open_bench
from tests.support.discord import MENTION
from tests.support.discord_api import DEV, FORUM, MEMBER, OWNER
from tests.support.discord_objects import BOT_ROLE, GUILD, OTHER_ROLE

POLL = {"question": {"text": "Lunch?"}, "answers": []}
STICKERS = [{"id": "7", "name": "wave", "format_type": 1}]


@pytest.fixture
async def bench():
    async with open_bench("discord") as bench:
        yield bench


async def contents(bench, attachments):
    return {each.name: await bench.platform.fetch(each, 100) for each in attachments}


async def test_a_hint_works_however_it_was_copied(bench):
    assert await bench.platform.mention() == "@relay"
    for typed, text in [
        ("@relay /approve", "/approve"),
        ("@Relay, /approve", "/approve"),
        ("@relay#0420 /approve", "/approve"),
        ("`@relay /approve`", "/approve"),
        ("`@relay` /approve", "/approve"),
        ("```\n@relay /approve\n```", "/approve"),
        (f"`{MENTION} /approve`", "/approve"),
        (f"{MENTION} `@relay /approve`", "/approve"),
        ("`@relay /answer` use `uv`", "/answer use `uv`"),
        ("@relay请看", "请看"),
    ]:
        message = await bench.hear(typed)
        assert (message.text, message.mentions_bot, message.opens_with_other) == (text, True, False), typed


async def test_a_longer_name_or_talk_about_the_bot_does_not_address_it(bench):
    for typed in ("@relayer go", "@relay-two go", "@relay.dev go", "type `@relay /approve`", "`relay` go"):
        message = await bench.hear(typed)
        assert (message.text, message.mentions_bot) == (typed, False)


async def test_mentions_of_others_are_noticed_anywhere_but_in_code(bench):
    for typed, expected in [
        (f"what do you think <@{MEMBER}>?", True),
        (f"{MENTION} ask <@&{OTHER_ROLE}>", True),
        ("look @here", True),
        (f"{MENTION} and <@&{BOT_ROLE}> see <#{DEV}>", False),
        (f"why is `<@{MEMBER}>` or `@everyone` sent to me@here.com", False),
    ]:
        assert (await bench.hear(typed)).mentions_others is expected, typed


async def test_a_forward_brings_its_files_and_components(bench):
    server = bench.server
    forward = await bench.hear(
        "",
        **server.forward("it broke", attachments=[server.attachment("shot.png", b"shot")], sticker_items=STICKERS),
    )
    assert (forward.files, forward.attachments, forward.left_out) == ((), (), ("a sticker",))
    assert await contents(bench, forward.quoted_attachments) == {"shot.png": b"shot"}

    forward = await bench.hear("", **server.forward("", components=[{"type": 10, "content": "disk full"}]))
    assert forward.quoted == "Someone wrote:\ndisk full"


async def test_a_sticker_and_a_poll_are_named_as_left_out(bench):
    assert (await bench.hear(MENTION, sticker_items=STICKERS, poll=POLL)).left_out == ("a sticker", "a poll")


async def test_an_alert_made_of_components_is_read_whole(bench):
    server = bench.server
    link = {"type": 2, "style": 5, "label": "Runbook", "url": "https://example.com/runbook"}
    section = {"type": 9, "components": [{"type": 10, "content": "Disk full"}], "accessory": link}
    gallery = {"type": 12, "items": [{"media": server.media("graph.png", b"graph"), "description": "Usage"}]}
    log = {"type": 13, "file": server.media("df.txt", b"100%"), "name": "df.txt", "size": 4}
    alert = server.components_alert({"type": 17, "components": [section, gallery, log]})

    (excerpt,) = await bench.platform.thread_before(
        Place(bench.channel, alert.id), server.write("fix this", thread=alert).id
    )

    assert excerpt.text == "Disk full\nRunbook: https://example.com/runbook\nUsage"
    assert await contents(bench, excerpt.attachments) == {"graph.png": b"graph", "df.txt": b"100%"}


async def test_an_alert_made_of_embeds_is_read_whole(bench):
    server = bench.server
    alert = server.alert("Firing", "p99 is 4 s")
    alert.raw["embeds"][0] |= {
        "author": {"name": "Grafana", "url": "https://example.com"},
        "url": "https://example.com/alert",
        "fields": [{"name": "host", "value": "db1"}],
        "footer": {"text": "production"},
        "image": server.media("graph.png", b"graph"),
        "thumbnail": {"url": "https://example.com/not-proxied.png"},
        "video": {"url": "https://example.com/clip"},
    }

    excerpt = (await bench.hear(f"{MENTION} fix this", type=19, referenced_message=alert.raw)).replies_to

    assert excerpt.text.splitlines() == [
        *("Firing", "Grafana", "https://example.com", "Details", "https://example.com/alert"),
        *("p99 is 4 s", "host: db1", "production"),
    ]
    assert await contents(bench, excerpt.attachments) == {"graph.png": b"graph"}
    assert excerpt.left_out == ("an image", "a video")


async def test_an_earlier_forward_is_context_with_its_files(bench):
    server = bench.server
    log = server.attachment("a.log", b"log")
    first = server.write("", **server.forward("it broke", attachments=[log], sticker_items=STICKERS))
    asked = server.write("fix this", thread=first)

    (excerpt,) = await bench.platform.thread_before(Place(bench.channel, first.id), asked.id)

    assert (excerpt.text, excerpt.left_out) == ("Someone wrote:\nit broke", ("a sticker",))
    assert await contents(bench, excerpt.attachments) == {"a.log": b"log"}


async def test_a_file_is_fetched_only_from_discord(bench):
    with pytest.raises(Refused, match="not on Discord's file host"):
        await bench.platform.fetch(Attachment("a.png", "attachment://a.png"), 100)


async def test_a_message_is_quoted_wherever_it_is_until_it_is_deleted(bench):
    server = bench.server
    top, idea = server.write("top"), server.write("idea", channel=FORUM)
    inside, direct = server.write("inside", thread=top), server.write("direct", channel=server.direct_with(OWNER))
    for said in (top, inside, idea, direct):
        excerpt = await bench.platform.excerpt(Place(f"discord:{said.channel}", said.thread), said.id)
        assert (excerpt.id, excerpt.author, excerpt.text) == (said.id, f"discord:{OWNER}", said.raw["content"])

    await server.delete(inside)
    with pytest.raises(Refused, match="deleted"):
        await bench.platform.excerpt(Place(bench.channel, top.id), inside.id)


async def test_a_posts_address_names_the_channel_or_thread_that_it_went_to(bench):
    server = bench.server

    async def address_of_answer_to(said):
        post = bench.outgoing("answer", said.id, said.id, f"discord:{said.channel}")
        message_id = await bench.platform.post(post)
        address = await bench.platform.address_of(post.place, message_id)
        return address.removeprefix("https://discord.com/channels/").removesuffix(f"/{message_id}")

    threaded, direct = server.write("one"), server.write("two", channel=server.direct_with(OWNER))
    assert await address_of_answer_to(threaded) == f"{GUILD}/{threaded.id}"
    assert await address_of_answer_to(direct) == f"@me/{direct.channel}"
    server.denied[DEV] = {"start threads"}
    assert await address_of_answer_to(server.write("three")) == f"{GUILD}/{DEV}"


async def test_a_forward_is_context_for_its_authors_next_message_only(bench):
    forward = await bench.hear("", **bench.server.forward("it broke"))
    anothers = await bench.hear(f"{MENTION} hello", user=MEMBER)
    asked = await bench.hear(f"{MENTION} summarise that")
    later = await bench.hear(f"{MENTION} thanks")

    assert (asked.replies_to.id, asked.replies_to.text) == (forward.id, "Someone wrote:\nit broke")
    assert (anothers.replies_to, later.replies_to) == (None, None)
    assert (await bench.platform.reread(bench.channel, {asked.id: None}))[asked.id].replies_to == asked.replies_to


async def test_a_threads_name_has_no_ids(bench):
    asked = await bench.hear(f"{MENTION} /grant <@{MEMBER}> operator")
    await bench.platform.post(bench.outgoing("Done.", asked.id, "1"))

    assert bench.server.channels[asked.id]["name"] == "/grant operator"


async def test_the_shortcuts_thread_is_named_after_its_message(bench):
    alert = bench.server.write("disk full")
    await bench.server.ask_the_agent(alert)
    await bench.platform.post(bench.outgoing("Done.", alert.id, "1"))

    assert bench.server.channels[alert.id]["name"] == "disk full"
