"""`sessions`, `pick` and `start` in a direct conversation."""

import pytest

from runtimes.base import Answer
from tests.support.in_process.agent import approval
from tests.support.in_process.chat import DEV, DIRECT, OWNER, STRANGER
from tests.support.loopback import until


@pytest.fixture
async def terminals(rig, agent):
    """Serve for an admin who has a session in each state. Return their terminals, by the name of their folder."""
    opened = {}
    for name in ("waiting", "busy", "idle", "closed"):
        (rig.project / name).mkdir()
        opened[name] = agent.terminals.open(agent.new_session(rig.project / name))
    opened["waiting"].type("deploy")
    opened["waiting"].ask(approval("make deploy"))
    opened["busy"].type("build")
    opened["closed"].close()
    agent.new_session(rig.root)  # This one is outside the roots.
    rig.configure(allowed_roots=[str(rig.project)], admins=[OWNER])
    await rig.serve()
    return opened


async def the_list(chat):
    return await (await chat.say("sessions", channel=DIRECT)).post_with("The sessions on")


async def test_the_list_has_every_session_in_the_roots_and_those_that_need_an_answer_first(chat, terminals):
    listed = await the_list(chat)

    lines = listed.text.splitlines()[2:-2]
    assert lines[:3] == [
        "1. **Waiting at the desk**: scripted in `waiting`, `hello`",
        "2. Working at the desk: scripted in `busy`, `hello`",
        "3. Idle at the desk: scripted in `idle`, `hello`",
    ]
    assert [line.split(" ago: ")[1] for line in lines[3:]] == ["scripted in `closed`, `hello`"]
    assert listed.buttons == ["Continue 1", "Continue 2", "Continue 3", "Continue 4"]


async def test_continuing_a_waiting_session_brings_its_request(chat, terminals):
    await chat.click(await the_list(chat), "Continue 1")

    thread = await chat.new_thread("Reply to this to go on with scripted in `waiting`")
    await chat.click(await thread.post_with("make deploy"), "Allow once")

    assert await until(lambda: terminals["waiting"].answers) == [Answer("allow")]


async def test_a_reply_in_the_new_thread_continues_the_session(chat, agent, terminals):
    await the_list(chat)
    await chat.say("/pick 4", channel=DIRECT)

    reply = await chat.say("go on", thread=await chat.new_thread("in `closed`. It may: change files."))

    assert await reply.reply() == "echo: go on"
    assert agent.turns[0].session is terminals["closed"].session


async def test_a_second_press_leads_to_the_first_thread(rig, chat, terminals):
    listed = await the_list(chat)
    await chat.click(listed, "Continue 4")
    await chat.click(listed, "Continue 4")

    thread = await chat.new_thread("Reply to this to go on")
    pointer = await thread.post_with("still that session's thread")
    await rig.settled()

    assert pointer.ping == OWNER
    assert [post for post in chat.posts if not post.thread] == [thread]


async def test_the_list_has_the_label_of_a_sessions_thread(chat, terminals):
    await chat.click(await the_list(chat), "Continue 4")
    thread = await chat.new_thread("Reply to this to go on")

    assert (await the_list(chat)).text.count(f"({thread.label})") == 1


async def test_a_second_press_brings_a_newer_turn_to_the_first_thread(chat, terminals):
    listed = await the_list(chat)
    await chat.click(listed, "Continue 3")
    thread = await chat.new_thread("Reply to this to go on")
    terminals["idle"].type("clean up")
    terminals["idle"].ask(approval("make clean"))

    await chat.click(listed, "Continue 3")

    assert "Allow once" in (await thread.post_with("make clean")).buttons


async def test_a_press_on_another_day_opens_a_new_thread(rig, chat, terminals):
    listed = await the_list(chat)
    await chat.click(listed, "Continue 4")
    await rig.settled()
    rig.skip(25 * 3600)

    await chat.click(listed, "Continue 4")
    await rig.settled()

    assert len([post for post in chat.posts if not post.thread]) == 2


async def test_an_earlier_lists_button_still_means_its_own_session(chat, terminals):
    earlier = await the_list(chat)
    terminals["waiting"].finish("Done.")
    terminals["waiting"].close()
    await the_list(chat)

    await chat.click(earlier, "Continue 1")

    await chat.new_thread("in `waiting`")


@pytest.mark.parametrize("typed", ["pick", "pick 9", "pick shop"])
async def test_a_number_that_is_not_in_the_list_says_how_to_get_one(chat, terminals, typed):
    await the_list(chat)
    assert "`/sessions` shows" in await chat.slash(typed, channel=DIRECT)


async def test_a_person_with_no_machine_gets_no_list_and_cannot_use_one(rig, chat, terminals):
    listed = await the_list(chat)

    assert (await chat.slash("sessions", STRANGER, channel=DIRECT)).startswith("No agent is attached here.")
    assert (await chat.click(listed, "Continue 1", STRANGER)).startswith("Only an admin or a bridge's person")
    await rig.settled()
    assert chat.posts == [listed]


async def test_the_list_is_never_posted_in_a_shared_channel(rig, chat, terminals):
    await rig.attach(session=terminals["idle"].session)

    await chat.slash("sessions", channel=DEV)
    await rig.settled()

    assert (chat.posts, len(chat.private_texts(OWNER))) == ([], 1)


async def test_a_prompt_with_no_agent_is_pointed_to_the_list_every_time(chat, terminals):
    for _ in range(2):
        assert "write `/sessions`" in await (await chat.say("hello?", channel=DIRECT)).reply()


async def test_switch_takes_the_lists_numbers_even_with_no_roots(rig, chat, agent):
    other = agent.new_session(rig.project)
    rig.configure(admins=[OWNER])
    await rig.attach(channel=DIRECT)
    await rig.serve()
    await the_list(chat)

    await chat.ask("/switch 2", channel=DIRECT)
    await chat.ask("hello", channel=DIRECT)

    assert agent.turns[0].session is other


async def test_start_works_in_a_direct_conversation_with_no_mention(chat, terminals):
    started = await chat.say("/start scripted idle", channel=DIRECT)

    assert "has started and owns `@scripted`" in await started.reply()


async def test_an_agent_that_is_started_does_not_take_the_first_agents_messages(rig, chat, agent, terminals):
    await rig.attach(session=terminals["closed"].session)

    await chat.ask("/start scripted idle --name reviewer")
    await chat.ask("hello")

    assert agent.turns[0].session is terminals["closed"].session


async def test_folders_of_the_same_name_are_told_apart(rig, chat, agent, terminals):
    (nested := rig.project / "old" / "idle").mkdir(parents=True)
    agent.new_session(nested)

    listed = await the_list(chat)

    assert ("in `old/idle`" in listed.text, "in `project/idle`" in listed.text) == (True, True)


async def test_switching_to_the_present_session_says_that_nothing_changed(rig, chat):
    await rig.start()
    await chat.slash("sessions")
    await rig.settled()

    assert await chat.ask("/switch 1") == "Nothing was changed: scripted already has that session."
