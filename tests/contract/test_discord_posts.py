"""How posts reach Discord: under an agent's own name or the bot's, with files, pins and typing."""

import logging
from dataclasses import replace

import pytest

from platforms import discord
from platforms.base import Button, Part, Place, Refused, ThreadGone, Unreachable, Upload
from platforms.discord import outgoing
from tests.contract.bench import open_bench
from tests.support.chat import LOSE_REQUEST, LOSE_RESPONSE
from tests.support.discord import MENTION, buttons_of, label_of, text_of
from tests.support.discord_api import DEV, FORBIDDEN, FORUM, OPS, OWNER
from tests.support.discord_objects import SECRET

FILE = Upload("notes.txt", b"the notes")


@pytest.fixture
async def bench():
    async with open_bench("discord") as bench:
        bench.server.rates = None
        yield bench


@pytest.fixture
async def restarted(bench):
    """A second adapter for the same bot, which remembers nothing."""
    platform = discord.adapter.create(discord.adapter.settings(**bench.server.settings), bench.server.secrets)
    yield platform
    await platform.close()


def answer(bench, said=None, text="the answer", agent="codex", **fields):
    post = bench.outgoing(text, said and said.thread, text, said and f"discord:{said.channel}")
    return replace(post, **{"agent": agent, "label": f"{agent} · #7"} | fields)


def names(bench):
    return [bench.server.name_of(post) for post in bench.server.posts()]


async def test_agents_post_under_their_own_names_and_pictures_through_one_webhook(bench):
    server, asked = bench.server, bench.server.write("question")
    for number, agent in enumerate(["codex", "claude", "codex"]):
        await bench.platform.post(answer(bench, asked, str(number), agent))

    assert (names(bench), len(server.webhooks)) == (["codex", "claude", "codex"], 1)
    codex, claude, codex_again = server.pictures.values()
    assert codex == codex_again != claude
    assert all(post["content"].startswith("-# #7 · ") and post["channel_id"] == asked.id for post in server.posts())


async def test_a_named_post_has_its_buttons_ping_and_file(bench):
    server = bench.server
    extras = {"buttons": (Button("Retry", "retry 7", "1"),), "ping": f"discord:{OWNER}", "upload": FILE}
    await bench.platform.post(answer(bench, server.write("idea", channel=FORUM), "@everyone", **extras))

    (post,) = server.posts()
    assert (names(bench), server.pinged, server.uploads_of(post)) == (["codex"], [OWNER], {FILE.name: FILE.data})
    assert await server.click(post, "Retry") == f"discord:{OWNER} said retry 7 (1)"


async def test_the_bot_posts_with_a_label_where_a_webhook_cannot(bench):
    server = bench.server
    await bench.platform.post(answer(bench, server.write("direct", channel=server.direct_with(OWNER))))
    await bench.platform.post(answer(bench, agent="discord-helper"))
    server.denied[DEV] = {"start threads"}
    await bench.platform.post(answer(bench, asked := server.write("no thread"), "in place"))

    assert names(bench) == ["relay"] * 3
    assert [label_of(post) for post in server.posts()] == ["codex · #7", "discord-helper · #7", "codex · #7"]
    assert server.thread_of(server.posts()[-1]) == asked.id


async def test_a_bot_with_the_old_permissions_works_and_is_told_what_more_would_add(bench):
    assert await bench.platform.missing_extras() == []
    bench.server.not_granted = {"webhooks", "pin"}
    for text in ("one", "two"):
        await bench.platform.post(answer(bench, text=text))

    assert (names(bench), len(bench.server.calls_to("channel_webhooks"))) == (["relay", "relay"], 1)
    assert (await bench.platform.find_channel(DEV)).warning == ""
    webhooks, pins = await bench.platform.missing_extras()
    assert webhooks.startswith("With Manage Webhooks in Team, each agent would post under its own name")
    assert pins.startswith("With Pin Messages") and "oauth2/authorize" in pins


async def test_other_webhooks_are_never_used_even_if_the_channel_has_no_room_for_ours(bench):
    for application in [None, "555", None] * 5:
        bench.server.add_webhook(DEV, "Agent Relay", application)
    await bench.platform.post(answer(bench))
    assert names(bench) == ["relay"]


@pytest.mark.parametrize("application", [None, "555"])
async def test_another_webhooks_copy_of_a_post_is_not_ours(bench, application):
    server, post = bench.server, answer(bench)
    content = outgoing.content(post, "forged", is_named=True)["content"]
    copy = server.store_from_webhook(server.add_webhook(DEV, application=application), DEV, "codex", content)

    reply = await bench.hear("go on", type=19, referenced_message=copy)

    assert await bench.platform.find(post) is None
    assert (reply.mentions_bot, reply.replies_to.author) == (False, "codex")


async def test_a_named_post_is_neither_input_nor_context_and_a_reply_to_it_is_for_the_bot(bench):
    asked = bench.server.write("question")
    message_id = await bench.platform.post(answer(bench, asked, f"{MENTION} /approve"))

    reply = await bench.hear("go on", thread=asked, type=19, referenced_message=bench.server.messages[message_id])

    assert (reply.mentions_bot, reply.replies_to_post, reply.replies_to) == (True, message_id, None)
    assert bench.inbox.messages == [reply]
    assert [each.text for each in await bench.platform.history(bench.channel, 0, [])] == ["question", "go on"]
    earlier = await bench.platform.thread_before(Place(bench.channel, asked.id), reply.id)
    assert [each.text for each in earlier] == ["question"]


@pytest.mark.parametrize("fault", [LOSE_REQUEST, LOSE_RESPONSE, 502])
async def test_an_unclear_post_is_not_repeated_and_is_found_after_a_restart(bench, restarted, fault, caplog):
    caplog.set_level(logging.DEBUG)
    server, post = bench.server, answer(bench, bench.server.write("question"))
    server.fail("post", fault)
    with pytest.raises(Unreachable) as unclear:
        await bench.platform.post(post)
    assert len(server.calls_to("post")) == 1

    message_id = await restarted.find(post) or await restarted.post(post)

    assert ([each["id"] for each in server.posts()], len(server.webhooks)) == ([message_id], 1)
    own_logs = [record.getMessage() for record in caplog.records if record.name != "aiohttp.access"]
    assert SECRET not in repr([unclear.value, unclear.value.__cause__, own_logs])


async def test_a_named_post_is_edited_even_after_a_restart_without_the_permission(bench, restarted):
    post = answer(bench, bench.server.write("question"), buttons=(Button("Stop", "stop"),))
    message_id = await bench.platform.post(post)
    shown = bench.server.messages[message_id]

    await bench.platform.edit(message_id, replace(post, part=Part("second")))
    assert (text_of(shown), list(buttons_of(shown))) == ("second", ["Stop"])
    bench.server.not_granted = {"webhooks"}
    await restarted.edit(message_id, replace(post, part=Part("third"), buttons=()))
    assert (text_of(shown), buttons_of(shown), names(bench)) == ("third", {}, ["codex"])


@pytest.mark.parametrize(("not_granted", "name"), [(set(), "codex"), ({"webhooks"}, "relay")])
async def test_a_deleted_webhook_loses_no_post(bench, not_granted, name):
    asked = bench.server.write("question")
    await bench.platform.post(answer(bench, asked, "before"))
    bench.server.webhooks.clear()
    bench.server.not_granted = not_granted

    await bench.platform.post(answer(bench, asked, "after"))

    assert (asked.texts, names(bench)) == (["before", "after"], ["codex", name])


async def test_edits_to_a_deleted_webhooks_post_go_into_one_new_post(bench, restarted):
    post = answer(bench, asked := bench.server.write("question"), "first")
    message_id = await bench.platform.post(post)
    bench.server.webhooks.clear()

    for platform, text in [(bench.platform, "second"), (bench.platform, "third"), (restarted, "fourth")]:
        await platform.edit(message_id, replace(post, part=Part(text)))
        assert asked.texts == ["first", text]


@pytest.mark.parametrize("in_thread", [False, True])
async def test_a_moved_webhook_takes_no_post_to_another_channel(bench, in_thread):
    asked = bench.server.write("question") if in_thread else None
    await bench.platform.post(answer(bench, asked, "before"))
    next(iter(bench.server.webhooks.values()))["channel_id"] = OPS

    for text in ("after", "later"):
        await bench.platform.post(answer(bench, asked, text))

    assert (len(bench.server.posts(DEV)), bench.server.posts(OPS), names(bench)[-1]) == (3, [], "codex")


@pytest.mark.parametrize(("fault", "wait", "name"), [(429, 0.01, "codex"), (429, 60, "relay"), (FORBIDDEN, 0, "relay")])
async def test_a_post_that_the_webhook_turns_away_still_goes_once(bench, fault, wait, name):
    bench.server.retry_after = wait
    bench.server.fail("post", fault)
    await bench.platform.post(answer(bench))
    assert names(bench) == [name]


@pytest.mark.parametrize("agent", ["", "codex"])
async def test_a_file_that_is_too_large_is_refused_in_plain_words(bench, agent):
    bench.server.most_upload_bytes = 5
    with pytest.raises(Refused, match=r"^The file is larger than Discord allows here$") as refusal:
        await bench.platform.post(answer(bench, bench.server.write("question"), agent=agent, upload=FILE))
    assert not isinstance(refusal.value, ThreadGone)


async def test_a_file_without_the_permission_is_refused_and_its_thread_is_not_given_up(bench):
    bench.server.not_granted = {"webhooks", "attach"}
    with pytest.raises(Refused, match=r"may not attach files.*can allow it Attach Files") as refusal:
        await bench.platform.post(answer(bench, bench.server.write("question"), upload=FILE))
    assert not isinstance(refusal.value, ThreadGone)


async def test_a_part_still_fits_when_the_hub_has_lengthened_it(bench):
    text = max((part.text for part in outgoing.split("x" * 5000)), key=len) + "y" * 150
    label = f"{'a_' * 16} (at the desk) · #1234567 (8/8) (may be a repeat)"
    await bench.platform.post(answer(bench, text=text, agent="", label=label, ping=f"discord:{'1' * 20}"))
    assert [text_of(post) for post in bench.server.posts()] == [text]


async def test_a_text_that_has_outgrown_its_post_arrives_even_where_files_are_refused(bench):
    bench.server.not_granted = {"webhooks", "attach"}
    asked, words = bench.server.write("question"), [f"word{number}" for number in range(400)]
    post = answer(bench, asked, " ".join(words), buttons=(Button("Allow", "approve"),))

    message_id = await bench.platform.post(post)

    assert " ".join(asked.texts).split() == words
    assert [list(buttons_of(each)) for each in asked.posts] == [[], ["Allow"]]
    assert await bench.platform.find(post) == message_id == asked.posts[-1]["id"]


async def test_a_channel_that_the_bot_cannot_view_is_not_listed_and_the_advice_says_why(bench):
    bench.server.denied[OPS] = {"view"}
    with pytest.raises(Refused, match=r"no channel named #ops.*allow the bot View Channel"):
        await bench.platform.find_channel("#ops")


async def test_typing_shows_in_the_channel_until_there_is_a_thread(bench):
    server = bench.server
    asked, hidden = server.write("question"), await bench.hear("secret", thread=server.private_thread())
    await bench.platform.show_typing(Place(bench.channel, asked.id))
    await bench.platform.post(answer(bench, asked))
    for thread in (asked.id, hidden.thread):
        await bench.platform.show_typing(Place(bench.channel, thread))

    assert server.typing_in == [DEV, asked.id, hidden.thread.removeprefix("private-")]


@pytest.mark.parametrize("in_thread", [False, True])
async def test_a_post_is_pinned_and_unpinned_any_number_of_times(bench, in_thread):
    post = answer(bench, bench.server.write("question") if in_thread else None)
    message_id = await bench.platform.post(post)
    for on in (True, True, False, False):
        await bench.platform.pin(post.place, message_id, on=on)
        assert bench.server.messages[message_id]["pinned"] is on
    del bench.server.messages[message_id]
    await bench.platform.pin(post.place, message_id, on=False)


async def test_a_refused_pin_names_the_permission(bench):
    bench.server.not_granted = {"pin"}
    message_id = await bench.platform.post(answer(bench))
    with pytest.raises(Refused, match="Pin Messages"):
        await bench.platform.pin(Place(bench.channel), message_id, on=True)
