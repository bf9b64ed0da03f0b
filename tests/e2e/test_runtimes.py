"""Claude Code, pi and OpenCode, from chat."""

import shutil
import subprocess
import sys

import pytest

from runtimes.testing.steps import Gate, Refuse, call, say, shell
from tests.support.loopback import until
from tests.support.restarts import session_that_writes
from tests.support.slack import label_of

slow = pytest.mark.slow
each_runtime = pytest.mark.parametrize("runtime", ["claude", "pi", "opencode"])


@pytest.mark.parametrize("runtime", ["claude", pytest.param("pi", marks=slow), pytest.param("opencode", marks=slow)])
async def test_a_terminal_session_is_continued_in_chat_and_taken_back(rig, runtime):
    desk = rig.install(runtime)
    await rig.start("--runtime", runtime, queue={"release_after": "200ms"})
    rig.model.override = lambda request: say(f"It was {request.said[0].split()[-1]}.")

    asked = await rig.slack.mention("what was the word?")

    assert await asked.reply() == "It was pelican."
    assert label_of(asked.posts[0]) == f"{runtime} · #1"
    await until(lambda: not rig.service.agents())
    assert await desk.can_resume(rig.reference, "typed at the desk") == rig.reference
    assert rig.model.requests[-1].said[1].endswith("\nwhat was the word?")
    await (await rig.slack.say("and now?", thread=asked)).reply()
    assert rig.model.requests[-1].said[2] == "typed at the desk"
    await rig.settled()
    assert asked.texts == ["It was pelican."] * 2  # and nothing of the history


@slow
@pytest.mark.exhaustive
async def test_all_agents_sessions_are_listed_together_and_attach_finds_the_runtime(rig):
    desks = rig.install("codex", "claude", "pi", "opencode")
    made = [(desk.name, await desk.exec("hello")) for desk in desks]

    assert [(each["runtime"], each["id"]) for each in await rig.json("sessions")] == made[::-1]
    assert [each["id"] for each in await rig.json("sessions", "--runtime", "pi")] == [made[2][1]]
    for runtime, reference in made:
        said = await rig.relay("attach", f"room:{runtime}", "--session", reference[:-4])
        assert f"{reference} ({runtime})" in said
        assert ("pi runs its tools without asking" in said) == (runtime == "pi")
    assert "(codex)" in await rig.relay("attach", "room:as-ever", "--last")
    assert "(pi)" in await rig.relay("attach", "room:named", "--last", "--runtime", "pi")


@slow
@each_runtime
async def test_bad_input_at_attach_names_its_cause_and_creates_nothing(rig, runtime):
    desk = rig.install(runtime)
    (gone := rig.root / "gone").mkdir()
    homeless = await desk.exec("hello", cwd=gone)
    shutil.rmtree(gone)

    for reference, status, cause in (
        ("", 2, "--session ID"),
        ("nonsense", 1, "no such"),
        (homeless, 1, "no longer exists"),
    ):
        ran = await rig.run("attach", "room:dev", "--runtime", runtime, "--session", reference)
        assert (ran.status, cause in ran.err) == (status, True), ran
    assert len(await rig.json("sessions")) == 1
    rig.configure(runtimes={runtime: {"command": ["/nowhere/agent"]}})
    assert "was not found" in (await rig.run("attach", "room:dev", "--runtime", runtime, "--last")).err
    assert not rig.state.exists()


@slow
@each_runtime
async def test_a_message_waits_for_the_terminal(rig, runtime):
    desk = rig.install(runtime)
    await rig.start()
    async with desk.holding(rig.reference):
        asked = await rig.slack.mention("are you there?")
        assert "open in another program" in await asked.reply()
        assert rig.prompts() == []

    await asked.reply("echo: are you there?")
    assert len(asked.posts) == 2


@slow
@each_runtime
async def test_retries_a_bad_login_interrupt_and_new(rig, runtime):
    rig.install(runtime).retry_slowly()
    await rig.start()
    rig.model.override = Refuse(429, {"message": "Rate limit reached"}, retry=True)
    limited = await rig.slack.mention("limited")
    assert "Wait for the limit" in await limited.reply("is retrying by itself")
    await rig.slack.slash("interrupt")
    await limited.reply("Interrupted by")
    assert len(limited.posts) == 2

    rig.model.override = Refuse(401)
    assert "login" in await (await rig.slack.mention("logged out")).reply("The agent is paused")
    waiting = await rig.slack.mention("waiting")
    await until(lambda: rig.query("SELECT probes FROM session")[0][0] >= 2)
    rig.model.override = None
    await waiting.reply("echo: waiting", timeout=120)  # Each probe starts the agent, and waits longer than the last.

    await rig.slack.slash("new")
    fresh = await rig.slack.mention("fresh")
    assert await fresh.reply() == "echo: fresh"
    assert len(rig.model.requests[-1].said) == 1
    assert len(await rig.json("sessions")) == 2


@slow
@each_runtime
async def test_a_turn_is_settled_from_its_history_after_both_are_killed(rig, runtime):
    rig.install(runtime)
    await rig.start()
    rig.model.on("sleep", shell("sleep 900"))
    asked = await rig.slack.mention("sleep")
    await until(lambda: rig.running("sleep", "900"))
    (agent,) = rig.service.agents()
    agent.suspend()
    await rig.service.kill()
    agent.kill()
    await rig.serve()

    assert "The agent received the message" in await asked.reply("The outcome is uncertain")
    assert rig.running("sleep", "900") == []
    await rig.slack.slash("skip")
    assert await (await rig.slack.mention("next")).reply() == "echo: next"
    assert rig.prompts() == ["sleep", "next"]


@slow
@pytest.mark.parametrize(
    ("runtime", "arguments", "end"),
    [("claude", (), '"result"'), ("pi", (), "agent_settled"), ("opencode", ("acp",), "stopReason")],
)
async def test_a_finished_turn_is_posted_and_an_unsent_one_runs_once(rig, runtime, arguments, end):
    rig.install(runtime)
    tamper = rig.tamper(*arguments)
    await rig.start()

    tamper(replace_out=[end, "not JSON"])
    assert await (await rig.slack.mention("garbled")).reply() == "echo: garbled"

    tamper(drop_in="swallowed")
    asked = await rig.slack.mention("swallowed")
    await until(lambda: "swallowed" in (rig.root / "tamper.log").read_text())
    await rig.service.kill_with_agents()
    tamper()
    await rig.serve()
    assert await asked.reply("echo") == "echo: swallowed"
    assert rig.prompts() == ["garbled", "swallowed"]


@slow
async def test_claudes_process_takes_the_next_turn_after_a_restart_if_it_has_a_wake_up(rig):
    rig.install("claude")
    await rig.start()
    rig.model.on(
        "long", call("ScheduleWakeup", delaySeconds=3600, reason="wait", prompt="wake"), gate := Gate(say("Over."))
    )
    asked = await rig.slack.mention("long")
    await gate.reached.wait()
    (agent,) = rig.service.agents()
    await rig.service.kill()
    await rig.serve()
    await rig.service.says("rejoined a turn")
    gate.open()

    await asked.reply("Over.")
    assert await (await rig.slack.mention("next")).reply("echo") == "echo: next"
    assert (rig.prompts(), rig.service.agents()) == (["long", "next"], [agent])
    assert asked.texts.count("Over.") == 1


@slow
async def test_claudes_own_turn_is_posted_in_the_thread_that_began_the_task(rig):
    rig.install("claude")
    await rig.start(queue={"release_after": "100ms"})
    task = call("Bash", command="until [ -e go ]; do sleep 0.1; done", run_in_background=True)
    rig.model.on("build", task, say("Started."))
    began = await rig.slack.mention("build")
    await began.reply()
    rig.model.on("other", say("Another answer."), say(f"The build passed in {rig.reference}."))
    other = await rig.slack.mention("other")
    await other.reply()
    assert "released" not in rig.service.log

    (rig.project / "go").touch()

    assert "went on by itself" in await began.reply("The build passed in [session].")
    assert other.texts == ["Another answer."]
    await until(lambda: not rig.service.agents())


@slow
async def test_open_processes_are_capped_and_the_longest_idle_goes_first(rig):
    rig.install("pi")
    rig.configure(queue={"max_processes": 2, "release_after": "1h"})
    a, b, c = channels = [rig.slack.add_channel() for _ in range(3)]
    for channel in channels:
        await rig.attach("--no-guard", channel=f"slack:{channel}")
    await rig.serve()
    for channel in (a, b, a, c):
        await (await rig.slack.mention("hello", channel=channel)).reply()
    assert len(rig.service.agents()) == 2
    assert [line[-9:] for line in rig.service.log.splitlines() if "released" in line] == ["session=2"]

    gates = [rig.model.hold(f"job {channel}") for channel in (a, c)]
    for channel, gate in zip((a, c), gates, strict=True):
        await rig.slack.mention(f"job {channel}", channel=channel)
        await gate.reached.wait()
    waiting = await rig.slack.mention("my turn?", channel=b)
    assert "max_processes" in await waiting.reply()
    gates[0].open()
    await waiting.reply("echo: my turn?")
    assert len(rig.service.agents()) == 2
    assert not gates[1].dropped.is_set()


def test_the_agents_libraries_load_only_when_needed(rig):
    script = (
        "import sys; from relay.config import settings; settings.load(None); "
        "print({'acp', 'claude_agent_sdk'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], env=rig.env, text=True) == "set()\n"


@pytest.mark.parametrize(
    "runtime", ["claude", *(pytest.param(each, marks=pytest.mark.exhaustive) for each in ("codex", "pi", "opencode"))]
)
@slow
async def test_a_cap_on_tokens_interrupts_a_turn_that_is_still_running(rig, runtime):
    await rig.start(reference=await session_that_writes(rig.install(runtime)), queue={"progress_after": "0s"})
    await rig.relay("budget", "slack:C1", "--tokens", "5", "--per", "turn")
    rig.model.on("loop", shell("true"), Gate(say("Never.")))

    await (await rig.slack.mention("loop")).reply("This turn is being stopped")

    await until(lambda: rig.states() == ["interrupted"])
