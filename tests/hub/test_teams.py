"""Several agents at once: hand-offs, the brakes on them, and taking turns in a directory."""

import itertools

import pytest

from tests.support.git import commit_in
from tests.support.in_process.agent import Gate
from tests.support.in_process.chat import DEV, OPS
from tests.support.loopback import until


async def test_a_hand_off_runs_in_the_same_thread_and_comes_back_for_review(rig, chat, agent):
    await rig.attach("--name", "planner", "--role", "plans")
    await rig.start("--name", "builder", "--handoffs")
    agent.on("design a fix", "The plan.\n\n@builder write fix.txt")
    agent.on("Review the result", "Reviewed.")
    agent.on('From the agent "planner"', "Built it.")

    asked = await chat.say("@Planner design a fix")
    await rig.settled()

    assert [(post.label, post.text[:9]) for post in asked.posts] == [
        ("planner · #1", "The plan."),
        ("builder · #2", "Built it."),
        ("planner · #3", "Reviewed."),
    ]
    planned, built, reviewed = agent.prompts
    assert 'Your role: "plans"' in planned
    assert built.startswith("@builder write fix.txt")
    assert "> Built it." in reviewed


@pytest.mark.parametrize(
    ("limits", "edits_files", "agent_turns", "reason"),
    [
        ({}, False, 3, "3 turns in a row showed no progress"),
        ({"without_progress": 99, "agent_turns_an_hour": 99}, False, 12, "checkpoint after 12 agent turns"),
        ({}, True, 12, "Agents and scripts have started 12 turns here in an hour"),
        ({"agent_turns_an_hour": 99}, True, 24, "Agents have started 24 turns since a person last spoke"),
    ],
    ids=["progress", "checkpoint", "hour", "absolute"],
)
async def test_endless_hand_offs_stop_at_a_brake_across_a_restart(
    rig, chat, agent, limits, edits_files, agent_turns, reason
):
    commit_in(rig.project)
    await rig.attach("--name", "ping", "--handoffs")
    await rig.start("--name", "pong", "--handoffs", brakes=limits)
    numbers, halfway = itertools.count(), Gate()

    def work(turn):
        number = next(numbers)
        (rig.project / "work.txt").write_text(str(number if edits_files else 0))
        return halfway if number == 2 else None

    agent.always(work, "I made great progress: 100 tests passed.\n@ping go\n@pong go")
    asked = await chat.say("@ping begin")
    await halfway.reached()
    await chat.slash("pause @all")
    halfway.open()
    await until(lambda: rig.states()[-1] == "queued")
    await rig.restart()
    await chat.slash("resume @all")

    held = await asked.post_with("Held by a brake")
    await rig.settled()
    assert reason in held.text
    assert len(agent.turns) == 1 + agent_turns

    agent.always("Finished.")
    await chat.click(held, "Continue")
    await asked.reply("Finished.")


@pytest.fixture
async def writing(rig, chat, agent):
    """Attach agents in and around one directory, and return the gate of a turn that is writing there."""
    app, beside, link = rig.project / "app", rig.project / "app-two", rig.root / "link"
    (app / "inner").mkdir(parents=True)
    beside.mkdir()
    link.symlink_to(app)
    for channel, name, session in (
        (DEV, "first", agent.new_session(app)),
        (DEV, "inner", agent.new_session(app / "inner")),
        (DEV, "reader", agent.new_session(app, read_only=True)),
        (DEV, "beside", agent.new_session(beside)),
        (OPS, "linked", agent.new_session(link)),
    ):
        await rig.attach("--name", name, channel=channel, session=session)
    await rig.serve()
    gate = agent.hold("secret work")
    await chat.say("@first secret work")
    await gate.reached()
    return gate


async def test_writers_in_one_directory_take_turns_across_channels(rig, chat, agent, writing):
    assert (await chat.ask("second", channel=OPS)).startswith("Waiting for a turn from elsewhere")
    await (await chat.say("@inner dropped")).reply("Waiting for #1 of first")
    assert "inner (scripted) in `inner`: Waiting" in await chat.slash("status")
    await chat.slash("cancel")
    await (await chat.say("@inner third")).reply("Waiting for #1 of first")

    writing.open()
    await rig.settled()

    assert [prompt.split()[0] for prompt in agent.prompts] == ["secret", "second", "third"]


@pytest.mark.usefixtures("writing")
async def test_a_reader_a_neighbour_and_an_unguarded_writer_do_not_wait(chat):
    await chat.slash("guard off", channel=OPS)

    messages = [await chat.say("@reader go"), await chat.say("@beside go"), await chat.mention("go", channel=OPS)]

    assert [(await message.reply())[:5] for message in messages] == ["echo:"] * 3
