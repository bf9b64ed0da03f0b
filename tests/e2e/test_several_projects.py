"""With the real Codex and the CLI: two projects in one channel, as their owner would attach them."""

from tests.support.model import say, shell


async def attach_here(rig, name, prompt="hello"):
    (directory := rig.root / name).mkdir()
    await rig.codex.exec(*rig.codex.UNASKED, prompt, cwd=directory)
    return directory, await rig.relay("attach", "--here", "slack:C1", "--owner", "UOWNER", cwd=directory)


async def test_a_reply_in_the_first_projects_thread_runs_there_after_a_second_is_attached(rig):
    shop, _ = await attach_here(rig, "shop")
    await rig.serve()
    await (first := await rig.slack.mention("about the shop")).reply("echo:")
    blog, printed = await attach_here(rig, "blog")

    rig.model.on("leave a mark", shell("touch mark"), say("Marked."))
    await (await rig.slack.mention("leave a mark", thread=first)).reply("Marked.")

    assert ((shop / "mark").exists(), (blog / "mark").exists()) == (True, False)
    assert "Attached blog to" in printed


async def test_attaching_to_a_shared_channel_posts_nothing_that_was_typed_at_the_desk(rig):
    await attach_here(rig, "shop", "a private remark")
    await rig.serve()
    await rig.settled()
    assert "has come from the desk" in str(rig.slack.everything_shown)
    assert "a private remark" not in str(rig.slack.everything_shown)
