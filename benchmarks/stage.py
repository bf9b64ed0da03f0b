"""The installed product as a process, against the tests' loopback servers, and how figures are printed."""

import asyncio
import contextlib
import statistics
import tempfile
import time
from pathlib import Path

from platforms.base import ChannelInfo
from relay.hub.bindings import lifecycle
from relay.store.database import Store
from runtimes.base import SessionInfo
from tests.support.checkout import CHECKOUT
from tests.support.rig import RELAY, Rig, open_rig

REST_SECONDS = 0.5  # between samples, so that one's reactions do not fall into the next


@contextlib.asynccontextmanager
async def stage(kind=Rig):
    with tempfile.TemporaryDirectory(prefix="relay-bench-") as folder:
        async with open_rig(Path(folder).resolve(), kind) as rig:
            rig.program, rig.slack.rates, rig.discord.rates = RELAY, None, None
            rig.configure(queue={"progress_after": "3s", "ping_after": "1m"})
            yield rig
            assert not [each.log[-3000:] for each in rig.services if "Traceback" in each.log]


def add_instant_agents(rig, number, database=None, bridge_of=lambda at: "local"):
    """Each in a channel and a directory of its own. Gives the channels."""
    (about := rig.root / "plugins" / "instant-1.dist-info").mkdir(parents=True)
    (about / "METADATA").write_text("Name: instant\nVersion: 1\n")
    (about / "entry_points.txt").write_text("[agent_relay.runtimes]\ninstant = instant:adapter\n")
    (about.parent / "instant.py").symlink_to(CHECKOUT / "benchmarks" / "instant.py")
    rig.env["PYTHONPATH"] = str(about.parent)
    rig.state.mkdir(mode=0o700, parents=True, exist_ok=True)
    channels = [rig.slack.add_channel() for _ in range(number)]
    with contextlib.closing(Store(database or rig.state / "relay.db")) as store:
        for at, channel in enumerate(channels):
            (directory := rig.project / channel).mkdir()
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


class Noting(dict):
    """A loopback server's table, which also tells of each entry as it is made."""

    def __init__(self, entries, tell):
        super().__init__(entries)
        self._tell = tell

    def __setitem__(self, key, value):
        super().__setitem__(key, value)
        self._tell(key, value)


def posts_of(chat):
    """A queue that gets each of the bot's posts, behind its time and its Slack channel."""
    posts = asyncio.Queue()

    def note(key, message):
        if message.get("bot_id") or message.get("author", {}).get("bot"):
            posts.put_nowait((time.perf_counter(), key[0], message))

    chat.messages = Noting(chat.messages, note)
    return posts


async def round_trip(chat, posts, text="hello", **where):
    said, began = chat.write(f"{chat.MENTION} {text}", **where), time.perf_counter()
    chat.deliver(said)
    at, _, post = await asyncio.wait_for(posts.get(), 60)
    assert chat.text_of(post).startswith(("echo: ", "Done.")), chat.text_of(post)
    return at - began


async def timed(work):
    began = time.perf_counter()
    await work
    return time.perf_counter() - began


async def interleaved(samples, *cases, warm_up=3):
    """Each case's times. Their order turns round, so that neither always goes first."""
    times = [[] for _ in cases]
    for number in range(warm_up + samples):
        for at in range(len(cases))[:: 1 if number % 2 else -1]:
            times[at].append(await cases[at]())
            await asyncio.sleep(REST_SECONDS)
    return [each[warm_up:] for each in times]


def spread(times):
    high = statistics.quantiles(times, n=20, method="inclusive")[-1]
    return f"median {statistics.median(times) * 1000:.1f} ms, p95 {high * 1000:.1f} ms"


def show(case, figures):
    print(f"{case}: {figures}", flush=True)


def compare(case, times, baseline):
    ratio = statistics.median(times) / statistics.median(baseline)
    show(case, f"ratio {ratio:.2f} ({spread(times)}; baseline {spread(baseline)}; n={len(times)})")


def mebibytes(service, field="VmRSS"):
    status = Path(f"/proc/{service.process.pid}/status").read_text()
    return int(status.partition(f"{field}:")[2].split()[0]) / 1024


def processor_seconds(service):
    """By Linux's clock for the process, since /proc counts only in hundredths."""
    return time.clock_gettime(~service.process.pid << 3 | 2)
