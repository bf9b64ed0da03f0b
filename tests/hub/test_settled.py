"""`rig.settled()` waits for each kind of background work, so that other tests can rely on it."""

import asyncio

import pytest

from runtimes.base import Step
from tests.support.in_process.agent import Gate, ScriptedRuntime
from tests.support.loopback import until


async def until_only(rig, kind):
    await until(lambda: rig.unfinished_work() == [kind], what=f"only {kind} being left")


@pytest.mark.parametrize(("method", "kind"), [("post", "posts"), ("mark", "reactions")])
async def test_a_call_to_the_platform_is_unfinished_until_it_returns(rig, chat, method, kind):
    await rig.start()
    call = chat.hold(method)
    await chat.mention("hello")
    await call.reached.wait()

    await until_only(rig, kind)
    call.released.set()
    await rig.settled()


async def test_a_progress_message_is_unfinished_until_its_last_edit_returns(rig, chat, agent):
    await rig.start(queue={"progress_after": "0s"})
    agent.on("count", Step("$ count"), gate := Gate())
    progress = await (await chat.mention("count")).post_with("Step 1")
    await rig.delivered()
    editing = chat.hold("edit")
    gate.open()
    await editing.reached.wait()

    await until_only(rig, "progress messages")
    editing.released.set()
    await rig.settled()

    assert progress.text.startswith("Worked for")


async def test_a_bridge_call_is_unfinished_until_the_bridge_answers(rig, chat, monkeypatch):
    await rig.start(allowed_roots=[str(rig.project)])
    may_answer, list_sessions = asyncio.Event(), ScriptedRuntime.list_sessions

    async def list_slowly(runtime):
        await may_answer.wait()
        return await list_sessions(runtime)

    monkeypatch.setattr(ScriptedRuntime, "list_sessions", list_slowly)
    await chat.slash("sessions")

    await until_only(rig, "bridge calls")
    may_answer.set()
    await rig.settled()

    assert len(chat.whispers) == 1


async def test_a_status_card_is_unfinished_until_its_last_edit_returns(rig, chat):
    await rig.start()
    await chat.slash("pin")
    await rig.settled()
    editing = chat.hold("edit")
    await chat.slash("pin off")
    await editing.reached.wait()

    await until_only(rig, "status cards")
    editing.released.set()
    await rig.settled()

    assert "has ended" in chat.posts[0].text
