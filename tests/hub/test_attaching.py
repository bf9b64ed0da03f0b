"""What `relay attach` refuses, and how it puts several projects in one channel."""

import contextlib
import shutil

import pytest

from tests.support.in_process.chat import DEV, MEMBER, OWNER

OWNED = ("--owner", OWNER)


@pytest.mark.parametrize(
    ("status", "words", "arguments"),
    [
        (2, "--session ID or --last", ("attach", DEV, *OWNED)),
        (2, "no runtime named", ("attach", DEV, *OWNED, "--last", "--runtime", "scriptd")),
        (2, "not a channel", ("attach", "irc:dev", *OWNED, "--last")),
        (2, "Name the agent's owner", ("attach", DEV, "--last")),
        (1, "cannot name a room", ("attach", "room:two words", "--last")),
        (2, "cannot name an agent", ("attach", DEV, *OWNED, "--last", "--name", "<!here>")),
        (1, "No agent is attached", ("grant", DEV, MEMBER)),
    ],
)
async def test_a_bad_command_says_why_and_creates_no_state_folder(rig, agent, status, words, arguments):
    shutil.rmtree(rig.state)
    agent.new_session(rig.project)

    ran = await rig.run(*arguments)

    assert (ran.status, ran.err.startswith("relay: "), words in ran.err) == (status, True, True), ran
    assert not rig.state.exists()


async def test_last_takes_no_session_of_another_directory(rig, agent):
    shutil.rmtree(rig.state)
    agent.new_session(rig.root)

    ran = await rig.run("attach", DEV, *OWNED, "--last")

    assert (ran.status, "as its directory" in ran.err, rig.state.exists()) == (1, True, False), ran


async def attach_here(rig, name):
    """Attach a new session from a new directory. Return the session and what the command printed."""
    (directory := rig.root / name).mkdir()
    session = rig.agent.new_session(directory)
    with contextlib.chdir(directory):
        return session, await rig.relay("attach", "--here", DEV, *OWNED)


async def test_a_reply_in_the_first_projects_thread_runs_there_after_a_second_is_attached(rig, chat):
    shop, _ = await attach_here(rig, "shop")
    await rig.serve()
    first = await chat.mention("about the shop")
    await first.reply("echo:")
    blog, printed = await attach_here(rig, "blog")

    await chat.mention("more", thread=first)
    await rig.settled()

    assert ([turn.text.splitlines()[0] for turn in shop.turns], blog.turns) == (["about the shop", "more"], [])
    assert "Attached blog to" in printed
