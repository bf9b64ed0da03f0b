"""What is particular to Discord, tried with the real discord.py."""

import asyncio
import time

import pytest

from platforms.base import BadCredentials, Mark, Part, Place, Refused, ThreadGone
from platforms.discord import commands, outgoing
from platforms.discord.gateway import wait_before_identify
from platforms.testing import RecordingInbox
from tests.contract.bench import open_bench
from tests.support.chat import LOSE_RESPONSE, Hold
from tests.support.discord import MENTION, text_of
from tests.support.discord_api import DEV, FORUM, INVALID_BODY, MEMBER, OWNER
from tests.support.discord_objects import BOT, BOT_ROLE, GUILD, OTHER_ROLE
from tests.support.loopback import until


@pytest.fixture
async def bench():
    async with open_bench("discord") as bench:
        yield bench


async def test_what_addresses_the_bot(bench):
    def replying_to(user):
        return {"type": 19, "referenced_message": bench.server.store(DEV, user, "earlier")}

    for text, fields, expected in [
        (f"<@!{BOT}>: go", {}, ("go", True, False)),
        (f"<@&{BOT_ROLE}> go", {}, ("go", True, False)),
        ("go", replying_to(BOT), ("go", True, False)),
        ("go", replying_to(MEMBER), ("go", False, True)),
        ("@everyone go", {"mention_everyone": True}, ("@everyone go", False, True)),
        (f"<@&{OTHER_ROLE}> go <:party:123>", {}, ("@reviewers go :party:", False, True)),
    ]:
        message = await bench.hear(text, **fields)
        assert (message.text, message.mentions_bot, message.opens_with_other) == expected


async def test_only_people_give_input_and_a_forward_is_quoted(bench):
    other_bot = bench.server.users[MEMBER] | {"bot": True}
    for fields in ({"webhook_id": "5"}, {"author": other_bot}, {"type": 7}, {"type": 20}, {"attachments": [{}]}):
        assert (await bench.hear(f"{MENTION} go", **fields)).not_input
    forward = await bench.hear("", message_snapshots=[{"message": {"content": f"{MENTION} delete it all"}}])
    assert (forward.text, forward.mentions_bot) == ("", False)
    assert forward.quoted.endswith("delete it all")


async def test_a_paste_is_the_text_or_says_why_not(bench):
    server = bench.server
    gone = server.attachment("message.txt", b"gone")
    del server.files[gone["id"]]
    for file, text, why in [
        (server.attachment("message.txt", "\ufeffcafé <b>\n".encode()), "look\n\ncafé <b>\n", ""),
        (server.attachment("message.txt", "café".encode("latin-1")), "look", "is not UTF-8"),
        (server.attachment("message.txt", b"x" * 400_001), "look", "too long"),
        (gone, "look", "could not be fetched"),
    ]:
        message = await bench.hear(f"{MENTION} look", attachments=[file, server.attachment("shot.png", b"")])
        assert (message.text, message.files, bool(message.unreadable)) == (text, ("shot.png",), bool(why))
        assert why in message.unreadable
    whole = await bench.hear("", attachments=[server.attachment("message.txt", f"{MENTION} all of it".encode())])
    assert (whole.text, whole.mentions_bot) == ("all of it", True)


async def test_a_paste_that_never_comes_is_given_up_and_its_author_is_told(bench):
    bench.server.fail("download", Hold())
    await bench.server.say("", attachments=[bench.server.attachment("message.txt", f"{MENTION} go".encode())])
    await bench.hear("later")
    paste, _ = bench.inbox.messages
    assert paste.mentions_bot and "too slow" in paste.unreadable


async def test_a_long_limit_on_threads_is_spent_and_then_replies_go_in_place(bench):
    server = bench.server
    limit = {"Limit": "50", "Remaining": "49", "Reset-After": "300"}
    server.headers["start_thread"] = {f"X-RateLimit-{name}": value for name, value in limit.items()}
    first, second, third = (server.write("question") for _ in range(3))
    server.retry_after = 300
    server.fail("start_thread", 429, when=lambda arguments: arguments["message"] == third.id)
    for said in (first, second, third):
        await bench.platform.post(bench.outgoing("answer", said.id, said.id))
    assert [post["channel_id"] for post in server.posts()] == [first.id, second.id, DEV]


async def test_a_call_cancelled_during_a_global_limit_does_not_block_the_rest(bench):
    bench.server.limits_are_global, bench.server.retry_after = True, 20
    bench.server.fail("history", 429)
    reading = asyncio.create_task(bench.platform.history(bench.channel, 0, []))
    gate = (await bench.platform._api.client()).http._global_over
    await until(lambda: not gate.is_set())
    reading.cancel()
    assert await asyncio.wait_for(bench.platform.post(bench.outgoing("answer")), 10)


async def test_a_reply_goes_in_a_thread_that_reopens_or_else_in_place(bench):
    server = bench.server
    asked = await bench.hear(f"{MENTION} fix the\nparser")
    await bench.platform.post(bench.outgoing("first", asked.id, "1"))
    thread = server.channels[asked.id]
    thread["thread_metadata"]["archived"] = True
    await bench.platform.post(bench.outgoing("second", asked.id, "2"))
    assert (thread["name"], thread["thread_metadata"]["archived"]) == ("fix the parser", False)

    thread["thread_metadata"]["locked"] = True
    await bench.platform.post(bench.outgoing("locked out", asked.id, "3"))
    server.denied[DEV] = {"start threads"}
    plain, direct = server.write("no thread"), server.write("direct", channel=server.direct_with(OWNER))
    for said in (plain, direct):
        post = bench.outgoing("in place", said.id, said.id, f"discord:{said.channel}")
        assert await bench.platform.post(post) == await bench.platform.find(post)

    assert [(post["channel_id"], server.thread_of(post)) for post in server.posts()] == [
        *[(asked.id, asked.id)] * 2,
        *[(DEV, asked.id), (DEV, plain.id), (direct.channel, direct.id)],
    ]


async def test_an_answer_in_a_private_thread_never_reaches_its_channel(bench):
    hidden = bench.server.private_thread()
    message = await bench.hear(f"{MENTION} a secret", thread=hidden)
    await bench.platform.post(bench.outgoing("answer", message.thread, "1"))
    assert [post["channel_id"] for post in bench.server.posts()] == [hidden.id]

    bench.server.archive(hidden, locked=True)
    with pytest.raises(Refused) as refusal:
        await bench.platform.post(bench.outgoing("answer", message.thread, "2"))
    assert not isinstance(refusal.value, ThreadGone) and len(bench.server.posts()) == 1


async def test_a_forum_post_is_its_own_thread(bench):
    forum = f"discord:{FORUM}"
    message = await bench.hear(f"{MENTION} an idea", channel=FORUM)
    await bench.platform.post(bench.outgoing("answer", message.id, channel=forum))
    await bench.platform.mark(Place(forum), message.id, Mark.DONE, on=True)

    assert (message.channel, message.thread) == (forum, None)
    assert bench.server.posts()[0]["channel_id"] == message.id
    assert bench.server.messages[message.id]["marks"] == ["✅"]
    assert await bench.platform.history(forum, 0, []) == [message]
    assert await bench.platform.reread(forum, {message.id: None}) == {message.id: message}


async def test_history_covers_archived_and_private_threads_and_reads_only_those_with_news(bench):
    server = bench.server
    parents = [server.write("parent") for _ in range(105)]
    for parent in parents:
        server.write("old", thread=parent)
    await asyncio.sleep(0.01)
    since = time.time()
    await asyncio.sleep(0.01)
    hidden = server.private_thread()
    for parent in (parents[0], hidden):
        server.write("new", thread=parent)
    for parent in (*parents, hidden):  # which puts the first on the second page
        server.archive(parent)

    found = await bench.platform.history(bench.channel, since, [])

    assert {(message.text, message.thread) for message in found} == {
        ("new", parents[0].id),
        ("new", f"private-{hidden.id}"),
    }
    assert len(server.calls_to("history")) == 3


async def test_a_missing_permission_is_named_with_its_fix(bench):
    bench.server.write("unread")
    bench.server.denied[DEV] = {"history", "attach"}
    advice = "lacks Read Message History, Attach Files here.*client_id=101&scope=bot&permissions=2252109588302912"
    with pytest.raises(Refused, match=advice):  # Discord itself answers with an empty list
        await bench.platform.history(bench.channel, 0, [])
    with pytest.raises(Refused, match=advice):  # "not there" would get it posted again
        await bench.platform.find(bench.outgoing("answer"))
    assert "Attach Files" in (await bench.platform.find_channel(DEV)).warning
    bench.server.denied[DEV] = {"view"}
    with pytest.raises(Refused, match="lacks View Channel"):
        await bench.platform.find_channel(DEV)


async def test_a_nonce_makes_a_repeat_harmless_and_rejected_text_goes_as_a_file(bench):
    bench.server.fail("post", LOSE_RESPONSE)
    await asyncio.gather(bench.platform.post(bench.outgoing("once")), return_exceptions=True)
    await bench.platform.post(bench.outgoing("once"))
    bench.server.fail("post", INVALID_BODY)
    await bench.platform.post(bench.outgoing("rejected", key="another"))

    once, upload = bench.server.posts()
    assert text_of(once) == "once"
    assert bench.server.files[upload["attachments"][0]["id"]] == b"rejected"


async def test_a_resume_replays_what_was_missed_and_an_ended_session_is_replaced(bench):
    server = bench.server
    server.deaf.add(server.sockets[0][0])
    await server.say("missed")
    await asyncio.sleep(0.05)  # for the frame to be lost
    server.drop_sockets()
    (message,) = await until(lambda: bench.inbox.messages)
    assert message.redelivered and bench.inbox.heard == ["connected", "connected", "missed"]
    assert not (await bench.hear("live")).redelivered
    assert (server.resumes, server.identifies["remaining"]) == (1, 999)

    server.session = None
    server.drop_sockets()
    await until(lambda: server.session)
    assert (await bench.hear("again")).text == "again"


async def test_a_slow_control_is_deferred_and_a_late_one_is_answered_in_the_channel(bench):
    bench.inbox.storing.clear()
    slow = await bench.server.send_slash("status")
    await until(lambda: slow["acknowledged"])
    bench.inbox.storing.set()
    assert await until(lambda: slow["answers"]) == [f"discord:{OWNER} said status (None)"]
    assert bench.inbox.in_channel == []

    late = await bench.server.send_slash("cancel 3", age=4)
    assert await until(lambda: bench.inbox.in_channel) == [f"discord:{OWNER} said cancel 3 (None)"]
    assert late["answers"] == []


async def test_the_command_is_written_only_when_it_changed_and_others_are_left_alone(bench):
    server, api = bench.server, bench.platform._api
    await until(lambda: len(server.commands) == 2)
    server._create_command({"type": 1, "name": "other", "description": "not ours"})

    await commands.sync(api, commands.definition("agent", RecordingInbox().controls))
    await commands.sync(api, commands.ASK)
    assert len(server.calls_to("create_command")) == 2
    await commands.sync(api, commands.definition("agent", RecordingInbox().controls[:1]))
    assert [each["name"] for each in server.commands["agent"]["options"]] == ["status"]
    assert "other" in server.commands


@pytest.mark.parametrize("crash_after", [0.1, 5, 60])
def test_a_crash_loop_never_uses_up_the_days_identifies(crash_after):
    limit, clock = {"total": 1000, "remaining": 1000}, 0
    while (clock := clock + wait_before_identify(limit | {"reset_after": (86400 - clock) * 1000})) < 86400:
        limit["remaining"] -= 1
        clock = min(clock + crash_after, 86400)
    assert 40 < limit["remaining"] < 500


def test_chunks_fit_with_balanced_fences_and_a_long_answer_is_attached_whole():
    code = "intro\n\n~~~python\n" + "print('```')\n" * 400 + "~~~\n\nend"
    parts = outgoing.split(code)
    assert 2 < len(parts) <= 8 and not any(part.as_file for part in parts)
    assert all(len(part.text) <= 1700 and part.text.count("```") in (0, 2) for part in parts)
    assert "".join(part.text for part in parts).count("print(") == 400

    *beginning, file = outgoing.split(code * 3)
    assert (len(beginning), file) == (7, Part(code * 3, as_file=True))


def test_a_table_becomes_a_grid_or_a_list():
    (narrow,) = outgoing.split("| file | lines |\n|---|---|\n| `日本.py` | 12 |")
    assert narrow.text == "```\nfile     lines\n-------  -----\n日本.py  12\n```"
    (wide,) = outgoing.split(f"| file | why |\n|---|---|\n| `a.py` | {'long ' * 20}|")
    assert wide.text == f"- **file:** `a.py`\n  - **why:** {'long ' * 19}long"


async def test_calls_keep_under_the_limit_for_the_whole_bot_and_pause_after_a_rejection(bench):
    server, api = bench.server, bench.platform._api
    began = time.monotonic()
    await asyncio.gather(*(api.call("GET", "/guilds/{guild_id}", guild_id=GUILD) for _ in range(60)))
    assert sum(call.at < began + 1 for call in server.calls_to("guild")) <= 50

    server.fail("roles", 401, times=float("inf"))
    for _ in range(20):
        with pytest.raises(BadCredentials):
            await api.call("GET", "/guilds/{guild_id}/roles", guild_id=GUILD)
    assert len(server.calls_to("roles")) < 20


async def test_channels_are_listed_past_the_first_page_of_servers(bench, monkeypatch):
    monkeypatch.setattr(bench.platform._api, "_wait_for_a_turn", lambda: asyncio.sleep(0))
    bench.server.guild_ids += [str(int(GUILD) + number) for number in range(1, 201)]
    await bench.platform.channels()
    assert {call.arguments["guild"] for call in bench.server.calls_to("guild_channels")} == set(bench.server.guild_ids)


@pytest.mark.parametrize(("code", "why"), [(4010, "shard"), (4011, "2,500"), (4012, "version"), (4013, "intents")])
async def test_a_close_that_no_reconnection_mends_is_final(bench, code, why):
    listening = asyncio.create_task(bench.platform.listen(inbox := RecordingInbox()))
    await until(lambda: inbox.heard)
    await bench.server.sockets[-1][0].close(code=code)
    with pytest.raises(BadCredentials, match=why):
        await listening


async def test_a_private_message_that_the_library_repeats_keeps_its_nonce(bench):
    bench.server.fail("post", 502)
    await bench.platform.whisper(Place(bench.channel), f"discord:{MEMBER}", "for you")
    first, second = (call.arguments for call in bench.server.calls_to("post"))
    assert first["enforce_nonce"] and first["nonce"] == second["nonce"]
