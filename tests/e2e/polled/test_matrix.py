"""What only Matrix does, seen by the people in a room on a real Synapse."""

import functools

import pytest

from tests.e2e.polled.conftest import PolledRig
from tests.support.in_process.agent import approval
from tests.support.in_process.rig import open_hub_rig
from tests.support.loopback import until
from tests.support.matrix import Matrix
from tests.support.synapse import running_synapse

pytestmark = pytest.mark.on("matrix")
ONE = "1\ufe0f\u20e3"


async def test_a_room_is_attached_by_its_alias_and_its_invitation_is_accepted(rig, chat):
    room = await chat.make_room(chat.OWNER, chat.BOT, room_alias_name=f"{chat.alias[1:].partition(':')[0]}-2")
    await rig.attach(channel=chat.alias.replace(":", "-2:"))
    await rig.serve()

    await (await chat.mention("work", channel=room)).reply("echo: work")


async def test_attach_refuses_an_encrypted_room(rig, chat, agent):
    room = await chat.make_room(chat.OWNER, chat.BOT, encrypted=True)

    ran = await rig.run(
        "attach", f"matrix:{room}", "--owner", chat.OWNER, "--session", agent.new_session(rig.project).reference
    )

    assert (ran.status, "That room is encrypted" in ran.err, rig.query("SELECT * FROM binding")) == (1, True, [])


async def test_a_reaction_answers_a_request_but_not_a_members(rig, chat, agent):
    await rig.start()
    await rig.grant(chat.MEMBER)
    agent.on("work", approval("make deploy"), "Deployed.")
    asked = await chat.mention("work")
    card = await asked.post_with("The agent asks")

    await chat.react(card, ONE, chat.MEMBER)
    await asked.reply("Only an operator or the owner")
    assert agent.turns[0].answers == []
    await chat.react(card, ONE)

    await asked.reply("Deployed.")
    await until(lambda: "Allowed once" in chat.text_of(card) and "!agent approve" not in chat.text_of(card))


async def test_a_stranger_is_refused_in_a_room_of_their_own(rig, chat):
    await rig.start()

    asked = await chat.mention("work", chat.STRANGER)

    (notice,) = await until(lambda: chat.private_texts(chat.STRANGER))
    assert ("You do not have access" in notice, "!agent access codex" in notice, asked.posts) == (True, True, [])


async def test_a_deleted_message_does_not_run(rig, chat, agent):
    await rig.start()
    gate = agent.hold("first")
    await chat.mention("first")
    await gate.reached()
    deleted = await chat.mention("second")

    await chat.delete(deleted)
    last = await chat.mention("third")
    await until(lambda: "cancelled" in rig.states())
    gate.open()

    await last.reply("echo: third")
    assert agent.prompts == ["first", "third"]


async def test_a_prompt_in_the_gap_of_a_limited_sync_runs(rig, chat, agent):
    await rig.start()
    await (await chat.mention("first")).reply("echo: first")
    await rig.service.stop()
    asked = await chat.mention("second")
    for _ in range(110):
        await chat.say("chatter", chat.MEMBER)
    chat.calls.clear()

    await rig.serve()

    await asked.reply("echo: second")
    assert (chat.calls_to("messages")[0].arguments["dir"], agent.prompts) == ("f", ["first", "second"])


async def test_the_bot_types_during_a_long_turn(rig, chat, agent):
    await rig.start()
    gate = agent.hold("work")
    await chat.mention("work")
    await gate.reached()

    await rig.skip_until(lambda: [call.status for call in chat.calls_to("typing")][:1] == [200])


@pytest.mark.exhaustive
async def test_with_synapses_default_limit_nothing_is_refused_and_answers_go_first(tmp_path):
    with running_synapse(with_default_limits=True) as synapse:
        async with Matrix(synapse) as chat:
            chat.has_limits = True
            async with open_hub_rig(tmp_path, functools.partial(PolledRig, chat)) as rig:
                await rig.start()
                await rig.grant(chat.MEMBER)
                asked = [await chat.mention(f"task {n}", each) for n in range(6) for each in (chat.OWNER, chat.MEMBER)]
                await until(lambda: all(each.marks == [chat.DONE] for each in asked), timeout=180)

    events = [call for call in chat.calls if call.method in ("post", "edit", "m.reaction")]
    assert {call.status for call in events} == {200}
    assert [call.method for call in events[-6:]] == ["m.reaction"] * 6
    assert all(each.posts for each in asked)
