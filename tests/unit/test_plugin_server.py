"""The rules of the plugins' socket. The test's own process plays the terminal."""

import asyncio
import contextlib
import itertools
import os
import stat
import sys
from pathlib import Path

import aiohttp
import pytest

from runtimes.base import (
    AgentLost,
    Answer,
    Blocked,
    Cut,
    Extras,
    Finished,
    MayBeRunning,
    NeverReceived,
    OpenTerminal,
    PastTurn,
    Request,
    SessionInfo,
    Step,
)
from runtimes.plugins import registry
from runtimes.plugins.address import address_file
from runtimes.plugins.agent import PluginAgent
from runtimes.plugins.known import KnownTerminal, KnownTerminals
from runtimes.plugins.registry import TerminalRegistry
from runtimes.plugins.session import PluginSession
from runtimes.system import identity_of
from runtimes.turns import Advice
from tests.support.loopback import until
from tests.support.shared_terminals import Person

POLL_ONCE = """
import http.client, json, socket, sys
connection = http.client.HTTPConnection("relay")
connection.sock = socket.socket(socket.AF_UNIX)
connection.sock.connect(sys.argv[1])
report = {"instance": "child", "number": 1, "session": "mine", "directory": "/work", "state": "idle"}
connection.request("POST", "/v1/poll", json.dumps(report))
print(connection.getresponse().status)
"""


class Agent(PluginAgent):
    """Takes any process for a terminal of the sessions "mine" and "next"."""

    name, advice = "toy", Advice("Toy", "Log in.")

    def __init__(self):
        self.history, self.callers = NeverReceived(), []

    async def has_session(self, pid, report):
        self.callers.append(pid)
        return report.session in ("mine", "next")

    async def check(self, terminal):
        pass

    async def look_up(self, reference, tag):
        return self.history

    async def decide(self, terminal, request, ask):
        return {"allow": (await ask(Request("approval", "to run a command", request["command"]))).allows}

    def progress_reader(self, emit):
        return lambda item: emit(Step(item["step"]))


class Relay:
    def __init__(self, folder):
        self.folder, self.agent, self.terminals = folder, Agent(), []
        self.registry = TerminalRegistry(self.agent)
        self.task = asyncio.create_task(self.registry.serve(folder, self._on_change))
        self.events, self.person, self.interrupt = [], Person(), asyncio.Event()

    def _on_change(self, terminals):
        self.terminals = list(terminals)

    async def session(self):
        return PluginSession(self.agent, await self.registry.find("mine"), SessionInfo("mine", "/work", ""))

    async def start_turn(self):
        session = await self.session()
        turn = session.turn("hello", "one", self.events.append, self.interrupt, Extras(self.person))
        return asyncio.create_task(turn)

    async def stop(self):
        self.task.cancel()
        with contextlib.suppress(asyncio.CancelledError):
            await self.task


class Plugin:
    def __init__(self, folder):
        self.address = address_file(folder, "toy")
        self.report = {"instance": "first", "session": "mine", "directory": "/work", "state": "idle"}
        self._numbers = itertools.count(1)

    async def post(self, path, **changes):
        await until(self.address.exists)
        self.report |= {"number": next(self._numbers)} | changes
        connector = aiohttp.UnixConnector(self.address.read_text())
        async with (
            aiohttp.ClientSession(connector=connector) as client,
            client.post(f"http://relay{path}", json=self.report) as response,
        ):
            return await response.json() if response.ok else response.status

    async def poll(self, **changes):
        answer = await self.post("/v1/poll", **changes)
        return answer["orders"] if isinstance(answer, dict) else answer

    async def tell(self, **changes):
        return await self.post("/v1/report", **changes)

    async def take_prompt(self):
        (order,) = await self.poll()
        await self.tell(received=[order["id"]], state="busy", turn=turn_of(order, "running"))
        return order


def turn_of(order, state, **more):
    return {"order": order["id"], "tag": order["tag"], "state": state, **more}


@pytest.fixture
async def start(tmp_path):
    relays = []

    def start(folder=tmp_path):
        relays.append(Relay(folder))
        return relays[-1]

    yield start
    for relay in relays:
        await relay.stop()


@pytest.fixture
async def relay(start):
    return start()


@pytest.fixture
async def plugin(relay):
    plugin = Plugin(relay.folder)
    assert await plugin.poll() == []
    return plugin


async def test_a_poll_connects_the_terminal_under_the_pid_that_the_kernel_gives(relay, plugin):
    assert relay.terminals == [OpenTerminal("mine", "/work", "idle")]
    assert relay.agent.callers == [os.getpid()]
    assert stat.S_IMODE((relay.folder / "toy.sock").stat().st_mode) == 0o600


async def test_a_process_that_does_not_have_the_session_is_refused(relay):
    assert await Plugin(relay.folder).poll(session="theirs") == 403
    assert await relay.registry.find("theirs") is None


async def test_another_user_is_refused(relay, monkeypatch):
    plugin = Plugin(relay.folder)
    await until(plugin.address.exists)
    monkeypatch.setattr(os, "getuid", lambda: os.geteuid() + 1)
    assert await plugin.poll() == 403


async def poll_from_a_child(relay, **environment):
    address = address_file(relay.folder, "toy")
    await until(address.exists)
    command = (sys.executable, "-c", POLL_ONCE, address.read_text())
    child = await asyncio.create_subprocess_exec(*command, stdout=asyncio.subprocess.PIPE, env=environment)
    return int((await child.communicate())[0])


async def test_a_terminals_own_command_is_not_its_terminal(relay, plugin):
    assert await poll_from_a_child(relay) == 403


async def test_a_command_of_an_agent_that_a_relay_started_is_no_terminal(relay):
    assert await poll_from_a_child(relay, AGENT_RELAY_PROCESS="marked") == 403


async def test_a_terminal_that_has_ended_is_dropped_and_its_session_is_free(relay):
    assert await poll_from_a_child(relay) == 200
    await until(lambda: not relay.terminals)
    assert await relay.registry.find("mine") is None


@pytest.mark.parametrize("path", ["/v1/prompt", "/v1/answer", "/"])
async def test_there_is_no_other_route(plugin, path):
    assert await plugin.post(path) == 404


async def test_a_report_of_the_wrong_shape_is_refused(relay, plugin):
    assert await plugin.tell(state="asleep") == 400
    assert relay.terminals[0].state == "idle"


async def test_only_a_poll_connects(relay):
    assert await Plugin(relay.folder).tell() == 409


async def test_a_report_that_was_overtaken_changes_nothing(relay, plugin):
    await plugin.tell(number=9, state="busy")
    await plugin.tell(number=8, state="idle")
    assert relay.terminals[0].state == "busy"


async def test_a_folder_with_a_long_path_gets_a_short_private_address_while_it_is_served(start, tmp_path):
    relay = start(tmp_path / ("long " * 30))
    plugin = Plugin(relay.folder)
    assert await plugin.poll() == []
    address = Path(plugin.address.read_text())
    assert stat.S_IMODE(address.parent.stat().st_mode) == 0o700

    await relay.stop()

    assert not address.parent.exists()
    assert not plugin.address.exists()


async def test_a_second_relay_leaves_the_socket_alone_until_the_first_has_ended(start, relay, plugin):
    second = start()
    await asyncio.sleep(0)
    await plugin.tell(state="busy")
    assert (relay.terminals[0].state, second.terminals) == ("busy", [])

    await relay.stop()

    await plugin.poll()
    assert second.terminals[0].state == "busy"


async def test_a_turn_gives_its_progress_once_and_then_its_result(relay, plugin):
    turn = await relay.start_turn()
    order = await plugin.take_prompt()
    await plugin.tell(progress=[{"number": 1, "tag": "one", "data": {"step": "$ ls"}}])
    await plugin.tell(state="idle", turn=turn_of(order, "completed", texts=["Hi."]))

    assert order["text"] == "[relay one]\nhello"
    assert await turn == Finished("completed", "Hi.")
    assert [event for event in relay.events if isinstance(event, Step)] == [Step("$ ls")]


async def test_an_order_whose_answer_was_lost_is_handed_out_again(relay, plugin):
    turn = await relay.start_turn()
    assert await plugin.poll() == await plugin.poll()
    turn.cancel()


async def test_a_prompt_that_is_given_up_before_a_poll_is_never_handed_out(relay, plugin):
    turn = await relay.start_turn()
    await until(lambda: relay.registry.connected[0].orders)
    turn.cancel()
    await asyncio.wait([turn])
    assert relay.registry.connected[0].orders == []


async def test_a_dropped_prompt_was_never_received(relay, plugin):
    turn = await relay.start_turn()
    order = await plugin.take_prompt()
    await plugin.tell(state="idle", turn=turn_of(order, "dropped", error="Stopped at the desk."))
    with pytest.raises(Blocked, match="Stopped at the desk"):
        await turn
    assert await (await relay.session()).look_up("one") == NeverReceived()


async def test_a_request_of_chats_turn_goes_to_that_turn_and_not_to_a_watch(relay, plugin):
    async def latest_turn():
        return PastTurn("id", "typed", "", 0, None)

    onlooker = Person()
    watch = asyncio.create_task(relay.registry.forward_requests("mine", onlooker, latest_turn))
    turn = await relay.start_turn()
    await plugin.take_prompt()
    requests = [{"id": "a", "tag": "one", "data": {"command": "ls"}}, {"id": "b", "data": {"command": "pwd"}}]
    await plugin.tell(requests=requests)

    (await relay.person.request())[1].set_result(Answer("allow"))
    (answer,) = await plugin.poll()

    assert (answer["request"], answer["data"]) == ("a", {"allow": True})
    assert [request.detail for request, _ in onlooker.asked] == ["pwd"]
    watch.cancel()
    turn.cancel()


async def test_a_turn_that_ignores_its_interrupt_is_given_up_and_the_terminal_lives(relay, plugin):
    session = await relay.session()
    turn = asyncio.create_task(session.turn("hello", "one", print, relay.interrupt))
    await plugin.take_prompt()
    relay.interrupt.set()
    assert [order["kind"] for order in await plugin.poll()] == ["interrupt"]

    assert "does not end" in await session.force_stop(0)

    with pytest.raises(AgentLost):
        await turn


async def test_a_restarted_relay_waits_for_the_plugin_and_learns_that_the_turn_runs(start, relay, plugin):
    turn = await relay.start_turn()
    await plugin.take_prompt()
    turn.cancel()
    await relay.stop()
    restarted = start()
    opening = asyncio.create_task(restarted.session())
    await until(plugin.address.exists)
    assert not opening.done()

    await plugin.poll()

    assert await (await opening).look_up("one") == MayBeRunning()


async def test_a_restarted_relay_does_not_free_a_session_whose_plugin_stays_silent(start, relay, plugin, monkeypatch):
    monkeypatch.setattr(registry, "RECONNECT_SECONDS", 0)
    await relay.stop()
    restarted = start()
    await until(plugin.address.exists)
    with pytest.raises(Blocked, match="not answering") as blocked:
        await restarted.registry.find("mine")
    assert blocked.value.problem.terminal.id


async def test_a_session_that_the_terminal_left_while_the_relay_was_away_is_free(start, relay, plugin, monkeypatch):
    monkeypatch.setattr(registry, "RECONNECT_SECONDS", 0)
    await relay.stop()
    restarted = start()
    await plugin.poll(session="next")
    assert await restarted.registry.find("mine") is None


async def test_a_session_that_the_terminal_closes_is_free(relay, plugin):
    await plugin.tell(state="closed")
    assert (relay.terminals, await relay.registry.find("mine")) == ([], None)


async def test_a_turn_that_a_reloaded_plugin_has_forgotten_is_not_cut_while_the_terminal_works(relay, plugin):
    turn = await relay.start_turn()
    await plugin.take_prompt()
    relay.agent.history = Cut("It had begun.")
    await plugin.poll(instance="second", turn=None)
    with pytest.raises(AgentLost):
        await turn
    session = await relay.session()
    assert await session.look_up("one") == MayBeRunning()

    rejoined = asyncio.create_task(session.rejoin("one", print, asyncio.Event(), Extras()))
    relay.agent.history = Finished("completed", "Hi.")
    await plugin.tell(state="idle")

    assert await rejoined == Finished("completed", "Hi.")


async def test_a_later_terminal_speaks_for_the_session_only_once_the_first_has_ended(relay):
    first = await asyncio.create_subprocess_exec("sleep", "60")  # it has not reconnected since a restart
    KnownTerminals(relay.folder, "toy").add(KnownTerminal("mine", first.pid, identity_of(first.pid)))
    try:
        await Plugin(relay.folder).poll()
        assert relay.registry.first_on("mine") is None
    finally:
        first.kill()
        await first.wait()
    assert relay.registry.first_on("mine").pid == os.getpid()
