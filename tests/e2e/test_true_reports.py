"""With the real Codex: what the thread is told of a turn is what happened, and holds no secret."""

import pytest

from relay.common.redact import NOTE
from tests.support.git import commit_in
from tests.support.loopback import until
from tests.support.model import Gate, say, shell
from tests.support.slack import buttons_of

SAID_SO = NOTE.strip("*")


async def start_with_full_access(rig, **queue):
    await rig.start(reference=await rig.codex.exec(*rig.codex.UNASKED, "hello"), queue=queue)


async def test_the_projects_secrets_are_masked_in_a_sentence_and_each_post_says_so(rig):
    (rig.project / ".env").write_text("DB_PASS=swordfish\n")
    rig.env["DEPLOY_TOKEN"] = "pelican-4711-heron"
    await start_with_full_access(rig, progress_after="0s")
    gate = Gate(say("It takes swordfish, pelican-4711-heron and marzipan."))
    rig.model.on("log in", shell("echo SMTP_PASS=marzi''pan > .env.local; true swordfish"), gate)
    asked = await rig.slack.mention("log in")
    assert SAID_SO in await asked.reply("true [secret]")
    gate.open()

    answer = await asked.reply("It takes")
    assert answer.startswith("It takes [secret], [secret] and [secret].") and SAID_SO in answer
    assert "swordfish" not in str(rig.slack.everything_shown)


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


@pytest.mark.parametrize("progress_after", ["0s", "1h"], ids=["with progress", "known only from the history"])
async def test_after_a_kill_in_mid_step_the_next_message_waits_and_no_count_is_claimed(rig, progress_after):
    commit_in(rig.project)
    await start_with_full_access(rig, progress_after=progress_after)
    rig.model.on("migrate", shell("touch half-done; sleep 60"))
    cut = await rig.slack.mention("migrate")
    await until((rig.project / "half-done").exists)
    if progress_after == "0s":
        await cut.reply("touch half-done")
    waiting = await rig.slack.mention("now deploy it")
    await rig.service.kill()
    await rig.serve()

    notice = await cut.post_with("uncertain")
    assert "touch half-done" in rig.slack.text_of(notice)
    await waiting.reply("Waiting for #1")
    assert rig.prompts() == ["migrate"]
    if progress_after == "0s":
        assert "0 files" not in await cut.reply("Stopped after")

    await rig.slack.click(notice, buttons_of(notice)["Retry"])
    await waiting.reply("echo: now deploy it")
    assert "first attempt at this message was cut" in rig.prompts()[1]


async def test_a_turn_that_deletes_an_untracked_file_does_not_claim_that_none_changed(rig):
    commit_in(rig.project)
    (rig.project / "draft.txt").touch()
    await start_with_full_access(rig, progress_after="0s")
    rig.model.on("tidy", shell("rm draft.txt"), gate := Gate(say("Tidied.")))
    asked = await rig.slack.mention("tidy")
    await asked.reply("rm draft.txt")
    gate.open()
    assert "0 files" not in await asked.reply("Worked for")
