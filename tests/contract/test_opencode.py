"""What is particular to OpenCode."""

import asyncio
import subprocess
import sys
import time
from pathlib import Path

import aiohttp
import psutil
import pytest

from runtimes.base import Blocked, Declined, Finished, Usage, mark
from runtimes.testing import run
from runtimes.testing.steps import call, say, shell
from tests.contract.runtime_bench import open_bench
from tests.support.terminal import open_terminal

pytestmark = pytest.mark.slow


@pytest.fixture
async def bench(tmp_path, monkeypatch):
    async with open_bench("opencode", tmp_path, monkeypatch) as bench:
        yield bench


async def test_its_http_port_is_closed_to_others(bench):
    await bench.open()
    agent = bench.agent
    (port,) = [each.laddr.port for each in agent.net_connections() if each.status == psutil.CONN_LISTEN]
    async with aiohttp.request("GET", f"http://127.0.0.1:{port}/session") as response:
        assert response.status == 401


async def test_sessions_of_every_project_are_listed(bench):
    (repository := bench.desk.home / "repository").mkdir()
    for step in ("init -q", "-c user.name=test -c user.email=test@example.org commit -q --allow-empty -m first"):
        subprocess.run(["git", *step.split()], cwd=repository, check=True)
    reference = await bench.desk.exec("hello", cwd=repository)

    assert [each.reference for each in await bench.runtime.list_sessions()] == [reference, bench.reference]
    assert (await run(await bench.open(reference), "there?")).answer == "echo: there?"


async def test_every_request_is_declined_and_none_hangs_not_even_a_sub_agents(bench):
    bench.desk.configure(permission={"bash": "ask"})
    bench.model.on("directly", shell("touch ran"))
    bench.model.on("delegate", call("task", description="Job", prompt="child job", subagent_type="general"), say("No."))
    bench.model.on("child job", shell("touch ran too"))
    session, events = await bench.open(), []

    assert await run(session, "directly", events=events) == Finished("completed")
    assert (await run(session, "delegate", events=events)).answer == "No."

    assert events == [
        Declined("to run a command", "touch ran"),
        Declined("to run a command, in a sub-agent", "touch ran too"),
    ]
    assert list(bench.desk.project.iterdir()) == []
    assert "run commands with approval" in session.info.permissions
    assert len(await bench.runtime.list_sessions()) == 1


async def test_a_sub_agents_tokens_count_for_the_turn(bench):
    bench.model.on("delegate", call("task", description="Job", prompt="child job", subagent_type="general"), say("Ok."))
    session = await bench.open()

    async def tokens_of(prompt):
        events = []
        await session.turn(f"{mark(prompt)}\n{prompt}", prompt, events.append, asyncio.Event())
        return sum(event.input_tokens for event in events if isinstance(event, Usage))

    of_one_call = await tokens_of("hello")

    assert await tokens_of("delegate") == 3 * of_one_call > 0


async def test_plan_mode_chosen_at_the_desk_means_reopening_and_holds(bench):
    session = await bench.open()
    await run(session, "from chat")
    assert await session.usable()
    await bench.desk.can_resume(bench.reference, "think", "--agent", "plan")
    assert not await session.usable()
    await session.release()

    bench.model.on("write", call("write", filePath=str(bench.desk.project / "written"), content="x"), say("No."))
    await run(await bench.open(), "write")
    assert not (bench.desk.project / "written").exists()
    assert "denied" in bench.model.requests[-1].tool_output or "rule" in bench.model.requests[-1].tool_output


async def test_a_session_whose_agent_is_gone_does_not_fall_back_to_a_wider_one(bench):
    bench.desk.configure(agent={"reader": {"mode": "primary", "permission": {"bash": "deny", "edit": "deny"}}})
    reference = await bench.desk.exec("--agent", "reader", "review")
    assert (await bench.runtime.validate(reference)).permissions.startswith("not run commands; not change files")
    bench.desk.configure()
    with pytest.raises(Blocked, match="no longer has the session's agent"):
        await bench.open(reference)


async def test_the_users_mcp_servers_load(bench):
    command = [sys.executable, str(Path(__file__).parents[1] / "support" / "mcp_server.py")]
    bench.desk.configure(mcp={"birds": {"type": "local", "command": command}})
    session = await bench.open(await bench.runtime.new(None, time.time(), str(bench.desk.project)))
    await run(session, "hello")
    assert "count_herons" in bench.last_request
    assert not await session.has_background_work()


async def test_a_turn_that_was_undone_is_not_among_the_recent_ones(bench):
    await bench.desk.can_resume(bench.reference, "a wrong turn")
    command = (bench.desk.program, "--session", bench.reference)
    async with open_terminal(*command, cwd=bench.desk.project, env=bench.desk.env) as terminal:
        await terminal.shows("echo:", timeout=60)
        terminal.press("\x18u")  # Ctrl-X, U
        await terminal.shows("1 message reverted")

    (turn,) = await bench.runtime.recent(bench.reference, 5)
    assert "the first prompt" in turn.prompt
