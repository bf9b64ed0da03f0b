"""What the adapter makes of the things that people and bots show in Slack."""

import pytest

from platforms.base import Place, Refused
from tests.contract.bench import open_bench
from tests.support.slack import MENTION, Slack


@pytest.fixture
async def bench():
    async with open_bench("slack") as bench:
        yield bench


def rich_text(*parts):
    return {"type": "rich_text", "elements": list(parts)}


def part(text, kind="section"):
    return {"type": f"rich_text_{kind}", "elements": [{"type": "text", "text": text}]}


async def excerpt_of(bench, said):
    return await bench.platform.excerpt(Place(bench.channel, said.thread), said.ts)


async def test_a_person_cannot_send_a_message_that_begins_with_a_slash(bench):
    with pytest.raises(AssertionError, match="slash command"):
        await bench.server.say("/approve")


async def test_the_mention_is_the_name_that_people_see_and_is_asked_for_once():
    async with open_bench("slack") as bench:
        assert [await bench.platform.mention() for _ in range(2)] == ["@relay", "@relay"]
        assert len(bench.server.calls_to("users.info")) == 1


async def test_a_hint_works_however_it_was_typed_or_pasted(bench):
    for typed in (
        "@relay /answer blue",
        "@Relay: /answer blue",
        "@relay\u00a0/answer blue",
        "@agent_relay /answer blue",
        "`@relay /answer blue`",
        "`@relay /answer` blue",
        "`@relay` /answer blue",
        "```@relay /answer blue```",
        f"`{MENTION} /answer blue`",
        f"{MENTION} /answer blue",
    ):
        message = await bench.hear(typed)
        assert (message.text, message.mentions_bot, message.opens_with_other) == ("/answer blue", True, False), typed


async def test_a_name_that_only_resembles_the_bots_is_no_mention(bench):
    for typed in (
        "@relay-team look",
        "@relayer look",
        "`@relay/core` is broken",
        "write `@relay /approve`",
    ):
        message = await bench.hear(typed)
        assert (message.text, message.mentions_bot) == (typed, False)


async def test_a_mention_of_anyone_but_the_bot_is_reported(bench):
    texts = ["what do you think <@UMEMBER>?", "look <!here>", "ask <!subteam^S1|@ops>", f"{MENTION} see <#C2>"]
    assert [(await bench.hear(text)).mentions_others for text in texts] == [True, True, True, False]


async def test_the_thread_before_a_message_is_read_from_its_start(bench):
    alert = bench.server.alert("Disk full", "on db-1")
    asked = bench.server.write("fix this", thread=alert)

    (excerpt,) = await bench.platform.thread_before(Place(bench.channel, alert.ts), asked.ts)

    assert (excerpt.author, excerpt.text) == ("Monitor", "Disk full\nDetails\non db-1")


async def test_the_whole_of_a_bots_alert_is_read(bench):
    steps = {"type": "rich_text_list", "style": "bullet", "elements": [part("db-1"), part("db-2")]}
    button = {"type": "button", "text": {"type": "plain_text", "text": "Logs"}, "url": "https://logs.example/1"}
    blocks = [
        {"type": "header", "text": {"type": "plain_text", "text": "Crash"}},
        rich_text(part("It failed on:"), steps, part("line 3, in <module>", "preformatted")),
        {"type": "section", "fields": [{"type": "mrkdwn", "text": "a &lt; b"}], "accessory": button},
        {"type": "image", "image_url": "https://graphs.example/1.png", "alt_text": "load"},
    ]
    attachments = [{"title": "Issue 7", "title_link": "https://bugs.example/7", "footer": "production"}]
    alert = bench.server.write("New alert", user=None, bot_id="B2", blocks=blocks, attachments=attachments)

    excerpt = await excerpt_of(bench, alert)

    assert excerpt.text.splitlines() == [
        *("New alert", "Crash", "It failed on:", "- db-1", "- db-2", "```", "line 3, in <module>", "```"),
        *("a < b", "Logs (https://logs.example/1)", "Issue 7 (https://bugs.example/7)", "production"),
    ]
    assert excerpt.left_out == ("an image that is kept outside Slack",)


async def test_blocks_that_repeat_the_text_are_read_once(bench):
    alert = bench.server.write("*Disk* full", user=None, bot_id="B2", blocks=[rich_text(part("Disk full"))])
    assert (await excerpt_of(bench, alert)).text == "*Disk* full"


async def test_an_alerts_equal_fields_are_all_kept(bench):
    values = ["api", "down", "web", "down"]
    grid = {"type": "section", "fields": [{"type": "mrkdwn", "text": value} for value in values]}
    alert = bench.server.write("", user=None, bot_id="B2", blocks=[grid])
    assert (await excerpt_of(bench, alert)).text.splitlines() == values


async def test_an_alerts_equal_or_similar_sections_are_all_kept(bench):
    lines = ["web-1 down", "Status: FIRING", "web-2 down", "Status: FIRING", "lag -5"]
    sections = [{"type": "section", "text": {"type": "mrkdwn", "text": line}} for line in lines]
    alert = bench.server.write("lag &gt; 5", user=None, bot_id="B2", blocks=sections)
    assert (await excerpt_of(bench, alert)).text.splitlines() == ["lag > 5", *lines]


async def test_an_earlier_messages_file_can_be_fetched(bench):
    parent = bench.server.write("parent")
    said = bench.server.write("look", thread=parent, **bench.server.with_files(**{"shot.png": b"pixels"}))
    bench.server.write("later", thread=parent)

    excerpt = await excerpt_of(bench, said)

    assert (excerpt.author, excerpt.text) == ("slack:UOWNER", "look")
    assert [await bench.platform.fetch(each, 100) for each in excerpt.attachments] == [b"pixels"]


async def test_a_deleted_message_cannot_be_quoted(bench):
    await bench.server.delete(said := bench.server.write("gone"))
    with pytest.raises(Refused, match="deleted"):
        await excerpt_of(bench, said)


async def test_a_forward_brings_its_files_and_blocks_and_names_the_rest(bench):
    original = {"message": {"blocks": [rich_text(part("the details")), {"type": "call"}]}}
    files = [bench.server.shared("shot.png", b"pixels"), {"id": "F9", "mode": "tombstone"}]
    forward = {"is_share": True, "author_name": "Ann", "text": "Alert", "files": files, "message_blocks": [original]}

    message = await bench.hear("fix this", attachments=[forward])

    assert (message.quoted, message.attachments) == ("Ann wrote:\nAlert\nthe details", ())
    assert [await bench.platform.fetch(each, 100) for each in message.quoted_attachments] == [b"pixels"]
    assert message.left_out == ("a file that Slack no longer shows", "a call")


async def test_a_voice_clip_brings_its_transcript(bench):
    message = await bench.hear("", **bench.server.with_voice_clip("run the tests and", has_more=True))
    (clip,) = message.attachments
    assert (clip.transcript, clip.transcript_is_cut, message.left_out) == ("run the tests and", True, ())


async def test_a_voice_clip_with_no_transcript_is_a_recording_that_the_hub_will_name(bench):
    message = await bench.hear("", **bench.server.with_voice_clip(None))
    (clip,) = message.attachments
    assert (clip.name.endswith((".m4a", ".mp4", ".webm")), clip.transcript, message.left_out) == (True, "", ())


async def test_a_download_follows_slacks_own_redirects(bench):
    (file,) = (await bench.hear("look", **bench.server.with_files(a=b"bytes"))).attachments
    bench.server.redirects = 3
    assert await bench.platform.fetch(file, 100) == b"bytes"

    bench.server.redirects = 4
    with pytest.raises(Refused, match="redirected"):
        await bench.platform.fetch(file, 100)


async def test_a_download_is_not_followed_to_another_host(bench):
    (file,) = (await bench.hear("look", **bench.server.with_files(a=b"bytes"))).attachments
    async with Slack() as other:
        other.files = bench.server.files
        bench.server.redirects, bench.server.redirects_to = 1, other.url
        with pytest.raises(Refused, match="another host"):
            await bench.platform.fetch(file, 100)
        assert other.calls == []


async def test_a_messages_address_opens_it_in_its_thread(bench):
    parent = bench.server.write("parent")
    reply = bench.server.write("reply", thread=parent)
    place = Place(bench.channel, parent.ts)

    assert await bench.platform.address_of(place, parent.ts) == parent.link
    assert await bench.platform.address_of(place, reply.ts) == f"{reply.link}?thread_ts={parent.ts}&cid=C1"


async def test_the_bots_own_channels_are_found_without_listing_the_workspace(bench):
    bench.server.left.add("C2")

    assert [each.name for each in await bench.platform.channels()] == ["#dev"]
    assert (await bench.platform.find_channel("#dev")).id == "slack:C1"
    assert bench.server.calls_to("conversations.list") == []
    assert "/invite" in (await bench.platform.find_channel("#ops")).warning


async def test_a_wrong_name_does_not_page_through_a_large_workspace(bench):
    bench.server.page_size = 2
    bench.server.left |= {bench.server.add_channel() for _ in range(40)}

    with pytest.raises(Refused, match="Did you mean #dev"):
        await bench.platform.find_channel("#devv")
    assert len(bench.server.calls_to("conversations.list")) == 3
