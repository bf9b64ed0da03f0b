"""Measures how long `/agent status` waits in one channel, while the relay does something large for another."""

import asyncio
import statistics
import time

from benchmarks.harness import ObservedDict, add_instant_agents, installed_relay, show
from tests.support.git import commit_in

_ROUNDS = 3
_BETWEEN_ASKS_SECONDS = 0.02
_LOG_LINE = "2026-03-14 09:26:53 INFO worker=7 key=order-1842 GET https://shop.example/cart?item=12 took 41 ms\n"


async def _wait_for_a_status(slack, channel):
    answers = asyncio.Queue()
    slack.acks = ObservedDict({}, lambda key, answer: answers.put_nowait((key, answer, time.perf_counter())))
    began, envelope = time.perf_counter(), slack.send_slash("status", channel=channel)
    while True:
        key, answer, at = await asyncio.wait_for(answers.get(), 60)
        if key == envelope["envelope_id"]:
            assert "instant" in answer["payload"]["text"], answer
            return at - began


async def _waits_during(slack, channel, work):
    """Ask for the status again and again until `work` has ended, and return each wait."""
    task, waits = asyncio.create_task(work), []
    while not task.done():
        waits.append(await _wait_for_a_status(slack, channel))
        await asyncio.sleep(_BETWEEN_ASKS_SECONDS)
    task.result()
    return waits


async def _measure(case, text, prepare=lambda directory: None, *, ends_in_a_file=True):
    async with installed_relay() as rig:
        (busy, other), slack, ratios = add_instant_agents(rig, 2), rig.slack, []
        prepare(rig.project / busy)
        await (await rig.serve()).says("caught up", 2)

        async def send():
            await slack.deliver(slack.write(f"{slack.MENTION} {text}", channel=busy)).reply(timeout=300)
            await rig.settled()

        for _ in range(_ROUNDS):
            usual = statistics.median(await _waits_during(slack, other, asyncio.sleep(2)))
            longest = max(await _waits_during(slack, other, send()))
            ratios.append(f"{longest / usual:.0f} ({longest * 1000:.0f} ms; usually {usual * 1000:.1f})")
        assert len(slack.calls_to("files.completeUploadExternal")) == (_ROUNDS if ends_in_a_file else 0)
        show(f"The longest wait for a status, during {case}", f"ratios {', '.join(ratios)}")


def _write_a_log(directory):
    (directory / "big.log").write_text(_LOG_LINE * (14 * 2**20 // len(_LOG_LINE)))


def _write_untracked_files(directory):
    commit_in(directory)
    for number in range(40_000):
        (folder := directory / f"folder{number // 100}").mkdir(exist_ok=True)
        (folder / f"file{number}.txt").write_text(f"This is file {number}.\n")


async def stalls():
    await _measure("a 5 MB answer", "answer 5000000")
    await _measure("a 14 MiB get", "/get big.log", _write_a_log)
    await _measure("a turn beside 40,000 untracked files", "hello", _write_untracked_files, ends_in_a_file=False)
