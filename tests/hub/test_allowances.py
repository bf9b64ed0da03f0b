"""What "Allow for this session" covers, how long it lasts, and how the owner sees and clears it."""

import itertools

import pytest

from runtimes.base import Answer, Request
from tests.support.in_process.agent import Gate, approval
from tests.support.in_process.chat import DEV, MEMBER, OPERATOR, OPS, OWNER, STRANGER
from tests.support.loopback import until

FOR_SESSION = "Allow for this session"
_numbers = itertools.count()


def command(text="make deploy", **fields):
    return approval(text, **{"for_session": "this same command", "directory": "/srv/shop"} | fields)


def edit(rig, *names, diff="+new"):
    fields = {"directory": str(rig.project), "for_session": "these files", "files": names}
    return Request("approval", "to change files", diff, language="diff", **fields)


async def allow(rig, request, by=OWNER, **where):
    """Run a turn that makes the request, and allow that for the session. Return the turn's message."""
    rig.agent.on("first", request, "Finished.")
    asked = await rig.chat.mention("first", by, **where)
    card = await asked.post_with("The agent asks")
    assert await rig.chat.click(card, FOR_SESSION, by) == "Allowed for this session."
    await rig.settled()
    return asked


async def is_asked(rig, request, **where):
    """Run a turn that makes the request, and return whether a person had to answer it."""
    words = f"again-{next(_numbers)}."
    rig.agent.on(words, request, f"Finished {words}")
    earlier = len(rig.chat.posts)
    await rig.chat.mention(words, **where)

    def card_or_answer():
        new = rig.chat.posts[earlier:]
        return next((post for post in new if "Decline" in post.buttons or f"Finished {words}" in post.text), None)

    post = await until(card_or_answer)
    has_card = "Decline" in post.buttons
    if has_card:
        await rig.chat.click(post, "Decline")
    await rig.settled()
    assert rig.agent.turns[-1].answers == [Answer("decline" if has_card else "allow")]
    return has_card


async def test_an_allowance_outlasts_a_release_and_a_restart(rig):
    session = await rig.start()
    await allow(rig, command())
    await rig.skip_until(lambda: not session.is_open)
    assert not await is_asked(rig, command(reason="Another reason."))

    await rig.restart()

    assert not await is_asked(rig, command())


async def test_an_allowance_covers_no_other_command_or_directory(rig):
    await rig.start()
    await allow(rig, command())

    for other in (command("make deploy; rm -r ."), command("make"), command(directory="/srv/blog")):
        assert await is_asked(rig, other)


async def test_an_allowance_for_files_covers_any_change_to_those_files_alone(rig):
    await rig.start()
    asked = await allow(rig, edit(rig, "a.py", "b.py"))

    assert "any change to a.py, b.py, for up to 24 hours" in asked.texts[0]
    assert not await is_asked(rig, edit(rig, "a.py", diff="+other"))
    assert await is_asked(rig, edit(rig, "a.py", "c.py"))


async def test_an_allowed_file_that_becomes_a_link_is_asked_about_again(rig):
    await rig.start()
    await allow(rig, edit(rig, "a.py"))
    (rig.project / "a.py").symlink_to(rig.root / "elsewhere")

    assert await is_asked(rig, edit(rig, "a.py"))


async def test_a_long_request_is_compared_to_its_end(rig):
    await rig.start()
    await allow(rig, command(f"echo {'y ' * 9000}; true"))

    assert await is_asked(rig, command(f"echo {'y ' * 9000}; false"))


async def test_a_request_with_a_masked_secret_is_neither_offered_nor_covered(rig, chat):
    await rig.start()
    await allow(rig, command("KEY=[secret] deploy"))
    rig.agent.on("work", command(f"KEY=sk-ant-api03-{'a1B2' * 12} deploy"))

    card = await (await chat.mention("work")).post_with("KEY=[secret] deploy")
    await rig.delivered()

    assert card.buttons == ["Allow once", "Decline", "Decline and say why"]
    assert "cannot be allowed for the session" in await chat.slash("approve session")


async def test_an_allowance_ends_after_24_hours(rig):
    await rig.start()
    await allow(rig, command())
    rig.skip(24 * 3600 - 300)
    assert not await is_asked(rig, command())

    rig.skip(300)

    assert await is_asked(rig, command())


async def test_new_ends_an_allowance_even_if_the_old_session_comes_back(rig, chat):
    await rig.start()
    await allow(rig, command())

    await chat.slash("new")
    assert await is_asked(rig, command())
    await (await chat.mention("/switch back")).reply("Later messages go to")
    assert await is_asked(rig, command())


async def test_detach_ends_an_allowance_and_attaching_the_same_session_again_does_not(rig, chat):
    session = await rig.start()
    await allow(rig, command())
    await rig.attach(session=session)
    assert not await is_asked(rig, command())

    await chat.slash("detach")
    await rig.attach(session=session)

    assert await is_asked(rig, command())


async def test_a_request_from_before_new_cannot_be_allowed_for_the_session(rig, chat):
    await rig.start()
    rig.agent.on("work", command())
    card = await (await chat.mention("work")).post_with("The agent asks")
    await chat.slash("new")

    assert "chat has left that request's session" in await chat.click(card, FOR_SESSION)


async def test_another_channel_on_the_same_session_is_still_asked(rig):
    await rig.attach(channel=OPS, session=await rig.start())
    await allow(rig, command())

    assert await is_asked(rig, command(), channel=OPS)


async def test_a_thread_with_its_own_session_keeps_its_allowance_to_itself(rig, chat):
    await rig.start("--per-thread", "new")
    first = await allow(rig, command())

    assert not await is_asked(rig, command(), thread=first)
    assert await is_asked(rig, command())
    await (await chat.mention("/new", thread=first)).reply("fresh session")
    assert await chat.slash("allowed") == "Nothing is allowed for this session."


async def test_an_allowance_ends_when_its_granter_is_no_longer_an_admin(rig):
    await rig.start(admins=[STRANGER])
    await allow(rig, command(), by=STRANGER)

    rig.configure(admins=[])
    await rig.restart()

    assert await is_asked(rig, command())


async def test_a_restore_brings_back_no_allowance(rig):
    await rig.start()
    await allow(rig, command())
    await rig.relay("backup", rig.root / "backup.db")
    await rig.service.stop()

    assert "Nothing is allowed for a session" in await rig.relay("restore", rig.root / "backup.db", "--force")
    await rig.serve()
    assert await is_asked(rig, command())


async def test_the_owner_lists_allowances_and_clears_one(rig, chat):
    await rig.start()
    await allow(rig, command("make one"))
    await allow(rig, command("make two"))

    assert "Number 1: `make one`, by @chat:owner, for another 2" in await chat.slash("allowed")
    assert "no allowance has that number" in await chat.slash("allowed clear 7")
    assert (await chat.slash("allowed clear 1")).startswith("Cleared 1 allowance.")
    assert [await is_asked(rig, command(text)) for text in ("make one", "make two")] == [True, False]


async def test_an_operator_can_neither_list_nor_clear_allowances(rig, chat):
    await rig.start()
    await rig.relay("grant", DEV, OPERATOR, "--role", "operator")

    for control in ("allowed", "allowed clear"):
        assert "Only the owner" in await chat.slash(control, OPERATOR)


async def test_clearing_takes_effect_within_the_running_turn(rig, chat):
    await rig.start()
    await allow(rig, command())
    rig.agent.on("work", command(), gate := Gate(), command())
    asked = await chat.mention("work")
    await gate.reached()

    await chat.slash("allowed clear")
    gate.open()

    await asked.post_with("The agent asks")
    assert gate.turn.answers == [Answer("allow")]


async def test_each_use_is_in_the_log_and_the_audit(rig, chat):
    await rig.start()
    await rig.relay("grant", DEV, MEMBER)
    await allow(rig, command())
    await is_asked(rig, command(), author=MEMBER)

    assert "1 request had been allowed for this session:\n- `make deploy`, by @chat:owner" in await chat.slash("log")
    assert "number 1, granted by chat:owner" in await rig.relay("audit")


@pytest.mark.parametrize("approves_a_plan", [False, True])
async def test_in_plan_mode_an_allowance_counts_only_once_the_plan_is_approved(rig, chat, approves_a_plan):
    await rig.start()
    await allow(rig, command())
    await (await chat.mention("/mode plan")).reply("1 allowance")
    rig.agent.on("work", Request("plan", "to carry out this plan", "Deploy."), command(), "Finished.")
    asked = await chat.mention("work")

    await chat.click(await asked.post_with("Deploy."), "Approve" if approves_a_plan else "Decline")

    await asked.post_with("Finished." if approves_a_plan else "make deploy")
    assert len(rig.agent.turns[-1].answers) == (2 if approves_a_plan else 1)


async def test_an_allowance_answers_a_watched_terminal_and_the_use_is_recorded(rig, chat, agent):
    terminal = agent.terminals.open(await rig.start())
    await allow(rig, command())
    await (await chat.mention("/watch on")).reply("Watching")

    terminal.type("deploy")
    terminal.ask(command())
    await rig.skip_until(lambda: terminal.answers)

    assert terminal.answers == [Answer("allow")]
    assert "`make deploy`, by @chat:owner" in await chat.slash("log 2")
