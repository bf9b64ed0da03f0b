"""What happens when Codex or its provider stops working, and how the session recovers."""

import json
import re
import time

import pytest

from runtimes.testing.steps import FailInStream, Gate, Refuse, say, shell
from tests.support.loopback import until
from tests.support.slack import buttons_of, text_of

pytestmark = pytest.mark.slow


async def test_a_usage_limit_pauses_tells_once_keeps_the_queue_and_clears_by_itself(rig):
    await rig.start()
    await rig.slack.slash("pause")
    hit, *kept = [await rig.slack.mention(f"job {number}") for number in range(3)]
    rig.model.override = Refuse(429, {"type": "usage_limit_reached", "resets_at": int(time.time()) + 600})
    await rig.slack.slash("resume")

    assert re.search(r"usage limit\. Try again at .*\d:\d\d.* is paused", await hit.reply())
    kept.append(await rig.slack.mention("job 3"))
    await until(lambda: rig.slack.private_texts("UOWNER"))
    assert re.search(r"Paused\n- Why: .*usage limit", await rig.slack.slash("status"))
    assert sum("usage limit" in text_of(post) for post in rig.slack.posts()) == 1
    rig.model.override = None

    assert [await said.reply() for said in kept] == ["echo: job 1", "echo: job 2", "echo: job 3"]
    assert rig.prompts() == ["job 0", "job 1", "job 2", "job 3"]
    assert list(buttons_of(hit.posts[0])) == ["Retry"]


async def test_a_fresh_login_is_noticed_though_the_running_agent_has_the_old_one(rig):
    def log_in(key):
        rig.codex.config_file.with_name("auth.json").write_text(json.dumps({"OPENAI_API_KEY": key}))

    provider = rig.codex.config["model_providers"]["scripted"]
    provider["requires_openai_auth"] = bool(provider.pop("env_key"))
    rig.codex.configure()
    log_in("dummy-old")
    await rig.start(queue={"release_after": "1h"})
    rig.model.override = lambda request: Refuse(401) if request.key == "dummy-old" else None

    failed, waiting = await rig.slack.mention("first"), await rig.slack.mention("second")
    assert "Run `codex login`" in await failed.reply()
    log_in("dummy-new")

    assert await waiting.reply() == "echo: second"
    assert rig.model.requests[-1].key == "dummy-new"


async def test_a_missing_directory_pauses_until_it_is_back(rig):
    await rig.start()
    await (await rig.slack.mention("opens the session")).reply()
    moved = rig.project.rename(rig.root / "moved")

    first, second = await rig.slack.mention("one"), await rig.slack.mention("two")
    assert "`project`, no longer exists" in await first.reply()
    moved.rename(rig.project)

    await second.reply()
    assert (first.texts[1:], second.texts) == (["echo: one"], ["echo: two"])


async def test_a_context_that_overflowed_for_good_offers_new(rig):
    await rig.start()
    rig.model.override = FailInStream("context_length_exceeded")

    assert "compacts" in await (await rig.slack.mention("one")).reply()
    notice = await (await rig.slack.mention("two")).post_with("too long for the model, and compacting")
    rig.model.override = None
    await rig.slack.click(notice, "New session")
    assert "already been replaced" in await rig.slack.click(notice, "New session")

    assert await (await rig.slack.mention("three")).reply() == "echo: three"
    assert len(rig.model.requests[-1].said) == 1


async def test_a_quiet_turn_gets_a_stop_button_and_a_lost_end_is_found_in_the_history(rig):
    set_rules = rig.tamper()
    await rig.start(queue={"quiet_after": "1s"})
    left_alone, stopped = rig.model.hold("left alone"), rig.model.hold("stopped")
    asked = await rig.slack.mention("left alone")
    notice = await asked.post_with("No sign of life")
    stop = buttons_of(notice)["Stop"]
    checks = (rig.root / "tamper.log").read_text().count("thread/turns/list")
    await until(lambda: (rig.root / "tamper.log").read_text().count("thread/turns/list") > checks + 1)
    set_rules(drop_out="turn/completed")
    left_alone.open()
    await asked.reply("finished left alone")
    assert len(asked.posts) == 2

    set_rules()
    asked = await rig.slack.mention("stopped")
    await stopped.reached.wait()
    assert "not running" in await rig.slack.click(notice, stop)
    await rig.slack.click(await asked.post_with("No sign of life"), "Stop")
    await asked.reply("Interrupted by")


async def test_an_ignored_interrupt_ends_the_process_once_other_turns_have_finished(rig):
    rig.tamper()(drop_in="turn/interrupt")
    await rig.attach(channel="slack:C2")
    await rig.start(queue={"interrupt_grace": "2s"})
    stubborn_gate, bystander_gate = rig.model.hold("stubborn"), rig.model.hold("bystander")
    stubborn, bystander = await rig.slack.mention("stubborn"), await rig.slack.mention("bystander", channel="C2")
    await stubborn_gate.reached.wait()
    await bystander_gate.reached.wait()

    await rig.slack.slash("interrupt")
    await until(lambda: "thread/loaded/list" in (rig.root / "tamper.log").read_text())
    bystander_gate.open()

    assert "ignored the interrupt, so its process was ended. Nothing" in await stubborn.reply()
    await stubborn_gate.dropped.wait()
    assert await bystander.reply() == "finished bystander"
    for channel in ("C1", "C2"):
        assert await (await rig.slack.mention("next", channel=channel)).reply() == "echo: next"


async def test_an_interrupt_ends_a_frozen_agent(rig):
    await rig.start(queue={"interrupt_grace": "500ms"})
    gate = rig.model.hold("frozen")
    asked = await rig.slack.mention("frozen")
    await gate.reached.wait()
    rig.service.agents()[0].suspend()

    await rig.slack.slash("interrupt")

    assert "its process was ended" in await asked.reply()
    assert await (await rig.slack.mention("next")).reply() == "echo: next"


@pytest.mark.parametrize(
    "line",
    [
        '{"method":"item/completed","params":{"threadId":"THREAD","item":{"type":',
        '{"method":"item/completed","params":{"threadId":"THREAD","item":7}}',
        '{"method":"item/completed","params":{"item":{"text":"HUGE"},"threadId":"THREAD"}}',
    ],
    ids=["cut short", "wrong shape", "huge"],
)
async def test_an_unreadable_line_fails_its_own_turn_only(rig, line):
    rig.tamper()(replace_out=["spoil this", line])
    await rig.attach(channel="slack:C2")
    await rig.start()
    gate = rig.model.hold("bystander")
    bystander = await rig.slack.mention("bystander", channel="C2")
    await gate.reached.wait()
    rig.model.on("victim", Gate())

    assert "malformed or too large" in await (await rig.slack.mention("victim: spoil this")).reply()

    gate.open()
    assert await bystander.reply() == "finished bystander"
    assert await (await rig.slack.mention("next")).reply() == "echo: next"


async def test_garbage_in_place_of_the_turns_end_and_odd_characters_break_nothing(rig):
    set_rules = rig.tamper()
    await rig.start()
    set_rules(replace_out=["turn/completed", "\x00 not JSON"])
    assert await (await rig.slack.mention("one")).reply() == "echo: one"

    set_rules(rewrite_out=["SURROGATE", "\\ud83d"])
    rig.model.on("two", say("a \x00 and a SURROGATE"))
    assert await (await rig.slack.mention("two")).reply() == "a \ufffd and a \ufffd"


async def test_one_sessions_recovery_spares_anothers_background_work(rig):
    await rig.attach(channel="slack:C2")
    await rig.start()
    rig.model.on("a server", shell("sleep 4004", wait_ms=250), say("started"))
    await (await rig.slack.mention("a server")).reply()
    rig.model.on("limited", Refuse(429))
    await (await rig.slack.mention("limited", channel="C2")).reply("is paused")
    await (await rig.slack.mention("recovered", channel="C2")).reply("echo")

    await (await rig.slack.mention("next")).reply("echo")
    assert rig.running("sleep", "4004")
