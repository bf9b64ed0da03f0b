"""Attaching agents and managing channels from the page."""

import pytest

from platforms.base import Refused
from tests.support.in_process.agent import RUNTIME
from tests.support.in_process.chat import DEV, MEMBER, OWNER


@pytest.fixture
async def console(rig):
    await rig.serve()
    return rig.console


@pytest.fixture
def start(rig):
    """The fields of a call that starts a new session in the project."""
    return {"runtime": RUNTIME, "directory": str(rig.project)}


async def test_a_bad_start_is_refused_and_creates_no_session(console, agent, start):
    for wrong in ({"directory": "relative"}, {"directory": "/\x00"}, {"channel": DEV}, {"runtime": "other"}):
        await console.call("bindings", start | wrong, 400)

    assert agent.sessions == {}


async def test_a_directorys_name_is_completed(rig, console):
    assert await console.call(f"directories?path={rig.root}/pro") == [f"{rig.project}/"]


async def test_a_chat_channel_is_attached_granted_and_detached(console, start):
    await console.call("bindings", start | {"channel": "chat:#dev", "owner": "owner"})
    await console.call("grants", {"channel": DEV, "person": "member", "role": "member"})
    (binding,) = (await console.call("overview"))["bindings"]
    assert binding["people"] == {OWNER: "owner", MEMBER: "member"}

    await console.call("controls", {"channel": DEV, "word": "detach"})

    assert (await console.call("overview"))["bindings"] == []


async def test_a_refused_post_is_listed_and_can_be_sent_again(rig, chat, console):
    await rig.attach()
    chat.fail("post", Refused("the bot is not in the channel"))
    asked = await chat.mention("hello")
    await rig.settled()
    (undelivered,) = (await console.call("overview"))["undelivered"]

    await console.call("outbox/resend", {"post": undelivered["id"]})

    assert await asked.reply() == "echo: hello"


async def test_the_page_warns_that_a_session_is_shared_with_another_channel(rig, console):
    session = await rig.attach(channel="room:dev")

    attached = await console.call("bindings", {"runtime": RUNTIME, "session": session.reference})

    assert "This session is also attached to room:dev: they share its history." in attached["warning"]
