"""The bot is shown as typing while a turn works."""

import asyncio

import pytest

from platforms.base import Place, RateLimited, Refused, Unreachable
from relay.hub.delivery import typing_sign
from relay.hub.queue import presence
from relay.store.tables import Bridge
from tests.support.in_process.agent import Gate, approval
from tests.support.in_process.chat import DEV, OPS, MemoryPlatform


class Signs:
    def __init__(self):
        self.shown = []  # the place of each call
        self.errors = []  # the next calls raise these
        self.refused_in = set()
        self.hangs = False

    def count_in(self, message):
        return self.shown.count(Place(message.channel, message.id))


@pytest.fixture
def signs(monkeypatch):
    signs = Signs()

    class TypingPlatform(MemoryPlatform):
        typing_seconds = 10

        async def show_typing(self, place):
            signs.shown.append(place)
            if place.channel in signs.refused_in:
                raise Refused("no permission")
            if signs.errors:
                raise signs.errors.pop(0)
            if signs.hangs:
                await asyncio.Event().wait()

    monkeypatch.setattr("tests.support.in_process.chat.MemoryPlatform", TypingPlatform)
    return signs


@pytest.fixture
async def let_time_pass(rig, chat, agent, signs):
    """Start a turn in another channel, and return a function that waits until its sign has been renewed twice."""
    await rig.start()
    (elsewhere := rig.root / "elsewhere").mkdir()
    await rig.attach(channel=OPS, session=agent.new_session(elsewhere))
    agent.hold("keep time")
    other = await chat.mention("keep time", channel=OPS)

    async def wait():
        before = signs.count_in(other)
        await rig.skip_until(lambda: signs.count_in(other) >= before + 2)

    return wait


async def test_the_sign_is_renewed_until_the_turn_ends(rig, chat, agent, signs, let_time_pass):
    gate = agent.hold("slow")
    asked = await chat.mention("slow")
    await rig.skip_until(lambda: signs.count_in(asked) >= 3)

    gate.open()
    await asked.reply("finished")
    at_the_end = signs.count_in(asked)
    await let_time_pass()

    assert signs.count_in(asked) == at_the_end


async def test_a_turn_that_has_only_just_begun_shows_nothing(rig, chat, agent, signs, let_time_pass, monkeypatch):
    monkeypatch.setattr(typing_sign, "_AFTER_SECONDS", 100)
    await let_time_pass()
    gate = agent.hold("brief")
    asked = await chat.mention("brief")
    await gate.reached()

    await let_time_pass()

    assert signs.count_in(asked) == 0


async def test_the_sign_rests_while_a_request_is_open(rig, chat, agent, signs, let_time_pass):
    agent.on("deploy", approval("make deploy"), Gate())
    asked = await chat.mention("deploy")
    card = await asked.post_with("make deploy")
    before = signs.count_in(asked)

    await let_time_pass()
    assert signs.count_in(asked) == before

    await chat.click(card, "Allow once")
    await rig.skip_until(lambda: signs.count_in(asked) > before)


async def test_the_sign_rests_while_the_agents_machine_is_offline(rig, chat, agent, signs, let_time_pass, monkeypatch):
    gate = agent.hold("slow")
    asked = await chat.mention("slow")
    await rig.skip_until(lambda: signs.count_in(asked))
    directory = gate.turn.session.directory
    away = Bridge(name="laptop")

    monkeypatch.setattr(presence, "absent", lambda tx, session: away if session.directory == directory else None)
    await let_time_pass()
    before = signs.count_in(asked)
    await let_time_pass()

    assert signs.count_in(asked) == before


async def test_a_refusal_is_not_repeated_during_the_turn(rig, chat, agent, signs, let_time_pass):
    signs.refused_in.add(DEV)
    agent.hold("slow")
    asked = await chat.mention("slow")
    await rig.skip_until(lambda: signs.count_in(asked))
    await let_time_pass()

    assert signs.count_in(asked) == 1


async def test_the_sign_comes_back_after_errors(rig, chat, agent, signs):
    signs.errors = [Unreachable("down"), RateLimited(3)]
    await rig.start()
    agent.hold("slow")
    asked = await chat.mention("slow")

    await rig.skip_until(lambda: signs.count_in(asked) >= 3)

    assert (signs.errors, asked.marks) == ([], ["working"])


async def test_a_call_that_hangs_does_not_delay_the_answer(rig, chat, agent, signs):
    signs.hangs = True
    await rig.start()
    gate = agent.hold("slow")
    asked = await chat.mention("slow")
    await rig.skip_until(lambda: signs.shown)

    gate.open()

    assert await asked.reply("finished") == "finished slow"
