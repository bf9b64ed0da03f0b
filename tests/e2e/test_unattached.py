"""Sessions that were never attached, reached from a direct conversation on each service and through a bridge."""

import asyncio
import contextlib
import re

import pytest

from runtimes.testing.steps import Gate, say, shell
from tests.support import discord, slack
from tests.support.desks import Claude
from tests.support.loopback import until
from tests.support.rig import RELAY
from tests.support.team import Hub, Laptop

pytestmark = pytest.mark.slow


async def post_with(chat, words):
    def found():
        return next((post for post in chat.posts() if words in chat.text_of(post)), None)

    return await until(found, what=f"a post with {words!r}")


async def continue_on_slack(chat):
    """List the sessions in the owner's direct conversation, continue the first, and return its thread."""
    await chat.slash("sessions", channel="D1")
    await chat.click(await post_with(chat, "The sessions on"), "Continue 1", channel="D1")
    return slack.Said(chat, "D1", await post_with(chat, "Reply to this"))


async def test_on_slack_a_reply_in_the_thread_continues_a_listed_session(rig):
    reference = await rig.codex.exec("remember the word pelican")
    rig.configure(admins=["slack:UOWNER"], allowed_roots=[str(rig.project)])
    await rig.serve()

    reply = await rig.slack.say("go on", channel="D1", thread=await continue_on_slack(rig.slack))

    assert await reply.reply() == "echo: go on"
    assert "remember the word pelican" in rig.model.requests[-1].said
    assert reference not in rig.slack.everything_shown


async def test_on_discord_a_reply_to_the_post_continues_it_even_across_a_restart(rig):
    chat = rig.use(rig.discord)
    direct = chat.direct_with(discord.OWNER)
    await rig.codex.exec("remember the word pelican")
    rig.configure(admins=[f"discord:{discord.OWNER}"], allowed_roots=[str(rig.project)])
    await rig.serve()
    await chat.slash("sessions", channel=direct)
    await chat.click(await post_with(chat, "The sessions on"), "Continue 1")
    opening = await post_with(chat, "Reply to this")
    as_a_reply = {"type": 19, "message_reference": {"message_id": opening["id"]}, "referenced_message": opening}
    await chat.say("/pause", channel=direct, **as_a_reply)
    await post_with(chat, "Paused by")

    await chat.taken_in(await chat.say("go on", channel=direct, **as_a_reply))
    await rig.service.kill()
    await (await rig.serve()).says("caught up")
    await chat.say("/resume", channel=direct, **as_a_reply)

    assert chat.thread_of(await post_with(chat, "echo: go on")) == opening["id"]


async def test_a_bridges_person_continues_a_session_of_their_own_machine(rig):
    hub = Hub(rig)
    laptop = Laptop(rig, "laptop", await hub.token("laptop", "--person", "slack:UOWNER"), hub.url)
    await laptop.desk.exec("remember the word pelican")
    await hub.serve()
    await laptop.serve()

    reply = await rig.slack.say("go on", channel="D1", thread=await continue_on_slack(rig.slack))

    assert await reply.reply() == "echo: go on"
    assert "remember the word pelican" in rig.model.requests[-1].said


async def test_a_bridges_person_unblocks_their_terminal_and_goes_on_in_it(rig):
    chat, hub = rig.slack, Hub(rig)
    (root := rig.root / "laptop").mkdir()
    claude = Claude(root, rig.model)
    laptop = Laptop(rig, "laptop", await hub.token("laptop", "--person", "slack:UOWNER"), hub.url, desk=claude)
    laptop.configure(notify={"to": "slack:UOWNER", "after": "2s"})
    reference = await claude.session_that_asks()
    await laptop.relay("plugin", "install")
    await hub.serve()
    await laptop.serve()
    async with claude.holding(reference) as terminal:
        rig.model.on("the private prompt", shell("echo x >> allowed"), say("It is done."))
        await terminal.enter("the private prompt")

        card = await post_with(chat, "echo x >> allowed")
        assert not (laptop.project / "allowed").exists()
        await chat.click(card, "Allow once", channel="D1")
        thread = slack.Said(chat, "D1", card)
        await thread.reply("It is done.")
        assert (laptop.project / "allowed").read_text() == "x\n"

        await chat.say("and now this", channel="D1", thread=thread)
        await terminal.shows("echo: and now this")
        await thread.reply("echo: and now this")

        gate = rig.model.hold("a long task")
        await terminal.enter("a long task")
        await gate.reached.wait()
        await laptop.process.kill()
        await asyncio.sleep(3)  # Only time makes the turn a long one.
        gate.open()
        await terminal.shows("finished a long task")
        await laptop.serve()
        assert "while the relay was away" in chat.text_of(await post_with(chat, "finished a long task"))

    assert len(chat.posts()) == len(chat.posts("D1")) == 4
    assert "project.1" in await laptop.relay("status")
    await laptop.relay("detach", "slack:D1", "--name", "project.1")
    assert "project.1" not in await laptop.relay("status")
    assert "private prompt" not in chat.everything_shown


async def test_relay_chat_opens_the_room_for_alerts_before_the_first_one(rig):
    rig.configure(allowed_roots=[str(rig.project)], notify={"to": "room:inbox"})
    await rig.serve()

    shown = await rig.relay("chat", "inbox", typed="mute 2h\n")

    assert "[No session yet]" in shown
    assert "no new alerts for 2h" in shown


async def test_of_three_codex_terminals_the_one_that_blocks_is_unblocked_from_a_direct_conversation(rig):
    chat = rig.slack
    references = [await rig.codex.session_that_asks() for _ in range(3)]
    await rig.codex.start_daemon()
    rig.configure(allowed_roots=[str(rig.project)], notify={"to": "slack:UOWNER", "after": "3s"})
    await rig.serve()
    async with contextlib.AsyncExitStack() as stack:
        _, busy, blocked = [await stack.enter_async_context(rig.codex.terminal(each)) for each in references]
        gate = rig.model.hold("keep busy")
        await busy.enter("keep busy")
        await gate.reached.wait()
        rig.model.on("the private prompt", shell("echo x >> allowed"), say("It is done."))
        await blocked.enter("the private prompt")

        card = await post_with(chat, "echo x >> allowed")
        await chat.click(card, "Allow once", channel="D1")
        thread = slack.Said(chat, "D1", card)
        await thread.reply("It is done.")
        await chat.say("and now this", channel="D1", thread=thread)
        await blocked.shows("echo: and now this")
        await thread.reply("echo: and now this")

        assert (rig.project / "allowed").read_text() == "x\n"
        assert len(chat.posts()) == 3
        assert "private prompt" not in chat.everything_shown


async def test_attach_here_during_a_codex_turn_brings_its_request_and_its_answer_to_the_channel(rig):
    chat = rig.slack
    reference = await rig.codex.session_that_asks()
    await rig.codex.start_daemon()
    rig.configure(runtimes={"codex": {"command": [str(rig.codex.program)]}})  # `!` has a login shell's PATH.
    await rig.serve()
    async with rig.codex.terminal(reference) as terminal:
        rig.model.on("the private prompt", gate := Gate(shell("echo x >> allowed")))
        await terminal.enter("the private prompt")
        await gate.reached.wait()

        await terminal.enter(f"!{RELAY} attach --here slack:C1 --owner UOWNER")
        thread = slack.Said(chat, "C1", await post_with(chat, "A turn is running at the desk"))
        assert "Working at the desk" in await chat.slash("status")
        gate.open()
        card = await thread.post_with("echo x >> allowed")
        assert "Waiting at the desk" in await chat.slash("status")
        await chat.click(card, "Allow once")

        await thread.reply("echo: </user_shell_command>")  # Codex gives the model the output of `!`, which it echoes.
        assert (rig.project / "allowed").read_text() == "x\n"
        assert "private prompt" not in chat.everything_shown


async def test_terminals_of_three_agents_are_reported_listed_and_continued_with_no_attach(rig):
    chat = rig.slack
    codex, claude, pi = rig.install("codex", "claude", "pi")
    idle, blocked, finishing = await codex.exec("hello"), await claude.session_that_asks(), await pi.exec("hello")
    await codex.start_daemon()
    notify = {"to": "slack:UOWNER", "after": "3s"}
    rig.configure(admins=["slack:UOWNER"], allowed_roots=[str(rig.project)], notify=notify)
    await rig.relay("plugin", "install")
    await rig.serve()
    async with codex.terminal(idle), claude.holding(blocked) as at_claude, pi.holding(finishing) as at_pi:
        await until(lambda: len(rig.query("SELECT 1 FROM open_terminal")) == 3)
        gate = rig.model.hold("a long task")
        await at_pi.enter("a long task")
        await gate.reached.wait()
        rig.model.on("the private prompt", shell("echo x >> allowed"), say("It is done."))
        await at_claude.enter("the private prompt")

        card = await post_with(chat, "echo x >> allowed")
        assert "private prompt" not in chat.everything_shown
        await chat.slash("sessions", channel="D1")
        listed = chat.text_of(await post_with(chat, "The sessions on"))
        assert re.findall(r"(\w+) at the desk\W+(\w+)", listed) == [
            ("Waiting", "claude"),
            ("Working", "pi"),
            ("Idle", "codex"),
        ]

        await chat.click(card, "Allow once", channel="D1")
        await slack.Said(chat, "D1", card).reply("It is done.")
        assert (rig.project / "allowed").read_text() == "x\n"

        gate.open()
        ended = slack.Said(chat, "D1", await post_with(chat, "finished a long task"))
        await (await chat.say("and now this", channel="D1", thread=ended)).reply("echo: and now this")
        await at_pi.shows("echo: and now this")
        await rig.settled()
        assert len(chat.posts()) == 5  # They are the card, its turn's answer, the list, pi's alert and its reply.
