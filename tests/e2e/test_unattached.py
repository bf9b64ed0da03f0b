"""Sessions that were never attached, reached from a direct conversation on each service and through a bridge."""

import pytest

from tests.support import discord, slack
from tests.support.loopback import until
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
