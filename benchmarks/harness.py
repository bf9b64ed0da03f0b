"""Runs the installed relay against the tests' loopback servers, takes samples and prints figures."""

import asyncio
import contextlib
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from platforms.base import ChannelInfo
from relay.hub.bindings import lifecycle
from relay.store.database import Store
from runtimes.base import SessionInfo
from tests.support.checkout import CHECKOUT
from tests.support.rig import RELAY, Rig, open_rig

PAUSE_SECONDS = 0.5  # This pause keeps one sample's reactions out of the next sample.
LAST_RELEASE = CHECKOUT / ".last-release" / "bin" / "relay"


@contextlib.asynccontextmanager
async def installed_relay(kind=Rig, program=RELAY):
    """Yield a rig that runs an installed `relay` program, with default timings and no rate limits."""
    with tempfile.TemporaryDirectory(prefix="relay-bench-") as folder:
        async with open_rig(Path(folder).resolve(), kind) as rig:
            rig.program, rig.slack.rates, rig.discord.rates = program, None, None
            rig.configure(queue={"progress_after": "3s", "ping_after": "1m"})
            yield rig
            assert not [each.log[-3000:] for each in rig.services if "Traceback" in each.log]


def add_instant_agents(rig, number, database=None, bridge_of=lambda at: "local"):
    """Attach agents that answer at once, each in its own channel and directory. Return the channels."""
    (about := rig.root / "plugins" / "instant-1.dist-info").mkdir(parents=True)
    (about / "METADATA").write_text("Name: instant\nVersion: 1\n")
    (about / "entry_points.txt").write_text("[agent_relay.runtimes]\ninstant = instant:adapter\n")
    (about.parent / "instant.py").symlink_to(CHECKOUT / "benchmarks" / "instant.py")
    rig.env["PYTHONPATH"] = str(about.parent)
    rig.state.mkdir(mode=0o700, parents=True, exist_ok=True)
    channels = [rig.slack.add_channel() for _ in range(number)]
    directories = [rig.project / channel for channel in channels]
    for directory in directories:
        directory.mkdir()
    if rig.program == LAST_RELEASE:
        script = CHECKOUT / "benchmarks" / "attach_in_last_release.py"
        command = [LAST_RELEASE.with_name("python"), "-P", script, rig.state / "relay.db", *directories]
        subprocess.run(command, env=rig.env, check=True)
        return channels
    with contextlib.closing(Store(database or rig.state / "relay.db")) as store:
        for at, (channel, directory) in enumerate(zip(channels, directories, strict=True)):
            where, info = ChannelInfo(f"slack:{channel}", ""), SessionInfo(str(directory), str(directory), "anything")
            store.run_now(
                lifecycle.attach,
                "",
                where,
                runtime="instant",
                info=info,
                name="instant",
                owner="slack:UOWNER",
                bridge=bridge_of(at),
            )
    return channels


class ObservedDict(dict):
    """Replaces a loopback server's table, and calls `on_set` for each new entry."""

    def __init__(self, entries, on_set):
        super().__init__(entries)
        self._on_set = on_set

    def __setitem__(self, key, value):
        super().__setitem__(key, value)
        self._on_set(key, value)


def watch_posts(chat):
    """Return a queue that gets the time, the Slack channel and the content of each of the bot's posts."""
    posts = asyncio.Queue()

    def note(key, message):
        if message.get("bot_id") or message.get("author", {}).get("bot"):
            posts.put_nowait((time.perf_counter(), key[0], message))

    chat.messages = ObservedDict(chat.messages, note)
    return posts


async def round_trip(chat, posts, text="hello", **where):
    """Send a message, and return the seconds until its answer is posted."""
    message = chat.write(f"{chat.MENTION} {text}", **where)
    began = time.perf_counter()
    chat.deliver(message)
    at, _, post = await asyncio.wait_for(posts.get(), 60)
    assert chat.text_of(post).startswith(("echo: ", "Done.")), chat.text_of(post)
    return at - began


async def timed(work):
    began = time.perf_counter()
    await work
    return time.perf_counter() - began


async def interleaved(samples, *cases, warm_up=3):
    """Return each case's samples. The order is reversed in each round, so that no case always goes first."""
    times = [[] for _ in cases]
    order = list(range(len(cases)))
    for _ in range(warm_up + samples):
        order.reverse()
        for index in order:
            times[index].append(await cases[index]())
            await asyncio.sleep(PAUSE_SECONDS)
    return [each[warm_up:] for each in times]


def median_and_p95(times):
    high = statistics.quantiles(times, n=20, method="inclusive")[-1]
    return f"median {statistics.median(times) * 1000:.1f} ms, p95 {high * 1000:.1f} ms"


def show(case, figures):
    print(f"{case}: {figures}", flush=True)


def compare(case, times, baseline):
    ratio = statistics.median(times) / statistics.median(baseline)
    show(case, f"ratio {ratio:.2f} ({median_and_p95(times)}; baseline {median_and_p95(baseline)}; n={len(times)})")


def mebibytes(service, field="VmRSS"):
    status = Path(f"/proc/{service.process.pid}/status").read_text()
    return int(status.partition(f"{field}:")[2].split()[0]) / 1024


def processor_seconds(service):
    """Return the service's processor time by Linux's clock for it, since /proc counts only in hundredths."""
    clock_id = ~service.process.pid << 3 | 2  # This is the id that clock_getcpuclockid(3) would return.
    return time.clock_gettime(clock_id)
