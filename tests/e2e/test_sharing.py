"""Codex's terminal left open: chat and the desk share one session in its daemon."""

import asyncio
import json
import shutil
import tempfile
import time

import pytest
from aiohttp import ClientSession, UnixConnector, web

from runtimes.base import MayBeRunning
from runtimes.codex.runtime import CodexRuntime
from runtimes.testing import run
from runtimes.testing.steps import Gate, say, shell
from tests.contract.runtime_bench import become
from tests.support.loopback import until
from tests.support.rig import RELAY
from tests.support.terminal import open_terminal

pytestmark = pytest.mark.slow


async def start(rig, **config):
    await rig.start(reference=await rig.codex.session_that_asks(), **config)
    return await rig.codex.start_daemon()


def turns(rig):
    """What each turn was given, from the session's own file."""
    (file,), found = rig.codex.folder.glob(f"sessions/**/*{rig.reference}*"), {}
    for event in (json.loads(line)["payload"] for line in file.read_text().splitlines()):
        if event.get("type") == "item_completed" and event["item"]["type"] == "UserMessage":
            found.setdefault(event["turn_id"], []).append(event["item"]["content"][0]["text"].rpartition("\n")[2])
    return list(found.values())[1:]


async def test_a_chat_turn_shows_in_the_open_terminal_and_spares_its_draft(rig):
    await rig.start(runtimes={"codex": {"command": [str(rig.codex.program)]}})  # `!` has a login shell's PATH
    rig.codex.allow_the_daemon()
    async with rig.codex.terminal(rig.reference) as terminal:
        await terminal.type("my unsent draft")
        gate = rig.model.hold("from the phone")
        asked = await rig.slack.mention("from the phone")
        await gate.reached.wait()
        gate.open()
        answered = time.monotonic()
        assert await asked.reply() == "finished from the phone"
        print(f"The reply came {rig.slack.calls_to(rig.slack.POST)[-1].at - answered:.2f} s after the model's answer.")
        await terminal.shows("finished from the phone")

        terminal.press("\r")
        await terminal.shows("echo: my unsent draft")
        assert rig.model.requests[-1].said[-2].endswith("\nfrom the phone")

        await rig.codex.exec("a newer session")
        await terminal.enter(f"!{RELAY} attach --here --recap 2>&1 | head -1")
        await terminal.shows("Attached codex to slack:C1")
    await until(lambda: "echo: my unsent draft" in rig.slack.text_of(rig.slack.posts()[-1]))
    shutil.rmtree(rig.codex.folder / "packages")


@pytest.mark.timeout(400)
@pytest.mark.exhaustive
async def test_twenty_races_merge_lose_and_double_no_turn(rig):
    await start(rig)
    async with rig.codex.terminal(rig.reference) as terminal:
        for number in range(20):
            await terminal.type(f"desk {number}.")
            terminal.press("\r")
            asked = await rig.slack.mention(f"chat {number}.")
            await asked.reply(f"echo: chat {number}.")
            await terminal.shows(f"echo: desk {number}.")
            await terminal.shows(f"echo: chat {number}.")

    assert sorted(turns(rig)) == sorted([f"{who} {number}."] for who in ("desk", "chat") for number in range(20))


async def test_a_prompt_that_loses_the_race_waits_in_codexs_queue(rig, monkeypatch):
    """The adapter is driven here, so that the terminal's turn begins after the last look at it."""
    await start(rig)
    await rig.service.stop()
    become(rig.codex, monkeypatch)
    runtime = CodexRuntime(["codex"])
    async with rig.codex.terminal(rig.reference) as terminal:
        session = await runtime.open(rig.reference, lambda directory: None)
        await session.ready()
        rig.model.on("at the desk", shell("touch asked-there"))
        await terminal.enter("at the desk")
        await terminal.shows("Would you like to run")

        dropped = run(session, "dropped", "0a", interrupt := asyncio.Event())
        interrupt.set()
        assert (await dropped).status == "interrupted"
        waiting = run(session, "behind it", "0b")
        assert await session.look_up("0b") == MayBeRunning()
        assert not terminal.has_shown("echo: at the desk")  # as it would, had its request been declined
        terminal.press("\x1b")  # which stalls the queue
        assert (await waiting).answer == "echo: behind it"
        await runtime.close()
    assert turns(rig) == [["at the desk"], ["behind it"]]


async def test_requests_are_answered_in_either_place_and_a_turn_outlives_the_relay(rig):
    daemon, chat = await start(rig), rig.slack
    async with rig.codex.terminal(rig.reference) as terminal:
        rig.model.on("work", shell("echo x >> one"), shell("echo x >> two"), gate := Gate(say("Finished.")))
        asked = await chat.mention("work")
        first = await asked.post_with("echo x >> one")
        await terminal.shows("Would you like to run")
        terminal.press("y")
        await until(lambda: "answered in the terminal" in chat.text_of(first))

        await asked.reply("echo x >> two")
        await rig.service.stop()
        await rig.serve()
        await chat.click(asked.posts[1], "Allow once")
        await gate.reached.wait()
        await rig.service.kill()
        await rig.serve()
        gate.open()
        await asked.reply("Finished.")
        await terminal.shows("Finished.")
        assert [(rig.project / name).read_text() for name in ("one", "two")] == ["x\n"] * 2
        assert len([text for text in asked.texts if "echo x >> two" in text]) == 1
        assert rig.query("SELECT text FROM step ORDER BY number") == [("$ echo x >> one",), ("$ echo x >> two",)]

        rig.model.on("endless", shell("sleep 600", wait_ms=30_000))
        endless = await chat.mention("endless")
        await chat.click(await endless.post_with("sleep 600"), "Allow once")
        await until(lambda: rig.running("sleep", "600"))
        await chat.slash("interrupt")
        await endless.reply("Interrupted")
        await until(lambda: not rig.running("sleep", "600"))

        gate = rig.model.hold("joined")
        joined = await chat.mention("joined")
        await gate.reached.wait()
        await terminal.enter("me too")
        await terminal.shows("submitted after")
        gate.open()
        await joined.reply("echo: me too")
        assert "typed at the terminal has joined" in joined.texts[0]
    assert (asked.texts.count("Finished."), len(rig.model.turns("work")), daemon.returncode) == (1, 1, None)


async def test_a_terminals_turn_is_waited_for_watched_and_never_answered_by_the_relay(rig):
    await start(rig, queue={"ping_after": "0s", "decline_after": "1s"})
    chat = rig.slack
    await (await chat.mention("/watch on")).reply("Watching")
    async with rig.codex.terminal(rig.reference) as terminal:
        rig.model.on("long task", shell("echo x >> ran"), say("The long task is done."))
        await terminal.enter("a long task")
        card = await until(lambda: next(filter(chat.buttons_of, chat.posts()), None))
        waiting, cancelled = await chat.mention("next"), await chat.mention("never mind")
        await waiting.reply("typed at the terminal is waiting for an answer")
        await chat.slash("cancel")
        await cancelled.reply("Cancelled")
        await until(lambda: rig.query("SELECT probes FROM session")[0][0] >= 3)  # well past `decline_after`
        assert chat.pinged == [chat.OWNER]

        await chat.click(card, "Allow once")
        await terminal.shows("The long task is done.")
        await waiting.reply("echo: next")
    mirrored = [post for post in chat.posts() if "(at the desk)" in chat.label_of(post)]
    await until(lambda: any(chat.text_of(post) == "The long task is done." for post in chat.posts()))
    assert "a long task" in chat.text_of(mirrored[0])
    assert ((rig.project / "ran").read_text(), turns(rig)) == ("x\n", [["a long task"], ["next"]])


async def test_when_the_daemon_dies_the_relay_goes_on_without_it_and_says_so(rig):
    daemon = await start(rig)
    async with rig.codex.terminal(rig.reference) as terminal:
        gate = rig.model.hold("cut short")
        cut = await rig.slack.mention("cut short")
        await gate.reached.wait()
        terminal.process.kill()
        daemon.kill()  # which leaves its socket
        await cut.reply("uncertain")
    asked = await rig.slack.mention("and now?")
    await asked.reply("echo: and now?")
    assert "daemon does not answer" in asked.texts[0]


async def test_a_terminal_outside_the_daemon_can_be_forked_from(rig):
    reference = await rig.codex.exec("-s", "workspace-write", "remember the word pelican")
    await rig.start(reference=reference)
    before = (await rig.json("status"))["bindings"][0]["permissions"]
    async with rig.codex.holding(reference, sandbox="workspace-write"):
        asked = await rig.slack.mention("which word?")
        offer = await asked.post_with("Waiting.")
        assert list(rig.slack.buttons_of(offer)) == ["Fork"]
        await rig.slack.click(offer, "Fork")
        assert rig.slack.label_of(await asked.post_with("echo: which word?")) == "codex (fork) · #1"
    (now,) = (await rig.json("status"))["bindings"]
    assert (now["permissions"], now["session"] != reference) == (before, True)
    assert rig.model.requests[-1].said[0] == "remember the word pelican"


async def test_relay_open_keeps_the_sandbox_and_chat_goes_on_in_that_terminal(rig):
    await rig.start(reference=await rig.codex.exec("-s", "workspace-write", "hello"))
    rig.codex.configure(sandbox_mode="danger-full-access")
    await rig.codex.start_daemon()
    chat = rig.slack
    await (await chat.mention("before")).reply("echo: before")
    async with open_terminal(RELAY, "open", cwd=rig.root, env=rig.env) as terminal:
        await terminal.shows("echo: before", timeout=60)
        await (await chat.mention("/effort low")).reply("From the next turn")
        asked = await chat.mention("after")
        await asked.reply("echo: after")
        await terminal.shows("echo: after")
        assert rig.model.requests[-1].body["reasoning"]["effort"] == "low"
        await (await chat.mention("/compact")).reply("has been compacted")
    assert "write in its directory" in (await rig.json("status"))["bindings"][0]["permissions"]


async def test_a_daemon_that_cannot_queue_is_waited_for_with_the_reason(rig):
    await start(rig)
    link = rig.codex.folder / "app-server-control" / "app-server-control.sock"
    real = link.resolve()

    async def as_if_old(request):
        await (client := web.WebSocketResponse()).prepare(request)
        async with ClientSession(connector=UnixConnector(str(real))) as http, http.ws_connect("http://x/") as daemon:

            async def pass_on(source, sink):
                async for frame in source:
                    await sink.send_str(frame.data.replace('"thread/queue/add"', '"thread/unheard/of"'))
                await sink.close()

            await asyncio.gather(pass_on(client, daemon), pass_on(daemon, client))
        return client

    async with rig.codex.terminal(rig.reference):
        await (runner := web.ServerRunner(web.Server(as_if_old), shutdown_timeout=0.1)).setup()
        with tempfile.TemporaryDirectory() as short:  # a socket's path may have only about 100 bytes
            await web.UnixSite(runner, f"{short}/old").start()
            link.unlink()
            link.symlink_to(f"{short}/old")
            asked = await rig.slack.mention("hello?")
            assert "it lacks `thread/queue/add`" in await asked.reply()
            link.unlink()
            link.symlink_to(real)
            await asked.reply("echo: hello?")
            await runner.cleanup()
