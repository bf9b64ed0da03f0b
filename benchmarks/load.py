"""Measures the relay under many messages at once."""

import asyncio
import itertools
import statistics
import time
from functools import partial

from benchmarks.harness import (
    LAST_RELEASE,
    ObservedDict,
    add_instant_agents,
    installed_relay,
    interleaved,
    mebibytes,
    median_and_p95,
    processor_seconds,
    show,
    watch_posts,
)
from tests.support.loopback import until
from tests.support.rig import RELAY

CHANNELS = 100


_NAMES = {RELAY: "this code", LAST_RELEASE: "the last release"}


async def _beside_the_last_release(case, measure, rounds=3):
    """Measure this code and the last release in turn, each on a fresh relay, and show the ratio of the medians."""
    ours, theirs = await interleaved(rounds, partial(measure, RELAY), partial(measure, LAST_RELEASE), warm_up=0)
    show(case, f"ratio {statistics.median(ours) / statistics.median(theirs):.2f} to the last release; n={rounds}")


async def burst():
    await _beside_the_last_release("Burst, messages a second", rate_in_a_burst)


async def throughput():
    await _beside_the_last_release("Processor time of a whole command", cost_of_a_command)


async def rate_in_a_burst(program, messages=5_000, offered_a_second=2_000):
    """Time acknowledgements in a burst, while agents work the queue. Interrupt a Codex turn halfway through."""
    async with installed_relay(program=program) as rig:
        channels, slack, gate = add_instant_agents(rig, CHANNELS), rig.slack, rig.model.hold("endless")
        await rig.attach("--runtime", "codex")
        await (await rig.serve()).says("caught up", CHANNELS + 1)
        await slack.mention("endless")
        await gate.reached.wait()
        sent, acked = {}, {}
        slack.acks = ObservedDict({}, lambda key, _: acked.setdefault(key, time.perf_counter()))

        async def interrupt():
            await asyncio.sleep(messages / offered_a_second / 2)
            slack.send_slash("interrupt")
            asked = time.perf_counter()
            await gate.dropped.wait()
            return time.perf_counter() - asked

        interrupting, began = asyncio.create_task(interrupt()), time.perf_counter()
        for number, channel in zip(range(messages), itertools.cycle(channels)):
            due = began + number / offered_a_second
            if (early := due - time.perf_counter()) > 0:
                await asyncio.sleep(early)
            message = slack.deliver(slack.write(f"{slack.MENTION} hello", channel=channel))
            sent[message.envelope["envelope_id"]] = due
        await until(lambda: len(acked) >= messages and sent.keys() <= acked.keys(), 600)
        waits = [acked[key] - due for key, due in sent.items()]
        rate = messages / (max(map(acked.get, sent)) - began)
        assert rig.query("SELECT count(*) FROM command") == [(messages + 1,)]
        acks = f"ack {median_and_p95(waits)}, latest {max(waits):.2f} s"
        interrupted = f"an interrupt took {await interrupting * 1000:.0f} ms"
        show(f"Burst, {_NAMES[program]}", f"{rate:.0f} a second of {offered_a_second:,} offered; {acks}; {interrupted}")
        return rate


async def run_commands(slack, posts, channels, number):
    """Keep two messages under way in each channel until `number` are answered. Return their rate."""
    began, first = time.perf_counter(), (channels * 2)[:number]
    for channel in first:
        slack.deliver(slack.write(f"{slack.MENTION} hello", channel=channel))
    for answered in range(number):
        _, channel, post = await asyncio.wait_for(posts.get(), 60)
        assert slack.text_of(post) == "Done.", post
        if answered + len(first) < number:
            slack.deliver(slack.write(f"{slack.MENTION} hello", channel=channel))
    return number / (time.perf_counter() - began)


async def cost_of_a_command(program, commands=2_000):
    async with installed_relay(program=program) as rig:
        channels, posts = add_instant_agents(rig, CHANNELS), watch_posts(rig.slack)
        await (service := await rig.serve()).says("caught up", CHANNELS)
        await run_commands(rig.slack, posts, channels, 2 * CHANNELS)
        before = processor_seconds(service)
        rate = await run_commands(rig.slack, posts, channels, commands)
        each = (processor_seconds(service) - before) / commands * 1000
        figures = f"{rate:.0f} a second; {each:.1f} ms of processor time each; n={commands}"
        show(f"Whole commands, {_NAMES[program]}", figures)
        return each


async def memory():
    async with installed_relay() as rig:
        channels, posts, sizes = add_instant_agents(rig, CHANNELS), watch_posts(rig.slack), []
        await (service := await rig.serve()).says("caught up", CHANNELS)
        for _ in range(10):
            await run_commands(rig.slack, posts, channels, 10_000)
            sizes.append(mebibytes(service))
            for record in (rig.slack.calls, rig.slack.envelopes, rig.slack.acks):
                record.clear()
        show(
            "Memory",
            f"ratio {sizes[-1] / sizes[0]:.2f} ({sizes[-1]:.0f} MiB after 100,000; {sizes[0]:.0f} after 10,000)",
        )
