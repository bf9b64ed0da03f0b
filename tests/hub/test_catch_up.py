"""What becomes of messages that were written, edited or deleted while the relay was away, or before their turn."""

import pytest

from platforms.base import Unreachable
from tests.support.in_process.chat import DEV, OWNER, STRANGER
from tests.support.loopback import until


async def caught_up(rig, times=1):
    await until(lambda: rig.log.count("caught up") >= times)


async def test_missed_messages_run_once_and_in_order_ahead_of_live_ones(rig, chat, agent):
    await rig.attach()
    first, second = chat.write_mention("one"), chat.write_mention("two")
    chat.write("three", thread=first)
    reading = chat.hold("history")
    await rig.serve()
    await reading.reached.wait()

    await chat.mention("four")
    await chat.deliver(second)
    reading.released.set()
    await rig.settled()
    chat.reconnect()
    await caught_up(rig, 2)
    await rig.settled()

    assert agent.prompts == ["one", "two", "three", "four"]


async def test_a_missed_control_is_not_carried_out(rig, chat):
    await rig.attach()
    control = chat.write_mention("detach")
    await rig.serve()

    assert "was not carried out" in await control.reply()
    assert "Idle" in await chat.slash("status")


async def test_a_redelivered_control_from_before_the_gap_is_not_carried_out(rig, chat):
    await rig.start()
    await caught_up(rig)
    chat.hold("history", times=2)
    control = chat.write_mention("detach")
    chat.reconnect()

    await chat.deliver(control, redelivered=True)

    assert "was not carried out" in await control.reply()


async def test_a_failing_catch_up_holds_messages_for_thirty_seconds_at_most_and_misses_nothing(rig, chat):
    await rig.start()
    await caught_up(rig)
    await chat.slash("pause")
    stored = await chat.mention("stored")
    await rig.service.stop()
    await rig.relay("resume")
    missed = chat.write_mention("missed")
    rig.skip(600)  # This is longer than scans overlap, so a cursor that moved on would pass the message.
    fault = chat.fail("history", Unreachable("no answer"), times=float("inf"))
    await rig.serve()
    live = await chat.mention("live")

    await stored.reply()
    assert live.texts == []
    rig.skip(30)
    await live.reply()
    fault.times = 0
    await rig.restart()
    assert await missed.reply() == "echo: missed"


@pytest.mark.parametrize("away", [False, True], ids=["live", "while away"])
async def test_edits_and_deletions_change_only_waiting_messages(rig, chat, agent, away):
    await rig.start()
    gate = agent.hold("started")
    started = await chat.mention("started")
    turn = await gate.reached()
    edited, deleted, too_long = [await chat.mention(text) for text in ("typo", "regretted", "short")]
    deleted_reply = await chat.say("a regretted reply", thread=started)
    if away:
        await rig.service.kill()

    await chat.edit(started, "too late")
    await chat.edit(edited, "corrected")
    await chat.edit(too_long, "x" * 100_001)
    await chat.delete(deleted)
    await chat.delete(deleted_reply)
    if away:
        turn.finish_unseen("Finished.")
        await rig.serve()
    gate.open()
    await rig.settled()

    assert agent.prompts == ["started", "corrected"]
    assert "Cancelled: its message was deleted." in started.texts
    assert chat.private_texts(OWNER) == ["#3 was cancelled: its message was deleted."]
    assert "100,001 characters" in too_long.texts[0]


async def test_a_stale_message_is_held_until_a_person_runs_or_skips_it(rig, chat, agent):
    await rig.attach()
    written = [chat.write_mention(f"old {number}") for number in range(2)]
    rig.skip(7 * 3600)
    await rig.serve()

    run, skip = [await message.post_with("was held") for message in written]
    assert run.buttons == ["Run", "Skip"]
    await chat.ask("fresh")
    await chat.click(run, "Run")
    await chat.click(skip, "Skip")
    await rig.settled()

    assert agent.prompts == ["fresh", "old 0"]


async def test_replay_existing_shows_how_many_and_asks_first(rig, chat, agent):
    await rig.serve()
    first = await chat.mention("first")  # It is refused for now, since nothing is attached.
    chat.write("second", thread=first)
    chat.write_mention("detach")
    chat.write_mention("mine", STRANGER)
    chat.write("chatter")
    agent.new_session(rig.project)
    attach = ("attach", DEV, "--last", "--owner", OWNER, "--replay-existing")

    declined = await rig.run(*attach, typed="n\n")
    assert (declined.status, declined.out.splitlines()[0]) == (1, "2 earlier messages would run:")
    assert (await rig.json("status"))["bindings"] == rig.states() == []

    await rig.relay(*attach, typed="y\n")
    await rig.settled()
    assert agent.prompts == ["first", "second"]
    await rig.relay("detach", DEV)
    assert (await rig.relay(*attach, "--yes")).startswith("0 earlier messages would run.")


async def test_a_late_redelivery_runs_as_the_message_is_now(rig, chat, agent):
    await rig.start()
    await caught_up(rig)
    deleted, edited = chat.write_mention("regretted"), chat.write_mention("typo")
    with chat.dropping_events():
        await chat.delete(deleted)
        await chat.edit(edited, "corrected")

    await chat.deliver(deleted, redelivered=True)
    await chat.deliver(edited, text="typo", edited_at=0, redelivered=True)
    await rig.settled()

    assert agent.prompts == ["corrected"]


async def test_a_reply_that_overtakes_the_start_of_its_thread_still_runs(rig, chat, agent):
    await rig.attach()
    missed = chat.write_mention("deploy")
    reading = chat.hold("history")
    await rig.serve()

    await chat.say("but only to staging", thread=missed)
    reading.released.set()

    await missed.reply("echo: but only to staging")
    assert agent.prompts == ["deploy", "but only to staging"]


async def test_channels_are_read_a_few_at_a_time_and_the_longest_unread_first(rig, chat):
    channels = [f"chat:room{number}" for number in range(12)]
    for channel in channels:
        chat.channels[channel] = channel.removeprefix("chat:")
        await rig.attach(channel=channel)
    rig.write_rows("UPDATE channel SET scanned_at = -100 WHERE id = ?", [[channel] for channel in channels[4:]])
    reading = chat.hold("history", times=8)

    await rig.serve()
    await until(lambda: len(chat.calls_to("history")) >= 8)

    assert "Idle" in await chat.slash("status", channel=channels[0])
    assert {call.argument for call in chat.calls_to("history")} == set(channels[4:])
    reading.released.set()
    await caught_up(rig, 12)
