"""`[notify]`: who is told that an unattached terminal needs them, and what they can do then."""

import json

import pytest

from runtimes.base import Answer, mark
from tests.support.in_process.agent import approval
from tests.support.in_process.chat import DEV, DIRECT, OWNER, STRANGER
from tests.support.loopback import until

AFTER = 60  # the default


@pytest.fixture
async def open_terminal(rig, agent):
    """Serve with alerts on, and return a function that opens a terminal in a folder of the roots."""
    rig.configure(allowed_roots=[str(rig.project)], notify={"to": OWNER})
    await rig.serve()

    def open_in(name):
        (directory := rig.project / name).mkdir(exist_ok=True)
        return agent.terminals.open(agent.new_session(directory.resolve()))

    return open_in


@pytest.fixture
async def terminal(rig, open_terminal):
    terminal = open_terminal("shop")
    await until(lambda: rig.query("SELECT 1 FROM open_terminal"))
    return terminal


def run_a_long_turn(rig, terminal, answer="All green."):
    terminal.type("the private prompt")
    rig.skip(AFTER + 5)
    terminal.finish(answer)


async def wait_for_a_card(rig, chat, terminal, command="make deploy"):
    terminal.type("the private prompt")
    terminal.ask(approval(command))
    await rig.skip_until(lambda: [post for post in chat.posts if command in post.text])
    return await chat.new_thread(command)


async def only_a_later_alert_arrives(rig, chat, open_terminal):
    """Show that nothing else is on its way, by waiting for an alert that is sent after it."""
    run_a_long_turn(rig, open_terminal("later"), "The later answer.")
    later = await chat.new_thread("The later answer.")
    await rig.settled()
    return [post.text for post in chat.posts if post is not later]


async def test_of_three_terminals_the_one_that_waits_is_unblocked_from_a_direct_conversation(rig, chat, open_terminal):
    idle, busy, waiting = map(open_terminal, ["blog", "docs", "shop"])
    busy.type("work")
    card = await wait_for_a_card(rig, chat, waiting)

    assert await chat.click(card, "Allow once") == "Allowed once."
    await until(lambda: waiting.answers)
    waiting.finish("Deployed.")

    assert (await card.reply()).startswith("Deployed.")
    assert (waiting.answers, idle.answers, busy.answers) == ([Answer("allow")], [], [])
    assert [(post.label, post.ping) for post in chat.posts] == [("shop.1 (scripted, at the desk) · #1", OWNER)] * 2


async def test_a_long_turns_answer_is_one_message_without_its_prompt(rig, chat, terminal):
    run_a_long_turn(rig, terminal)

    post = await chat.new_thread()
    await rig.settled()

    assert post.text == (
        "**scripted in `shop` has finished,** after 1m 5s.\n\nAll green.\n\n*Reply to this to go on with the session.*"
    )
    assert chat.posts == [post]


async def test_a_reply_continues_the_session_with_no_attach(rig, chat, agent, terminal):
    run_a_long_turn(rig, terminal)

    reply = await chat.say("now ship it", thread=await chat.new_thread())

    assert await reply.reply() == "echo: now ship it"
    assert agent.turns[0].session is terminal.session


async def test_where_there_are_no_threads_a_reply_to_the_post_continues_the_session(rig, chat, agent, terminal):
    run_a_long_turn(rig, terminal)
    post = await chat.new_thread()
    await rig.settled()

    await chat.say("now ship it", channel=DIRECT, replies_to_post=post.id)

    assert await post.reply() == "echo: now ship it"


async def test_a_reply_goes_to_its_own_session_though_another_agent_is_attached_there(rig, chat, agent, terminal):
    await rig.attach(channel=DIRECT)
    run_a_long_turn(rig, terminal)

    await (await chat.say("now ship it", thread=await chat.new_thread("All green."))).reply()

    assert agent.turns[0].session is terminal.session


async def test_a_reply_that_was_written_while_the_relay_was_down_is_caught_up(rig, chat, terminal):
    run_a_long_turn(rig, terminal)
    post = await chat.new_thread()
    await rig.settled()

    await rig.service.kill()
    reply = chat.write("now ship it", thread=post)
    await rig.serve()

    assert await reply.reply() == "echo: now ship it"


async def test_nobody_else_can_answer_the_card(rig, chat, terminal):
    card = await wait_for_a_card(rig, chat, terminal)

    assert (await chat.click(card, "Allow once", STRANGER)).startswith("You do not have access")
    assert terminal.answers == []


async def test_a_request_that_chat_cannot_answer_is_still_reported(rig, chat, terminal):
    terminal.type("work")
    terminal.ask()

    await rig.skip_until(lambda: chat.posts)

    assert (await chat.new_thread()).text.startswith("The terminal is waiting for an answer, which can be given only")


async def test_after_a_restart_the_request_is_asked_again_in_the_same_thread(rig, chat, terminal):
    first = await wait_for_a_card(rig, chat, terminal)
    await rig.delivered()

    await rig.restart()
    await chat.click(await first.post_with("make deploy"), "Allow once")

    await until(lambda: terminal.answers)
    assert [post for post in chat.posts if not post.thread] == [first]


async def test_a_short_turn_is_not_reported(rig, chat, terminal, open_terminal):
    terminal.type("work")
    rig.skip(AFTER - 10)
    terminal.finish("Quick.")
    assert await only_a_later_alert_arrives(rig, chat, open_terminal) == []


async def test_a_long_turn_is_not_reported_to_someone_who_was_typing(rig, chat, terminal, open_terminal):
    terminal.type("work")
    rig.skip(AFTER + 5)
    terminal.touch()
    terminal.finish("Seen.")
    assert await only_a_later_alert_arrives(rig, chat, open_terminal) == []


async def test_a_request_that_is_answered_at_the_desk_in_time_is_not_reported(rig, chat, terminal, open_terminal):
    terminal.type("work")
    terminal.ask(approval("make"))
    terminal.answer("yes")
    assert await only_a_later_alert_arrives(rig, chat, open_terminal) == []


async def test_a_terminal_that_is_busy_as_it_starts_does_not_report_an_old_turn(rig, chat, terminal, open_terminal):
    terminal.close()
    terminal.begin_queued("work")
    terminal.finish("The old answer.", goes_idle=False)
    rig.skip(3600)

    terminal.is_open = True
    rig.agent.terminals.changed()
    terminal.state = "idle"
    rig.agent.terminals.changed()

    assert await only_a_later_alert_arrives(rig, chat, open_terminal) == []


async def test_a_turn_from_chat_is_not_reported(rig, chat, terminal, open_terminal):
    terminal.type(f"{mark('abc')} From someone.\nwork")
    rig.skip(AFTER + 5)
    terminal.finish("From chat.")
    assert await only_a_later_alert_arrives(rig, chat, open_terminal) == []


async def test_a_terminal_outside_the_roots_is_not_reported(rig, chat, agent, open_terminal):
    (elsewhere := rig.root / "elsewhere").mkdir()
    run_a_long_turn(rig, agent.terminals.open(agent.new_session(elsewhere)))
    assert await only_a_later_alert_arrives(rig, chat, open_terminal) == []


async def test_a_turn_that_a_channel_follows_is_not_reported_again(rig, chat, terminal, open_terminal):
    terminal.type("work")
    await rig.relay("attach", "--here", DEV, "--session", terminal.session.reference, "--owner", OWNER)
    await chat.new_thread("A turn is running", DEV)
    rig.skip(AFTER + 5)
    terminal.finish("All green.")

    assert (await only_a_later_alert_arrives(rig, chat, open_terminal)).count("All green.") == 1
    assert len([post for post in chat.posts if post.channel == DIRECT]) == 1


async def test_someone_who_is_back_at_the_desk_gets_time_for_the_next_request(rig, chat, terminal):
    card = await wait_for_a_card(rig, chat, terminal)
    terminal.answer("yes")
    await until(lambda: not card.buttons)

    terminal.ask(approval("make clean"))
    await until(lambda: rig.query("SELECT 1 FROM open_terminal WHERE state = 'waiting'"))
    await rig.delivered()
    assert card.posts == []

    await rig.skip_until(lambda: card.posts)
    assert "make clean" in card.texts[0]


async def test_mute_stops_the_alerts_about_one_session(rig, chat, terminal, open_terminal):
    run_a_long_turn(rig, terminal)
    post = await chat.new_thread()

    assert "no alerts about later turns of shop.1" in await chat.click(post, "Mute this session")
    run_a_long_turn(rig, terminal, "Muted.")

    assert await only_a_later_alert_arrives(rig, chat, open_terminal) == [post.text]


async def test_unmute_in_the_thread_lets_the_alerts_through_again(rig, chat, terminal):
    run_a_long_turn(rig, terminal)
    post = await chat.new_thread()
    await (await chat.say("mute", thread=post)).reply("no alerts")

    await (await chat.say("unmute", thread=post)).reply("You will get alerts about shop.1 again.")
    run_a_long_turn(rig, terminal, "Heard.")

    await chat.new_thread("Heard.")


async def test_mute_with_a_time_stops_all_alerts_for_that_long(rig, chat, terminal, open_terminal):
    run_a_long_turn(rig, terminal, "First.")
    await chat.new_thread("First.")

    assert "no new alerts for 10m" in await chat.slash("mute 10m", channel=DIRECT)
    run_a_long_turn(rig, open_terminal("blog"), "Muted.")
    await until(lambda: len(rig.query("SELECT 1 FROM session")) == 2)
    rig.skip(600)

    assert not [text for text in await only_a_later_alert_arrives(rig, chat, open_terminal) if "Muted." in text]


@pytest.mark.parametrize("typed", ["mute", "mute soon", "mute 0s"])
async def test_a_mute_that_is_unclear_does_nothing(rig, chat, terminal, typed):
    run_a_long_turn(rig, terminal)
    await chat.new_thread()

    assert (await chat.slash(typed, channel=DIRECT)).startswith("Nothing was muted")
    assert rig.query("SELECT 1 FROM mute") == []


async def test_a_former_recipient_loses_the_sessions_that_they_were_told_of(rig, chat, agent, terminal):
    run_a_long_turn(rig, terminal)
    post = await chat.new_thread()
    await rig.settled()

    rig.configure(notify={"to": "room:inbox"})
    await rig.restart()
    await chat.say("now ship it", thread=post)
    await rig.settled()

    assert agent.prompts == []


async def test_a_room_can_get_the_alerts(rig, agent):
    rig.configure(allowed_roots=[str(rig.project)], notify={"to": "room:inbox"})
    await rig.serve()
    terminal = agent.terminals.open(agent.new_session(rig.project))
    await until(lambda: rig.query("SELECT 1 FROM open_terminal"))

    run_a_long_turn(rig, terminal)

    ((alert,),) = await until(lambda: rig.query("SELECT id FROM roommessage"))
    await rig.console.call("rooms/inbox/messages", {"key": "k", "text": "now ship it", "thread": alert})
    await until(lambda: agent.prompts == ["now ship it"])


async def test_the_room_for_alerts_can_be_used_before_the_first_one(rig):
    rig.configure(allowed_roots=[str(rig.project)], notify={"to": "room:inbox"})
    await rig.serve()

    assert "no new alerts for 2h" in await rig.relay("post", "inbox", "mute 2h", "--wait")
    assert (await rig.console.call("rooms/inbox/messages"))["messages"][0]["text"] == "mute 2h"


async def test_relay_status_lists_an_alerts_session_apart_from_the_agents(rig, chat, terminal):
    run_a_long_turn(rig, terminal)
    await chat.new_thread()

    shown = json.loads(await rig.relay("status", "--json"))
    _, table = (await rig.relay("status")).split("Only their own threads reach these sessions.")

    assert shown["bindings"] == []
    assert [(each["channel"], each["name"]) for each in shown["thread_only"]] == [(DIRECT, "shop.1")]
    assert "shop.1" in table


async def test_an_operator_can_detach_an_alerts_session_as_status_says(rig, chat, terminal):
    run_a_long_turn(rig, terminal)
    await chat.new_thread()

    await rig.relay("detach", DIRECT, "--name", "shop.1")

    assert "shop.1" not in await rig.relay("status")


async def test_a_reply_that_ends_in_a_number_is_not_taken_for_a_commands_id(rig, chat, agent, terminal, open_terminal):
    run_a_long_turn(rig, terminal, "From shop.")
    await chat.new_thread("From shop.")
    run_a_long_turn(rig, blog := open_terminal("blog"), "From blog.")

    at_the_top = await chat.say("fix 1", channel=DIRECT)
    await (await chat.say("option 1", thread=await chat.new_thread("From blog."))).reply("echo: option 1")

    assert [turn.session for turn in agent.turns] == [blog.session]
    assert (await at_the_top.reply()).startswith("Not run")


async def test_a_reply_to_a_detached_sessions_post_reaches_no_other_agent(rig, chat, agent, terminal):
    await rig.attach(channel=DIRECT)
    run_a_long_turn(rig, terminal)
    post = await chat.new_thread("All green.")
    await (await chat.say("/detach", thread=post)).reply("Detached")

    await chat.say("now ship it", channel=DIRECT, replies_to_post=post.id)

    await post.reply("Not run: shop.1 has been detached.")
    assert agent.prompts == []


@pytest.mark.parametrize("control", ["/new", "/sessions", "/switch 1"])
async def test_an_alerts_thread_cannot_be_moved_to_another_session(rig, chat, terminal, control):
    run_a_long_turn(rig, terminal)

    answer = await (await chat.say(control, thread=await chat.new_thread())).reply()

    assert answer.startswith("Nothing was done: shop.1 always reaches this one session.")


async def test_approve_needs_no_mention_under_an_alerts_card(rig, chat, terminal):
    card = await wait_for_a_card(rig, chat, terminal)
    await rig.delivered()

    await chat.say("/approve", thread=card)

    assert await until(lambda: terminal.answers) == [Answer("allow")]


async def test_a_long_turn_is_reported_though_a_queued_prompt_follows_it_at_once(rig, chat, terminal):
    run_a_long_turn(rig, terminal)
    terminal.begin_queued("then commit")

    await chat.new_thread("All green.")


async def test_turns_that_run_without_a_break_count_as_one_long_one(rig, chat, terminal):
    terminal.type("work")
    rig.skip(AFTER)
    terminal.finish("First.", goes_idle=False)
    terminal.begin_queued("then commit")
    rig.skip(5)
    terminal.finish("Committed.")

    await chat.new_thread("Committed.")


async def test_a_long_turn_is_reported_if_its_watch_was_turned_off_meanwhile(rig, chat, terminal):
    await rig.attach(session=terminal.session)
    await chat.ask("/watch on")
    terminal.type("work")
    await chat.new_thread("Typed at the desk", DEV)
    await chat.slash("watch off")

    rig.skip(AFTER + 5)
    terminal.finish("All green.")

    await chat.new_thread("All green.")


async def test_a_wait_after_a_turn_does_not_post_that_turns_old_answer(rig, chat, agent, terminal):
    terminal.type("work")
    terminal.finish("The old answer.")
    terminal.ask(approval("make clean"))
    await rig.skip_until(lambda: chat.posts)

    terminal.answer("yes")
    await until(lambda: not agent.terminals.watches)
    await rig.settled()

    assert len(chat.posts) == 1


async def test_status_and_queue_in_an_alerts_thread_are_about_its_session(rig, chat, agent, terminal):
    run_a_long_turn(rig, terminal)
    post = await chat.new_thread()
    gate = agent.hold("ship")
    await chat.say("ship", thread=post)
    await gate.reached()

    await (await chat.say("/status", thread=post)).reply("shop.1 (scripted) in `shop`: Working")
    await (await chat.say("/queue", thread=post)).reply("#2 running")


async def test_stop_in_an_alerts_thread_stops_the_turn(rig, chat, agent, terminal):
    run_a_long_turn(rig, terminal)
    gate = agent.hold("ship")
    asked = await chat.say("ship", thread=await chat.new_thread())
    await gate.reached()

    await chat.say("Stop", thread=asked)

    await asked.reply("Interrupted")


@pytest.mark.parametrize("text", ["continue", "help", "mute the warning", "stop the server"])
async def test_ordinary_words_in_an_alerts_thread_reach_the_agent(rig, chat, terminal, text):
    run_a_long_turn(rig, terminal)
    assert await (await chat.say(text, thread=await chat.new_thread())).reply() == f"echo: {text}"


async def test_unmute_in_one_thread_leaves_a_mute_of_all_sessions_in_force(rig, chat, terminal):
    run_a_long_turn(rig, terminal)
    post = await chat.new_thread()
    await (await chat.say("mute 2h", channel=DIRECT)).reply("no new alerts for 2h")

    await (await chat.say("unmute", thread=post)).reply("All alerts are still muted")

    assert len(rig.query("SELECT 1 FROM mute")) == 1


async def test_continue_leads_to_the_thread_of_a_recent_alert(rig, chat, terminal):
    run_a_long_turn(rig, terminal)
    alert = await chat.new_thread("All green.")
    await rig.delivered()
    rig.configure(admins=[OWNER])
    await rig.restart()
    listed = await (await chat.say("sessions", channel=DIRECT)).post_with("The sessions on")

    await chat.click(listed, "Continue 1")

    assert (await alert.post_with("still that session's thread")).ping == OWNER
