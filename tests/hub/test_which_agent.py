"""Two agents and no default: what a person is asked, and what their next message brings."""

import pytest

from platforms.base import Invocation, Place
from tests.support.in_process.chat import DEV, MEMBER, OWNER, STRANGER, excerpt_of


@pytest.fixture(autouse=True)
async def two_agents(rig):
    await rig.attach("--name", "claude")
    await rig.start("--name", "codex")


async def grant(rig, *names):
    for name in names:
        await rig.relay("grant", DEV, MEMBER, "--name", name)


async def test_the_notice_has_the_whole_line_and_tells_only_an_owner_of_the_default(rig, chat):
    await grant(rig, "claude", "codex")
    question = "Not run: which agent? Reply here with `@claude fix this` or `@codex fix this`."

    assert await chat.ask("fix this", MEMBER) == question
    assert "default @claude on`" in (await chat.ask("fix this")).removeprefix(question)


@pytest.mark.parametrize("text", ["two\nlines", "run `make`", f"help @{MEMBER}", "long " * 50])
async def test_a_text_that_cannot_be_copied_is_not_repeated(chat, text):
    assert "your whole message, and put `@claude` or `@codex` before it" in await chat.ask(text)


async def test_an_agent_that_the_person_may_not_use_is_not_offered(rig, chat):
    await rig.attach("--name", "private")
    await grant(rig, "claude", "codex")

    assert (await chat.slash("ask why?", MEMBER)).endswith("Write `@claude why?` or `@codex why?`.")


async def test_someone_who_may_use_one_agent_is_not_asked(rig, chat):
    await grant(rig, "codex")

    asked = await chat.mention("fix this", MEMBER)

    assert (await asked.post_with("echo")).label == "codex · #1"
    assert await chat.slash("ask why?", MEMBER) == "Queued as #2."
    assert await chat.ask_about(chat.write("disk full"), "why?", MEMBER) == "Queued as #3."


async def test_the_shortcut_says_to_use_it_again(chat):
    assert "on that message again, and write `@claude why?`" in await chat.ask_about(chat.write("disk full"), "why?")


@pytest.mark.parametrize("by_slash", [False, True])
async def test_a_prompt_that_is_sent_again_brings_what_the_refused_one_showed(rig, chat, agent, by_slash):
    alert = chat.write("disk full on db1", STRANGER, files={"graph.txt": b"up"})
    refused = await chat.mention(
        "fix this", replies_to=excerpt_of(alert.message), files={"df.txt": b"100%"}, quoted="since noon"
    )
    await refused.reply("which agent")

    if by_slash:
        await chat.inbox.respond(Invocation("again", Place(DEV, refused.id), OWNER, "ask @claude fix this"))
    else:
        await chat.say("@claude fix this", thread=refused)
    await rig.settled()

    prompt = agent.turns[0].prompt
    assert [prompt.count(each) for each in ("disk full on db1", "since noon", "/graph.txt", "/df.txt")] == [1] * 4


async def test_a_refused_reply_is_brought_once_and_only_by_its_author(rig, chat, agent):
    await grant(rig, "claude")
    first = await chat.say("@claude hello")
    await chat.mention("@claud read this", thread=first, files={"df.txt": b"100%"})

    for author in (MEMBER, OWNER, OWNER):
        await chat.say("@claude read this", author, thread=first)
        await rig.settled()

    assert ["/df.txt" in turn.prompt for turn in agent.turns] == [False, False, True, False]


async def test_a_refused_message_that_is_gone_is_named_as_missing(chat):
    first = await chat.say("@claude hello")
    await chat.delete(await chat.mention("@claud read this", thread=first, files={"df.txt": b"100%"}))

    again = await chat.say("@claude read this", thread=first)

    assert "could not be read: it was deleted" in await again.reply("will not get everything")


async def test_a_member_is_refused_a_control_at_once(rig, chat):
    await grant(rig, "claude", "codex")

    assert (await chat.slash("pause", MEMBER)).startswith("Only an operator or the owner")


async def test_a_hint_has_no_mention_that_would_become_plain_text(chat):
    answer = await chat.ask(f"/grant @{MEMBER} operator")

    assert "grant @claude PERSON operator`" in answer
    assert answer.endswith("In place of PERSON, type @ and pick them from the list.")
