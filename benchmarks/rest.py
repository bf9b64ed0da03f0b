"""Starting, and doing nothing."""

import asyncio
import time

from benchmarks.stage import (
    add_instant_agents,
    interleaved,
    mebibytes,
    posts_of,
    processor_seconds,
    round_trip,
    show,
    spread,
    stage,
    timed,
)
from tests.support.loopback import until


async def idle(seconds=60):
    async with stage() as rig:
        await rig.attach()
        add_instant_agents(rig, 99)
        await (service := await rig.serve()).says("caught up", 100)
        await round_trip(rig.slack, posts_of(rig.slack))
        await until(lambda: not service.children())
        before = processor_seconds(service)
        await asyncio.sleep(seconds)
        share = (processor_seconds(service) - before) / seconds
        show(
            "Idle, 100 bindings",
            f"{mebibytes(service):.1f} MiB; {share:.2%} of a core; {len(service.children(True))} agent processes",
        )


async def to_an_open_socket(rig):
    began, before = time.perf_counter(), rig.slack.hellos
    service = await rig.launch()
    while rig.slack.hellos == before:
        assert service.is_alive, service.log
        await asyncio.sleep(0.002)
    seconds = time.perf_counter() - began
    await service.stop()
    return seconds


async def start_up():
    async with stage() as rig:
        await rig.attach()
        helping, serving = await interleaved(
            10, lambda: timed(rig.relay("--help")), lambda: to_an_open_socket(rig), warm_up=1
        )
        show("relay --help", spread(helping))
        show("relay serve, to an open socket", spread(serving))
