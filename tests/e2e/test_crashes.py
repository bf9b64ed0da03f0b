"""Promises 1 to 3, with the relay or the agent killed at each step from a message's arrival to its reply."""

import contextlib
import signal
import sqlite3

import psutil
import pytest

from runtimes.testing.steps import Gate, say, shell
from tests.support.chat import Hold
from tests.support.loopback import until
from tests.support.slack import MENTION, buttons_of

pytestmark = pytest.mark.slow


@contextlib.contextmanager
def database_locked(rig):
    with contextlib.closing(sqlite3.connect(rig.state / "relay.db", isolation_level=None)) as connection:
        connection.execute("BEGIN IMMEDIATE")
        yield


def sent_to_codex(rig):
    log = rig.root / "tamper.log"
    return log.read_text() if log.exists() else ""


def history_has(rig, words):
    return any(words in file.read_text() for file in rig.codex.home.glob(".codex/sessions/**/*.jsonl"))


async def before_it_is_stored(rig, set_rules, said):
    with database_locked(rig):
        rig.slack.deliver(said())
        await until(lambda: "was not acknowledged" in rig.service.log)
        await rig.service.kill()


async def while_it_is_queued(rig, set_rules, said):
    rig.slack.fail("conversations.history", hold := Hold())
    rig.slack.drop_sockets()
    await hold.reached.wait()
    await rig.slack.acked(rig.slack.deliver(said()).envelope)
    assert rig.states() == ["queued"]


async def while_the_session_opens(rig, set_rules, said):
    set_rules(drop_in="thread/resume")
    rig.slack.deliver(said())
    await until(lambda: "thread/resume" in sent_to_codex(rig))
    assert rig.states() == ["claimed"]


async def before_the_prompt_arrives(rig, set_rules, said):
    set_rules(drop_in="turn/start")
    rig.slack.deliver(said())
    await until(lambda: "turn/start" in sent_to_codex(rig))
    assert rig.states() == ["running"]


async def before_the_answer_is_stored(rig, set_rules, said):
    set_rules(drop_out="turn/completed")
    rig.slack.deliver(said())
    await until(lambda: history_has(rig, '"last_agent_message":"echo: the one job"'))
    assert rig.states() == ["running"]


async def before_the_reply_is_posted(rig, set_rules, said):
    rig.slack.fail("chat.postMessage", hold := Hold())
    rig.slack.deliver(said())
    await hold.reached.wait()
    assert rig.slack.posts() == []


async def before_the_post_is_recorded(rig, set_rules, said):
    rig.slack.fail("chat.postMessage", hold := Hold(after_effect=True))
    rig.slack.deliver(said())
    await hold.reached.wait()
    assert len(rig.slack.posts()) == 1


@pytest.mark.parametrize(
    "reach",
    [
        before_it_is_stored,
        while_it_is_queued,
        while_the_session_opens,
        before_the_prompt_arrives,
        before_the_answer_is_stored,
        before_the_reply_is_posted,
        before_the_post_is_recorded,
    ],
)
async def test_a_message_runs_once_and_is_answered_once_if_the_relay_and_the_agent_are_killed(rig, reach):
    set_rules = rig.tamper()
    await rig.start()
    await until(lambda: "caught up" in rig.service.log)
    written = []

    def said():
        written.append(rig.slack.write(f"{MENTION} the one job"))
        return written[0]

    await reach(rig, set_rules, said)
    if rig.service.process.returncode is None:
        await rig.service.kill_with_agents()
    set_rules()
    await rig.serve()

    (asked,) = written
    await asked.reply(timeout=20)  # well inside a lease: it was taken back, not waited out
    await rig.slack.acked(rig.slack.redeliver(asked.envelope))
    await rig.settled()
    assert asked.texts == ["echo: the one job"]
    assert len(rig.model.turns("the one job")) == 1


async def test_a_turn_cut_by_a_crash_is_left_to_a_person_and_other_peoples_messages_go_on(rig):
    await rig.attach()
    await rig.relay("grant", "slack:C1", "UMEMBER")
    await rig.serve()
    rig.model.on("risky", [say("Starting.", "commentary"), shell("echo step one")], first := Gate(), second := Gate())
    risky = await rig.slack.mention("risky")
    await first.reached.wait()
    behind = [await rig.slack.mention(f"behind {number}", user="UMEMBER") for number in range(10)]

    await rig.service.kill_with_agents()
    await rig.serve()

    notice = await risky.post_with("uncertain")
    assert "echo step one" in risky.texts[0] and "Last said: Starting." in risky.texts[0]
    await rig.settled()
    assert [said.texts for said in behind] == [[f"echo: behind {number}"] for number in range(10)]
    assert len(rig.model.turns("risky")) == 1
    await until(lambda: risky.marks == ["question"])

    await rig.service.kill()
    await rig.serve()
    buttons = buttons_of(notice)
    assert list(buttons) == ["Retry", "Skip"]
    assert "do not have access" in await rig.slack.click(notice, "Retry", "USTRANGER")
    assert "Only an operator" in await rig.slack.click(notice, "Retry", "UMEMBER")
    assert await rig.slack.click(notice, "Retry") == "#1 is queued again."
    await second.reached.wait()
    await until(lambda: not buttons_of(notice))

    rig.service.agents()[0].kill()  # this time the agent dies
    await until(lambda: len(risky.posts) == 2)
    assert "was finished. The agent's process was lost" in risky.texts[1]
    assert "earlier attempt" in await rig.slack.click(notice, buttons["Retry"])
    await rig.slack.press(risky.posts[1], "Skip")
    await until(lambda: "was chosen by @Olive Owner" in risky.texts[1])
    await rig.settled()
    assert risky.texts[2:] == []
    assert len(rig.model.turns("risky")) == 2


async def test_an_agent_whose_keeper_is_killed_is_ended_with_its_shell_commands(rig):
    rig.tamper()(outlive=True)
    await rig.start(reference=await rig.codex.exec("-s", "danger-full-access", "hello"))
    rig.model.on("long", shell("sleep 4006; echo done"))
    asked = await rig.slack.mention("long")
    await until(lambda: rig.running("sleep", "4006"))

    rig.service.keepers()[0].kill()

    await asked.reply("uncertain")
    assert rig.running("sleep", "4006") == []


async def test_a_killed_agent_leaves_no_shell_command_behind(rig):
    await rig.start(reference=await rig.codex.exec("-s", "danger-full-access", "hello"))
    rig.model.on("long", shell("sleep 4003; echo done"))
    asked = await rig.slack.mention("long")
    await until(lambda: rig.running("sleep", "4003"))

    rig.service.agents()[0].kill()

    await asked.reply("uncertain")
    assert rig.running("sleep", "4003") == []
    await rig.slack.slash("skip")
    assert await (await rig.slack.mention("next")).reply() == "echo: next"
    rig.service.agents()[0].kill()  # and now while idle
    assert await (await rig.slack.mention("again")).reply() == "echo: again"


async def test_a_prompt_that_always_kills_the_agent_fails_and_blocks_nothing(rig):
    rig.tamper()(exit_in="poison")
    await rig.start()
    poison, harmless = await rig.slack.mention("poison"), await rig.slack.mention("harmless")

    assert "never received the message" in await poison.reply()
    assert await harmless.reply() == "echo: harmless"
    assert rig.model.turns("poison") == []


async def test_sigterm_flushes_the_outbox_and_ends_an_idle_agent(rig):
    await rig.start()
    rig.slack.fail("chat.postMessage", hold := Hold())
    asked = await rig.slack.mention("quick")
    await hold.reached.wait()

    rig.service.process.send_signal(signal.SIGTERM)
    await until(lambda: not rig.slack.sockets)
    hold.released.set()

    assert await rig.service.exited() == 0
    assert (asked.texts, asked.marks) == (["echo: quick"], ["white_check_mark"])
    await until(lambda: not rig.running())


@contextlib.contextmanager
def disk_full(rig):
    """No file of the relay's may grow, which to SQLite is a failed write like any other."""
    relay = psutil.Process(rig.service.process.pid)
    before = relay.rlimit(psutil.RLIMIT_FSIZE)
    relay.rlimit(psutil.RLIMIT_FSIZE, (1, before[1]))
    yield
    relay.rlimit(psutil.RLIMIT_FSIZE, before)


@pytest.mark.parametrize("trouble", [database_locked, disk_full])
async def test_nothing_unstored_is_acknowledged_and_the_relay_recovers_by_itself(rig, trouble):
    await rig.start()
    gate = rig.model.hold("running")
    running = await rig.slack.mention("running")
    await gate.reached.wait()

    with trouble(rig):
        unstored = rig.slack.deliver(rig.slack.write(f"{MENTION} unstored"))
        slash = rig.slack.send_slash("pause")
        gate.open()
        await until(
            lambda: rig.service.log.count("was not acknowledged") == 2 and "could not record" in rig.service.log
        )
        assert not unstored.acked and slash["envelope_id"] not in rig.slack.acks
    later = await rig.slack.mention("later")

    await later.reply()  # with no redelivery from Slack
    assert [said.texts for said in (running, unstored, later)] == [
        ["finished running"],
        ["echo: unstored"],
        ["echo: later"],
    ]
    assert [turn.prompt.splitlines()[1] for turn in rig.model.turns("[relay ")] == ["running", "unstored", "later"]


async def test_a_cut_turn_that_was_undone_at_the_desk_does_not_run_again(rig):
    await rig.start()
    gate = rig.model.hold("deploy")
    asked = await rig.slack.mention("deploy")
    await gate.reached.wait()
    await rig.service.kill_with_agents()
    await until(lambda: not rig.running())
    async with rig.codex.holding(rig.reference) as desk:
        cut = (await desk.call("thread/turns/list", threadId=rig.reference))["data"][0]
        await desk.call("thread/revert", threadId=rig.reference, beforeTurnId=cut["id"])
        await desk.turn(rig.reference, "something else")

    await rig.serve()

    assert "undone in a terminal" in await asked.reply()
    assert rig.prompts() == ["deploy"]
