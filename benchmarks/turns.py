"""Compares the time from a message to its reply with the time of a turn from a bare client."""

import asyncio
import contextlib
import json
import time
from asyncio.subprocess import DEVNULL, PIPE

from benchmarks.harness import compare, installed_relay, interleaved, round_trip, timed, watch_posts
from runtimes.claude.transport import ENVIRONMENT, OPTIONS
from tests.support.loopback import until
from tests.support.team import BridgedRig

WRITING = ("-s", "workspace-write", "hello")  # so that the workspace guard does its work
READING = ("-s", "read-only", "hello")


@contextlib.asynccontextmanager
async def with_an_open_codex(rig, platform="slack", options=WRITING):
    """Yield two functions that each time one turn: one through the relay, and one from a bare client."""
    chat, own = rig.use(getattr(rig, platform)), await rig.codex.exec(*options)
    if isinstance(rig, BridgedRig):
        await rig.run("--version")
        rig.hub.program = rig.laptop.program = rig.program
        rig.laptop.configure(bridge={"hub": [rig.hub.url]})  # not through the proxy that tests cut
    await rig.start(reference=await rig.codex.exec(*options))
    posts = watch_posts(chat)
    async with rig.codex.holding(own, sandbox=options[1]) as bare:
        yield lambda: round_trip(chat, posts), lambda: timed(bare.turn(own, "hello"))


@contextlib.asynccontextmanager
async def with_a_released_codex(rig):
    """Yield the same two functions as `with_an_open_codex`, except that each turn has to start Codex."""
    own = await rig.codex.exec(*WRITING)
    await rig.start(reference=await rig.codex.exec(*WRITING), queue=rig.config["queue"] | {"release_after": "100ms"})
    posts = watch_posts(rig.slack)

    async def relayed():
        seconds = await round_trip(rig.slack, posts)
        await until(lambda: not rig.service.agents())
        return seconds

    async def bare():
        began = time.perf_counter()
        async with rig.codex.holding(own, sandbox="workspace-write") as client:
            await client.turn(own, "hello")
            return time.perf_counter() - began

    yield relayed, bare


async def open_session():
    async with installed_relay() as rig, with_an_open_codex(rig) as ways:
        compare("Slack to Codex, session open", *await interleaved(40, *ways))


async def read_only():
    async with installed_relay() as rig, with_an_open_codex(rig, options=READING) as ways:
        compare("Slack to Codex, session open and read-only", *await interleaved(40, *ways))


async def bridge():
    async with installed_relay(BridgedRig) as rig, with_an_open_codex(rig) as ways:
        compare("Slack to Codex, through a bridge", *await interleaved(40, *ways))


async def discord():
    async with installed_relay() as rig, with_an_open_codex(rig, "discord") as ways:
        compare("Discord to Codex, session open", *await interleaved(40, *ways))


async def released():
    async with installed_relay() as rig, with_a_released_codex(rig) as ways:
        compare("Slack to Codex, session released", *await interleaved(20, *ways))


async def claude():
    async with installed_relay() as rig:
        desk = rig.install("claude")
        own = await desk.exec("hello")
        await rig.start("--runtime", "claude")
        streams = {"stdin": PIPE, "stdout": PIPE, "stderr": DEVNULL, "limit": 2**24}
        process = await asyncio.create_subprocess_exec(
            desk.program, *OPTIONS, f"--resume={own}", env=desk.env | ENVIRONMENT, cwd=rig.project, **streams
        )

        async def bare():
            process.stdin.write(
                json.dumps({"type": "user", "message": {"role": "user", "content": "hello"}}).encode() + b"\n"
            )
            while json.loads(await process.stdout.readline())["type"] != "result":
                pass

        posts = watch_posts(rig.slack)
        compare(
            "Slack to Claude Code, session open",
            *await interleaved(30, lambda: round_trip(rig.slack, posts), lambda: timed(bare())),
        )
        process.stdin.close()
        await process.wait()


async def follow_up(pause_seconds=15):
    async with installed_relay() as rig:
        rig.install("claude")
        await rig.start("--runtime", "claude")
        posts = watch_posts(rig.slack)

        async def after_a_pause():
            await asyncio.sleep(pause_seconds)
            return await round_trip(rig.slack, posts)

        times = await interleaved(8, after_a_pause, lambda: round_trip(rig.slack, posts), warm_up=1)
        compare(f"Slack to Claude Code after {pause_seconds} s, against at once", *times)
