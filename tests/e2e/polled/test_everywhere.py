"""What a person does on each of the three platforms."""

import re

import pytest

from tests.support.chat import LOSE_RESPONSE
from tests.support.in_process.agent import approval
from tests.support.loopback import until
from tests.support.transcription import Transcription


def hint_in(text, word):
    """Return what the bot has said to type for a control, in any platform's form."""
    return re.search(rf"(?:@relay /|!agent |/){word}(?:@relay_bot)?(?: \d+)?", text)[0]


async def test_a_prompt_and_its_follow_up_are_answered_in_one_thread(rig, chat, agent):
    await rig.start()

    asked = await chat.mention("first")
    answer = await asked.post_with("echo: first")
    await chat.say("second", thread=answer)

    assert chat.label_of(await asked.post_with("echo: second")) == "codex · #2"
    assert "olive" in agent.turns[0].prompt.lower().partition("(")[0]


async def test_talk_and_strangers_reach_no_agent(rig, chat, agent):
    await rig.start()

    await chat.say("lunch?")
    await chat.mention("delete everything", chat.STRANGER)
    await (await chat.mention("work")).reply("echo: work")

    assert agent.prompts == ["work"]


async def test_a_typed_approval_works_as_the_bot_shows_it(rig, chat, agent):
    await rig.start()
    agent.on("work", approval("make deploy"), "Deployed.")
    asked = await chat.mention("work")
    card = await asked.post_with("The agent asks")
    await rig.card_seen()
    await chat.say("yes", thread=card)

    await chat.say(hint_in(await asked.reply("does not answer"), "approve"), thread=card)

    await asked.reply("Deployed.")
    assert [each.verdict for each in agent.turns[0].answers] == ["allow"]


async def test_a_hint_works_outside_its_thread(rig, chat):
    await rig.start()
    hint = hint_in(await (await chat.mention("help")).reply("like this"), "status")
    chat.is_admin = False  # Telegram's privacy mode then keeps all but the bot's own commands from it.

    await (await chat.say(hint)).reply("Idle")


async def test_an_owner_grants_access_by_a_mention(rig, chat):
    await rig.start()
    mention = {"matrix": f"<{chat.MEMBER}>", "telegram": f"<@{chat.MEMBER}>", "tintwire": "@max"}[chat.name]

    await (await chat.mention(f"/grant {mention}")).reply("can now use codex")

    await (await chat.mention("work", chat.MEMBER)).reply("echo: work")
    assert str(chat.MEMBER) in map(str, chat.pinged)


async def test_what_is_written_while_the_relay_is_away_runs_once_and_in_order(rig, chat, agent):
    await rig.start()
    await (await chat.mention("first")).reply("echo: first")
    await rig.service.stop()
    missed = [await chat.mention(text) for text in ("second", "third")]

    await rig.serve()

    await missed[1].reply("echo: third")
    assert agent.prompts == ["first", "second", "third"]


async def test_what_is_written_before_the_first_start_runs_unless_it_is_older_than_the_attach(rig, chat, agent):
    await chat.mention("too early")
    if chat.name != "matrix":
        rig.skip(2)
    await rig.attach()
    asked = await chat.mention("in time")

    await rig.serve()

    await asked.reply("echo: in time")
    assert agent.prompts == ["in time"]


@pytest.mark.on("matrix", "telegram")
async def test_an_edit_made_while_the_relay_was_away_applies_before_the_turn(rig, chat, agent):
    await rig.start()
    await rig.service.stop()
    asked = await chat.mention("delete the branch")
    await chat.edit(asked, f"{chat.MENTION} keep the branch")

    await rig.serve()

    await asked.reply("echo: ")
    assert agent.prompts == ["keep the branch"]


@pytest.mark.on("matrix", "tintwire")
async def test_an_answer_whose_response_was_lost_appears_once(rig, chat):
    await rig.start()
    chat.fail(chat.POST, LOSE_RESPONSE, when=lambda arguments: "echo: work" in str(arguments))

    asked = await chat.mention("work")
    await asked.reply("echo: work")
    await rig.delivered()

    assert list(map(chat.label_of, asked.posts)) == ["codex · #1"]


@pytest.mark.on("matrix", "telegram")
async def test_a_finished_command_is_marked(rig, chat):
    await rig.start()
    asked = await chat.mention("work")
    await until(lambda: asked.marks == [chat.DONE])


async def test_doctor_checks_the_token_the_connection_and_the_channel(rig, chat):
    await rig.start()

    checks = {each["name"]: each["ok"] for each in await rig.json("doctor")}

    wanted = [f"{chat.name} tokens", f"{chat.name} connection", f"{rig.usual_channel} channel"]
    assert [checks.get(name) for name in wanted] == [True] * 3


@pytest.mark.on("matrix", "tintwire")
async def test_a_token_without_an_address_says_what_to_set(rig, chat):
    rig.configure(**{chat.name: {}})

    ran = await rig.run(
        "attach", rig.usual_channel, "--owner", chat.OWNER, "--session", rig.agent.new_session(rig.project).reference
    )

    assert re.search(rf"`(homeserver|url)` under \[{chat.name}\]", ran.err)


@pytest.mark.on("matrix", "telegram")
async def test_a_voice_note_in_a_thread_becomes_a_prompt(rig, chat, agent):
    async with Transcription() as service:
        await rig.start(voice=service.settings)
        answer = await (await chat.mention("first")).post_with("echo: first")

        spoken = await chat.say_aloud(b"now run the tests", thread=answer)

        assert (await spoken.reply("Heard")).endswith("now run the tests")
        await until(lambda: len(agent.turns) == 2)
    assert "> now run the tests" in agent.turns[1].prompt


async def test_a_request_for_access_is_answered_by_typing_and_says_how_to_prompt(rig, chat, agent):
    await rig.start()
    await chat.mention("/access", chat.STRANGER)
    await rig.skip_until(lambda: _post_with(chat, "for access to"))

    await chat.mention("/access member")

    await rig.skip_until(lambda: _post_with(chat, "You can now use codex"))
    news = _post_with(chat, "You can now use codex")
    await chat.say(
        "/ask@relay_bot @codex work" if "/ask@relay_bot @codex TASK" in news else "@codex work", chat.STRANGER
    )
    await rig.skip_until(lambda: agent.prompts == ["work"])


@pytest.mark.on("tintwire")
async def test_a_typed_answer_is_refused_while_two_people_ask_for_access(rig, chat):
    await rig.start()
    await chat.mention("/access", chat.STRANGER)
    await chat.mention("/access", chat.MEMBER)

    await chat.mention("/access operator")

    await rig.skip_until(lambda: _post_with(chat, "Several people have asked"))
    assert not _post_with(chat, "You can now use")


def _post_with(chat, words):
    return next((text for text in map(chat.text_of, chat.posts()) if words in text), "")
