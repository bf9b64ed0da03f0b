"""What `status` says of a terminal, and what `attach --here` posts of the turn that it is running."""

import pytest

from runtimes.base import ASKS_OPENLY, Answer, Blocked, Cause, Finished, Problem, Terminal
from tests.support.in_process.agent import approval
from tests.support.in_process.chat import DEV, DIRECT, MEMBER, OWNER
from tests.support.loopback import until


async def state_becomes(rig, state):
    async def has_it():
        return (await rig.json("status"))["bindings"][0]["state"] == state

    await until(has_it, what=f"the state {state}")


@pytest.fixture
def terminal(rig, agent):
    return agent.terminals.open(agent.new_session(rig.project))


async def attach_here(rig, terminal, channel=DEV):
    await rig.relay("attach", "--here", channel, "--session", terminal.session.reference, "--owner", OWNER)


async def test_status_tells_idle_from_working_and_waiting_at_the_desk(rig, chat, terminal):
    await rig.attach(session=terminal.session)
    await rig.serve()

    terminal.type("build it")
    await state_becomes(rig, "Working at the desk")
    terminal.ask()
    await state_becomes(rig, "Waiting at the desk")
    assert (await chat.slash("status")).startswith("scripted in `project`: Waiting at the desk")
    terminal.finish("Built.")
    await state_becomes(rig, "Idle")


async def test_a_restart_forgets_a_terminal_that_closed_meanwhile(rig, terminal):
    await rig.attach(session=terminal.session)
    await rig.serve()
    terminal.type("build it")
    await state_becomes(rig, "Working at the desk")

    await rig.service.kill()
    terminal.close()
    await rig.serve()

    await state_becomes(rig, "Idle")


async def test_attach_here_posts_the_running_turns_request_and_answer_but_not_its_prompt(rig, chat, terminal):
    await rig.serve()
    terminal.type("the private prompt")
    await attach_here(rig, terminal)

    thread = await chat.new_thread("A turn is running at the desk", DEV)
    terminal.ask(approval("make deploy"))
    await chat.click(await thread.post_with("make deploy"), "Allow once")
    await until(lambda: terminal.answers)
    terminal.finish("Deployed.")

    assert await thread.reply("Deployed.") == "Deployed."
    assert terminal.answers == [Answer("allow")]
    assert not [post for post in chat.posts if "private prompt" in post.text]


async def test_the_recap_in_a_direct_conversation_leaves_out_the_running_turns_prompt(rig, chat, terminal):
    await rig.serve()
    terminal.type("an earlier prompt")
    terminal.finish("Done.")
    terminal.type("the private prompt")

    await attach_here(rig, terminal, DIRECT)

    assert "private prompt" not in (await chat.new_thread("an earlier prompt")).text


async def test_only_that_one_turn_is_followed(rig, chat, agent, terminal):
    await rig.serve()
    terminal.type("first")
    await attach_here(rig, terminal)
    thread = await chat.new_thread("A turn is running", DEV)
    terminal.finish("First answer.")
    await thread.reply("First answer.")

    await until(lambda: not agent.terminals.watches)
    terminal.type("second")
    terminal.finish("Second answer.")
    await rig.settled()

    assert not [post for post in chat.posts if "Second" in post.text]


async def test_a_turn_that_ended_while_the_relay_was_down_is_posted_once_it_is_back(rig, chat, terminal):
    terminal.type("build it")
    await attach_here(rig, terminal)
    terminal.finish("Built.")

    await rig.serve()

    assert (await chat.new_thread("Built.", DEV)).label.startswith("scripted (at the desk)")


async def test_an_answer_at_the_desk_closes_the_card(rig, chat, terminal):
    await rig.serve()
    terminal.type("build it")
    terminal.ask(approval("make"))
    await attach_here(rig, terminal)
    card = await (await chat.new_thread("A turn is running", DEV)).post_with("make")

    terminal.answer("yes")

    await until(lambda: not card.buttons)
    assert "answered in the terminal" in card.text


@pytest.mark.parametrize("relay_is_down", [False, True])
async def test_the_thread_is_told_when_the_terminal_is_killed(rig, chat, terminal, relay_is_down):
    await rig.serve()
    terminal.type("build it")
    await attach_here(rig, terminal)
    thread = await chat.new_thread("A turn is running", DEV)
    await rig.settled()

    if relay_is_down:
        await rig.service.kill()
    terminal.close()
    if relay_is_down:
        await rig.serve()
    await rig.skip_until(lambda: thread.posts)

    assert thread.texts[0].startswith("The relay no longer sees this turn at work.")


async def test_the_answer_is_posted_though_the_terminal_was_out_of_sight_for_a_while(rig, chat, terminal):
    await rig.serve()
    terminal.type("build it")
    await attach_here(rig, terminal)
    thread = await chat.new_thread("A turn is running", DEV)
    terminal.close()
    await rig.skip_until(lambda: thread.posts)

    terminal.finish("Built.")

    await thread.reply("Built.")


async def test_a_turn_that_was_cut_long_ago_is_not_called_running(rig, chat, agent, terminal):
    terminal.type("long ago")
    terminal.close()
    await rig.serve()

    await attach_here(rig, terminal)
    await until(lambda: agent.terminals.watches)
    await rig.settled()

    assert [post.text for post in chat.posts] == ["A session in `project` has come from the desk."]


async def test_a_turn_that_the_desk_stopped_says_so_and_posts_no_answer(rig, chat, agent):
    await rig.start()
    agent.on("work", Finished("interrupted", "Let me see.", Problem(Cause.OTHER, "It was stopped at the desk.")))

    asked = await chat.mention("work")

    assert (await asked.post_with("Interrupted. It was stopped at the desk.")).buttons == ["Retry"]
    assert not [post for post in chat.posts if "Let me see." in post.text]


async def test_a_message_behind_a_request_is_pointed_to_its_card(rig, chat, terminal):
    await rig.serve()
    terminal.type("build it")
    terminal.ask(approval("make"))
    await attach_here(rig, terminal)
    await (await chat.new_thread("A turn is running", DEV)).post_with("make")
    terminal.session.blocked = Blocked(Cause.BUSY, ASKS_OPENLY)

    notice = await (await chat.mention("and then this")).post_with("Waiting.")

    assert "has a card in this channel" in notice.text
    assert "watch" not in notice.text


@pytest.mark.parametrize(("reason", "offers_watch"), [(ASKS_OPENLY, True), ("A menu is open.", False)])
async def test_with_no_card_watching_is_offered_if_it_would_bring_one(rig, chat, reason, offers_watch):
    (await rig.start()).blocked = Blocked(Cause.BUSY, reason)

    notice = await (await chat.mention("and then this")).post_with("Waiting.")

    assert ("`/watch on`" in notice.text) == offers_watch


async def test_attaching_again_neither_takes_back_nor_repeats_the_notice_that_a_message_waits(rig, chat, terminal):
    await rig.serve()
    await attach_here(rig, terminal)
    terminal.session.blocked = Blocked(Cause.BUSY, "A menu is open.")
    asked = await chat.mention("and then this")
    await asked.post_with("Waiting.")

    terminal.session.blocked = Blocked(Cause.BUSY, "Another menu is open.")
    await attach_here(rig, terminal)
    await asked.post_with("Another menu")

    assert len(asked.posts) == 1


async def test_watch_on_brings_the_card_that_a_message_waits_behind(rig, chat, terminal):
    await rig.attach(session=terminal.session)
    await rig.serve()
    terminal.type("build it")
    terminal.ask(approval("make deploy"))
    terminal.session.blocked = Blocked(Cause.BUSY, ASKS_OPENLY)
    notice = await (await chat.mention("and then this")).post_with("Waiting.")

    await chat.slash("watch on")

    card = await (await chat.new_thread("build it", DEV)).post_with("make deploy")
    await rig.skip_until(lambda: "has a card in this channel" in notice.text)
    await chat.click(card, "Allow once")
    await until(lambda: terminal.answers == [Answer("allow")])


async def test_the_offer_to_watch_names_the_agent_if_the_channel_has_several(rig, chat):
    await rig.attach("--name", "other")
    (await rig.start("--name", "builder")).blocked = Blocked(Cause.BUSY, ASKS_OPENLY)

    notice = await (await chat.mention("@builder and then this")).post_with("Waiting.")

    assert "`/watch @builder on`" in notice.text


async def test_watching_is_not_offered_for_a_threads_own_session(rig, chat, agent):
    await rig.start("--per-thread", "new")
    first = await chat.mention("begin")
    await first.reply()
    await rig.settled()
    for session in agent.sessions.values():
        session.blocked = Blocked(Cause.BUSY, ASKS_OPENLY)

    await chat.mention("and then this", thread=first)

    notice = await until(lambda: next((post for post in chat.posts if "Waiting." in post.text), None))
    assert "waiting for an answer there" in notice.text
    assert "watch" not in notice.text


async def test_the_owner_is_pinged_when_anothers_message_waits_behind_a_request_with_no_card(rig, chat):
    (await rig.start()).blocked = Blocked(Cause.BUSY, ASKS_OPENLY, Terminal("1.1", "waiting"))
    await rig.relay("grant", DEV, MEMBER)

    notice = await (await chat.mention("and then this", MEMBER)).post_with("Waiting.")

    assert notice.ping == OWNER


async def test_an_idle_second_terminal_does_not_hide_that_the_first_waits(rig, agent, terminal):
    await rig.attach(session=terminal.session)
    terminal.type("build it")
    terminal.ask()
    agent.terminals.open_again(terminal.session)

    await rig.serve()

    await state_becomes(rig, "Waiting at the desk")
