"""What a thread is told of a turn is what happened, and holds no secret."""

import os

import pytest

from relay.common.redact import NOTE
from runtimes.base import Step
from tests.support.git import commit_in
from tests.support.in_process.agent import Gate, failure

SHOW_AT_ONCE = {"progress_after": "0s"}


async def test_the_projects_secrets_are_masked_in_a_sentence_and_each_post_says_so(rig, chat, agent):
    (rig.project / ".env").write_text("DB_PASS=swordfish\n")
    os.environ["DEPLOY_TOKEN"] = "pelican-4711-heron"  # The rig restores the environment.
    await rig.start(queue=SHOW_AT_ONCE)

    def write_another_secret(turn):
        (rig.project / ".env.local").write_text("SMTP_PASS=marzipan\n")

    said = "It takes swordfish, pelican-4711-heron and marzipan."
    agent.on("log in", Step("$ true swordfish"), write_another_secret, gate := Gate(), said)
    asked = await chat.mention("log in")
    assert NOTE in await asked.reply("true [secret]")
    gate.open()

    assert await asked.reply("It takes") == f"It takes [secret], [secret] and [secret].\n\n{NOTE}"
    assert "swordfish" not in repr(chat.calls)


async def test_after_a_kill_in_mid_step_the_next_message_waits_and_no_count_is_claimed(rig, chat, agent):
    commit_in(rig.project)
    await rig.start(queue=SHOW_AT_ONCE)
    agent.on("migrate", lambda turn: (rig.project / "half-done").touch(), Step("$ touch half-done"), Gate())
    cut = await chat.mention("migrate")
    await cut.reply("touch half-done")
    waiting = await chat.mention("now deploy it")

    await rig.restart()

    notice = await cut.post_with("uncertain")
    await waiting.reply("Waiting for #1")
    assert ("touch half-done" in notice.text, agent.prompts) == (True, ["migrate"])
    assert "0 files" not in await cut.reply("Stopped after")

    await chat.click(notice, "Retry")
    await waiting.reply("echo: now deploy it")
    assert "first attempt at this message was cut" in agent.prompts[1]


async def test_a_turn_that_deletes_an_untracked_file_does_not_claim_that_none_changed(rig, chat, agent):
    commit_in(rig.project)
    (draft := rig.project / "draft.txt").touch()
    await rig.start(queue=SHOW_AT_ONCE)
    agent.on("tidy", lambda turn: draft.unlink(), Step("$ rm draft.txt"), gate := Gate())
    asked = await chat.mention("tidy")
    await asked.reply("rm draft.txt")

    gate.open()

    assert "0 files" not in await asked.reply("Worked for")


@pytest.mark.parametrize(("button", "choice"), [("Retry #1", "retried"), ("Skip #1", "skipped")])
async def test_a_waiting_notice_stops_asking_for_a_choice_once_it_is_made(rig, chat, agent, button, choice):
    await rig.start()
    agent.on("migrate", Step("$ ./migrate.sh"), failure())
    await (await chat.mention("migrate")).reply("The last steps that it tried")
    notice = await (await chat.mention("now deploy it")).post_with("Waiting for #1")

    await chat.click(notice, button)
    await rig.settled()

    assert (notice.text, notice.buttons) == (f"This message waited for a choice about #1, which was then {choice}.", [])
