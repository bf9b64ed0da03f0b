"""A running turn outlives the relay, with each real agent."""

import copy
import json
import signal
import stat
import time

import pytest

from runtimes.keeper.keepers import turn_goes_on
from runtimes.testing.steps import Gate, call, say, shell
from tests.support.loopback import until
from tests.support.restarts import ENDINGS, begin_long_turn, check_long_turn, go_on, session_that_writes

exhaustive = pytest.mark.exhaustive
each_runtime = pytest.mark.parametrize("runtime", [pytest.param("codex", marks=exhaustive), "claude", "pi", "opencode"])
# CI kills the relay under each agent. It stops it only under Codex, since stopping is the same for all.
each_ending = pytest.mark.parametrize(
    ("runtime", "ending"),
    [
        *((runtime, "killed") for runtime in ("codex", "claude", "pi", "opencode")),
        ("codex", "stopped"),
        *(pytest.param(runtime, "stopped", marks=exhaustive) for runtime in ("claude", "pi", "opencode")),
    ],
)


async def start(rig, runtime="codex", **config):
    await rig.start(reference=await session_that_writes(rig.install(runtime)), **config)


async def restart(rig, ending="killed"):
    await rig.service.stop(ENDINGS[ending])
    await rig.serve()


@each_ending
async def test_a_turn_goes_on_through_a_restart_during_a_shell_command(rig, runtime, ending):
    await start(rig, runtime, queue={"progress_after": "0s"})
    asked = await begin_long_turn(rig)
    progress = await asked.post_with("Step 2")

    await restart(rig, ending)
    await rig.service.says("rejoined a turn")
    go_on(rig)

    await check_long_turn(rig, asked)
    await until(lambda: "Worked for" in rig.slack.text_of(progress))
    assert await (await rig.slack.mention("and now?")).reply("echo:", timeout=60) == "echo: and now?"


@each_ending
async def test_an_open_request_keeps_its_card_through_a_restart(rig, runtime, ending):
    await rig.start(reference=await rig.install(runtime).session_that_asks())
    rig.model.on("work", shell("echo x >> twice"), shell("echo x >> twice"), say("Finished."))
    asked = await rig.slack.mention("work")
    await rig.slack.click(await asked.post_with("echo x >> twice"), "Allow once")
    await until(lambda: len(asked.posts) == 2)
    card = asked.posts[1]
    buttons = copy.deepcopy(rig.slack.buttons_of(card))

    await restart(rig, ending)
    await rig.service.says("rejoined a turn")

    assert (rig.slack.buttons_of(card), (rig.project / "twice").read_text()) == (buttons, "x\n")
    await rig.slack.click(card, "Allow once")
    await asked.reply("Finished.")
    assert (rig.project / "twice").read_text() == "x\nx\n"
    assert len([text for text in asked.texts if "echo x >> twice" in text]) == 2


@each_runtime
async def test_a_turn_finishes_with_no_relay_and_its_processes_end_and_its_result_is_kept(rig, runtime):
    await start(rig, runtime)
    asked = await begin_long_turn(rig)
    await rig.service.kill()

    go_on(rig)
    await until(lambda: not rig.running(), timeout=90)
    await rig.serve()

    await check_long_turn(rig, asked)
    assert rig.query("SELECT input_tokens > 0 FROM turn") == [(1,)]
    assert list((rig.state / "keepers").iterdir()) == []


@pytest.mark.both_ways
async def test_a_turn_goes_on_through_several_restarts_and_can_then_be_steered(rig):
    await start(rig)
    asked = await begin_long_turn(rig)
    for ending in ("stopped", "killed"):
        await restart(rig, ending)
        await rig.service.says("rejoined a turn")

    await rig.slack.slash("steer mind the pelican")
    await until(lambda: rig.query("SELECT 1 FROM audit WHERE action = 'steered'"))
    go_on(rig)

    await asked.reply("echo: ")
    assert "mind the pelican" in json.dumps(rig.model.requests[-1].body)
    await rig.settled()
    assert rig.states() == ["completed"]


@pytest.mark.parametrize("runtime", ["codex", "claude"])
async def test_a_rejoined_turn_can_be_interrupted(rig, runtime):
    await start(rig, runtime)
    rig.model.on("sleep", shell("sleep 4005"))
    asked = await rig.slack.mention("sleep")
    await until(lambda: rig.running("sleep", "4005"))
    await restart(rig)

    await rig.slack.slash("interrupt")

    await asked.reply("Interrupted by")
    await until(lambda: not rig.running("sleep", "4005"))


async def test_nothing_is_approved_with_no_relay_and_the_agent_ends_at_the_limit(rig):
    await rig.start(reference=await rig.codex.session_that_asks(), queue={"unattended_limit": "1s"})
    rig.model.on("work", shell("touch ran"))
    asked = await rig.slack.mention("work")
    card = await asked.post_with("touch ran")

    await rig.service.stop()
    await until(lambda: not rig.running())
    await rig.serve()

    await asked.reply("uncertain")
    await until(lambda: "No longer open" in rig.slack.text_of(card))
    assert (list(rig.project.iterdir()), len(asked.posts)) == ([], 2)


async def test_the_answers_to_earlier_questions_are_not_lost_in_a_restart(rig):
    rig.codex.config["features"] |= {"default_mode_request_user_input": True}
    rig.codex.configure()
    await rig.start()
    options = [{"label": label, "description": label} for label in ("Red", "Blue")]
    questions = [{"id": name, "header": name, "question": f"Which {name}?", "options": options} for name in "ab"]
    rig.model.on("work", call("request_user_input", questions=questions), say("Finished."))
    asked = await rig.slack.mention("work")
    await rig.slack.click(await asked.post_with("Which a?"), "2. Blue")
    second = await asked.post_with("Which b?")

    await restart(rig)
    await rig.slack.click(second, "1. Red")

    await asked.reply("Finished.")
    answers = json.loads(json.loads(rig.model.requests[-1].tool_output))["answers"]
    assert (answers, len(asked.posts)) == ({"a": {"answers": ["Blue"]}, "b": {"answers": ["Red"]}}, 3)


async def test_codexs_revised_plan_keeps_its_card_and_is_carried_out(rig):
    reference = await rig.codex.start_session(sandbox="workspace-write", approvalPolicy="never")
    async with rig.codex.holding(reference, sandbox="workspace-write") as desk:
        await desk.turn(reference, "think", collaborationMode={"mode": "plan", "settings": {"model": "gpt-5.5"}})
    await rig.start(reference=reference)
    for words, plan in (("make a plan", "Paint it red."), ("Revise the plan: blue", "Paint it blue.")):
        rig.model.on(words, say(f"<proposed_plan>\n{plan}\n</proposed_plan>"))
    rig.model.on("is approved", shell("touch painted"), say("Painted."))
    asked = await rig.slack.mention("make a plan")
    await asked.reply("Paint it red.")
    await rig.delivered()
    await rig.slack.slash("answer blue")
    card = await asked.post_with("Paint it blue.")

    await restart(rig)
    await rig.slack.click(card, "Approve")

    await asked.reply("Painted.")
    assert (rig.project / "painted").exists()
    assert len([text for text in asked.texts if "Paint it" in text]) == 2


async def test_an_idle_codex_session_is_not_held_by_the_process_of_a_rejoined_turn(rig):
    await rig.attach(reference=await session_that_writes(rig.codex))
    other = rig.slack.add_channel()
    await rig.attach(channel=f"slack:{other}", reference=(idle := await rig.codex.exec("hello")))
    await rig.serve()
    await (await rig.slack.mention("first", channel=other)).reply()
    asked = await begin_long_turn(rig)

    await restart(rig)
    await rig.service.says("rejoined a turn")

    assert await rig.codex.can_resume(idle, "typed at the desk") == idle
    assert await (await rig.slack.mention("second", channel=other)).reply() == "echo: second"
    go_on(rig)
    await check_long_turn(rig, asked)


async def test_sigterm_does_not_wait_for_the_turn_and_leaves_only_private_files(rig):
    await start(rig, queue={"shutdown_grace": "1h"})
    asked = await begin_long_turn(rig)

    assert await rig.service.stop() == 0

    folder = rig.state / "keepers"
    modes = {path.suffix: stat.S_IMODE(path.stat().st_mode) for path in (folder, *folder.iterdir())}
    assert (modes, asked.texts) == ({"": 0o700, ".sock": 0o600, ".log": 0o600, ".json": 0o600}, [])
    assert "or waiting for an approval: 1 turn" in await rig.relay("service", "stop")


async def second_ctrl_c(rig):
    rig.service.process.send_signal(signal.SIGINT)
    await rig.service.says("press Ctrl-C again")
    rig.service.process.send_signal(signal.SIGINT)


async def stop_with_agents(rig):
    await rig.relay("service", "stop", "--agents")


@pytest.mark.parametrize("stop", [second_ctrl_c, stop_with_agents])
async def test_a_person_can_stop_the_agents_too(rig, stop):
    await start(rig)
    asked = await begin_long_turn(rig)

    await stop(rig)

    assert await rig.service.exited() == 0
    assert "The relay was stopped" in asked.texts[0]
    assert "Retry" in rig.slack.buttons_of(asked.posts[0])
    await until(lambda: not rig.running())


async def test_the_agents_of_a_relay_that_has_died_can_be_stopped(rig):
    await start(rig)
    asked = await begin_long_turn(rig)
    await rig.service.kill()

    assert "That ended 1 turn" in await rig.relay("service", "stop", "--agents")

    assert rig.running() == []
    await rig.serve()
    notice = await asked.reply("uncertain")
    assert "echo one" in notice
    assert "stop --agents" in notice


@pytest.mark.parametrize("mistake", ["bogus = 1", "not toml"])
async def test_the_agents_can_be_stopped_although_the_config_is_wrong(rig, mistake):
    await start(rig)
    await begin_long_turn(rig)
    rig.config_file.write_text(f"{mistake}\n{rig.config_file.read_text()}")

    await rig.relay("service", "stop", "--agents")

    await until(lambda: not rig.running())


async def test_a_closed_terminal_stops_the_relay_in_order(rig):
    await start(rig)
    asked = await begin_long_turn(rig)

    assert await rig.service.stop(signal.SIGHUP) == 0

    await rig.serve()
    go_on(rig)
    await check_long_turn(rig, asked)


async def end_a_turn_with_no_relay(rig):
    await start(rig)
    asked = await begin_long_turn(rig)
    await rig.service.stop()
    go_on(rig)
    (change,) = (rig.state / "checkpoints").glob("*/changes/*.json")
    await until(lambda: json.loads(change.read_text())["after"])
    return asked


async def test_what_a_person_edits_after_a_turn_has_ended_with_no_relay_is_not_the_turns(rig):
    asked = await end_a_turn_with_no_relay(rig)
    (rig.project / "mine.txt").write_text("written at the desk")
    await rig.serve()

    await check_long_turn(rig, asked)
    assert rig.query("SELECT files_changed FROM turn") == [(3,)]  # ran, waiting and go


async def test_a_turn_that_has_ended_with_no_relay_is_known_to_have_and_keeps_its_length(rig):
    asked = await end_a_turn_with_no_relay(rig)
    assert "Ended without the relay: 1 turn" in await rig.relay("status")
    restarted_at = time.time()
    await rig.serve()

    await check_long_turn(rig, asked)
    assert rig.query("SELECT updated_at FROM turn")[0][0] < restarted_at


@exhaustive
async def test_a_codex_session_is_freed_when_its_turn_has_ended_with_no_relay_while_another_goes_on(rig):
    await rig.attach(reference=await session_that_writes(rig.codex))
    other = rig.slack.add_channel()
    await rig.attach(channel=f"slack:{other}", reference=(short := await rig.codex.exec("hello")))
    await rig.serve()
    asked = await begin_long_turn(rig)
    gate = rig.model.hold("short job")
    answered = await rig.slack.mention("short job", channel=other)
    await gate.reached.wait()
    await rig.service.stop()

    gate.open()
    await until(lambda: sum(map(turn_goes_on, (rig.state / "keepers").glob("*.log"))) == 1, timeout=60)

    assert await rig.codex.can_resume(short, "typed at the desk") == short
    await rig.serve()
    await answered.reply("finished short job")
    go_on(rig)
    await check_long_turn(rig, asked)


async def test_a_turn_that_the_hub_no_longer_knows_is_ended(rig):
    await start(rig)
    await begin_long_turn(rig)
    await rig.service.kill()
    for file in rig.state.glob("relay.db*"):
        file.unlink()

    await rig.serve()

    await until(lambda: not rig.service.keepers())
    assert (rig.project / "ran").read_text() == "one\n"
    await until(lambda: not list((rig.state / "keepers").iterdir()))


@exhaustive
async def test_a_relay_that_cannot_read_the_turns_log_waits_for_the_turn_to_end(rig):
    await start(rig)
    asked = await begin_long_turn(rig)
    await rig.service.kill()
    (log,) = (rig.state / "keepers").glob("*.log")
    with log.open("r+b") as file:
        first_line = file.readline()
        file.seek(first_line.index(b'"version": 1'))
        file.write(b'"version": 0')

    await rig.serve()
    await asked.reply("another program is using")
    go_on(rig)

    await asked.reply("All three are done.", timeout=60)
    assert len(rig.model.turns("long job")) == 1


def other_relay(rig):
    """Give the next relay a state folder of its own, and return a channel for it."""
    rig.configure(state_dir=str(rig.root / "other-state"))
    return rig.slack.add_channel()


@exhaustive
async def test_another_relay_does_not_get_the_session_until_the_turn_has_ended(rig):
    await start(rig, "claude")
    await begin_long_turn(rig)
    await rig.service.kill()
    channel = other_relay(rig)
    await rig.attach(channel=f"slack:{channel}", reference=rig.reference)
    await rig.serve()

    asked = await rig.slack.mention("mine now", channel=channel)

    assert "has left a turn running" in await asked.reply()
    go_on(rig)
    await asked.reply("echo: mine now", timeout=60)
    assert (rig.project / "ran").read_text() == "one\nthree\n"


async def test_another_relays_turn_does_not_write_in_the_directory_until_the_turn_has_ended(rig):
    await start(rig)
    await begin_long_turn(rig)
    await restart(rig)  # The guard must not depend on the relay that began the turn.
    await rig.service.says("rejoined a turn")
    await rig.service.kill()
    channel = other_relay(rig)
    await rig.attach(channel=f"slack:{channel}", reference=await session_that_writes(rig.codex))
    await rig.serve()
    rig.model.on("second job", shell("echo other >> ran"), say("Written."))

    asked = await rig.slack.mention("second job", channel=channel)

    assert "overlapping directory" in await asked.reply()
    go_on(rig)
    await asked.reply("Written.", timeout=60)
    assert (rig.project / "ran").read_text() == "one\nthree\nother\n"


@pytest.mark.parametrize("runtime", ["codex", pytest.param("claude", marks=exhaustive), "pi", "opencode"])
async def test_a_read_only_turn_stays_so_through_a_restart_and_the_next_message_can_write(rig, runtime):
    await start(rig, runtime)
    rig.model.on("look", gate := Gate(shell("touch forbidden")), say("Looked."))
    asked = await rig.slack.mention("/ask --read-only look")
    await gate.reached.wait()

    await restart(rig, "stopped")
    gate.open()
    await asked.reply("Looked.", timeout=60)
    rig.model.on("work", shell("touch afterwards"), say("Finished."))
    await (await rig.slack.mention("work")).reply("Finished.", timeout=60)

    assert [file.name for file in rig.project.iterdir()] == ["afterwards"]
