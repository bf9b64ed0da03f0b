"""The relay on Discord, through the real client library."""

import pytest

from relay.hub.controls import CONTROLS
from runtimes.testing.steps import say
from tests.support.chat import LOSE_RESPONSE, Hold
from tests.support.discord import MENTION, buttons_of, label_of, text_of
from tests.support.discord_api import DEV, FORUM, MEMBER, OWNER, STRANGER
from tests.support.loopback import until


@pytest.fixture
def discord(rig):
    return rig.use(rig.discord)


async def test_a_mention_is_answered_in_a_thread_from_the_same_session(rig, discord):
    await rig.start()
    long = "@everyone <@201>\n\n" + "\n\n".join("word " * 300 for _ in range(10))
    rig.model.on("long", say(long))

    await discord.say("@everyone not for the bot", mention_everyone=True)
    refused = await discord.mention("let me in", STRANGER)
    asked = await discord.mention(f"what does <@{MEMBER}> want?")
    assert await asked.reply() == "echo: what does @Max Member want?"
    follow_up = await discord.say("a long one", thread=asked)
    file = await follow_up.post_with("The whole text")
    bad = await discord.mention("", attachments=[discord.attachment("message.txt", b"\xff")])
    assert (await bad.reply()).startswith("Not run: message.txt is not UTF-8")

    assert rig.prompts() == ["what does @Max Member want?", "a long one"]
    assert rig.model.turns("what does")[0].said[0] == "remember the word pelican"
    assert [label_of(post) for post in asked.posts] == ["codex · #1", *(f"codex · #2 ({n}/8)" for n in range(1, 9))]
    assert discord.files[file["attachments"][0]["id"]].decode() == long
    await until(lambda: asked.marks == follow_up.marks == ["✅"])
    assert refused.posts == [] and f"<@{OWNER}>" in discord.private_texts(STRANGER)[0]
    assert "accepted as #2, which is completed" in await rig.relay("why", follow_up.link)


async def test_the_slash_command_has_every_control_and_works_in_threads(rig, discord):
    await rig.start()
    gate = rig.model.hold("endless")
    asked = await discord.mention("endless")
    await gate.reached.wait()
    await discord.say("chatter", STRANGER, thread=asked)

    assert "To give the agent a task" in await discord.slash("help")
    direct = [each["name"] for each in discord.commands["agent"]["options"]]
    for word in CONTROLS.keys() - direct:
        assert word in (await discord.autocomplete(f"more {word}")).values()
    assert "No decision has been recorded" in await discord.slash("decisions")
    assert "Its role: `tests`" in await discord.slash("role tests")
    await discord.slash("role none")
    assert "Working" in await discord.slash("status", channel=asked.id)
    assert "do not have access" in await discord.slash("interrupt", STRANGER)
    assert await discord.slash("ask in the thread", channel=asked.id) == ""
    assert await discord.slash("ask on its own") == ""
    await discord.slash("interrupt")
    await asked.reply("echo: in the thread")
    await discord.send_slash("pause", age=4)
    await discord.send_slash("status", STRANGER, age=4)
    await until(lambda: any("Paused by" in text_of(post) for post in discord.posts()))
    await discord.slash("resume")
    await rig.settled()

    top_level = [post for post in discord.posts(DEV) if post["channel_id"] == DEV]
    assert [text_of(post).split()[0] for post in top_level] == ["@Olive", "Paused", "Resumed"]
    assert [text_of(post) for post in discord.posts(top_level[0]["id"])] == ["echo: on its own"]


@pytest.mark.slow
async def test_a_crash_loses_nothing_doubles_nothing_and_leaves_the_buttons_working(rig, discord):
    await rig.start()
    discord.nonces = None
    gate = rig.model.hold("cut short")
    discord.fail("post", LOSE_RESPONSE)
    discord.fail("post", held := Hold(after_effect=True), when=lambda arguments: "second" in arguments["content"])
    first, second, cut = [await discord.mention(text) for text in ("first", "second", "cut short")]
    edited, deleted = [await discord.mention(text) for text in ("before its edit", "deleted")]
    for event in (gate.reached, held.reached):
        await event.wait()
    await rig.service.kill_with_agents()

    await discord.edit(edited, f"{MENTION} after its edit", deliver=False)
    await discord.delete(deleted, deliver=False)
    missed = discord.write("in an archived thread", thread=first)
    discord.archive(first)
    await rig.serve()
    choice = await cut.post_with("uncertain")
    await missed.reply("archived")
    await rig.service.stop()
    await rig.serve()
    assert "do not have access" in await discord.click(choice, "Retry", STRANGER)
    assert await discord.click(choice, "Retry") == "#3 is queued again."
    await cut.reply("echo: cut short")
    await rig.settled()

    assert rig.prompts() == ["first", "second", "cut short", "after its edit", "in an archived thread", "cut short"]
    assert (first.texts, second.texts) == (["echo: first", "echo: in an archived thread"], ["echo: second"])
    assert buttons_of(choice) == {}
    assert len(discord.calls_to("create_command")) == 2


@pytest.mark.slow
async def test_forum_posts_and_direct_messages(rig, discord):
    assert "#ideas (discord:303)" in await rig.attach(channel="discord:#ideas")
    assert "direct messages" in await rig.attach(channel=f"discord:{OWNER}", reference=rig.reference)
    await rig.serve()

    idea = await discord.mention("an idea", channel=FORUM)
    assert await idea.reply() == "echo: an idea"
    assert await (await discord.say("more", channel=FORUM, thread=idea)).reply() == "echo: more"
    assert await (await discord.say("directly", channel=discord.direct_with(OWNER))).reply() == "echo: directly"


async def test_a_bad_token_or_a_missing_intent_stops_the_relay_and_names_the_fix(rig, discord):
    discord.allows_content = False
    ran = await rig.run("serve")
    assert (
        ran.status == 1
        and "Turn on Message Content Intent at https://discord.com/developers/applications/101/bot" in ran.err
    )
    rig.env["DISCORD_TOKEN"] = "a.revoked.token"
    ran = await rig.run("serve")
    assert ran.status == 1 and "Reset Token" in ran.err and "revoked" not in ran.err
    assert discord.identifies["remaining"] == 999


@pytest.mark.slow
@pytest.mark.parametrize("down", ["slack", "discord"])
async def test_one_service_being_down_or_rejected_does_not_hold_up_the_other(rig, down):
    away, up = (rig.slack, rig.discord) if down == "slack" else (rig.discord, rig.slack)
    rig.use(away, up)
    await rig.attach()
    await rig.attach(channel=f"{up.name}:{up.DEV}", reference=rig.reference)
    away.random_fault = lambda method: Hold()
    waiting = away.write(f"{away.MENTION} from {away.name}")
    await rig.serve(up)

    asked = await up.mention("meanwhile")
    assert await asked.reply() == "echo: meanwhile"
    await until(lambda: asked.marks == [up.DONE])
    away.random_fault = lambda method: None
    assert await waiting.reply(timeout=60) == f"echo: from {away.name}"

    await rig.service.stop()
    rig.env |= {name: value + "-revoked" for name, value in away.secrets.items()}
    await rig.serve(up)
    assert await (await up.mention("still here")).reply() == "echo: still here"
    assert f"{away.name.title()} rejected" in rig.service.log


@pytest.mark.slow
async def test_no_markdown_keeps_an_answer_from_being_posted(rig):
    discord = rig.use(rig.discord)
    await rig.start()
    nested = "*" * 600 + "deep" + "*" * 600
    rig.model.on("nested", say(nested))
    rig.model.on("punycode", say("| <http://xn--ib9b.com> |\n|--|\n| cell |"))
    assert await (await discord.mention("nested")).reply() == nested
    assert "cell" in await (await discord.mention("punycode")).reply()


@pytest.mark.slow
async def test_deleting_a_thread_cancels_what_waits_in_it(rig):
    discord = rig.use(rig.discord)
    await rig.start()
    gate = rig.model.hold("first")
    first = await discord.mention("first")
    await gate.reached.wait()
    await discord.mention("second", thread=first)
    await until(lambda: rig.states() == ["running", "queued"])

    discord.dispatch("THREAD_DELETE", discord.channels.pop(first.id))

    await until(lambda: rig.states() == ["running", "cancelled"])


@pytest.mark.slow
async def test_ask_the_agent_answers_under_an_alert_in_the_agents_own_name(rig, discord):
    await rig.start()
    alert = discord.components_alert({"type": 10, "content": "Disk full on db1"})
    assert "do not have access" in await discord.ask_the_agent(alert, STRANGER)

    assert not await discord.submit_form(await discord.ask_the_agent(alert), "find the cause")

    assert discord.name_of(await alert.post_with("echo: ")) == "codex"
    assert "Disk full on db1" in rig.model.requests[-1].said[-1]
    await discord.click(discord.private_notices(STRANGER)[0], "Ask for access", STRANGER)
    await until(lambda: any("Add as member" in buttons_of(post) for post in discord.posts(DEV)))
