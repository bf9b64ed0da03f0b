"""Sessions that the relay makes: by `/start`, and one for each thread."""

from tests.support.in_process.chat import MEMBER, OWNER


async def test_only_an_admin_starts_an_agent_and_only_inside_the_roots(rig, chat, agent):
    rig.configure(allowed_roots=[str(rig.project)], admins=[OWNER])
    await rig.serve()

    assert "Only an admin" in await chat.slash(f"start scripted {rig.project}", MEMBER)
    await (await chat.mention(f"/start scripted {rig.root}")).reply("outside `allowed_roots`")
    assert agent.sessions == {}

    await (await chat.mention(f"/start scripted {rig.project} --read-only")).reply("has started")
    assert await chat.ask("hello") == "echo: hello"
    assert (agent.turns[0].session.directory, agent.turns[0].session.read_only) == (str(rig.project), True)


async def test_each_thread_gets_a_session_of_its_own(rig, chat, agent):
    await rig.start("--per-thread", "new")

    first = await chat.mention("one")
    await chat.mention("two")
    await chat.say("more of one", thread=first)
    await rig.settled()

    histories = [[turn.text for turn in session.turns] for session in agent.sessions.values()]
    assert sorted(histories) == [[], ["one", "more of one"], ["two"]]
