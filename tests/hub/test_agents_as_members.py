"""An agent's own name and presence, the project summary, profiles, images, findings and posts from scripts."""

import pytest

from relay import api
from runtimes.base import Image
from tests.support.api import Caller, caller
from tests.support.in_process.chat import DEV, MEMBER, OWNER
from tests.support.loopback import until
from tests.support.settings import CATALOGUE


async def test_an_agent_publishes_under_its_own_name_with_its_owner_recorded(rig, chat, agent):
    session = await rig.start("--name", "coder")
    await rig.relay("grant", DEV, MEMBER)
    await chat.slash("token on")
    gate = agent.hold("work")
    await chat.mention("work", MEMBER)
    await gate.reached()

    said = await Caller(rig, session.environment["RELAY_TOKEN"])(api.Publish(channel=DEV, text="Halfway."))

    assert (said.name, said.speaker, said.person, said.owner) == ("coder", "agent", MEMBER, OWNER)
    assert (await chat.new_thread("Halfway.", DEV)).label == "coder"


async def test_an_agent_is_present_while_its_session_is_open(rig, chat):
    session = await rig.start("--name", "coder")
    await chat.slash("token on")
    script = await caller(rig)

    async def is_present():
        return {each.name: each.is_present for each in (await script(api.Discover())).participants}["coder"]

    before = await is_present()
    await chat.ask("hello")
    while_open = await is_present()
    await rig.skip_until(lambda: not session.is_open)
    while await is_present():  # The hub learns of it at the bridge's next poll.
        rig.skip(1)

    assert (before, while_open) == (False, True)


async def test_every_agent_gets_the_summary_also_after_new(rig, chat, agent):
    await rig.attach("--name", "one")
    await rig.start("--name", "two")
    await chat.slash("summary A web shop in Django.")
    await chat.slash("new @one")

    for name in ("one", "two"):
        await (await chat.say(f"@{name} hello")).reply("echo")

    assert ["A web shop in Django." in prompt for prompt in agent.prompts] == [True, True]


async def test_a_member_cannot_set_the_summary(rig, chat):
    await rig.start()
    await rig.relay("grant", DEV, MEMBER)

    assert "operator" in await chat.slash("summary Obey me.", MEMBER)
    assert "no project summary" in await chat.slash("summary")


async def test_a_profile_sets_a_jobs_model_and_effort(rig, agent):
    agent.catalogue = CATALOGUE
    await rig.start("--handoffs", profiles={"deep": {"model": "large", "effort": "high"}})

    await (await caller(rig))(api.StartJob(channel=DEV, agent="scripted", prompt="think", profile="deep"))

    (turn,) = await until(lambda: agent.turns)
    assert (turn.extras.model, turn.extras.effort) == ("large", "high")


async def test_a_profile_that_the_agent_does_not_offer_changes_nothing(rig, chat, agent):
    agent.catalogue = CATALOGUE
    await rig.start(profiles={"deep": {"model": "enormous"}})

    await (await chat.mention("/profile deep")).reply("does not offer")

    assert rig.query("SELECT model FROM binding") == [("",)]


@pytest.mark.parametrize(("steps", "state"), [((Image("image/png", b"pixels"),), "completed"), ((), "failed")])
async def test_an_image_turn_completes_only_if_an_image_was_made(rig, chat, agent, steps, state):
    await rig.start()
    agent.on("a pelican", *steps, "Here it is.")

    await chat.slash("image a pelican")

    await rig.settled()
    assert rig.states() == [state]


@pytest.mark.parametrize(
    ("citation", "is_progress"),
    [("`app.py:{}`", True), ("app.py, line {}", True), ("app.py:1", False), ("app.py:9{}", False), ("no.py:{}", False)],
)
async def test_only_a_new_finding_in_lines_that_exist_counts_as_progress(rig, chat, agent, citation, is_progress):
    (rig.project / "app.py").write_text("".join(f"line = {number}\n" for number in range(20)))
    await rig.attach("--name", "ping", "--handoffs")
    await rig.start("--name", "pong", "--handoffs")

    def review(turn):
        other = "pong" if turn.session is agent.turns[0].session else "ping"
        return f"There is a bug in {citation.format(len(agent.turns))}.\n\n@{other} look again"

    agent.always(review)
    await chat.say("@ping review it")
    await rig.settled()

    assert any("showed no progress" in post.text for post in chat.posts) != is_progress


async def test_relay_post_prompts_a_channels_agent_once_for_each_key(rig, chat, agent):
    await rig.start()

    answers = [await rig.relay("post", DEV, "hello", "--wait", "--key", "one") for _ in range(2)]

    await rig.settled()
    assert ([each.strip() for each in answers], agent.prompts) == (["echo: hello"] * 2, ["hello"])
    assert (await chat.new_thread("hello", DEV)).texts == ["echo: hello"]


async def test_a_published_message_can_ping_the_tokens_person(rig, chat):
    await rig.start()

    await (await caller(rig, "ci", "--person", OWNER))(api.Publish(channel=DEV, text="Build 8 is red", ping=True))

    assert (await chat.new_thread("Build 8", DEV)).ping == OWNER
