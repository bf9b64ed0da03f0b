"""What `help` shows to each role, the form of hints, and that one event makes one notice."""

import re

import pytest

from relay.common.redact import note_for
from relay.hub.controls import CONTROLS, help_text
from tests.support.in_process.agent import approval
from tests.support.in_process.chat import DEV, DIRECT, MEMBER, OPERATOR, OWNER


def listed(text):
    groups = text.partition("like this: `/status`.")[2].rpartition("`/help WORD`")[0]
    return set(re.findall(r"`(\w+)", groups))


@pytest.fixture
async def team(rig):
    await rig.start()
    await rig.relay("grant", DEV, MEMBER)
    await rig.relay("grant", DEV, OPERATOR, "--role", "operator")


async def test_help_begins_with_how_to_ask(chat, team):
    chat.bot_mention = "@relay"

    first_line = (await chat.slash("help", MEMBER)).splitlines()[0]

    assert first_line.startswith("**To give the agent a task") and "`@relay fix the failing test`" in first_line


async def test_in_a_direct_conversation_help_asks_for_no_mention(rig, chat):
    await rig.attach(channel=DIRECT)
    await rig.serve()

    assert "just write it" in await chat.slash("help", channel=DIRECT)


@pytest.mark.parametrize(
    ("person", "shown", "hidden"),
    [(MEMBER, "interrupt", "approve"), (OPERATOR, "approve", "grant"), (OWNER, "grant", "pick")],
)
async def test_help_shows_only_what_the_person_may_use(chat, team, person, shown, hidden):
    words = listed(await chat.slash("help", person))

    assert (shown in words, hidden in words) == (True, False)


def test_every_control_has_a_group():
    assert set(CONTROLS) - set(" ".join(help_text.GROUPS.values()).split()) == {"ask", "help", "access"}


@pytest.mark.parametrize(
    ("asked", "person", "expected"),
    [
        ("decline", OWNER, "For example: `/decline use the staging database`. It is for operators and the owner."),
        ("/Stop", MEMBER, "`/interrupt [ID]`: stop what the agent is doing"),
        ("detach", MEMBER, "Only the owner may use it. Ask @chat:owner."),
        ("stauts", MEMBER, "Did you mean `/help status`?"),
    ],
)
async def test_help_explains_one_word(chat, team, asked, person, expected):
    assert expected in await chat.slash(f"help {asked}", person)


async def test_a_hint_has_the_bots_mention_in_posts_and_in_private_answers(chat, team):
    chat.bot_mention = "@relay"

    assert "`@relay /resume`" in await chat.ask("/pause")
    assert "`@relay /resume`" in await chat.slash("pause")


async def test_what_an_agent_wrote_is_never_taken_for_a_hint_or_a_link(rig, chat, agent):
    chat.bot_mention = "@relay"
    await rig.start()
    words = "`/status` [x](post:card-1)"
    agent.on("work", approval(f"echo '{words}'", reason="/status", directory="/log"), words)
    asked = await chat.mention("work")
    card = await asked.post_with("The agent asks")

    await chat.click(card, "Allow once")
    await rig.settled()

    assert (words in card.text, "@relay" in card.text, asked.texts[-1]) == (True, False, words)


async def test_a_stop_in_the_turns_thread_makes_one_notice(rig, chat, agent):
    await rig.start()
    gate = agent.hold("deploy")
    asked = await chat.mention("deploy")
    await gate.reached()

    await chat.mention("stop", thread=asked)
    await rig.settled()

    assert asked.texts == ["Interrupted by @Olive Owner. Nothing is queued. To run it again, write `/retry 1`."]


async def test_no_controls_help_looks_masked(chat, team):
    for word in CONTROLS:
        assert note_for(await chat.slash(f"help {word}")) == "", word


@pytest.mark.parametrize("term", ["operator", "member", "owner", "held"])
async def test_help_explains_the_bots_own_terms(chat, team, term):
    assert f"**{term}**" in await chat.slash(f"help {term.title()}?", MEMBER)


async def test_the_example_names_an_agent_until_one_is_the_default(rig, chat):
    await rig.attach("--name", "first")
    await rig.start("--name", "second")
    await chat.slash("default @first off")
    chat.bot_mention = "@relay"
    assert re.search("`@relay @(first|second) fix the failing test`", await chat.slash("help"))

    assert "`@relay /default @first on`" in await chat.slash("default @first")
    await chat.slash("default @first on")

    assert "`@relay fix the failing test`" in await chat.slash("help")
