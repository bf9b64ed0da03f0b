"""`mode` and `ask --read-only`: who may use them, which turns they apply to, and what happens if they cannot."""

import pytest

from relay import api
from runtimes.base import Answer, Blocked, Cause, Finished, PermissionMode, Request
from tests.support.api import caller
from tests.support.in_process.agent import approval, failure
from tests.support.in_process.chat import DEV, MEMBER, OPERATOR, OPS, OWNER, STRANGER

READ_ONLY, PLAN, ASK, ACCEPT_EDITS = PermissionMode


async def choose(chat, name, by=OWNER, **where):
    return await (await chat.mention(f"/mode {name}", by, **where)).reply("From the next turn")


async def mode_of_a_turn(rig, text="work", **where):
    turns = len(rig.agent.turns)
    await rig.chat.mention(text, **where)
    await rig.settled()
    (turn,) = rig.agent.turns[turns:]
    return turn.mode


async def start_read_only(rig, **config):
    """Start with a session that `ask` and `accept-edits` would widen."""
    session = await rig.start(**config)
    session.read_only = True
    return session


async def test_a_member_sees_the_permissions_and_the_choices(rig, chat):
    await rig.start()
    await rig.relay("grant", DEV, MEMBER)

    shown = await (await chat.mention("/mode", MEMBER)).reply()

    assert shown.startswith("The session has its own permissions. The agent may: change files.")
    assert "- `plan`, to approve a plan before each task: work in plan mode" in shown


async def test_only_the_owner_chooses_a_mode(rig, chat):
    await rig.start()
    await rig.relay("grant", DEV, OPERATOR, "--role", "operator")

    for name in ("read-only", "default"):
        assert "Only the owner" in await chat.slash(f"mode {name}", OPERATOR)


@pytest.mark.parametrize("name", ["full-access", "bypassPermissions"])
async def test_full_access_cannot_be_chosen(rig, chat, name):
    await rig.start()

    assert "never give full access" in await chat.slash(f"mode {name}")


async def test_a_mode_that_the_runtime_lacks_is_not_chosen(rig, chat):
    (await rig.start()).modes = (READ_ONLY,)

    assert "cannot enforce `plan`" in await (await chat.mention("/mode plan")).reply("Nothing was changed")
    assert await mode_of_a_turn(rig) is None


@pytest.mark.parametrize("has_changed", [False, True])
async def test_the_turn_after_default_announces_only_a_change_of_the_sessions_own_permissions(rig, chat, has_changed):
    session = await rig.start()
    await choose(chat, "ask")
    await mode_of_a_turn(rig)
    session.read_only = has_changed
    await choose(chat, "default")

    await mode_of_a_turn(rig)

    assert any("permissions have changed" in post.text for post in chat.posts) == has_changed


async def test_a_mode_that_the_open_session_cannot_enforce_fails_the_message_with_the_reason(rig, chat, agent):
    (await rig.start()).cannot_enforce = "Quit the terminal."

    await (await chat.mention("--read-only explain")).reply("not given the message. Quit the terminal.")

    assert (await mode_of_a_turn(rig), agent.prompts) == (None, ["work"])


async def test_a_mode_lasts_over_a_restart_and_new_until_default_is_chosen(rig, chat):
    await start_read_only(rig)
    assert "The agent may then: work in accept-edits mode." in await choose(chat, "accept-edits")

    await rig.restart()
    assert await mode_of_a_turn(rig) is ACCEPT_EDITS
    await chat.slash("new")
    assert await mode_of_a_turn(rig) is ACCEPT_EDITS
    await choose(chat, "default")
    assert await mode_of_a_turn(rig) is None


async def test_a_message_does_not_overtake_the_mode_that_was_chosen_before_it(rig, chat):
    await rig.start()

    await chat.slash("mode read-only")

    assert await mode_of_a_turn(rig) is READ_ONLY


async def test_a_mode_applies_to_a_message_that_already_waits_for_its_directory(rig, chat, agent):
    await rig.attach("--name", "other", channel=OPS)
    await rig.start()
    gate = agent.hold("long job")
    await chat.mention("long job", channel=OPS)
    await gate.reached()
    await (await chat.mention("work")).reply("Waiting for")

    await choose(chat, "read-only")
    gate.open()
    await rig.settled()

    assert [turn.mode for turn in agent.turns] == [None, READ_ONLY]


async def test_a_mode_is_not_another_channels(rig, chat):
    await rig.attach(channel=OPS, session=await start_read_only(rig))
    await choose(chat, "accept-edits")

    assert [await mode_of_a_turn(rig, channel=channel) for channel in (DEV, OPS)] == [ACCEPT_EDITS, None]


async def test_a_thread_with_its_own_session_can_have_its_own_mode(rig, chat):
    await rig.start("--per-thread", "new")
    await choose(chat, "ask")
    first = await chat.mention("hello")
    await first.reply("echo")

    await chat.mention("/mode plan", thread=first)

    assert [await mode_of_a_turn(rig, thread=first), await mode_of_a_turn(rig)] == [PLAN, ASK]


@pytest.mark.parametrize(("name", "afterwards"), [("accept-edits", None), ("read-only", READ_ONLY)])
async def test_another_session_keeps_only_a_narrower_mode(rig, chat, agent, name, afterwards):
    await start_read_only(rig)
    await choose(chat, name)

    await rig.attach(session=agent.new_session(rig.project, read_only=True))

    assert await mode_of_a_turn(rig) is afterwards


async def test_a_mode_does_not_undo_a_later_tightening_at_the_terminal(rig, chat, agent):
    session = await rig.start()
    await choose(chat, "accept-edits")
    session.read_only = True

    assert "confirm that with `/mode accept-edits`" in await (await chat.mention("work")).reply("not given")
    assert "messages are refused until it is chosen again" in await (await chat.mention("/mode")).reply()
    assert agent.turns == []


async def test_a_wider_mode_stops_counting_when_its_chooser_is_no_longer_an_admin(rig, chat, agent):
    await start_read_only(rig, admins=[STRANGER])
    await choose(chat, "accept-edits", by=STRANGER)
    rig.configure(admins=[])
    await rig.restart()

    await (await chat.mention("work")).reply("not given")
    assert agent.turns == []


@pytest.mark.parametrize(
    ("before", "after", "restored"), [("accept-edits", "default", None), ("default", "read-only", READ_ONLY)]
)
async def test_a_restore_undoes_no_narrowing(rig, chat, before, after, restored):
    await start_read_only(rig)
    await choose(chat, before)
    await rig.relay("backup", rig.root / "backup.db")
    await choose(chat, after)
    await rig.service.stop()

    await rig.relay("restore", rig.root / "backup.db", "--force")
    await rig.serve()

    assert await mode_of_a_turn(rig) is restored


@pytest.mark.parametrize(
    "text",
    [
        "/ask --read-only explain",
        "/ask \N{EM DASH}read-only explain",
        "/ask \N{EN DASH}Read-only explain",
        "ask --read-only explain",
        "--readonly explain",
        "@scripted /ask --read-only explain",
    ],
)
async def test_a_member_narrows_one_message_and_the_next_has_the_sessions_permissions(rig, chat, agent, text):
    await rig.start()
    await rig.relay("grant", DEV, MEMBER)

    assert [await mode_of_a_turn(rig, each, author=MEMBER) for each in (text, "work")] == [READ_ONLY, None]
    assert agent.prompts[0].startswith("explain\n")
    assert not any("permissions have changed" in post.text for post in chat.posts)


async def test_the_slash_command_narrows_a_message_even_in_a_wider_mode(rig, chat, agent):
    await rig.start()
    await choose(chat, "accept-edits")

    await chat.slash("ask --read-only explain")

    await rig.settled()
    assert (agent.turns[0].mode, await mode_of_a_turn(rig)) == (READ_ONLY, ACCEPT_EDITS)


async def test_the_option_is_only_text_later_in_a_message(rig, agent):
    await rig.start()

    assert await mode_of_a_turn(rig, "add --read-only to the mount") is None
    assert agent.prompts == ["add --read-only to the mount"]


async def test_a_read_only_message_needs_a_text(rig, chat):
    await rig.start()

    assert "Write `/ask --read-only TEXT`" in await (await chat.mention("/ask --read-only")).reply("Cancelled")


async def test_an_edit_can_narrow_a_waiting_message(rig, chat, agent):
    await rig.start()
    await chat.slash("pause")
    waiting = await chat.mention("explain")

    await chat.edit(waiting, "--read-only explain")
    await chat.slash("resume")
    await rig.settled()

    assert agent.turns[0].mode is READ_ONLY


async def test_a_read_only_turn_has_its_approvals_and_plans_declined_without_a_card(rig, chat, agent):
    await rig.start()
    agent.on("work", approval("make deploy"), Request("plan", "to carry out this plan", "Deploy."))

    asked = await chat.mention("--read-only work")
    await asked.reply("to run a command in a read-only turn")
    await rig.settled()

    assert [answer.verdict for answer in agent.turns[0].answers] == ["decline", "decline"]
    assert agent.turns[0].answers[1] == Answer("decline")  # a reason would have the plan revised
    assert [post.buttons for post in asked.posts if post.buttons] == []


async def test_a_retry_is_still_read_only(rig, chat, agent):
    await rig.start()
    agent.on("work", failure())

    await chat.click(await (await chat.mention("--read-only work")).post_with("failed"), "Retry")
    await rig.settled()

    assert [turn.mode for turn in agent.turns] == [READ_ONLY, READ_ONLY]


async def test_a_hand_off_and_its_review_are_read_only_too(rig, chat, agent):
    await rig.attach("--name", "planner")
    await rig.start("--name", "builder", "--handoffs")
    agent.on("design a fix", "@builder write fix.txt")

    await chat.say("@planner --read-only design a fix")
    await rig.settled()

    assert [turn.mode for turn in agent.turns] == [READ_ONLY] * 3


async def test_a_running_turn_cannot_be_narrowed_by_steering(rig, chat, agent):
    await rig.start()
    gate = agent.hold("work")
    await chat.mention("work")
    await gate.reached()

    assert "cannot be narrowed" in await chat.slash("steer --read-only and explain")


async def test_words_that_come_too_late_for_a_read_only_turn_run_read_only(rig, chat, agent):
    await rig.start()
    gate = agent.hold("explain")
    await chat.mention("--read-only explain")
    (await gate.reached()).result = Finished("completed")  # the agent has ended the turn, and the bridge has not heard

    await (await chat.mention("/steer and the tests too")).reply()
    gate.open()
    await rig.settled()

    assert [turn.mode for turn in agent.turns] == [READ_ONLY, READ_ONLY]


@pytest.mark.parametrize("flaw", [{"modes": ()}, {"ignores_modes": True}], ids=["not offered", "not declared"])
async def test_a_message_that_cannot_be_narrowed_does_not_run_and_holds_up_no_other(rig, chat, agent, flaw):
    vars(await rig.start()).update(flaw)

    refusal = await (await chat.mention("--read-only explain")).reply("The agent was not given the message.")

    assert "without `--read-only`" in refusal
    assert (await mode_of_a_turn(rig), agent.prompts) == (None, ["work"])


async def test_a_read_only_message_does_not_end_background_work(rig, chat, agent):
    session = await rig.start()
    session.has_background_work = True
    await mode_of_a_turn(rig, "start a server")

    await (await chat.mention("--read-only explain")).reply("in the background")

    assert (session.is_open, agent.prompts) == (True, ["start a server"])


async def test_a_read_only_message_that_waited_for_a_terminal_is_still_read_only(rig, chat, agent):
    session = await rig.start()
    session.blocked = Blocked(Cause.BUSY, "A terminal has it.")
    await (await chat.mention("--read-only explain")).reply("A terminal has it.")

    session.blocked = None
    await rig.skip_until(lambda: agent.turns)

    assert agent.turns[0].mode is READ_ONLY


async def test_an_external_agent_is_not_given_a_read_only_message(rig, chat):
    worker = await caller(rig)
    await rig.relay("attach", DEV, "--owner", OWNER, "--runtime", "external")
    await rig.serve()
    narrowed = await chat.mention("--read-only explain")
    await chat.mention("work")

    assert (await worker(api.Claim(wait=20))).command.text == "work"
    await narrowed.reply("cannot make an external agent read-only")


async def test_log_shows_the_permissions_that_each_turn_ran_under(rig, chat):
    await rig.start()
    for text in ("--read-only explain", "work"):
        await mode_of_a_turn(rig, text)
    await choose(chat, "plan")

    assert "In `read-only` mode, it could: work in read-only mode." in await chat.slash("log 1")
    assert "With the session's own permissions, it could: change files." in await chat.slash("log 2")


async def test_a_mode_that_the_terminal_cannot_hold_to_is_refused_when_it_is_chosen(rig, chat):
    (await rig.start()).not_now[PermissionMode.PLAN] = "The terminal cannot plan."

    assert (await chat.ask("/mode plan")).startswith("Nothing was changed. The terminal cannot plan.")
    assert "- `plan`, to approve a plan before each task: not while its terminal is open" in await chat.ask("/mode")
    assert await chat.ask("hello") == "echo: hello"


async def test_the_channel_is_told_when_a_slash_command_ends_a_mode(rig, chat):
    await rig.start()
    await chat.ask("/mode read-only")

    await chat.slash("mode default")

    await chat.new_thread("@Olive Owner has ended the mode", DEV)


async def plan_card(rig):
    rig.agent.on("work", Request("plan", "to leave plan mode and carry out this plan", "Paint it."), "Painted.")
    return await (await rig.chat.mention("work")).post_with("Paint it.")


async def test_a_plans_card_says_that_the_chosen_mode_stays_and_how_it_ends(rig, chat):
    await rig.start()
    await choose(chat, "plan")

    card = await plan_card(rig)
    await chat.click(card, "Approve")
    await rig.settled()

    assert "leave plan mode" not in card.text
    assert "starts in `plan` mode again, until the owner writes `/mode default`." in card.text
    assert await mode_of_a_turn(rig, "more") is PLAN


async def test_a_plans_card_speaks_of_no_mode_if_none_was_chosen(rig):
    await rig.start()

    assert "/mode" not in (await plan_card(rig)).text


@pytest.mark.parametrize("button", ["Approve", "Decline"])
async def test_the_log_says_whether_the_plan_was_approved(rig, chat, button):
    await rig.start()
    await choose(chat, "plan")

    await chat.click(await plan_card(rig), button)
    await rig.settled()

    assert ("approved its plan, and it could make changes" in await chat.slash("log")) == (button == "Approve")
