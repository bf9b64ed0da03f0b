"""With the real Codex: what the thread is told of a turn is what happened."""

from runtimes.testing.steps import say, shell
from tests.support.git import commit_in
from tests.support.loopback import until
from tests.support.slack import buttons_of


async def start_with_full_access(rig):
    await rig.start(reference=await rig.codex.exec(*rig.codex.UNASKED, "hello"))


async def test_a_steer_that_stop_overtakes_is_reported_as_not_delivered(rig):
    await start_with_full_access(rig)
    rig.model.on("build it", shell("touch started; sleep 60"))
    asked = await rig.slack.mention("build it")
    await until((rig.project / "started").exists)
    await rig.slack.mention("/steer use pnpm", thread=asked)
    await asked.reply("Added to #1")
    await rig.slack.slash("stop")
    assert "use pnpm" in await asked.reply("not delivered")


async def test_an_answer_that_was_written_as_commentary_is_posted_and_recapped(rig):
    await rig.start()
    analysis = "The cause is a race between the cache and the session store. " * 5
    rig.model.on(
        "why",
        [say("I will look at the logs.", "commentary"), shell("true")],
        [say(analysis, "commentary"), shell("true")],
        say("Done."),
    )
    assert await (await rig.slack.mention("why does it fail?")).reply() == f"{analysis}\n\nDone."
    assert "The cause is a race" in await (await rig.slack.mention("/recap")).reply()


async def test_after_a_kill_in_mid_step_the_history_names_the_step_and_the_next_message_waits(rig):
    commit_in(rig.project)
    await start_with_full_access(rig)
    rig.model.on("migrate", shell("touch half-done; sleep 60"))
    cut = await rig.slack.mention("migrate")
    await until((rig.project / "half-done").exists)
    waiting = await rig.slack.mention("now deploy it")
    await rig.service.kill_with_agents()
    await rig.serve()

    notice = await cut.post_with("uncertain")
    assert "touch half-done" in rig.slack.text_of(notice)
    await waiting.reply("Waiting for #1")
    assert rig.prompts() == ["migrate"]

    await rig.slack.click(notice, buttons_of(notice)["Retry"])
    await waiting.reply("echo: now deploy it")
    assert "first attempt at this message was cut" in rig.prompts()[1]
