"""A person's home page: what waits for them, and their agents."""

import re

import pytest

from platforms.base import Place
from runtimes.base import Blocked, Cause, Step, Terminal
from tests.support.in_process.agent import Gate, approval
from tests.support.in_process.chat import DEV, MEMBER, OPS, OWNER, STRANGER
from tests.support.loopback import until


@pytest.fixture
async def session(rig):
    session = await rig.start(queue={"progress_after": "0s"})
    await rig.relay("grant", DEV, MEMBER)
    return session


async def entries(chat, person, heading):
    return next((each.entries for each in await chat.inbox.home(person) if each.heading == heading), ())


async def waiting_for(chat, person):
    """Return the entries that wait for the person, without the one which says that nothing does."""
    return [each for each in await entries(chat, person, "Waiting for you") if each.place]


async def test_the_page_has_what_waits_then_the_agents_and_then_its_time(rig, chat, agent, session):
    gate = agent.hold("slow")
    await chat.mention("slow")
    await chat.mention("next")
    await gate.reached()

    waiting, agents, as_of = await chat.inbox.home(MEMBER)

    assert [each.title for each in waiting.entries] == ["Nothing waits for you."]
    assert [(each.title, each.text, each.place) for each in agents.entries] == [
        ("scripted", "Working · 1 message queued", Place(DEV))
    ]
    assert re.fullmatch(r"As of \d+ \w+ \d{4}, \d\d:\d\d UTC", as_of.heading)


async def test_a_request_leads_to_its_card_only_for_those_who_may_answer(rig, chat, agent, session):
    agent.on("deploy", approval("make deploy"))
    asked = await chat.mention("deploy it", MEMBER)
    card = await asked.post_with("make deploy")
    await rig.delivered()

    (entry,) = await waiting_for(chat, OWNER)

    assert (entry.title, entry.text) == ("scripted asks for approval", "#1")
    assert (entry.place, entry.message_id) == (Place(DEV, asked.id), card.id)
    assert await waiting_for(chat, MEMBER) == []
    await chat.click(card, "Decline")
    assert await waiting_for(chat, OWNER) == []


@pytest.mark.parametrize(("author", "member_sees"), [(MEMBER, 1), (OWNER, 0)])
async def test_a_cut_turn_waits_for_its_author_and_the_owner(rig, chat, agent, session, author, member_sees):
    agent.on("migrate", Step("$ migrate"), Gate())
    cut = await chat.mention("migrate", author)
    await cut.reply("$ migrate")

    await rig.restart()
    notice = await cut.post_with("uncertain")
    await rig.delivered()

    assert [each.message_id for each in await waiting_for(chat, OWNER)] == [notice.id]
    assert len(await waiting_for(chat, MEMBER)) == member_sees


async def test_a_held_message_waits_for_its_author(rig, chat, session):
    await chat.slash("pause")
    asked = await chat.mention("old news", MEMBER)
    rig.skip(3 * 86400)
    await chat.slash("resume")
    notice = await asked.post_with("held")
    await rig.delivered()

    (entry,) = await waiting_for(chat, MEMBER)

    assert ("is held" in entry.title, entry.message_id) == (True, notice.id)


async def test_a_take_over_is_listed_once_and_only_for_the_owner(rig, chat, session):
    session.blocked = Blocked(Cause.BUSY, "The session is open in a terminal.", Terminal("7", "idle"))
    notice = await (await chat.mention("one", MEMBER)).post_with("can choose")
    await chat.mention("two", MEMBER)
    await rig.delivered()

    (entry,) = await until(lambda: waiting_for(chat, OWNER))

    assert ("waits for a terminal: you can" in entry.title, entry.message_id) == (True, notice.id)
    assert await waiting_for(chat, MEMBER) == []
    assert session.reference not in repr(await chat.inbox.home(OWNER))


async def test_an_agent_for_which_the_person_has_no_role_is_left_out(rig, chat, session):
    await rig.attach("--name", "secret", channel=OPS)

    assert [each.title for each in await entries(chat, OWNER, "Your agents")] == ["scripted", "secret"]
    assert [each.title for each in await entries(chat, MEMBER, "Your agents")] == ["scripted"]


async def test_a_stranger_sees_only_how_to_begin(chat, session):
    page = await chat.inbox.home(STRANGER)

    assert (page[0].heading, len(page)) == ("How to begin", 2)
    assert ("/agent access" in repr(page), "scripted" in repr(page), DEV in repr(page)) == (True, False, False)


async def test_what_was_typed_at_a_terminal_is_not_shown(rig, chat, agent):
    terminal = agent.terminals.open(agent.new_session(rig.project))
    await rig.serve()
    terminal.type("the private prompt")
    await rig.relay("attach", "--here", DEV, "--session", terminal.session.reference, "--owner", OWNER)
    await chat.new_thread("A turn is running", DEV)
    terminal.ask(approval("make deploy"))

    (entry,) = await until(lambda: waiting_for(chat, OWNER))

    assert entry.text == "A turn that was typed at its terminal."
    assert "private prompt" not in repr(await chat.inbox.home(OWNER))
