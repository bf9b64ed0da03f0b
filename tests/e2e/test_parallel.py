"""The workspace guard, a session for each thread, worktrees, and starting an agent from chat."""

import re
from pathlib import Path

import pytest

from runtimes.testing.steps import say, shell
from tests.support.git import commit_in, git
from tests.support.loopback import until
from tests.support.team import Hub, Laptop

pytestmark = pytest.mark.slow
WRITING = ("-s", "workspace-write", "hello")


async def test_a_crash_frees_the_directory_for_another_bridge_only_once_its_turn_is_over(rig):
    (claude, codex), hub = rig.install("claude", "codex"), Hub(rig)
    laptops = [
        Laptop(rig, name, await hub.token(name), hub.url, desk=desk) for name, desk in (("a", claude), ("b", codex))
    ]
    await hub.serve()
    for laptop, channel, options in zip(laptops, ("C1", "C2"), (["hello"], WRITING), strict=True):
        laptop.configure(state_dir=str(laptop.root / "state"))
        await laptop.serve()
        session = await laptop.desk.exec(*options)
        await hub.relay(
            "attach", f"slack:{channel}", "--bridge", laptop.name, "--session", session, "--owner", "UOWNER"
        )
    gate = rig.model.hold("long")
    await rig.slack.mention("long")
    await gate.reached.wait()
    await laptops[0].process.kill()

    waiting = await rig.slack.mention("next", channel="C2")
    await waiting.reply("Waiting for a turn from elsewhere")
    assert rig.prompts() == ["long"]
    gate.open()
    await waiting.reply("echo: next")


async def test_a_reader_that_is_allowed_to_write_waits_its_turn(rig):
    await rig.attach(channel="slack:C2", reference=await rig.codex.exec(*WRITING))
    await rig.start(reference=await rig.codex.start_session(sandbox="read-only", approvalPolicy="on-request"))
    gate = rig.model.hold("writing")
    rig.model.on("asking", shell("touch made", escalate=True), say("Made it."))
    await rig.slack.mention("writing", channel="C2")
    await gate.reached.wait()
    asked = await rig.slack.mention("asking")
    await rig.slack.click(await asked.post_with("The agent asks"), "Allow once")
    await asked.reply("Waiting for a turn from elsewhere")
    assert not (rig.project / "made").exists()
    gate.open()
    await asked.reply("Made it.")
    assert (rig.project / "made").exists()


@pytest.mark.both_ways
async def test_each_thread_gets_a_session_and_a_worktree_and_only_merged_ones_are_pruned(rig):
    chat, reference = rig.slack, await rig.codex.exec(*WRITING)
    commit_in(rig.project)
    (rig.project / "draft.txt").write_text("not committed")
    await rig.start("--per-thread", "new", "--worktree", reference=reference)
    gates = [rig.model.hold(f"job {name}", shell(f"ls > {name}.txt")) for name in "abc"]
    asked = []
    for name, gate in zip("abc", gates, strict=True):
        asked.append(await chat.mention(f"job {name}"))
        await gate.reached.wait()  # all at once
    for gate in gates:
        gate.open()
    for each in asked:
        assert "Uncommitted changes were not copied" in await each.reply("worktree of its own")
        await each.reply("echo: job")
    await (await chat.say("more", thread=asked[1])).reply("echo: more")
    assert [text.split("\n")[-1] for text in rig.model.turns("more")[0].said] == ["job b", "more"]
    assert "b.txt" in await (await chat.mention("/diff", thread=asked[1])).reply("changed")

    a, b, c = (Path(each["path"]) for each in await rig.json("worktrees"))
    assert ((a / "a.txt").read_text().split(), a.is_relative_to(rig.project)) == (["a.txt", "committed.txt"], False)
    for tree in (b, c):
        git(tree, "add", ".")
        git(tree, "commit", "--quiet", "--message", "work")
    git(rig.project, "merge", "--quiet", git(c, "branch", "--show-current"))
    states = [each["state"] for each in await rig.json("worktrees", "--prune")]
    assert (states, [each.exists() for each in (a, b, c)]) == (
        ["uncommitted changes", "unmerged commits", "pruned"],
        [True, True, False],
    )
    await (await chat.mention("/new", thread=asked[2])).reply("fresh session")
    await (await chat.say("back again", thread=asked[2])).reply("echo: back again")
    assert (c / "c.txt").exists()


@pytest.mark.parametrize("runtime", ["codex", "claude", "pi"])
async def test_a_threads_fork_has_the_history_and_works_in_its_worktree(rig, runtime):
    desk = rig.install(runtime)
    reference = await desk.exec(*desk.UNASKED, "remember the word pelican")
    options = ("attach", "slack:C1", "--owner", "UOWNER", "--session", reference, "--per-thread", "fork", "--worktree")
    assert "is not in a git repository" in (await rig.run(*options)).err
    git(rig.project, "init", "--quiet")
    assert "has no commit yet" in (await rig.run(*options)).err
    commit_in(rig.project)
    await rig.relay(*options)
    await rig.serve()
    rig.model.on("where", shell("pwd > where.txt"), say("Written."))
    await (await rig.slack.mention("where")).reply("Written.")
    (worktree,) = await rig.json("worktrees")
    assert Path(worktree["path"], "where.txt").read_text().strip() == worktree["path"]
    assert "pelican" in str(rig.model.turns("where")[0].said)


async def test_an_admin_starts_a_confined_agent_and_a_refusal_leaves_nothing(rig):
    chat, outside = rig.slack, rig.root / "outside"
    rig.install("codex", "claude", "pi")
    for folder in (outside, app := rig.project / "my app", plain := rig.project / "plain"):
        folder.mkdir()
    (rig.project / "link").symlink_to(outside)
    commit_in(app)
    rig.configure(allowed_roots=[str(rig.project)], admins=["slack:UOWNER"])
    await rig.serve()

    assert "Only an admin" in await chat.slash(f"start codex {plain}", user="UMEMBER")
    for arguments, why in {
        f"codex {outside}": "outside `allowed_roots`",
        "codex link": "outside `allowed_roots`",
        f"codex {rig.project}/../outside": "outside `allowed_roots`",
        "codex nowhere": "no such directory",
        "codex plain --worktree": "not in a git repository",
        "codex plain --full-access": "Full access cannot be chosen",
        "cursor plain": "no such runtime",
        'pi "my app" --worktree': "can only start read-only",
        "codex plain --name all": "addresses everyone",
    }.items():
        await (await chat.mention(f"/start {arguments}")).reply(why)
    assert (
        rig.query("SELECT * FROM session"),
        await rig.json("worktrees"),
        git(app, "branch", "--list", "relay/*"),
    ) == ([], [], "")
    assert not list(rig.codex.folder.glob("sessions/**/*.jsonl"))

    started = await (await chat.mention("/start codex “my app” —worktree")).reply("has started")
    assert "write in its directory; no network; anything more needs approval" in started
    assert "an agent named CODEX here" in await chat.slash("start claude plain --name CODEX")
    await chat.slash("start claude plain --read-only")
    await until(lambda: [post for post in chat.posts() if re.search("`@claude`.*not change them", chat.text_of(post))])
    await (await chat.mention("/start pi plain --read-only")).reply("read files but not change them")
    asked = await chat.say("@all hello")
    await until(lambda: len(asked.posts) == 3)
    assert [each["state"] for each in await rig.json("worktrees", "--prune")] == ["in use"]
    assert "has started" in await rig.relay("post", "fresh", "/agent start codex plain", "--wait")
