"""The Telegram adapter against the loopback Bot API: the shipped contract, and what is particular to Telegram."""

import asyncio
import itertools
import logging
import time
import traceback
from dataclasses import replace
from types import SimpleNamespace

import pytest

from platforms import telegram
from platforms.base import BadCredentials, Button, Part, Place, PlatformError, RateLimited, Refused, Upload
from platforms.telegram import ids, polling
from platforms.testing import PlatformContract
from tests.contract.bench import TelegramService, open_bench
from tests.support import bot_api
from tests.support.chat import LOSE_RESPONSE, Hold
from tests.support.loopback import until
from tests.support.telegram_api import FORUM, MEMBER, SMALL, STRANGER, TOKEN, units


class TestTelegram(PlatformContract):
    adapter = telegram.adapter
    service_class = TelegramService


@pytest.fixture
async def bench():
    async with open_bench("telegram") as bench:
        yield bench


async def shown(bench, markdown):
    """Post a text, and return what is shown under its label, and the kind and words of each entity there."""
    (part,) = telegram.adapter.notation.split(markdown)
    await bench.platform.post(replace(bench.outgoing(""), part=part))
    post = bench.server.posts()[-1]
    data = post["text"].encode("utf-16-le")
    entities = [
        (each["type"], data[each["offset"] * 2 : (each["offset"] + each["length"]) * 2].decode("utf-16-le"))
        for each in post["entities"]
    ]
    return bench.server.text_of(post), entities[1:]


def test_the_description_of_the_api_finds_mistakes():
    request = {"chat_id": 1, "text": "hello"}
    assert bot_api.violations("sendMessage request", request) == []
    assert bot_api.violations("sendMessage request", request | {"entitys": []})
    assert bot_api.violations("sendMessage request", request | {"reply_to_message_id": 1})
    assert bot_api.violations("sendMessage request", request | {"entities": [{"type": "bold", "offset": 0}]})
    assert bot_api.violations("Update", {"update_id": 1, "message": {"message_id": 1}})


# Posting


@pytest.mark.parametrize(
    "text", ["Vec<T> and <b>this</b>", "a || b costs $5 (or 6.00)!", "snake_case and 2 * 3", "see /home/ann/app.py"]
)
async def test_plain_text_arrives_as_it_is(bench, text):
    assert await shown(bench, text) == (text, [])


async def test_entities_count_utf_16(bench):
    assert await shown(bench, "🎉🎉 **done** in `a.py`") == ("🎉🎉 done in a.py", [("bold", "done"), ("code", "a.py")])


async def test_blocks_keep_their_shape(bench):
    text, entities = await shown(bench, "# Plan\n\n1. one\n   - inner\n2. two\n\n> said\n\n```py\nx = 1\n```")

    assert text == "Plan\n\n1. one\n    • inner\n2. two\n\nsaid\n\nx = 1"
    assert entities == [("bold", "Plan"), ("blockquote", "said"), ("pre", "x = 1")]


async def test_a_table_becomes_a_grid(bench):
    _, entities = await shown(bench, "| a | b |\n|---|---|\n| 1 | 22 |")
    assert entities == [("pre", "a  b\n-  --\n1  22")]


async def test_no_word_pings_or_runs_a_command(bench):
    text, entities = await shown(bench, "ask @maxm to /approve, or [him](tg://user?id=102)")

    assert text == "ask @maxm to /approve, or him (tg://user?id=102)"
    assert entities == [("code", "@maxm"), ("code", "/approve"), ("code", "tg://user?id=102")]


async def test_a_text_with_too_many_entities_still_pings_nobody(bench):
    await bench.platform.post(bench.outgoing("@maxm " * 150))
    assert [each["type"] for each in bench.server.posts()[0]["entities"]] == ["pre"]


async def test_a_link_that_telegram_would_refuse_is_written_out(bench):
    text, entities = await shown(bench, "[app](http://localhost:3000) and [docs](https://example.org/a)")
    assert (text, entities[-1]) == ("app (http://localhost:3000) and docs", ("text_link", "docs"))


async def test_a_refused_entity_does_not_lose_the_post(bench):
    bench.server.fail("sendMessage", (400, "Bad Request: can't parse entities"))
    await bench.platform.post(bench.outgoing("**text**"))
    assert bench.server.posts()[0]["text"] == "agent\ntext"


def test_parts_fit_in_utf_16():
    assert max(units(part.text) for part in telegram.adapter.notation.split("🎉 " * 4000)) < 4000


async def test_a_files_buttons_can_be_removed(bench):
    post = replace(bench.outgoing(""), part=Part("long", as_file=True), buttons=(Button("Retry", "retry 7"),))
    message_id = await bench.platform.post(post)

    await bench.platform.edit(message_id, bench.outgoing("long"))

    (shown,) = bench.server.posts()
    assert (bench.server.uploads_of(shown), bench.server.buttons_of(shown)) == ({"answer.md": b"long"}, {})


async def test_a_file_is_sent_with_its_remark(bench):
    await bench.platform.post(replace(bench.outgoing("the patch"), upload=Upload("a.diff", b"+1")))
    (post,) = bench.server.posts()
    assert (bench.server.text_of(post), bench.server.uploads_of(post)) == ("the patch", {"a.diff": b"+1"})


async def test_a_long_control_and_token_come_back_after_a_restart(bench):
    await bench.platform.post(replace(bench.outgoing("?"), buttons=(Button("Go", "answer " + "é" * 80, "t" * 80),)))
    await bench.restart()
    await bench.listen()

    await bench.server.click(bench.server.posts()[0], "Go")

    assert [(each.text, each.token) for each in bench.inbox.invocations] == [("answer " + "é" * 80, "t" * 80)]


async def test_a_click_from_while_the_relay_was_away_is_missed(bench):
    await bench.platform.post(replace(bench.outgoing("?"), buttons=(Button("Go", "retry 7"),)))
    await bench.restart()
    bench.server.press(bench.server.posts()[0], "Go")

    await bench.listen()

    assert (await until(lambda: bench.inbox.invocations))[0].missed


async def test_progress_gives_way_when_a_groups_limit_is_near(bench):
    progress = replace(bench.outgoing("working"), is_progress=True)
    message_id = await bench.platform.post(progress)
    with pytest.raises(RateLimited):
        for number in range(10):
            await bench.platform.edit(message_id, replace(progress, part=Part(f"step {number}")))

    await asyncio.wait_for(bench.platform.post(bench.outgoing("the answer")), 3)

    assert bench.server.calls_to("sendMessage")[0].arguments["disable_notification"]


async def test_a_notice_for_someone_who_has_not_opened_the_bot_is_not_made_public(bench):
    await bench.platform.whisper(Place(bench.channel), f"telegram:{STRANGER}", "a secret")

    (post,) = bench.server.posts()
    assert ("a secret" in post["text"], "press Start" in post["text"], bench.server.pinged) == (False, True, [STRANGER])


# Receiving


async def test_the_marks_that_a_client_has_taken_out_are_put_back(bench):
    entities = [
        {"type": "italic", "offset": 3, "length": 4},
        {"type": "pre", "offset": 11, "length": 5, "language": "py"},
    ]
    assert (await bench.hear("🎉 init.py x = 1", entities=entities)).text == "🎉 __init__.py ```py\nx = 1\n```"


@pytest.mark.parametrize(
    ("typed", "text", "is_for_the_bot"),
    [
        ("/retry@relay_bot 12", "/retry 12", True),
        ("/Status@Relay_Bot", "/Status", True),
        ("/status", "/status", True),
        ("/weather", "/weather", False),
        ("/start@relay_bot", "/help", True),
        ("fix it @relay_bot", "fix it", True),
        ("ask @relay_bot2", "ask @relay_bot2", False),
    ],
)
async def test_how_a_message_addresses_the_bot(bench, typed, text, is_for_the_bot):
    message = await bench.hear(typed)
    assert (message.text, message.mentions_bot) == (text, is_for_the_bot)


@pytest.mark.parametrize(
    ("text", "fields"),
    [
        ("/status@other_bot", {}),
        ("@relay_bot go", {"sender_chat": {"id": -1000000000501, "type": "supergroup"}}),
        ("@relay_bot go", {"via_bot": {"id": 5, "is_bot": True, "first_name": "Gif"}}),
        ("/start pair-ABCD-EFGH", {}),
    ],
)
async def test_what_is_no_input(bench, text, fields):
    assert (await bench.hear(text, **fields)).not_input


async def test_a_forward_is_someone_elses_words(bench):
    origin = {"type": "user", "date": 1, "sender_user": bench.server.users[MEMBER]}
    voice = bench.server.add_file(b"ogg", duration=2)

    message = await bench.hear("@relay_bot /approve", forward_origin=origin, voice=voice)

    assert (message.text, message.mentions_bot, message.attachments) == ("", False, ())
    assert message.quoted == "@telegram:102 wrote:\n@relay_bot /approve"
    assert not message.quoted_attachments[0].is_voice


async def test_a_username_becomes_an_id_only_while_it_is_that_persons(bench):
    await bench.hear("hello", bench.server.MEMBER)
    assert (await bench.hear("ask @maxm")).text == "ask @telegram:102"

    bench.server.users[MEMBER]["username"] = "another"

    assert (await bench.hear("ask @maxm")).text == "ask @maxm"


async def test_a_chain_of_replies_is_one_thread_across_a_restart(bench):
    first = await bench.server.say("first")
    await bench.platform.post(bench.outgoing("answer", first.id))
    second = await bench.server.say("second", thread=bench.server.posts()[0])
    await bench.heard(second.id)
    await bench.restart()
    await bench.listen()

    assert (await bench.hear("third", thread=second)).thread == first.id


async def test_a_reply_to_a_post_whose_response_was_lost_is_in_its_thread(bench):
    first = await bench.server.say("first")
    bench.server.fail("sendMessage", LOSE_RESPONSE)
    with pytest.raises(PlatformError):
        await bench.platform.post(bench.outgoing("answer", first.id))

    assert (await bench.hear("go on", thread=bench.server.posts()[0])).thread == first.id


async def test_a_topic_is_a_channel_of_its_own(bench):
    topic = bench.server.add_topic(FORUM, "bugs")

    message = await bench.hear("hello", channel=topic)
    await bench.platform.post(bench.outgoing("answer", message.id, channel=message.channel))

    assert (message.channel, message.thread, message.replies_to) == (f"telegram:{topic}", None, None)
    assert len(bench.server.posts(topic)) == 1
    assert (await bench.platform.find_channel("#forum / bugs")).id == message.channel


async def album(server, count):
    captions = ["look", *[""] * (count - 1)]
    return [await server.say(each, photo=server.photo(b"jpeg"), media_group_id="a1") for each in captions]


async def test_an_album_that_comes_in_pieces_is_one_message(bench):
    first = await bench.server.say("look", photo=bench.server.photo(b"one"), media_group_id="a1")
    await until(lambda: not bench.server.sockets)
    await bench.server.say("", photo=bench.server.photo(b"two"), media_group_id="a1")
    await bench.hear("later")

    message = await bench.heard(first.id)
    assert [each.text for each in bench.inbox.messages] == ["look", "later"]
    assert [await bench.platform.fetch(each, 100) for each in message.attachments] == [b"one", b"two"]


async def test_an_album_across_two_pages_of_the_backlog_is_one_message(bench):
    await bench.stop_listening()
    for number in range(98):
        await bench.server.say(str(number))
    parts = await album(bench.server, 4)

    await bench.listen()

    assert len((await bench.heard(parts[0].id)).attachments) == 4


async def test_an_edit_of_an_albums_caption_keeps_its_files(bench):
    edits = []
    bench.inbox.edited = lambda message: asyncio.sleep(0, edits.append(message))
    parts = await album(bench.server, 3)
    await bench.heard(parts[0].id)

    await bench.server.edit(parts[0], "look again")

    assert [(each.id, each.text, len(each.files)) for each in await until(lambda: edits)] == [
        (parts[0].id, "look again", 3)
    ]


async def test_updates_with_lower_numbers_are_not_discarded(bench):
    await bench.hear("before a quiet week")
    await until(lambda: not bench.server.updates)
    await bench.service.drop_connection()
    bench.server.update_ids = itertools.count(1)

    assert (await bench.hear("after it")).text == "after it"


async def test_the_menu_has_the_controls(bench):
    assert await until(lambda: bench.server.menu) == ["status", "cancel"]


# Chats, and the token


@pytest.mark.parametrize(
    ("written", "channel"),
    [
        ("https://t.me/c/501/95", "-1000000000501"),
        ("https://t.me/c/502/95", "-1000000000502/95"),
        ("https://t.me/c/502/95/120?single", "-1000000000502/95"),
        ("https://t.me/c/502/1/120", "-1000000000502"),
        ("https://web.telegram.org/a/#-503", "-503"),
        ("101", "101"),
    ],
)
async def test_a_chat_is_found_by_what_people_paste(bench, written, channel):
    assert (await bench.platform.find_channel(written)).id == f"telegram:{channel}"


def test_a_link_to_a_message_is_read():
    assert ids.parse_link("https://t.me/c/502/95/120") == ("telegram:-1000000000502/95", "120")


async def test_privacy_mode_is_a_warning(bench):
    bench.server.is_admin = False
    assert "Make it an admin" in (await bench.platform.find_channel(bench.server.DEV)).warning


async def test_a_strangers_group_is_not_offered(bench):
    await bench.hear("hello", bench.server.STRANGER, str(SMALL))
    await bench.hear("hello")
    assert [each.name for each in await bench.platform.channels()] == ["#dev"]


async def test_a_webhook_is_reported_and_left_alone(bench):
    bench.server.webhook = "https://example.org/hook"
    assert "webhook" in (await bench.platform.diagnose(may_connect=True))["webhook"]


async def test_no_error_or_log_has_the_token(bench, caplog):
    caplog.set_level(logging.DEBUG)
    attachment = (await bench.hear("", document=bench.server.add_file(b"too large"))).attachments[0]
    calls = [
        bench.platform.check,
        lambda: bench.platform.post(bench.outgoing("text")),
        lambda: bench.platform.fetch(attachment, 1),
    ]
    errors = []
    for has_ended in (False, True):
        if has_ended:
            await bench.server.__aexit__()
        bench.server.fail("getMe", LOSE_RESPONSE)
        bench.server.fail("sendMessage", (400, f"Bad Request: /bot{TOKEN}/sendMessage"))
        for call in calls:
            with pytest.raises(PlatformError) as raised:
                await call()
            errors += traceback.format_exception(raised.value)

    await until(lambda: "not connected" in caplog.text)
    assert TOKEN.partition(":")[2] not in "".join(errors) + caplog.text


@pytest.mark.parametrize("token", ["1:wrong", "a token/with spaces"])
async def test_a_wrong_token_is_named(bench, token):
    platform = telegram.adapter.create(telegram.adapter.settings(**bench.server.settings), {"TELEGRAM_TOKEN": token})
    with pytest.raises(BadCredentials, match="TELEGRAM_TOKEN"):
        await platform.check()
    await platform.close()


async def test_an_unknown_chat_says_how_to_name_one(bench):
    with pytest.raises(Refused, match="press Start"):
        await bench.platform.find_channel("999")


# Strangers, and sleep


async def test_a_strangers_endless_albums_hold_up_nobody(bench):
    server = bench.server
    polls = []

    def add_a_part(arguments):
        polls.append(arguments)
        fields = {"photo": server.photo(b"jpeg"), "media_group_id": f"a{len(polls)}"}
        server.add_update(message=server.store(STRANGER, STRANGER, **fields))
        return False

    server.fail("getUpdates", 500, when=add_a_part)
    await server.say("", server.STRANGER, server.STRANGER, photo=server.photo(b"jpeg"), media_group_id="a0")

    await server.say("/interrupt")

    await until(lambda: "/interrupt" in bench.inbox.heard)


async def test_a_strangers_click_makes_no_post_though_its_answer_comes_too_late(bench):
    server = bench.server
    await bench.platform.post(replace(bench.outgoing("?"), buttons=(Button("Go", "retry 7"),)))
    (card,) = server.posts()
    server.fail("answerCallbackQuery", (400, "Bad Request: query is too old"), times=2)

    server.press(card, "Go", server.STRANGER)
    await until(lambda: server.calls_to("answerCallbackQuery"))
    server.press(card, "Go")

    await until(lambda: server.private_texts(server.OWNER))
    assert (server.posts(server.DEV), len(server.calls_to("sendMessage"))) == ([card], 2)


async def test_a_click_from_while_the_machine_slept_is_missed(bench, monkeypatch):
    server = bench.server
    await bench.platform.post(replace(bench.outgoing("?"), buttons=(Button("Go", "retry 7"),)))
    await until(lambda: bench.inbox.caught_up_after and server.sockets)
    server.fail("getUpdates", hold := Hold())

    monkeypatch.setattr(polling, "time", SimpleNamespace(time=lambda: time.time() + 3600))
    server.drop_sockets()
    await hold.reached.wait()
    server.press(server.posts()[0], "Go")
    hold.released.set()

    assert (await until(lambda: bench.inbox.invocations))[0].missed


@pytest.mark.parametrize("markdown", ["@*maxm*", "/**approve**", "http://,@maxm"])
async def test_no_word_pings_or_runs_a_command_though_its_style_changes(bench, markdown):
    text, entities = await shown(bench, markdown)
    assert ("code", text.removeprefix("http://,")) in entities
