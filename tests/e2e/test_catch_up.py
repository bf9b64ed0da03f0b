"""Catching up through Slack's history and redeliveries. The rules are tested in tests/hub."""

import signal
import time

import pytest

from tests.support.chat import Hold
from tests.support.loopback import until
from tests.support.slack import MENTION


async def test_missed_messages_run_once_in_order_ahead_of_live_ones_by_the_usual_rules(rig):
    slack = rig.slack
    slack.write(f"{MENTION} before the attach")
    await rig.start()
    old_thread = await slack.mention("zero")
    await rig.settled()
    await rig.service.kill()
    slack.page_size = 3
    missed = [
        slack.write(f"{MENTION} one"),
        slack.write("two", thread=old_thread),
        slack.write(f"{MENTION} three"),
    ]
    slack.write("four", thread=missed[0])
    slack.write(f"{MENTION} a stranger's", "USTRANGER")
    slack.write(f"{MENTION} a bot's", bot_id="B9")
    control = slack.write(f"{MENTION} detach")
    slack.fail("conversations.replies", 500)
    slack.fail("conversations.history", hold := Hold())

    await rig.serve()
    await hold.reached.wait()
    live = await slack.mention("five")
    await slack.acked(slack.deliver(missed[2]).envelope)
    hold.released.set()
    await live.reply()
    slack.drop_sockets()
    await until(lambda: rig.service.log.count("caught up") == 2)
    await rig.settled()

    assert rig.prompts() == ["zero", "one", "two", "three", "four", "five"]
    assert len(control.texts) == 1 and "was not carried out" in control.texts[0]
    assert "Idle" in await slack.slash("status")
    assert len(slack.private_texts("USTRANGER")) == 1


@pytest.mark.slow
async def test_a_redelivered_control_from_before_the_gap_is_not_replayed(rig):
    await rig.start()
    rig.slack.fail("conversations.history", Hold(), times=2)
    rig.slack.deaf.add(rig.slack.sockets[0][0])
    control = rig.slack.deliver(rig.slack.write(f"{MENTION} detach"))
    rig.slack.drop_sockets()
    await until(lambda: rig.service.log.count("] connected to Slack") == 2)

    rig.slack.redeliver(control.envelope)
    assert "was not carried out" in await control.reply()


@pytest.mark.slow
async def test_a_sleep_is_noticed_and_what_it_missed_is_run(rig):
    await rig.start()
    await until(lambda: "caught up" in rig.service.log)
    rig.service.process.send_signal(signal.SIGSTOP)
    missed, asleep_at = rig.slack.write(f"{MENTION} while asleep"), time.monotonic()
    await until(lambda: time.monotonic() - asleep_at > 11)  # the sleep itself is the input here
    rig.service.process.send_signal(signal.SIGCONT)

    assert await missed.reply(timeout=60) == "echo: while asleep"
    assert "the machine slept" in rig.service.log
    assert len(rig.slack.sockets) == 1


@pytest.mark.slow
async def test_the_relay_starts_without_a_network_and_exits_when_its_token_is_revoked(rig):
    await rig.attach()
    rig.slack.fail("auth.test", 503, times=3)
    rig.slack.fail("apps.connections.open", 429)
    await rig.serve()
    assert await (await rig.slack.mention("hello")).reply() == "echo: hello"

    rig.slack.fail("apps.connections.open", "token_revoked")
    rig.slack.drop_sockets()
    assert await rig.service.exited() == 1
    assert "Slack rejected SLACK_APP_TOKEN (token_revoked)" in rig.service.log


@pytest.mark.slow
@pytest.mark.parametrize("away", [False, True])
async def test_edits_and_deletions_change_only_waiting_messages(rig, away):
    slack = rig.slack
    await rig.start()
    gate = rig.model.hold("started")
    started = await slack.mention("started")
    await gate.reached.wait()
    edited, deleted, too_long = [await slack.mention(text) for text in ("typo", "regretted", "short")]
    deleted_reply = await slack.say("a regretted reply", thread=started)
    if away:
        await rig.service.kill()

    await slack.edit(started, f"{MENTION} too late", deliver=not away)
    await slack.edit(edited, f"{MENTION} corrected", deliver=not away)
    await slack.edit(too_long, "x" * 100_001, deliver=not away)
    for said in (deleted, deleted_reply):
        await slack.delete(said, deliver=not away)
    gate.open()
    if away:
        await rig.serve()
    await rig.settled()

    assert rig.prompts() == ["started", "corrected"]
    assert "Cancelled: its message was deleted." in started.texts
    assert slack.private_texts("UOWNER") == ["#3 was cancelled: its message was deleted."]
    assert "100,001 characters" in too_long.texts[0]


@pytest.mark.slow
async def test_a_late_redelivery_runs_as_the_message_is_now(rig):
    await rig.start()
    await until(lambda: "caught up" in rig.service.log)
    deleted, edited = rig.slack.write(f"{MENTION} regretted"), rig.slack.write(f"{MENTION} typo")
    rig.slack.deaf.add(rig.slack.sockets[0][0])
    first_tries = [rig.slack.deliver(said).envelope for said in (deleted, edited)]
    rig.slack.deaf.clear()
    await rig.slack.delete(deleted, deliver=False)
    await rig.slack.edit(edited, f"{MENTION} corrected", deliver=False)

    for retry in [rig.slack.redeliver(envelope) for envelope in first_tries]:
        await rig.slack.acked(retry)
    await rig.settled()

    assert rig.prompts() == ["corrected"]


@pytest.mark.slow
async def test_a_reply_that_overtakes_the_start_of_its_thread_still_runs(rig):
    await rig.attach()
    odd = {"type": "table", "rows": [[{"type": "emoji"}]]}
    rig.slack.write("one that cannot be read", blocks=[odd])
    missed = rig.slack.write(f"{MENTION} deploy")
    rig.slack.fail("conversations.history", hold := Hold())
    await rig.serve()
    await rig.slack.say("but only to staging", thread=missed)
    hold.released.set()

    await missed.reply("echo: but only to staging")
    assert rig.prompts() == ["deploy", "but only to staging"]
