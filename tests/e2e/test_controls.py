"""What the controls do to the real Codex. Their rules are tested in tests/hub."""

import pytest

from runtimes.testing.steps import Gate, call, say, shell
from tests.support.loopback import until


@pytest.mark.both_ways
async def test_interrupt_ends_the_turn_and_its_commands_but_not_the_queue_or_earlier_work(rig):
    await rig.start(reference=await rig.codex.exec("-s", "danger-full-access", "hello"))
    rig.model.on("a server", shell("sleep 4001", wait_ms=250), say("started"))
    await (await rig.slack.mention("a server")).reply()
    sub_agent = rig.model.hold("child job")
    rig.model.on("long", call("spawn_agent", "multi_agent_v1", message="child job"), shell("sleep 4002; echo done"))
    running = await rig.slack.mention("long")
    await until(lambda: rig.running("sleep", "4002"))
    await sub_agent.reached.wait()
    queued = [await rig.slack.mention(f"next {number}") for number in range(2)]

    assert await rig.slack.slash("interrupt") == ""

    assert await running.reply() == (
        "Interrupted by @Olive Owner. 2 queued messages will go on. To run it again, write `@relay /retry 2`."
    )
    await until(lambda: not rig.running("sleep", "4002"))
    await sub_agent.dropped.wait()
    assert [await said.reply() for said in queued] == ["echo: next 0", "echo: next 1"]
    assert rig.running("sleep", "4001")
    await rig.settled()
    assert await rig.slack.slash("interrupt") == "Nothing is running."


@pytest.mark.slow
async def test_interrupt_works_in_the_first_moments_of_a_turn(rig):
    await rig.start()
    rig.model.override = lambda request: Gate()

    for reached in ("queued", "claimed", "running") * 3:
        asked = await rig.slack.mention("never ends")
        while reached != "queued" and rig.states()[-1] not in (reached, "running"):
            await rig.slack.slash("status")
        await rig.slack.slash("interrupt")
        notice = await asked.reply()
        assert notice.startswith("Interrupted by")
        assert "ignored" not in notice


@pytest.mark.both_ways
async def test_new_keeps_directory_model_and_permissions_across_a_restart(rig):
    (rig.project / "AGENTS.md").write_text("Always mind the pelican.")
    settings = ("-m", "gpt-5.4", "-s", "workspace-write", "-c", 'model_reasoning_effort="high"')
    await rig.start(reference=await rig.codex.exec(*settings, "the old history"))
    rig.codex.configure(sandbox_mode="danger-full-access")
    codex_config = rig.codex.config_file.read_text()
    (before,) = (await rig.json("status"))["bindings"]
    gate = rig.model.hold("earlier")
    await rig.slack.mention("earlier")
    await gate.reached.wait()
    await rig.slack.mention("still for the old one")

    assert await rig.slack.slash("new") == ""
    await until(lambda: any("It keeps 2 earlier messages" in rig.slack.text_of(post) for post in rig.slack.posts()))
    await rig.slack.slash("new")
    gate.open()
    await rig.settled()
    assert "the old history" in rig.model.requests[-1].said
    await rig.service.kill()
    await rig.serve()
    rig.model.on("fresh", shell("touch made-here"), say("done"))
    asked = await rig.slack.mention("fresh start")

    assert await asked.reply() == "done"
    request = rig.model.requests[-1]
    assert "mind the pelican" in str(request.body) and "the old history" not in str(request.body)
    assert (request.body["model"], request.body["reasoning"]["effort"]) == ("gpt-5.4", "high")
    assert (rig.project / "made-here").exists()
    (after,) = (await rig.json("status"))["bindings"]
    assert after["session"] not in (None, before["session"])
    assert (after["directory"], after["permissions"]) == (before["directory"], before["permissions"])
    assert rig.codex.config_file.read_text() == codex_config
    assert await rig.codex.can_resume(rig.reference, "back to the old one")
    assert "fresh start" in [session["first_prompt"] for session in await rig.json("sessions")]


@pytest.mark.slow
@pytest.mark.both_ways
async def test_detach_answers_the_running_turn_cancels_the_queue_and_releases_the_session(rig):
    await rig.start(queue={"release_after": "1h"})
    gate = rig.model.hold("slow")
    running = await rig.slack.mention("slow")
    await gate.reached.wait()
    queued = [await rig.slack.mention(f"next {number}") for number in range(2)]

    assert "Cancelled 2 waiting messages" in await (await rig.slack.mention("detach")).reply()
    assert "Detached" in await rig.slack.slash("status")
    await rig.slack.mention("too late")
    gate.open()
    await rig.settled()

    assert running.texts == ["finished slow"]
    assert [said.texts for said in queued] == [["Cancelled: the agent was detached."]] * 2
    assert "No agent is attached" in rig.slack.private_texts("UOWNER")[0]
    assert len(rig.model.turns("[relay ")) == 1
    await until(lambda: not rig.service.agents())

    await rig.attach(reference=rig.reference)
    assert await (await rig.slack.mention("back again")).reply() == "echo: back again"
