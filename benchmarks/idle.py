"""Measures how long the relay takes to start, and what it costs while idle."""

import asyncio
import time

from benchmarks.harness import (
    add_instant_agents,
    installed_relay,
    interleaved,
    mebibytes,
    median_and_p95,
    processor_seconds,
    round_trip,
    show,
    timed,
    watch_posts,
)
from tests.support.loopback import until


async def idle(seconds=60):
    async with installed_relay() as rig:
        await rig.attach()
        add_instant_agents(rig, 99)
        await (service := await rig.serve()).says("caught up", 100)
        await round_trip(rig.slack, watch_posts(rig.slack))
        await until(lambda: not service.agents())
        before = processor_seconds(service)
        await asyncio.sleep(seconds)
        share = (processor_seconds(service) - before) / seconds
        show(
            "Idle, 100 bindings",
            f"{mebibytes(service):.1f} MiB; {share:.2%} of a core; {len(service.agents(True))} agent processes",
        )


async def time_to_connect(rig):
    """Start and stop the relay. Return the seconds until its Slack socket was open."""
    began, before = time.perf_counter(), rig.slack.hellos
    service = await rig.launch()
    while rig.slack.hellos == before:
        assert service.is_alive, service.log
        await asyncio.sleep(0.002)
    seconds = time.perf_counter() - began
    await service.stop()
    return seconds


async def start_up():
    async with installed_relay() as rig:
        await rig.attach()
        helping, serving = await interleaved(
            10, lambda: timed(rig.relay("--help")), lambda: time_to_connect(rig), warm_up=1
        )
        show("relay --help", median_and_p95(helping))
        show("relay serve, to an open socket", median_and_p95(serving))
