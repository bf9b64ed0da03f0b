"""Completing a control's arguments while a person types."""

import asyncio

import pytest

from platforms.base import Place
from relay.installation.pairing import Pairing
from runtimes.base import Blocked, Catalogue, Cause, Model
from tests.support.in_process.agent import ScriptedRuntime, failure
from tests.support.in_process.chat import DEV, MEMBER, OWNER, STRANGER
from tests.support.loopback import until

CATALOGUE = Catalogue((Model("large", ("low", "high")), Model("small", ("low",))), model="large")


@pytest.fixture(autouse=True)
async def started(rig, agent):
    agent.catalogue = CATALOGUE
    await rig.start()
    await rig.relay("grant", DEV, MEMBER)


@pytest.fixture
def complete(chat):
    async def values(word, typed="", person=OWNER):
        return [each.value for each in await chat.inbox.suggest(Place(DEV), person, word, typed)]

    return values


async def test_models_come_from_the_agent_and_nothing_is_posted(rig, chat, complete):
    assert await until(lambda: complete("model")) == ["large", "small", "default"]
    assert await complete("model", "SM") == ["small"]
    await rig.settled()
    assert chat.posts == []


async def test_efforts_are_those_of_the_model_that_was_chosen(rig, chat, complete):
    assert await until(lambda: complete("effort")) == ["low", "high", "default"]

    await chat.slash("model small")
    await rig.settled()

    assert await complete("effort") == ["low", "default"]


async def test_the_list_is_remembered_only_for_a_short_time(rig, agent, complete):
    await until(lambda: complete("model"))
    agent.catalogue = Catalogue((Model("newer"),))
    assert "newer" not in await complete("model")

    rig.skip(180)

    assert await until(lambda: complete("model")) == ["newer", "default"]


async def test_a_slow_agent_is_not_waited_for_and_its_list_serves_the_next_keystroke(complete, monkeypatch):
    may_answer, asked = asyncio.Event(), []

    async def catalogue(runtime, reference, directory):
        asked.append(reference)
        await may_answer.wait()
        return CATALOGUE

    monkeypatch.setattr(ScriptedRuntime, "catalogue", catalogue)
    assert await complete("model") == []

    may_answer.set()

    assert (await until(lambda: complete("model", "l")), len(asked)) == (["large", "small", "default"], 1)


async def test_an_agent_that_cannot_list_its_models_gives_nothing_and_posts_nothing(rig, chat, complete, monkeypatch):
    async def catalogue(runtime, reference, directory):
        raise Blocked(Cause.SESSION, "It is gone.")

    monkeypatch.setattr(ScriptedRuntime, "catalogue", catalogue)

    assert await complete("model") == []
    await rig.settled()
    assert chat.posts == []


async def test_ids_are_those_that_the_person_may_act_on(chat, agent, complete):
    agent.on("broken", failure())
    await chat.ask("broken", MEMBER)
    gate = agent.hold("slow")
    await chat.mention("slow")
    await gate.reached()
    await chat.mention("the owner's")
    await chat.mention("tidy the docs", MEMBER)

    assert [await complete(word) for word in ("interrupt", "cancel", "retry", "log")] == [
        ["2"],
        ["4", "3", "all"],
        ["1"],
        ["2", "1"],
    ]
    assert [await complete(word, person=MEMBER) for word in ("interrupt", "cancel", "retry", "log")] == [
        [],
        ["4"],
        ["1"],
        [],
    ]
    assert [each.label for each in await chat.inbox.suggest(Place(DEV), OWNER, "cancel", "docs")] == [
        "#4 queued: tidy the docs"
    ]


async def test_settings_offer_their_fixed_choices(complete):
    assert await complete("pin") == ["on", "off"]
    assert await complete("verbose", "q") == ["quiet"]
    assert await complete("mode") == ["read-only", "plan", "ask", "accept-edits", "default"]


async def test_with_several_agents_each_choice_names_its_agent_and_works_as_given(rig, chat, complete):
    await rig.attach("--name", "reviewer")

    assert await complete("pause") == ["@scripted", "@reviewer"]
    assert await complete("status", person=MEMBER) == ["@scripted"]
    assert await until(lambda: complete("model", "reviewer sm")) == ["@reviewer small"]
    (choice,) = await complete("context", "@rev off")
    assert "Context is off" in await chat.slash(f"context {choice}")


async def test_help_offers_only_the_persons_own_controls(complete):
    assert (await complete("help", "detach"))[0] == "detach"
    assert "detach" not in await complete("help", "detach", MEMBER)
    assert len(await complete("help")) == 25


async def test_a_member_gets_no_settings_that_they_cannot_change(complete):
    assert [await complete(word, person=MEMBER) for word in ("model", "mode", "pin", "pause")] == [[]] * 4


async def test_a_stranger_gets_nothing(chat, complete):
    await chat.ask("hello")

    assert [each.word for each in chat.inbox.controls if await complete(each.word, person=STRANGER)] == []


async def test_free_text_and_words_that_widen_permissions_are_not_completed(chat, complete):
    completed = {each.word for each in chat.inbox.controls if each.suggests}

    assert completed >= {"model", "effort", "retry", "status", "help", "mode", "pin"}
    assert completed & {"ask", "steer", "answer", "get", "grant", "approve", "takeover"} == set()
    assert await complete("approve") == await complete("no-such-control") == []


async def test_pairing_registers_the_same_commands(chat):
    assert Pairing().controls == chat.inbox.controls
