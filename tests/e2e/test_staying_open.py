"""An idle Claude Code session stays open, until something else wants it."""

import pytest

from relay.bridge.sessions.locks import SessionLock
from relay.protocol.messages import SessionSpec
from tests.support.loopback import until


@pytest.fixture
async def process(rig):
    """The process of a session that has had one turn, with default settings."""
    rig.install("claude")
    await rig.start("--runtime", "claude")
    await (await rig.slack.mention("first")).reply()
    (process,) = rig.service.agents()
    return process


async def test_it_outlasts_a_codex_session_that_was_idle_for_less_time(rig):
    claude, codex = rig.install("claude", "codex")
    other = rig.slack.add_channel()
    await rig.attach(channel=f"slack:{other}", reference=await codex.exec("hello"))
    await rig.start(reference=await claude.exec("hello"))
    await (await rig.slack.mention("first")).reply()
    (process,) = rig.service.agents()

    await (await rig.slack.mention("hello", channel=other)).reply()
    await rig.service.says("released a session")
    await (await rig.slack.mention("second")).reply()

    assert rig.service.agents() == [process]


async def test_it_makes_way_for_a_terminal_whose_turn_the_next_message_then_follows(rig, process):
    async with rig.desk.holding(rig.reference, "echo: first") as terminal:
        await until(lambda: process not in rig.service.agents())
        await terminal.enter("typed at the desk")
        await terminal.shows("echo: typed at the desk")

    await (await rig.slack.mention("second")).reply()

    assert [text.split("\n")[-1] for text in rig.model.requests[-1].said[1:]] == [
        "first",
        "typed at the desk",
        "second",
    ]


@pytest.mark.exhaustive
async def test_claudes_own_continue_finds_it(rig, process):
    assert await rig.desk.exec("--continue", "typed at the desk") == rig.reference

    await (await rig.slack.mention("second")).reply()

    assert rig.model.requests[-1].said[2] == "typed at the desk"


@pytest.mark.exhaustive
async def test_it_makes_way_for_another_relay(rig, process, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(rig.codex.home / ".cache"))
    lock = SessionLock(SessionSpec("claude", str(rig.project), rig.reference))
    assert not lock.take()

    await until(lock.take)

    lock.release()
