"""Which session `relay open` picks when threads have their own."""

import re
import shlex
from pathlib import Path

import pytest

from tests.support.git import commit_in
from tests.support.rig import RELAY
from tests.support.team import Hub, Laptop
from tests.support.terminal import open_terminal

pytestmark = pytest.mark.slow


async def start_threads(rig, *options):
    """Start two threads that have their own sessions. Return their first messages, and those messages' numbers."""
    reference = await rig.codex.exec("-s", "workspace-write", "hello")
    commit_in(rig.project)
    await rig.start("--per-thread", "new", *options, reference=reference)
    messages, numbers = [], []
    for text in ("first job", "second job"):
        messages.append(await rig.slack.mention(text))
        label = rig.slack.label_of(await messages[-1].post_with(f"echo: {text}"))
        numbers.append(re.search(r"#(\d+)", label)[1])
    return messages, numbers


async def opened(rig, *arguments, cwd=None):
    """Return the directory of the session that would be opened, and the text of that session's file."""
    words = shlex.split(await rig.relay("open", *arguments, "--print", cwd=cwd))
    (file,) = rig.codex.folder.glob(f"sessions/**/*{words[words.index('resume') + 1]}*")
    return Path(words[1]), file.read_text()


@pytest.mark.both_ways
async def test_a_worktrees_session_is_found_from_inside_it_or_by_its_branch(rig):
    await start_threads(rig, "--worktree")
    first, second = await rig.json("worktrees")
    (inner := Path(second["path"], "inner")).mkdir()
    for arguments, cwd, worktree, job in [
        ((), inner, second, "second job"),
        (("codex",), inner, second, "second job"),
        ((first["branch"],), inner, first, "first job"),
    ]:
        directory, history = await opened(rig, *arguments, cwd=cwd)
        assert (directory, job in history) == (Path(worktree["path"]), True)


@pytest.mark.both_ways
async def test_a_threads_session_is_found_by_the_number_of_a_message(rig):
    _, (first, second) = await start_threads(rig)
    assert "first job" in (await opened(rig, first))[1]
    assert "second job" in (await opened(rig, f"#{second}"))[1]
    attached = await rig.run("open", "--print")
    assert (rig.reference in attached.out, "Each thread has its own" in attached.err) == (True, True)
    assert "has a message #999" in (await rig.run("open", "999")).err


async def test_only_its_own_thread_is_told_that_a_session_has_gone_to_the_desk(rig):
    (first, second), (number, _) = await start_threads(rig)
    await rig.codex.start_daemon()
    async with open_terminal(RELAY, "open", number, cwd=rig.root, env=rig.env) as terminal:
        await terminal.shows("echo: first job", timeout=60)
        await first.reply("gone to the desk")
    assert (second.texts, sum("gone to the desk" in rig.slack.text_of(post) for post in rig.slack.posts())) == (
        ["echo: second job"],
        1,
    )


async def test_a_bridge_cannot_open_another_machines_session_by_its_number(rig):
    hub = Hub(rig)
    ann, bob = [Laptop(rig, name, await hub.token(name), hub.url) for name in ("ann", "bob")]
    await hub.serve()
    await ann.serve()
    reference = await ann.desk.exec("hello")
    await hub.relay("attach", "slack:C1", "--bridge", "ann", "--session", reference, "--owner", "UOWNER")
    await (await rig.slack.mention("a job")).reply("echo: a job")
    assert reference in await ann.relay("open", "1", "--print")
    assert "No session on this machine has a message #1" in (await bob.run("open", "1", "--print")).err
