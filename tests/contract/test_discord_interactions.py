"""Private answers, forms, the message command and autocomplete on Discord, tried with the real discord.py."""

from dataclasses import replace

import pytest

from platforms.base import Button, ControlUsage, Form, Place, Reply, Suggestion
from platforms.discord import commands
from tests.contract.bench import open_bench
from tests.support.discord import buttons_of, text_of
from tests.support.discord_api import DEV, FORUM, INVALID_BODY, MEMBER, OWNER
from tests.support.loopback import until

TYPE_IT = "Reply `@relay /answer TEXT`."
FORM = Form("Answer the agent", "Your answer", "answer", token="request-1", initial="Blue")


@pytest.fixture
async def bench():
    async with open_bench("discord") as bench:
        yield bench


async def post_with(bench, *buttons, thread=None):
    post = bench.outgoing("choose", thread)
    await bench.platform.post(replace(post, buttons=buttons))
    return bench.server.posts()[-1]


async def card_with(bench, form=FORM, thread=None):
    bench.inbox.replies["answer …"] = Reply(TYPE_IT, form=form)
    return await post_with(bench, Button("Other", "answer …", "request-1"), thread=thread)


async def opened_form(bench):
    return await bench.server.open_form(await card_with(bench), "Other")


async def register(bench, controls):
    await until(lambda: len(bench.server.commands) == 2)
    bench.inbox.controls = controls
    await commands.sync(bench.platform._api, commands.definition("agent", controls))


async def test_a_long_private_answer_has_its_buttons_at_the_end(bench):
    bench.inbox.replies["status"] = Reply("word " * 600, (Button("Ask for access", "access", "1 0 "),))
    await bench.server.slash("status")
    first, last = await until(lambda: (notices := bench.server.private_notices(OWNER))[1:] and notices)

    assert buttons_of(first) == {}
    assert await bench.server.click(last, "Ask for access") == f"discord:{OWNER} said access (1 0 )"


async def test_a_private_notice_is_a_direct_message_whose_buttons_work(bench):
    await bench.platform.offer(Place(bench.channel), f"discord:{MEMBER}", "No access.", [Button("Ask", "access", "1")])

    (notice,) = bench.server.private_notices(MEMBER)
    assert (text_of(notice), bench.server.posts(DEV)) == (f"In <#{DEV}>: No access.", [])
    assert await bench.server.click(notice, "Ask", MEMBER) == f"discord:{MEMBER} said access (1)"


async def test_a_button_that_discord_has_no_room_for_is_put_in_words(bench):
    post = await post_with(bench, Button("L" * 90, "x" * 92, "1"), Button("Post it", "get " + "y" * 89, "1"))

    assert list(buttons_of(post)) == ["L" * 80]
    assert text_of(post) == f"choose\nPost it: mention the bot and write `/get {'y' * 89}`"


@pytest.mark.parametrize("is_slow", [False, True])
async def test_a_click_whose_effect_shows_gets_no_answer(bench, is_slow):
    bench.inbox.replies["approve"] = Reply("Allowed once.", is_needless=True)
    post = await post_with(bench, Button("Allow", "approve"))
    if is_slow:
        bench.inbox.storing.clear()
    click = bench.server.send_click(post, "Allow")
    await until(lambda: click["acknowledged"])
    bench.inbox.storing.set()

    assert (await bench.server.answer_to(click), bench.inbox.in_channel) == ("", [])


async def test_a_needless_answer_is_still_given_where_no_post_shows_the_effect(bench):
    bench.inbox.replies["status"] = Reply("Idle.", (Button("Again", "status"),))
    await bench.server.slash("status")
    bench.inbox.replies["status"] = Reply("Done.", is_needless=True)
    assert await bench.server.click(bench.server.private_notices(OWNER)[0], "Again") == "Done."


async def test_a_slash_command_whose_answer_is_posted_leaves_no_private_copy(bench):
    bench.inbox.replies["status"] = Reply("Done.", is_needless=True)
    assert (await bench.server.slash("status"), bench.inbox.in_channel) == ("", [])


@pytest.mark.parametrize("token", ["request-1", "", None, "a:" + "b" * 90])
async def test_a_form_comes_back_as_its_control_with_its_token(bench, token):
    asked = bench.server.write("question")
    bench.inbox.replies["answer Green,\nor red"] = Reply("Answered.", is_needless=True)
    form = await bench.server.open_form(await card_with(bench, replace(FORM, token=token), asked.id), "Other")

    assert (form["title"], form["label"], form["initial"]) == ("Answer the agent", "Your answer", "Blue")
    assert await bench.server.submit_form(form, "Green,\nor red") == ""
    sent = bench.inbox.invocations[-1]
    assert (sent.place, sent.token, sent.about) == (Place(bench.channel, asked.id), token, None)


async def test_a_form_that_is_too_late_to_open_gives_way_to_its_text(bench):
    card = await card_with(bench)
    bench.inbox.storing.clear()
    click = bench.server.send_click(card, "Other")
    await until(lambda: click["acknowledged"])
    bench.inbox.storing.set()
    assert await bench.server.answer_to(click) == TYPE_IT

    bench.server.send_click(card, "Other", age=4)
    assert await until(lambda: bench.inbox.in_channel) == [TYPE_IT]


async def test_a_form_that_discord_cannot_show_gives_way_to_its_text(bench):
    assert await bench.server.click(await card_with(bench, replace(FORM, token="t" * 100)), "Other") == TYPE_IT
    bench.server.fail("callback", INVALID_BODY)
    assert await bench.server.click(await card_with(bench), "Other") == TYPE_IT


async def test_a_refused_form_gives_back_what_was_typed(bench):
    bench.inbox.replies["answer *two*\nlines"] = Reply("That is no longer open.", form=FORM)
    answer = await bench.server.submit_form(await opened_form(bench), "*two*\nlines")
    assert answer == "That is no longer open.\n\nYou wrote:\n```\n*two*\nlines\n```"


async def test_a_form_that_was_not_stored_gives_back_all_that_was_typed(bench, monkeypatch):
    async def failing(invocation):
        raise OSError("the disk is full")

    form, words = await opened_form(bench), [f"word{number}" for number in range(450)]
    monkeypatch.setattr(bench.inbox, "respond", failing)
    sent = bench.server.send_form(form, " ".join(words))

    await until(lambda: set(words) <= set(" ".join(sent["answers"]).split()))
    assert sent["answers"][0].startswith("The relay could not record that")


async def test_a_late_forms_text_goes_back_in_a_direct_message_and_not_to_the_channel(bench):
    bench.inbox.replies["answer my words"] = Reply("Too late.")
    bench.server.send_form(await opened_form(bench), "my words", age=4)

    (notice,) = await until(lambda: bench.server.private_texts(OWNER))
    assert ("Too late." in notice, "my words" in notice, bench.inbox.in_channel) == (True, True, [])


async def test_the_message_command_asks_about_a_message_in_the_thread_that_it_is_in_or_would_begin(bench):
    server = bench.server
    top, direct = server.alert("Firing", "p99"), server.write("direct", channel=server.direct_with(OWNER))
    for said in (top, server.write("inside", thread=top), server.write("idea", channel=FORUM), direct):
        bench.inbox.replies["ask"] = Reply(TYPE_IT, form=Form("Ask the agent", "What?", "ask", about=said.id))

        await server.submit_form(await server.ask_the_agent(said), "fix this")

        place = Place(f"discord:{said.channel}", said.thread)
        assert [(each.text, each.about, each.place, each.token) for each in bench.inbox.invocations[-2:]] == [
            ("ask", said.id, place, None),
            ("ask fix this", said.id, place, None),
        ]


async def test_an_option_is_completed_with_what_discord_can_take(bench):
    await register(bench, [ControlUsage("model", "[NAME]", "choose the model", suggests=True)])
    bench.inbox.suggestions = [Suggestion("L" * 120, "gpt"), Suggestion("too long", "v" * 101), Suggestion("none", "")]

    assert await bench.server.autocomplete("model g", MEMBER) == {"L" * 100: "gpt"}
    assert bench.inbox.asked_to_suggest == [(Place(bench.channel), f"discord:{MEMBER}", "model", "g")]
    assert bench.inbox.invocations == []


async def test_under_more_any_number_of_controls_and_their_options_are_completed(bench):
    plain = [ControlUsage(f"word{number}", "", "a control") for number in range(60)]
    await register(bench, [*plain, ControlUsage("effort", "[LEVEL]", "think harder", rare=True, suggests=True)])
    bench.inbox.suggestions = [Suggestion("high", "high")]

    assert len(await bench.server.autocomplete("more ")) == 25
    assert await bench.server.autocomplete("more EFF") == {"effort: think harder": "effort"}
    assert await bench.server.autocomplete("effort h") == {"high": "high"}
    assert await bench.server.autocomplete("word59 h") == {}
    assert await bench.server.slash("effort high") == f"discord:{OWNER} said effort high (None)"


async def test_an_option_gets_no_choices_if_the_hub_fails(bench, monkeypatch):
    async def failing(*arguments):
        raise OSError("the disk is gone")

    await register(bench, [ControlUsage("model", "[NAME]", "choose the model", suggests=True)])
    monkeypatch.setattr(bench.inbox, "suggest", failing)
    assert await bench.server.autocomplete("model ") == {}


async def test_registering_waits_as_long_as_a_rate_limit_says(bench):
    async def sleep(seconds):
        waits.append(seconds)

    await until(lambda: len(bench.server.commands) == 2)
    waits, bench.server.retry_after = [], 900
    bench.server.fail("create_command", 429)
    await commands.sync.retry_with(sleep=sleep)(bench.platform._api, commands.definition("other", []))
    assert (waits, "other" in bench.server.commands) == ([900], True)


async def test_a_form_that_worked_is_not_given_back(bench):
    bench.inbox.replies["answer why?"] = Reply("Queued.", has_worked=True)
    assert await bench.server.submit_form(await opened_form(bench), "why?") == "Queued."


async def test_under_more_the_beginning_of_a_word_hides_other_matches(bench):
    plain = [ControlUsage(f"word{number}", "", "a message") for number in range(60)]
    await register(bench, [*plain, ControlUsage("mute", "", "be quiet", rare=True)])

    assert list((await bench.server.autocomplete("more m")).values()) == ["mute"]
    assert list((await bench.server.autocomplete("more quiet")).values()) == ["mute"]
