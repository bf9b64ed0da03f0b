"""The main job: a Codex session from the terminal is continued in Slack, and then taken back."""

import json

import pytest

from runtimes.testing.steps import Gate, Refuse, call, say, shell
from tests.support.loopback import until
from tests.support.slack import label_of, text_of
from tests.support.slack_api import APP_TOKEN, BOT_TOKEN


@pytest.mark.both_ways
async def test_a_terminal_session_is_continued_in_chat_and_taken_back(rig):
    await rig.start("--name", "builder", queue={"release_after": "200ms"})
    rig.model.on("where are you", shell("pwd"), say("I am in the project."))

    asked = await rig.slack.mention("where are you?")

    post = await asked.post_with()
    assert (label_of(post), text_of(post)) == ("builder · #1", "I am in the project.")
    assert post["text"].startswith("builder")
    (turn,) = rig.model.turns("where are you")
    assert turn.said[0] == "remember the word pelican"
    assert '"Olive Owner" (slack:UOWNER)' in turn.prompt.splitlines()[0]
    assert str(rig.project) in rig.model.requests[-1].tool_output

    await until(lambda: not rig.service.agents())  # released, and so Codex has exited
    await rig.codex.exec("resume", rig.reference, "typed at the desk")
    assert turn.prompt in rig.model.requests[-1].said

    follow_up = await rig.slack.say("and now?", thread=asked)
    assert await follow_up.reply() == "echo: and now?"
    assert "typed at the desk" in rig.model.requests[-1].said
    await rig.settled()
    assert asked.marks == follow_up.marks == ["white_check_mark"]
    assert len(rig.slack.posts()) == 2
    assert "command=2 outcome=completed" in rig.service.log
    assert "where are you" not in rig.service.log


@pytest.mark.slow
@pytest.mark.both_ways
async def test_messages_queue_behind_a_running_turn_and_run_in_order(rig):
    await rig.start()
    gate = rig.model.hold("the long job")
    first = await rig.slack.mention("the long job")
    await gate.reached.wait()
    later = [await rig.slack.mention(f"job {number}") for number in range(3)]
    await rig.slack.acked(rig.slack.redeliver(later[0].envelope))
    await rig.slack.acked(rig.slack.event(later[1].raw | {"type": "app_mention", "channel": "C1"}))
    await rig.delivered()
    assert (first.marks, later[2].marks) == (["eyes"], ["hourglass_flowing_sand"])
    assert len(rig.model.turns("job")) == 1

    gate.open()
    await rig.settled()

    assert not gate.dropped.is_set()
    assert [said.texts for said in (first, *later)] == [
        ["finished the long job"],
        *([f"echo: job {n}"] for n in range(3)),
    ]
    assert [turn.prompt.splitlines()[1] for turn in rig.model.turns("job")] == [
        "the long job",
        "job 0",
        "job 1",
        "job 2",
    ]
    assert first.marks == later[2].marks == ["white_check_mark"]


@pytest.mark.slow
async def test_one_process_serves_all_sessions_and_one_session_takes_turns_across_channels(rig):
    await rig.attach()
    await rig.attach(channel="slack:C2")
    await rig.attach(channel="slack:D1", reference=rig.reference)
    await rig.serve()
    gate = rig.model.hold("slow")
    await rig.slack.mention("slow")
    await gate.reached.wait()
    same_session = await rig.slack.say("same session", channel="D1")

    assert await (await rig.slack.mention("other session", channel="C2")).reply() == "echo: other session"
    assert len(rig.service.agents()) == 1
    assert rig.model.turns("same session") == []
    gate.open()
    assert await same_session.reply() == "echo: same session"


async def test_the_reply_is_the_final_answer_or_else_the_last_words(rig):
    await rig.start()
    rig.model.on("final", [say("Looking.", "commentary"), say("The answer."), say("An aside.", "commentary")])
    rig.model.on("unphased", [say("First.", None), shell("true")], say("Last words.", None))
    rig.model.on("silent", [])
    rig.model.on("broken", Refuse(400, {"message": "the model is unwell"}))

    said = {words: await rig.slack.mention(words) for words in ("final", "unphased", "silent", "broken", "after")}
    await rig.settled()

    assert said["final"].texts == ["The answer."]
    assert said["unphased"].texts == ["Last words."]
    assert said["silent"].texts == ["The agent finished without an answer."]
    (failure,) = said["broken"].texts
    assert "the model is unwell" in failure
    assert "Try again" in failure
    assert said["after"].texts == ["echo: after"]
    assert said["broken"].marks == ["x"]


async def test_a_sub_agents_end_is_not_the_turns(rig):
    await rig.start()
    parent = Gate(say("the parent's answer"))
    rig.model.on("delegate", call("spawn_agent", "multi_agent_v1", message="child job"), parent, [])
    asked = await rig.slack.mention("delegate")
    await parent.reached.wait()
    rollouts = rig.codex.home / ".codex" / "sessions"
    await until(
        lambda: any('"last_agent_message":"echo: child job"' in f.read_text() for f in rollouts.rglob("*.jsonl"))
    )

    assert "Working" in await rig.slack.slash("status")
    parent.open()
    await rig.settled()
    assert asked.texts == ["the parent's answer"]


@pytest.mark.slow
async def test_a_message_waits_while_another_program_has_the_session(rig):
    await rig.start()
    async with rig.codex.holding(rig.reference) as terminal:
        asked = await rig.slack.mention("are you there?")
        assert "open in another program" in await asked.reply()
        assert "Paused" in await rig.slack.slash("status")
        await terminal.turn(rig.reference, "typed meanwhile")
        await until(lambda: rig.query("SELECT probes FROM session")[0][0] >= 2)
        assert rig.model.turns("are you there") == []

    await asked.reply("echo: are you there?", timeout=10)  # the promise is ten seconds
    assert len(asked.posts) == 2
    assert "typed meanwhile" in rig.model.requests[-1].said
    assert len(await rig.json("sessions")) == 1  # nothing was forked


async def test_background_work_keeps_the_session_open(rig):
    await rig.start(queue={"release_after": "100ms"})
    rig.model.on("serve", shell("until [ -e stop ]; do sleep 0.1; done", wait_ms=250), say("It is running."))
    await (await rig.slack.mention("serve")).reply()

    for _ in range(3):
        assert not await rig.codex.can_resume(rig.reference, "too early")
    assert "released" not in rig.service.log
    (rig.project / "stop").touch()
    await until(lambda: not rig.service.agents())
    assert await rig.codex.can_resume(rig.reference, "mine again")


async def test_secrets_and_the_reference_stay_out_of_the_agent_and_chat(rig):
    rig.env |= {"SLACK_CLIENT_ID": "1.2", "SLACK_CLIENT_SECRET": "meant-for-the-project", "RELAY_TOKEN": "relay-secret"}
    rig.env["HTTPS_PROXY"] = rig.model.url  # would answer 404 to Slack's calls
    await rig.start()
    rig.model.on("leak", shell("env"), say(f"Found {BOT_TOKEN} and {APP_TOKEN} in {rig.reference}."))

    answer = await (await rig.slack.mention("leak")).reply()
    assert answer.startswith("Found [secret] and [secret] in [session].\n")
    assert "SLACK_CLIENT_ID=1.2" in rig.model.requests[-1].tool_output
    (agent,) = rig.service.agents()
    seen = rig.model.requests[-1].tool_output + json.dumps(agent.environ())
    assert [secret for secret in (BOT_TOKEN, APP_TOKEN, "relay-secret") if secret in seen] == []


async def test_a_long_answer_arrives_whole_in_order_and_pings_nobody(rig):
    await rig.start()
    code = [f"line_{number} = {number} * 'padding padding padding'" for number in range(3000)]
    answer = "\n".join(["Hi <!channel>, <@UOWNER> and @here:", "```python", *code, "```", "The end."])
    assert len(answer) > 100_000
    rig.model.on("everything", say(answer))

    asked = await rig.slack.mention("everything")
    await rig.settled()

    *chunks, upload = asked.posts
    assert all(text_of(chunk).count("```") == 2 for chunk in chunks)
    shown = [line for chunk in chunks for line in text_of(chunk).splitlines() if not line.startswith("```")]
    expected = [line for line in answer.splitlines() if not line.startswith("```")]
    assert len(chunks) == 7
    assert [line.replace("\u200b", "") for line in shown] == expected[: len(shown)]
    assert upload["files"][0]["content"] == answer
