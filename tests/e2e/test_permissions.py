"""Promise 6: the relay never widens what an agent may do, and never approves for anyone."""

import pytest

from runtimes.testing.steps import say, shell
from tests.support.loopback import until

NO_TMP = ("-c", "sandbox_workspace_write.exclude_slash_tmp=true")  # the scratch folders are in /tmp


async def test_a_workspace_session_keeps_its_reach_whatever_the_config_default(rig):
    extra = rig.root / "extra"
    extra.mkdir()
    reference = await rig.codex.exec("-s", "workspace-write", *NO_TMP, "--add-dir", str(extra), "hello")
    assert "write in its directory and in extra; no network; never asks" in await rig.attach(reference=reference)
    rig.configure(queue={"release_after": "0s"})
    await rig.serve()

    for default in ("danger-full-access", "read-only"):
        rig.codex.configure(sandbox_mode=default)
        async with rig.codex.other_program() as desk:  # opened, with no turn: Codex stores the wider default
            if default == "danger-full-access":
                await desk.call("thread/resume", threadId=reference, excludeTurns=True)
        rig.model.on(default, shell(f"touch {default} {extra}/{default} {rig.root}/{default}"), say("tried"))
        asked = await rig.slack.mention(default)
        await rig.settled()
        assert [text.split()[0] for text in asked.texts] == ["tried", "Worked"]
        assert [(folder / default).exists() for folder in (rig.project, extra, rig.root)] == [True, True, False]
        await until(lambda: not rig.service.agents())


async def test_a_change_made_at_the_desk_stands_and_is_announced(rig):
    await rig.start(queue={"release_after": "0s"})
    async with rig.codex.holding(rig.reference, sandbox="danger-full-access") as desk:
        await desk.turn(rig.reference, "with full access")
    rig.model.on("wider", shell("touch wider"), say("done"))
    wider = await rig.slack.mention("wider")
    await wider.reply("done")
    assert "have changed. The agent may now: run any command" in wider.texts[0]
    assert (rig.project / "wider").exists()

    await until(lambda: not rig.service.agents())
    async with rig.codex.other_program() as desk:  # tightened, with no turn after it
        await desk.call("thread/resume", threadId=rig.reference, excludeTurns=True, sandbox="read-only")
    rig.model.on("narrower", shell("touch narrower"), say("done"))
    narrower = await rig.slack.mention("narrower")
    await narrower.reply("done")
    assert "read files but not change them" in narrower.texts[0]
    assert not (rig.project / "narrower").exists()


async def test_a_session_that_comes_back_wider_is_paused(rig):
    rig.codex.configure(permissions={"mine": {"extends": ":read-only"}}, default_permissions=":read-only")
    await rig.start(reference=await rig.codex.start_session(permissions="mine"))
    rig.codex.configure(permissions={"mine": {"extends": ":workspace"}})

    asked = await rig.slack.mention("do something")

    assert "came back able to do more" in await asked.reply()
    assert rig.model.turns("do something") == []
    rig.codex.configure(permissions={"mine": {"extends": ":read-only"}})
    await asked.reply("echo: do something")


@pytest.mark.slow
async def test_a_session_that_moved_outside_the_roots_is_not_opened(rig):
    elsewhere = rig.root / "project-two"
    elsewhere.mkdir()
    await rig.start(allowed_roots=[str(rig.project)])
    async with rig.codex.holding(rig.reference) as desk:
        await desk.turn(rig.reference, "moved", cwd=str(elsewhere))

    asked = await rig.slack.mention("where now?")
    assert "`project-two`, which is neither where it was attached nor inside `allowed_roots`" in await asked.reply()
    assert rig.model.turns("where now") == []

    await rig.service.stop()
    rig.configure(allowed_roots=[str(rig.root)])
    await rig.serve()
    await asked.reply("Cancelled: the session has moved to `project-two`")
    assert rig.model.turns("where now") == []


async def test_opening_a_session_starts_no_work_of_its_own(rig):
    await rig.start()
    async with rig.codex.other_program() as desk:
        await desk.call("thread/goal/set", threadId=rig.reference, objective="keep going")
        queued = await desk.call(
            "thread/queue/add",
            threadId=rig.reference,
            input=[{"type": "text", "text": "later"}],
            clientUserMessageId="q",
        )
        asked = await rig.slack.mention("only this")
        assert "prompts queued in a terminal" in await asked.reply()
        await desk.call(
            "thread/queue/delete", threadId=rig.reference, queuedSubmissionId=queued["queuedSubmission"]["id"]
        )

    await asked.reply("echo: only this")
    await (await rig.slack.mention("and this")).reply()
    assert len(rig.model.requests) == 3


@pytest.mark.slow
async def test_a_folder_taken_away_at_the_desk_stays_away(rig):
    extra = rig.root / "extra"
    extra.mkdir()
    await rig.start(reference=await rig.codex.exec("-s", "workspace-write", *NO_TMP, "--add-dir", str(extra), "hello"))
    config = {"sandbox_workspace_write": {"exclude_slash_tmp": True}}
    async with rig.codex.holding(
        rig.reference, sandbox="workspace-write", runtimeWorkspaceRoots=[str(rig.project)], config=config
    ):
        pass
    rig.model.on("write", shell(f"touch here {extra}/there"), say("tried"))

    await (await rig.slack.mention("write")).reply("tried")

    assert [(rig.project / "here").exists(), (extra / "there").exists()] == [True, False]


@pytest.mark.slow
async def test_neither_a_resume_nor_new_drops_a_profiles_hidden_path(rig):
    (rig.root / "secret").mkdir()
    hiding = {"extends": ":read-only", "filesystem": {str(rig.root / "secret"): "deny"}}
    rig.codex.configure(permissions={"mine": hiding}, default_permissions=":read-only")
    await rig.start(reference=await rig.codex.start_session(permissions="mine"), queue={"release_after": "0s"})
    assert await (await rig.slack.mention("one")).reply() == "echo: one"
    await until(lambda: not rig.service.agents())

    rig.codex.configure(permissions={"mine": {"extends": ":read-only"}})
    resumed = await rig.slack.mention("two")
    assert "able to do more" in await resumed.reply()
    await rig.slack.slash("new")
    fresh = await rig.slack.mention("three")
    assert "able to do more" in await fresh.reply()
    assert rig.prompts() == ["one"]

    rig.codex.configure(permissions={"mine": hiding})
    await resumed.reply("echo: two")
    await fresh.reply("echo: three")


async def test_new_takes_the_permissions_of_its_own_moment(rig):
    await rig.start()
    await rig.slack.slash("new")
    await rig.codex.exec("-s", "danger-full-access", "resume", rig.reference, "the old one, at the desk")
    rig.model.on("write", shell("touch here"), say("tried"))

    assert await (await rig.slack.mention("write")).reply() == "tried"
    assert not (rig.project / "here").exists()
