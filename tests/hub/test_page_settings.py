"""The calls behind a room's header and its settings panel."""

import pytest

from runtimes.base import PermissionMode
from tests.support.people import as_person
from tests.support.settings import CATALOGUE, USAGE

AGENTS = "rooms/dev/agents"
AGENT = f"{AGENTS}/scripted"


@pytest.fixture
async def session(rig):
    rig.agent.catalogue = CATALOGUE
    session = await rig.attach(channel="room:dev")
    await rig.serve()
    return session


@pytest.fixture
def console(rig, session):
    return rig.console


async def choose(console, setting, value, status=200):
    return await console.call(f"{AGENT}/settings", {"setting": setting, "value": value}, status)


async def test_listing_the_choices_posts_nothing(rig, console):
    await rig.settled()
    before = await console.texts()

    models, modes = await console.call(f"{AGENT}/models"), await console.call(f"{AGENT}/modes")

    await rig.settled()
    assert (models["own"], [each["name"] for each in models["offered"]]) == ("small", ["small", "large"])
    assert (modes["own"], [each["mode"] for each in modes["offered"]]) == ("change files", list(PermissionMode))
    assert await console.texts() == before


async def test_a_choice_is_audited_and_announced_as_its_persons(rig, console):
    ann = await as_person(rig, "ann", "dev", "operator")

    await choose(ann, "model", "large")

    await rig.settled()
    (entry,) = (await console.call("audit?words=model+chosen"))["entries"]
    assert (entry["actor"], entry["detail"]) == (ann.id, "large")
    assert "the model is `large`" in (await console.texts())[-1]


async def test_a_model_that_the_agent_lacks_is_refused(console):
    refused = await choose(console, "model", "huge", 422)

    assert ("does not offer `huge`" in refused["error"], (await console.call(AGENTS))[0]["model"]) == (True, "")


async def test_a_mode_that_the_machine_refuses_comes_back_with_its_reason(console, session):
    session.not_now = {PermissionMode.PLAN: "Close its terminal first."}

    assert "Close its terminal first." in (await choose(console, "mode", "plan", 422))["error"]


async def test_no_mode_gives_full_access(console):
    assert "never give full access" in (await choose(console, "mode", "bypass", 400))["error"]


@pytest.mark.parametrize("value", ["", " ", "a\x00b"])
async def test_an_empty_or_garbled_choice_is_refused(console, value):
    assert "`value` is wrong" in (await choose(console, "model", value, 400))["error"]


async def test_default_ends_a_choice(console):
    await choose(console, "mode", "plan")

    await choose(console, "mode", "default")

    assert (await console.call(AGENTS))[0]["mode"] == ""


async def test_a_mode_that_has_come_to_allow_more_must_be_confirmed(console, session):
    await choose(console, "mode", "ask")
    session.read_only = True
    assert (await console.call(f"{AGENT}/modes"))["needs_confirming"]

    await choose(console, "mode", "ask")

    assert not (await console.call(f"{AGENT}/modes"))["needs_confirming"]


async def test_an_operator_cannot_choose_a_mode_or_start_a_new_conversation(rig, console):
    ann = await as_person(rig, "ann", "dev", "operator")

    assert (await choose(ann, "mode", "accept-edits", 422))["error"].endswith("Ask @operator.")
    await ann.call(f"{AGENT}/new", {}, 403)

    assert (await console.call(AGENTS))[0]["mode"] == ""


async def test_a_role_for_one_agent_gives_nothing_for_another(rig, console):
    await rig.attach("--name", "other", channel="room:dev")
    ann = await as_person(rig, "ann", "dev", "operator", agent="other")

    assert [each["name"] for each in await ann.call(AGENTS)] == ["other"]
    await ann.call(f"{AGENT}/modes", status=404)
    await choose(ann, "model", "large", 404)


async def test_a_member_sees_the_context_but_not_the_usage(rig, agent, console, session):
    agent.on("hello", USAGE)
    await console.ask("hello")
    ann = await as_person(rig, "ann", "dev", "member")

    (seen,), (whole,) = await ann.call(AGENTS), await console.call(AGENTS)

    assert (seen["context"], seen["usage"]) == ({"used": 170_000, "size": 200_000}, None)
    assert whole["usage"]["today"] == {"turns": 1, "input_tokens": 12_000, "output_tokens": 500, "cost": 0.42}
    assert session.reference not in str(seen)


async def test_compact_queues_a_command_of_its_person(rig, console):
    ann = await as_person(rig, "ann", "dev", "operator")

    assert (await ann.call(f"{AGENT}/compact", {}))["answer"] == "Queued as #1."

    await rig.settled()
    assert rig.states() == ["completed"]
    assert (await console.call("audit?words=control+compact"))["entries"][0]["actor"] == ann.id


async def test_a_detached_agent_has_no_settings(rig, console):
    await rig.relay("detach", "room:dev")

    assert await console.call(AGENTS) == []
    assert "may have been detached" in (await choose(console, "model", "large", 404))["error"]


async def test_a_member_sees_no_schedules_or_usage_and_changes_nothing(rig, console):
    await console.call(f"{AGENT}/schedules", {"when": "every 2h", "text": "run the tests"})
    member = await as_person(rig, "max", "dev", "member")

    seen = await member.call(f"{AGENT}/automation")
    await member.call(f"{AGENT}/schedule-actions", {"id": 1, "action": "remove"}, 403)
    await member.call(f"{AGENT}/budgets", {"agent": "", "period": "day", "unit": "tokens", "amount": "5"}, 403)

    assert (seen["schedules"], seen["days"]) == ([], [])
