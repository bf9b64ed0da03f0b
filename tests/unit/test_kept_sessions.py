"""What becomes of a session that a bridge has rejoined. The keeper is real, and the agents are small programs."""

import asyncio
import sys

import pytest

from relay.bridge.execution import recovery
from relay.bridge.execution.attempt import Attempt
from relay.bridge.execution.kept_turns import Facts, KeptTurn
from relay.bridge.execution.turn import Timing
from relay.bridge.hub_client.client import HubClient
from relay.bridge.sessions.pool import SessionPool
from relay.bridge.workspace.roots import Workspace
from relay.common import tasks
from relay.protocol.messages import Asked, Assignment, ChosenMode, Lease, Order, Recorded, SessionSpec
from runtimes.acp.agent import Agent
from runtimes.acp.choices import Choices
from runtimes.acp.records import ConfigOption, SessionState
from runtimes.acp.session import AcpSession
from runtimes.base import Extras, Finished, PermissionMode, SessionInfo
from runtimes.codex.kept_session import KeptCodexSession
from runtimes.codex.server import AppServer
from runtimes.codex.session import CodexSession
from runtimes.keeper.keepers import Keepers
from runtimes.system import identity_of, is_alive
from tests.support.loopback import until

# It asks for approval at its first prompt, and ends that turn once it is answered or cancelled.
ACP_AGENT = """
import json, sys
def say(**message):
    print(json.dumps(message), flush=True)
first = None
for line in sys.stdin:
    message = json.loads(line)
    method = message.get("method", "session/cancel")
    if method == "session/prompt" and first is None:
        first = message["id"]
        call = {"toolCallId": "call", "kind": "execute", "title": "make", "rawInput": {"command": "make"}}
        options = [{"optionId": kind, "name": kind, "kind": kind} for kind in ("allow_once", "reject_once")]
        say(id=0, method="session/request_permission", params={"toolCall": call, "options": options})
    elif method == "session/cancel":
        say(id=first, result={"stopReason": "end_turn"})
    elif method in ("session/prompt", "session/set_config_option"):
        say(id=message["id"], result={"stopReason": "end_turn"})
    else:
        say(id=message["id"], error={"code": -32601, "message": "no such method"})
"""
# It starts turns that never end, and has no shell commands.
CODEX = """
import json, sys
for line in sys.stdin:
    call = json.loads(line)
    if call["method"] == "turn/start":
        thread = call["params"]["threadId"]
        turn = {"id": thread + "-turn", "status": "inProgress", "items": []}
        print(json.dumps({"method": "turn/started", "params": {"threadId": thread, "turn": turn}}))
    print(json.dumps({"id": call["id"], "result": {"data": []}}), flush=True)
"""
SPEC = SessionSpec("agent", "/", "session")
TIMING = Timing(quiet_after=600, interrupt_grace=60)


@pytest.fixture
async def keepers(tmp_path, monkeypatch):
    monkeypatch.setattr("os.environ", {"PATH": "/usr/bin:/bin", "HOME": str(tmp_path)})
    keepers = Keepers(tmp_path / "keepers", unattended_seconds=600)
    yield keepers
    await keepers.kill_all()


async def start(keepers, program):
    return await keepers.start("Agent", [sys.executable, "-c", program], directory="/", environment={}, session="s")


def ignore(event):
    pass


class Runtime:
    def keep_agents(self, keepers):
        pass

    async def reconnect(self, process):
        return AcpSession(Agent(process, {}), SessionInfo("session", "/", ""), "session")

    async def close(self):
        pass


class Hub:
    def __init__(self):
        self.events = []

    async def report(self, report):
        self.events.append(report.event)
        return True

    def got(self, kind):
        return [event for event in self.events if isinstance(event, kind)]


async def leave_a_turn(keepers):
    """Leave a turn that waits for approval. Return its agent's identity, and the sessions of the next bridge."""
    process = await start(keepers, ACP_AGENT)
    session = AcpSession(Agent(process, {}), SessionInfo("session", "/", ""), "session")
    effort = ConfigOption(id="effort", category="thought_level", current_value="low")
    session.choices = Choices(SessionState(config_options=[effort]))
    has_asked = asyncio.Event()

    async def ask(request):
        has_asked.set()
        await asyncio.Future()

    KeptTurn(keepers, "tag", Facts(session=1, spec=SPEC, mode=None, token_digest=None)).save()
    turn = asyncio.create_task(session.turn("work", "tag", ignore, asyncio.Event(), Extras(ask=ask)))
    await has_asked.wait()
    keepers.let_go()
    await tasks.cancel([turn])
    workspace = Workspace([], trusts_attached=True)
    return identity_of(process.pid), SessionPool({"agent": Runtime()}, workspace, 600, 8, {}, Keepers(keepers.folder))


async def rejoin_and_finish(sessions):
    facts = KeptTurn.find(sessions.keepers, "tag").facts
    async with sessions.rejoin(await sessions.keepers.rejoin("tag"), facts) as session:
        await session.follow(ignore, asyncio.Event(), Extras())
        return session


async def recover_until_asked(sessions, **assigned):
    """Recover the turn until its request has been put to the hub, or it has ended. Return the hub."""
    hub = Hub()
    attempt = Attempt(HubClient(hub), Assignment("recover", Lease(1, 2), SPEC, 1, "tag", **assigned))
    recovering = asyncio.create_task(recovery.after_restart(attempt, sessions, None, TIMING))
    await until(lambda: hub.got(Asked) or recovering.done())
    attempt.is_left_running = True
    await tasks.cancel([recovering])
    await sessions.close()
    return hub


async def test_a_bridge_that_closes_ends_the_idle_agent_of_a_rejoined_turn(keepers):
    agent, sessions = await leave_a_turn(keepers)
    await rejoin_and_finish(sessions)

    await sessions.close()  # A hub that has lost its database's lock does this, and its process goes on.

    assert not is_alive(agent)


async def test_the_session_of_a_turn_that_the_hub_no_longer_knows_does_not_stay_open_under_its_id(keepers):
    agent, sessions = await leave_a_turn(keepers)

    await recovery.end_unclaimed(sessions, {"tag"}, TIMING)

    assert (sessions.open_ids, is_alive(agent)) == ((), False)


async def test_a_mode_that_was_chosen_during_the_turn_does_not_decline_its_request_after_a_restart(keepers):
    _, sessions = await leave_a_turn(keepers)

    hub = await recover_until_asked(sessions, order=Order(mode=ChosenMode(PermissionMode.READ_ONLY)))

    assert [asked.request.detail for asked in hub.got(Asked)] == ["make"]


async def test_no_card_is_withdrawn_while_the_log_is_still_being_replayed(keepers, monkeypatch):
    monkeypatch.setattr("relay.bridge.execution.turn._ASKED_AGAIN_SECONDS", 0)
    _, sessions = await leave_a_turn(keepers)
    rejoin, was_withdrawn_early = sessions.keepers.rejoin, []

    async def rejoin_and_watch(tag):
        process = await rejoin(tag)

        async def withdraw(attempt):
            was_withdrawn_early.append(not process.caught_up.is_set())

        monkeypatch.setattr(Attempt, "withdraw_earlier_requests", withdraw)
        return process

    monkeypatch.setattr(sessions.keepers, "rejoin", rejoin_and_watch)

    await recover_until_asked(sessions, recorded=Recorded(requests=("key",)))

    assert was_withdrawn_early == [False]


async def test_a_rejoined_acp_session_can_still_set_its_effort(keepers):
    _, sessions = await leave_a_turn(keepers)
    session = await rejoin_and_finish(sessions)

    result = await session.turn("more", "next", ignore, asyncio.Event(), Extras(effort="high"))

    await sessions.close()
    assert result == Finished("completed")


async def test_a_forced_stop_of_a_rejoined_codex_turn_knows_of_a_turn_that_began_before_it(keepers):
    server = AppServer(await start(keepers, CODEX))
    turns = []
    for name in ("earlier", "later"):
        session = CodexSession(server, SessionInfo(name, "/", ""), None)
        turns.append(asyncio.create_task(session.turn("work", name, ignore, asyncio.Event())))
        await until(lambda name=name: name in server.running)
    keepers.let_go()
    await tasks.cancel(turns)
    process = await Keepers(keepers.folder).rejoin("later")
    session = KeptCodexSession(process, None)
    following = asyncio.create_task(session.follow(ignore, asyncio.Event(), Extras()))
    await process.caught_up.wait()

    said = await session.force_stop(patience=0)

    await tasks.cancel([following])
    assert "1 other running turn" in said
