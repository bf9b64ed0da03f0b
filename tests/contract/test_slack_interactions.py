"""Private answers, forms, the shortcut and the Home tab in Slack, tried with Bolt."""

from dataclasses import replace

import pytest

from platforms.base import Button, Form, HomeEntry, HomeSection, Place, Reply
from tests.contract.bench import open_bench
from tests.support.loopback import until

ASK_FOR_ACCESS = Button("Ask for access", "access codex", "7")


@pytest.fixture
async def bench():
    async with open_bench("slack") as bench:
        yield bench


async def card_in_a_thread(bench, reply):
    """Post a card whose button Answer gets this reply, and return the card and its place."""
    parent = bench.server.write("parent")
    bench.inbox.replies["answer"] = reply
    await bench.platform.post(replace(bench.outgoing("which?", parent.ts), buttons=(Button("Answer", "answer", "3"),)))
    return bench.server.posts()[-1], Place(bench.channel, parent.ts)


async def open_a_form(bench):
    form = Form("Answer the agent", "Your answer", "answer", "3", initial="blue")
    card, place = await card_in_a_thread(bench, Reply("Write `@relay /answer TEXT`.", form=form))
    assert await bench.server.click(card, "Answer") == ""
    return bench.server.form_of(), place


async def test_a_private_answer_shows_its_markdown_and_names(bench):
    bench.inbox.replies["help"] = Reply(
        "**Ask** @slack:UMEMBER in #slack:C2 about a < b.\n\nSee [the card](https://x.example/1).\n\n"
        "3. `` /a`b ``\n   - inner\n4. <!here>\n\n```\n**kept** @slack:UOWNER\n```"
    )
    await bench.server.slash("help")

    answer = bench.server.last_slash_answer
    assert bench.server.shown(answer).splitlines() == [
        *("Ask @Max Member in #ops about a < b.", "", "See the card (https://x.example/1)."),
        *("3. `/a`b`", "  • inner", "4. <!here>", "```", "**kept** @slack:UOWNER", "```"),
    ]
    assert answer["blocks"][0]["elements"][0]["elements"][0] == {"type": "text", "text": "Ask", "style": {"bold": True}}


@pytest.mark.parametrize("text", ["-\n-", "```\n```", ">", "---", "[](https://x.example)", "#", "[a]: b", "> " * 500])
async def test_odd_markdown_still_makes_a_valid_private_notice(bench, text):
    await bench.platform.whisper(Place(bench.channel), "slack:UOWNER", text)
    assert bench.server.notices()[0]["blocks"]


async def test_a_private_answer_that_is_cut_says_so(bench):
    await bench.platform.whisper(Place(bench.channel), "slack:UOWNER", "```\n" + "line\n" * 5000)
    assert bench.server.shown(bench.server.notices()[0]).endswith("```\nThe rest is too long to show here.")


async def test_a_private_notice_falls_back_to_plain_text(bench):
    bench.server.fail("chat.postEphemeral", "invalid_blocks")
    await bench.platform.whisper(Place(bench.channel), "slack:UOWNER", "for you")
    assert [bench.server.shown(each) for each in bench.server.notices()] == ["for you"]


async def test_a_button_under_a_slash_commands_answer_works(bench):
    bench.inbox.replies["status"] = Reply("No access.", (ASK_FOR_ACCESS,))
    await bench.server.slash("status")

    answer = await bench.server.click(bench.server.last_slash_answer, "Ask for access")

    assert answer == "slack:UOWNER said access codex (7)"


async def test_a_button_on_a_private_notice_acts_and_is_answered_in_its_thread(bench):
    reply = bench.server.write("reply", thread=bench.server.write("parent"))
    place = Place(bench.channel, reply.thread)
    await bench.platform.offer(place, "slack:UOWNER", "No access.", [ASK_FOR_ACCESS])

    await bench.server.click(bench.server.notices()[0], "Ask for access")

    assert (bench.inbox.invocations[0].place, bench.server.notices()[1]["thread_ts"]) == (place, reply.thread)


async def test_a_click_is_answered_in_a_channel_that_the_bot_is_not_in(bench):
    bench.server.left.add("C2")
    bench.inbox.replies["status"] = Reply("No access.", (ASK_FOR_ACCESS,))
    await bench.server.slash("status", channel="C2")

    assert "said access" in await bench.server.click(bench.server.last_slash_answer, "Ask for access")
    assert (bench.server.notices()[0]["channel"], bench.server.posts()) == ("C2", [])


async def test_an_answer_comes_directly_once_its_response_address_has_expired(bench):
    bench.server.left.add("C2")
    bench.server.fail("response_url", 404)
    bench.inbox.replies["status"] = Reply("No access.", (ASK_FOR_ACCESS,))
    await bench.server.slash("status", channel="C2")

    await bench.server.press(bench.server.last_slash_answer, "Ask for access")

    assert "said access" in (await until(lambda: bench.server.posts("D1")))[0]["text"]


async def test_a_notice_for_a_channel_without_the_bot_comes_directly_and_acts_on_that_channel(bench):
    bench.server.left.add("C2")
    await bench.platform.offer(Place("slack:C2"), "slack:UOWNER", "No access.", [ASK_FOR_ACCESS])

    await bench.server.click(bench.server.posts("D1")[0], "Ask for access", channel="D1")

    assert (bench.inbox.invocations[0].place, bench.inbox.invocations[0].direct) == (Place("slack:C2"), False)
    assert bench.server.notices()[0]["channel"] == "D1"


async def test_a_needless_answer_is_not_shown(bench):
    card, _ = await card_in_a_thread(bench, Reply("Allowed.", is_needless=True))
    await bench.server.press(card, "Answer")
    bench.inbox.replies["answer"] = Reply("No longer open.")

    await bench.server.click(card, "Answer")

    assert bench.server.private_texts("UOWNER") == ["No longer open."]


async def test_a_form_runs_its_control_with_the_text_as_typed(bench):
    form, place = await open_a_form(bench)
    assert bench.server.shown(form) == "Answer the agent\nYour answer: [blue]"

    assert await bench.server.send_form(form, "a <b> &amp;\nc") == ""

    sent = bench.inbox.invocations[-1]
    assert (sent.text, sent.token, sent.place, sent.author) == ("answer a <b> &amp;\nc", "3", place, "slack:UOWNER")


async def test_a_form_that_is_sent_twice_has_one_key(bench):
    form, _ = await open_a_form(bench)
    for text in ("red", "red", "green"):
        await bench.server.send_form(form, text)

    first, again, changed = (each.key for each in bench.inbox.invocations[1:])
    assert first == again != changed


async def test_a_refused_form_gives_back_what_was_typed(bench):
    await open_a_form(bench)
    bench.inbox.replies["answer use ```this```"] = Reply("No longer open.")

    await bench.server.submit("use ```this```")

    assert bench.server.shown(bench.server.notices()[0]) == "No longer open.\n\nYou wrote:\n```\nuse ```this```\n```"


async def test_a_form_stays_open_while_the_store_is_unavailable(bench, monkeypatch):
    async def fail(invocation):
        raise OSError("the disk is full")

    form, _ = await open_a_form(bench)
    monkeypatch.setattr(bench.inbox, "respond", fail)

    assert "Send it again" in await bench.server.send_form(form, "red")


async def test_a_blank_form_stays_open(bench):
    form, _ = await open_a_form(bench)
    assert "Write something" in await bench.server.send_form(form, "  ")


async def test_a_form_that_cannot_open_is_replaced_by_its_text(bench):
    card, _ = await card_in_a_thread(bench, Reply("Type it.", form=Form("Answer", "Your answer", "answer", "3")))
    bench.server.fail("views.open", "expired_trigger_id")
    assert await bench.server.click(card, "Answer") == "Type it."


@pytest.mark.parametrize("in_thread", [False, True])
async def test_the_shortcut_asks_about_its_message(bench, in_thread):
    said = bench.server.write("it broke", "UMEMBER", thread=bench.server.write("parent") if in_thread else None)
    bench.inbox.replies["ask"] = Reply("Mention me.", form=Form("Ask the agent", "Your request", "ask", about=said.ts))

    await bench.server.use_shortcut(said)
    await bench.server.submit("fix it")

    place = Place(bench.channel, said.thread)
    asked = [(each.text, each.about, each.place, each.token) for each in bench.inbox.invocations]
    assert asked == [("ask", said.ts, place, None), ("ask fix it", said.ts, place, None)]
    assert bench.server.notices()[0].get("thread_ts") == (said.thread if in_thread else None)


async def test_the_home_tab_shows_a_persons_own_entries_as_text(bench):
    card = HomeEntry("codex asks <!here>", "*rm* for @slack:UMEMBER", Place(bench.channel, "1.000001"), "2.000002")
    bench.inbox.homes["slack:UOWNER"] = [HomeSection("Waiting for you", (card,))]

    assert (await bench.server.open_home()).splitlines()[:3] == [
        "Waiting for you",
        "codex asks <!here> in #dev · Open (https://example.slack.com/archives/C1/p2000002?thread_ts=1.000001&cid=C1)",
        "*rm* for @Max Member",
    ]
    assert (await bench.server.open_home("UMEMBER")).startswith("You have no agents yet")


async def test_a_full_home_tab_says_what_is_left_out(bench):
    entries = tuple(HomeEntry(f"agent {number}") for number in range(120))
    bench.inbox.homes["slack:UOWNER"] = [HomeSection("Waiting", entries), HomeSection("Agents", entries[:3])]
    assert "25 more did not fit" in await bench.server.open_home()


async def test_a_form_that_worked_is_not_given_back(bench):
    await open_a_form(bench)
    bench.inbox.replies["answer why?"] = Reply("Queued.", has_worked=True)

    await bench.server.submit("why?")

    assert bench.server.shown(bench.server.notices()[0]) == "Queued."


async def test_a_slash_command_whose_answer_is_posted_leaves_no_private_copy(bench):
    bench.inbox.replies["pause"] = Reply("Paused.", is_needless=True)
    assert await bench.server.slash("pause") == ""
