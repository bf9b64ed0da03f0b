"""The Matrix adapter against a real Synapse: the shipped contract, and what is particular to Matrix."""

from dataclasses import replace

import pytest

from platforms import matrix
from platforms.base import BadCredentials, Button, Mark, Part, Place, Refused, ThreadGone, Unreachable, Upload
from platforms.testing import PlatformContract
from tests.contract.bench import MatrixService, open_bench
from tests.support.chat import LOSE_RESPONSE
from tests.support.loopback import until
from tests.support.matrix import PASSWORD

pytestmark = pytest.mark.slow
ONE, TWO = "1\ufe0f\u20e3", "2\ufe0f\u20e3"
CHOICES = (
    Button("Allow once", "approve", "r1"),
    Button("Say why", "decline …", "r1"),
    Button("Decline", "decline", "r1"),
)


@pytest.fixture(autouse=True)
def on_synapse(synapse, monkeypatch):
    monkeypatch.setattr(MatrixService, "synapse", synapse)


class TestMatrix(PlatformContract):
    adapter = matrix.adapter
    service_class = MatrixService


@pytest.fixture
async def bench():
    async with open_bench("matrix") as bench:
        yield bench


def reply_to(event):
    return {"m.relates_to": {"m.in_reply_to": {"event_id": event["event_id"]}}}


# Receiving


async def test_each_clients_form_of_a_mention_addresses_the_bot(bench):
    bot = bench.server.BOT
    forms = [f"<{bot}>: fix it", f"fix it <{bot}>", f"{bot} fix it", f"[{bot}](https://matrix.to/#/{bot}) fix it"]

    heard = [await bench.hear(each) for each in [*forms, f"{bot.partition(':')[0]} fix it"]]

    assert {(each.text, each.mentions_bot) for each in heard} == {("fix it", True)}


async def test_the_bots_name_as_a_plain_word_stays(bench):
    assert (await bench.hear(f"restart the Relay <{bench.server.BOT}>")).text == "restart the Relay"


async def test_code_and_package_names_are_not_mentions(bench):
    text = f"set @scope:registry for `{bench.server.MEMBER}` at git@example.org:app"
    message = await bench.hear(text)
    assert (message.text, message.mentions) == (text, ())


async def test_a_reply_does_not_inherit_a_mention_of_the_bot(bench):
    server = bench.server
    asked = await server.mention("deploy", server.MEMBER)
    inherited = {"m.mentions": {"user_ids": [server.MEMBER, server.BOT]}}

    message = await bench.hear("not yet", **reply_to(asked.raw), **inherited)

    assert (message.mentions_bot, message.opens_with_other, message.replies_to.id) == (False, True, asked.id)


async def test_a_plain_reply_to_an_answer_is_in_its_thread_without_the_quotation(bench):
    server = bench.server
    asked = await server.mention("work")
    await bench.platform.post(bench.outgoing("answer", asked.id))
    content = {"msgtype": "m.text", "body": f"> <{server.BOT}> agent\n> answer\n\ngo on", **reply_to(server.posts()[0])}

    message = await bench.heard((await server.send(server.OWNER, server.DEV, content)).id)

    assert (message.text, message.thread, message.mentions_bot) == ("go on", asked.id, True)


async def test_nobody_can_edit_another_persons_message(bench):
    said = await bench.server.say("mine")

    await bench.server.edit(said, "forged", bench.server.STRANGER)
    await bench.hear("later")

    assert (bench.inbox.changes, [each.text for each in bench.inbox.messages]) == ([], ["mine", "later"])
    assert (await bench.platform.reread(bench.channel, {said.id: None}))[said.id].text == "mine"


async def test_a_notice_is_no_input(bench):
    assert (await bench.hear(f"<{bench.server.BOT}> deploy", msgtype="m.notice")).not_input


@pytest.mark.parametrize("odd", [{"m.relates_to": "text"}, {"info": 7, "url": 7}, {"m.mentions": {"user_ids": 7}}])
async def test_an_odd_event_blocks_nothing(bench, odd):
    async with bench.server._http.put(
        f"{bench.server.synapse}/_matrix/client/v3/rooms/{bench.server.DEV}/send/m.room.message/odd",
        headers={"Authorization": f"Bearer {bench.server.tokens[bench.server.STRANGER]}"},
        json={"msgtype": "m.text", "body": "odd", **odd},
    ):
        await bench.hear("later")

    assert "later" in [each.text for each in await bench.platform.history(bench.channel, 0, [])]


async def test_a_file_and_its_caption_arrive(bench):
    message = await bench.hear("see this", **await bench.server.file("log.txt", b"failed"))

    assert (message.text, message.files) == ("see this", ("log.txt",))
    assert await bench.platform.fetch(message.attachments[0], 100) == b"failed"


async def test_the_token_goes_only_to_the_homeserver(bench):
    message = await bench.hear("see", msgtype="m.file", filename="a.txt", url="https://files.invalid/a.txt")
    with pytest.raises(Refused, match="not kept on a homeserver"):
        await bench.platform.fetch(message.attachments[0], 100)


async def test_a_threads_earlier_messages_are_read(bench):
    first = await bench.server.say("first", bench.server.MEMBER)
    replies = [await bench.server.say(each, thread=first) for each in ("second", "the prompt", "later")]

    earlier = await bench.platform.thread_before(Place(bench.channel, first.id), replies[1].id)

    assert [each.text for each in earlier] == ["first", "second"]


async def test_the_sync_token_is_stored_only_after_the_message(bench):
    await bench.hear("stored")
    await until(lambda: bench.inbox.caught_up_after[-1:] == [1] or bench.server.sockets)
    before = dict(bench.records.texts)
    bench.inbox.storing.clear()

    await bench.hear("not stored yet")
    assert bench.records.texts == before
    bench.inbox.storing.set()

    await until(lambda: bench.records.texts != before)


async def test_a_sync_token_that_the_server_refuses_is_replaced(bench):
    await bench.restart()
    bench.records.texts = dict.fromkeys(bench.records.texts, "not a token")

    await bench.listen()

    assert (await bench.hear("hello")).text == "hello"


# Posting


async def test_text_is_formatted_and_html_stays_text(bench):
    await bench.platform.post(bench.outgoing("**bold** <img src=x> `a<b`"))

    html = bench.server.posts()[0]["content"]["formatted_body"]
    assert "<strong>bold</strong> &lt;img src=x&gt; <code>a&lt;b</code>" in html


@pytest.mark.parametrize("piece", ["🎉", '"', "\x01", "|a" * 20 + "\n|-" + "|-" * 19 + "\n"], ids=ascii)
async def test_the_largest_part_can_be_posted_and_edited(bench, piece):
    part = matrix.adapter.notation.split(piece * (20_000 // len(piece)))[0]
    post = replace(bench.outgoing(""), part=part, buttons=CHOICES)

    await bench.platform.edit(await bench.platform.post(post), post)

    assert part.text in bench.server.text_of(bench.server.posts()[0])


async def test_a_repeat_of_a_transaction_makes_one_post(bench):
    bench.server.fail("post", LOSE_RESPONSE)
    with pytest.raises(Unreachable):
        await bench.platform.post(bench.outgoing("text"))

    event_id = await bench.platform.post(bench.outgoing("text"))

    assert [each["event_id"] for each in bench.server.posts()] == [event_id]
    assert await bench.platform.find(bench.outgoing("text")) == event_id  # The server forgets a transaction in a day.


async def test_a_file_stays_a_file_when_its_buttons_go(bench):
    post = replace(bench.outgoing(""), part=Part("long", as_file=True), buttons=CHOICES)

    await bench.platform.edit(await bench.platform.post(post), bench.outgoing("long"))

    assert await bench.server.download(bench.server.uploads_of(bench.server.posts()[0])["answer.md"]) == b"long"


async def test_a_picture_is_shown_as_one(bench):
    await bench.platform.post(replace(bench.outgoing("the plot"), upload=Upload("plot.png", b"png")))
    assert bench.server.posts()[0]["content"]["msgtype"] == "m.image"


async def test_a_thread_that_the_server_does_not_know_is_gone(bench):
    with pytest.raises(ThreadGone):
        await bench.platform.post(bench.outgoing("text", "$unknown"))


async def test_progress_is_a_notice_and_an_answer_is_not(bench):
    await bench.platform.post(replace(bench.outgoing("working"), is_progress=True))
    await bench.platform.post(bench.outgoing("answer", key="another"))
    assert [each["content"]["msgtype"] for each in bench.server.posts()] == ["m.notice", "m.text"]


async def test_no_reaction_stands_for_a_choice_of_a_progress_message(bench):
    await bench.platform.post(replace(bench.outgoing("working"), buttons=CHOICES, is_progress=True))

    (post,) = bench.server.posts()
    assert post["content"]["agent_relay"]["buttons"] == []
    assert ONE not in post["content"]["body"]


async def test_a_card_says_what_to_type_and_offers_reactions(bench):
    await bench.platform.post(replace(bench.outgoing("May I?"), buttons=CHOICES))
    (card,) = bench.server.posts()
    await until(lambda: bench.server.reactions_to(card) == [ONE, TWO])

    await bench.server.react(card, "👍")
    await bench.server.react(card, TWO.replace("\ufe0f", ""))

    assert bench.server.text_of(card).splitlines()[-3:] == [
        f"{ONE} Allow once: !agent approve",
        "Say why: !agent decline TEXT",
        f"{TWO} Decline: !agent decline",
    ]
    (click,) = await until(lambda: bench.inbox.invocations)
    assert (click.author, click.text, click.token) == (bench.service.person, "decline", "r1")


async def test_a_reaction_to_someone_elses_copy_of_a_card_does_nothing(bench):
    server = bench.server
    await bench.platform.post(replace(bench.outgoing("May I?"), buttons=CHOICES))
    copy = await server.send(server.STRANGER, server.DEV, server.posts()[0]["content"] | {"body": "Do you like cats?"})

    await server.react(copy.raw, ONE)
    await bench.hear("later")

    assert bench.inbox.invocations == []


async def test_a_mark_that_no_longer_holds_is_removed(bench):
    said = await bench.server.say("work")
    await bench.platform.mark(Place(bench.channel), said.id, Mark.FAILED, on=True)
    assert said.marks == ["❌"]

    await bench.platform.mark(Place(bench.channel), said.id, Mark.FAILED, on=False)

    assert said.marks == []


# Rooms


async def test_a_room_is_found_by_its_alias_name_or_link(bench):
    server = bench.server
    forms = [
        server.alias,
        "#dev",
        f"https://matrix.to/#/{server.alias}",
        f"https://matrix.to/#/{server.DEV}?via=chat.test",
    ]
    assert {(await bench.platform.find_channel(each)).id for each in forms} == {bench.channel}


async def test_a_persons_room_is_private_unencrypted_and_made_once(bench):
    server = bench.server
    made = await bench.platform.find_channel(server.OWNER)
    await bench.restart()
    room = made.id.removeprefix("matrix:")

    state = {each["type"]: each["content"] for each in await server.call(server.BOT, "GET", "rooms/{}/state", room)}

    assert (made.direct, await bench.platform.find_channel(server.OWNER)) == (True, made)
    assert (state["m.room.join_rules"]["join_rule"], "m.room.encryption" in state) == ("invite", False)
    assert state["m.room.power_levels"]["invite"] == 100


async def test_a_direct_room_that_gets_a_third_member_is_no_longer_direct(bench):
    server = bench.server
    room = await server.make_room(server.OWNER, server.BOT, is_direct=True)
    await until(lambda: server.calls_to("m.direct")[1:])
    assert (await bench.hear("alone", channel=room)).direct

    await server.call(server.OWNER, "POST", "rooms/{}/invite", room, json={"user_id": server.STRANGER})

    assert not (await bench.hear("not alone", channel=room)).direct
    assert (await bench.platform.find_channel(server.OWNER)).id != f"matrix:{room}"


async def test_only_the_invitation_of_someone_with_a_role_is_accepted(bench):
    server = bench.server
    await server.make_room(server.STRANGER, server.BOT)
    wanted = await server.make_room(server.OWNER, server.BOT)

    async def joined():
        rooms = (await server.call(server.BOT, "GET", "joined_rooms"))["joined_rooms"]
        return wanted in rooms and rooms

    assert set(await until(joined)) == {server.DEV, wanted}


async def test_in_an_encrypted_room_the_bot_says_once_that_it_cannot_read(bench):
    server = bench.server
    room = await server.make_room(server.OWNER, server.BOT, encrypted=True)
    await until(lambda: server.posts(room))
    await bench.restart()
    await bench.listen()

    await server.send(server.OWNER, room, {"algorithm": "m.megolm.v1.aes-sha2", "ciphertext": "x"}, "m.room.encrypted")
    await bench.hear("later")

    assert (len(server.calls_to("post")), "cannot read" in server.text_of(server.posts(room)[0])) == (1, True)
    with pytest.raises(Refused, match="encrypted"):
        await bench.platform.find_channel(room)
    assert [each.id for each in await bench.platform.channels()] == [bench.channel]


async def test_a_room_where_the_bot_may_not_post_is_a_warning(bench):
    room = await bench.server.add_channel(power_level_content_override={"events_default": 50})
    assert "power level to 50" in (await bench.platform.find_channel(room)).warning


async def test_a_mistyped_account_gets_no_room(bench):
    with pytest.raises(Refused, match="no account"):
        await bench.platform.find_channel("@nobody:chat.test")


async def test_logging_in_gives_a_token_and_a_wrong_password_is_named(bench):
    settings = matrix.adapter.settings(**bench.server.settings)
    user = bench.server.BOT.partition(":")[0]

    assert (await matrix.adapter.log_in(settings, user, PASSWORD))["MATRIX_TOKEN"].startswith("syt_")
    with pytest.raises(BadCredentials, match="Invalid username or password"):
        await matrix.adapter.log_in(settings, user, "wrong")


@pytest.mark.parametrize(
    ("path", "token", "words"), [("", "syt_wrong", "rejected MATRIX_TOKEN"), ("/web", "x", "not a Matrix")]
)
async def test_a_wrong_token_or_address_is_named(bench, path, token, words):
    platform = matrix.adapter.create(
        matrix.adapter.settings(homeserver=bench.server.url + path), {"MATRIX_TOKEN": token}
    )
    with pytest.raises((BadCredentials, Refused), match=words):
        await platform.check()
    await platform.close()
