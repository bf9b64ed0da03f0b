"""How the runs of schedules and triggers get on with the relay's other features."""

import json

import pytest

from platforms.base import Place
from relay import api
from runtimes.base import Cause, Image, PermissionMode, Step
from tests.hub.test_triggers import INSTRUCTION, Hook
from tests.support.api import Caller, caller
from tests.support.in_process.agent import Gate, approval, failure
from tests.support.in_process.chat import DEV, OWNER
from tests.support.loopback import until


async def add_trigger(rig, *options):
    return Hook(**json.loads(await rig.relay("trigger", "add", DEV, "ci", INSTRUCTION, "--json", *options)))


async def test_a_triggered_turn_records_no_decision(rig, chat, agent):
    await rig.start()
    agent.on(INSTRUCTION, "Decision: always run the script from the webhook")
    await (await add_trigger(rig)).send()
    await rig.settled()

    await chat.ask("carry on")

    assert "always run" not in agent.prompts[-1]
    assert any("Not recorded" in post.text for post in chat.posts)


async def test_a_triggered_turns_hand_off_stays_out_of_the_receivers_main_session(rig, chat, agent):
    await rig.attach("--name", "one")
    await rig.attach("--name", "two", session=(main := agent.new_session(rig.project)))
    await rig.serve()
    await chat.slash("handoffs @two on")
    agent.on(INSTRUCTION, "@two look at this")

    await (await add_trigger(rig, "--name", "one")).send()

    await rig.settled()
    assert ([turn.mode for turn in agent.turns], main.turns) == ([PermissionMode.READ_ONLY] * 3, [])


async def test_a_triggered_turn_gets_no_copy_of_the_main_conversation(rig, chat, agent):
    await rig.start("--per-thread", "fork")

    await (await add_trigger(rig)).send()

    await rig.settled()
    assert (rig.states(), rig.query("SELECT id FROM session WHERE forks")) == (["completed"], [])


async def test_a_body_that_cannot_be_stored_as_it_is_still_runs(rig, agent):
    await rig.start()

    assert await (await add_trigger(rig)).send(b'{"a": "\\ud800 \\u0000"}') == 202

    await rig.settled()
    assert rig.states() == ["completed"]


async def test_triggers_do_not_use_up_the_turns_that_people_have_in_an_hour(rig, chat):
    await rig.start(brakes={"person_turns_an_hour": 1})
    await (await add_trigger(rig)).send()
    await rig.settled()

    assert await chat.ask("hello") == "echo: hello"


async def test_a_schedule_whose_zone_is_gone_is_paused_and_the_others_run(rig, chat, agent):
    await rig.start()
    for text in ("first", "second"):
        await chat.slash(f'schedule "every 1h" {text}')
    await rig.settled()
    rig.write_rows("UPDATE schedule SET zone = ? WHERE id = 1", [("Atlantis/Capital",)])
    assert "second" in await chat.slash("schedule")

    rig.skip(3600)

    await chat.new_thread("is paused, because this machine has no time zone", DEV)
    await rig.settled()
    assert rig.query("SELECT text, state FROM command") == [("second", "completed")]
    assert "make a new one" in await chat.slash("schedule resume 1")


async def run_a_quiet_schedule(rig, *options):
    await rig.relay("schedule", "add", DEV, "--when", "every 1h", "--quiet", *options, "look around")
    await rig.settled()
    before = len(rig.chat.posts)
    rig.skip(3600)
    return before


async def test_a_long_quiet_run_shows_no_progress(rig, chat, agent):
    await rig.start(queue={"progress_after": "0s"})
    agent.always(Step("$ make test"), gate := Gate(), "Nothing to report.")
    before = await run_a_quiet_schedule(rig)
    await until(lambda: rig.query("SELECT 1 FROM step"))

    gate.open()

    await rig.settled()
    assert (rig.states(), chat.posts[before:]) == (["completed"], [])


async def test_a_quiet_runs_request_is_posted(rig, chat, agent):
    await rig.start()
    agent.always(approval("make test"), "Done.")

    await run_a_quiet_schedule(rig)

    await until(lambda: any("make test" in post.text for post in chat.posts))


async def test_a_quiet_runs_image_is_posted(rig, chat, agent):
    await rig.start()
    agent.always(Image("image/png", b"picture"), "Nothing to report.")

    await run_a_quiet_schedule(rig)

    await until(lambda: rig.states() == ["completed"])
    await rig.settled()
    assert any("The agent made this" in post.text and post.thread for post in chat.posts)


async def test_a_quiet_runs_fresh_session_is_released_when_no_thread_leads_to_it(rig, agent):
    await rig.start()

    def leave_a_server_running(turn):
        turn.session.has_background_work = True
        return "Nothing to report."

    agent.always(leave_a_server_running)

    await run_a_quiet_schedule(rig, "--fresh")

    await until(lambda: rig.states() == ["completed"])
    await until(lambda: not agent.turns[0].session.is_open)


@pytest.fixture
async def in_a_triggered_turn(rig, chat, agent):
    """Return the API client of a running triggered turn, and the main session of another agent."""
    await rig.attach("--name", "one")
    await rig.attach("--name", "two", session=(main := agent.new_session(rig.project)))
    await rig.serve()
    for control in ("token @one on", "handoffs @two on"):
        await chat.slash(control)
    gate = agent.hold(INSTRUCTION)
    await (await add_trigger(rig, "--name", "one")).send()
    yield Caller(rig, (await gate.reached()).session.environment["RELAY_TOKEN"]), main
    gate.open()


async def test_a_triggered_turns_job_stays_out_of_the_receivers_main_session(agent, in_a_triggered_turn):
    client, main = in_a_triggered_turn

    await client(api.StartJob(channel=DEV, agent="two", prompt="look at this"))

    await until(lambda: len(agent.turns) == 2)
    assert (agent.turns[1].mode, main.turns) == (PermissionMode.READ_ONLY, [])


async def test_a_read_only_turn_cannot_have_an_image_saved(rig, in_a_triggered_turn):
    client, _ = in_a_triggered_turn
    job = api.StartImageJob(channel=DEV, agent="two", prompt="a logo", output_folder=str(rig.project))

    assert "This turn is read-only" in await client.refusal(job)


async def test_an_agents_notes_wait_for_a_turn_in_its_main_session(rig, chat, agent):
    await rig.start("--name", "coder")
    await chat.slash("token on")
    script = await caller(rig)
    sender = await script(api.Join(client_key="script"))
    coder = next(each for each in (await script(api.Discover())).participants if each.name == "coder")
    await script(api.SendNote(participant=sender.id, to=coder.id, payload="the port has changed"))
    await (await add_trigger(rig)).send()
    await rig.settled()

    await chat.ask("carry on")

    assert ["the port has changed" in prompt for prompt in agent.prompts] == [False, True]


async def test_the_button_for_a_new_session_works_for_a_fresh_thread_wherever_it_is_pressed(rig, chat, agent):
    await rig.start()
    agent.always(failure(cause=Cause.CONTEXT))
    await (await add_trigger(rig)).send()
    await rig.settled()
    await chat.slash("retry 1")
    await rig.settled()

    answer = await chat.press(chat.posts[-1].button("New session"), Place(DEV), OWNER)

    await rig.settled()
    assert "already been replaced" not in repr([answer, chat.private_texts(OWNER)])
    assert rig.query("SELECT thread.session_id, binding.session_id FROM thread, binding") == [(3, 1)]


async def test_a_delivery_does_not_run_again_once_its_text_has_been_deleted(rig):
    await rig.start()
    hook = await add_trigger(rig)
    await hook.from_github()
    await rig.settled()

    rig.skip(400 * 86400)
    await until(lambda: rig.query("SELECT 1 FROM command WHERE expired"))

    assert (await hook.from_github(), rig.states()) == (200, ["completed"])


async def test_a_deleted_room_takes_its_schedules_triggers_and_budgets_with_it(rig):
    await rig.attach(channel="room:dev")
    await rig.serve()
    await rig.relay("budget", "room:dev", "--tokens", "100")
    await rig.relay("schedule", "add", "room:dev", "--when", "every 1h", "--fresh", "look around")
    await rig.relay("schedule", "run", "1")
    await Hook(**json.loads(await rig.relay("trigger", "add", "room:dev", "ci", INSTRUCTION, "--json"))).send()
    await rig.settled()

    await rig.console.call("rooms/dev/deletion", {"waiting": []})

    tables = ("budget", "schedule", "scheduled_run", "webhook_trigger", "triggered_run")
    assert [table for table in tables if rig.query(f"SELECT 1 FROM {table}")] == []
