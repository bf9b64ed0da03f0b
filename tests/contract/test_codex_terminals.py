"""What the Codex adapter sees of real terminals, through the user's daemon."""

import asyncio
import contextlib
import json

import pytest

from runtimes.base import Answer
from runtimes.codex.daemon import Daemon
from runtimes.codex.runtime import CodexRuntime
from runtimes.testing import run
from runtimes.testing.steps import Gate, call, patch, say, shell
from tests.contract.runtime_bench import become
from tests.support.codex import CODEX
from tests.support.loopback import until
from tests.support.terminal import open_terminal

pytestmark = pytest.mark.slow


class Onlooker:
    """Records what a watch shows and asks. Each request waits until the test sets its future."""

    def __init__(self):
        self.turns, self.asked = {}, []

    async def show(self, turn):
        self.turns[turn.id] = turn

    async def ask(self, turn, request):
        answer = asyncio.Future()
        self.asked.append((turn, request, answer))
        return await answer

    async def first_request(self):
        return (await until(lambda: self.asked))[0]


class Observed:
    """A Codex runtime that is observing, with every list of terminals that it has reported."""

    def __init__(self, folder):
        self.runtime = CodexRuntime(["codex"])
        self.reports = [[]]
        self.tasks = [asyncio.create_task(self.runtime.observe_terminals(folder, self.reports.append))]

    async def in_state(self, state):
        """Wait until there is one terminal, in this state, and return it."""
        await until(lambda: [terminal.state for terminal in self.reports[-1]] == [state], what=f"one {state} terminal")
        return self.reports[-1][0]

    async def none(self):
        await until(lambda: not self.reports[-1])

    def watch(self, reference):
        onlooker = Onlooker()
        self.tasks.append(asyncio.create_task(self.runtime.watch(reference, onlooker)))
        return onlooker

    @property
    def references(self):
        return {terminal.reference for report in self.reports for terminal in report}


@pytest.fixture
async def observed(rig, monkeypatch):
    become(rig.codex, monkeypatch)
    observed = Observed(rig.root)
    yield observed
    for task in observed.tasks:
        task.cancel()
        with contextlib.suppress(asyncio.CancelledError):
            await task
    await observed.runtime.close()


@pytest.fixture
async def desk(rig):
    """A terminal that is open on `rig.reference`, a session that asks before each command."""
    rig.reference = await rig.codex.session_that_asks()
    await rig.codex.start_daemon()
    async with rig.codex.terminal(rig.reference) as terminal:
        yield terminal


async def test_a_terminal_is_followed_through_a_turn_and_its_title_thread_is_left_out(rig, observed, desk):
    idle = await observed.in_state("idle")
    assert (idle.reference, idle.directory) == (rig.reference, str(rig.project))
    rig.model.on("work", first := Gate(shell("touch made")), second := Gate(say("Done.")))
    await desk.enter("work")
    await first.reached.wait()
    await observed.in_state("busy")
    first.open()
    waiting = await observed.in_state("waiting")
    await desk.shows("Would you like to run")
    desk.press("y")
    answered = await observed.in_state("busy")
    second.open()
    await observed.in_state("idle")
    await desk.shows("A title")

    assert idle.typed_at < waiting.typed_at < answered.typed_at
    assert observed.references == {rig.reference}


async def test_a_new_session_is_reported_once_it_is_stored_and_keeps_the_terminals_name(rig, observed):
    await rig.codex.exec("an earlier session")
    await rig.codex.start_daemon()
    await asyncio.sleep(2)  # time enough for the relay to become the daemon's first client, if it tried to
    async with open_terminal(CODEX, cwd=rig.project, env=rig.codex.env) as terminal:
        await terminal.shows("for shortcuts", timeout=90)
        await terminal.enter("the first prompt")
        await terminal.shows("echo: the first prompt")
        reference = (await observed.in_state("idle")).reference
        assert (await observed.runtime.validate(reference)).directory == str(rig.project)
    (file,) = rig.codex.folder.glob(f"sessions/**/*{reference}*")
    assert json.loads(file.read_text().splitlines()[0])["payload"]["originator"] == "codex-tui"


async def test_a_daemon_that_restarts_is_found_again(rig, observed):
    reference = await rig.codex.session_that_asks()
    for _ in range(2):
        daemon = await rig.codex.start_daemon()
        async with rig.codex.terminal(reference) as terminal:
            await observed.in_state("idle")
            daemon.kill()  # which leaves its socket
            terminal.process.kill()
            await daemon.wait()
            await observed.none()


async def test_observing_does_not_keep_a_session_open(rig, observed):
    reference = await rig.codex.session_that_asks()
    daemon = await rig.codex.start_daemon("-c", "thread_unload_delay_secs=0")
    async with rig.codex.terminal(reference):
        await observed.in_state("idle")
    await until(lambda: rig.codex.can_resume(reference, "from another process"))
    assert daemon.returncode is None


async def test_a_session_that_only_the_relay_has_open_is_no_terminal(rig, observed, desk):
    await observed.in_state("idle")
    shared = await observed.runtime.open(rig.reference, lambda directory: None)
    desk.process.kill()
    await observed.none()
    reports = len(observed.reports)

    own = await observed.runtime.open(await rig.codex.exec("another"), lambda directory: None)
    assert (await run(shared, "[relay 0a] From ana\nin the daemon", "0a")).status == "completed"
    assert (await run(own, "[relay 0b] From ana\nin the relay's process", "0b")).status == "completed"
    assert observed.reports[reports:] == []


async def test_a_turn_that_outlives_its_terminal_is_reported_to_its_end(rig, observed, desk):
    rig.model.on("work", gate := Gate(shell("touch made")))
    await desk.enter("work")
    await gate.reached.wait()
    desk.process.kill()
    await desk.process.wait()
    gate.open()
    await observed.in_state("waiting")
    _, _, answer = await observed.watch(rig.reference).first_request()
    answer.set_result(Answer("allow"))
    await observed.none()
    assert (observed.reports[-2][0].state, (rig.project / "made").exists()) == ("idle", True)


async def test_each_watch_gets_a_request_that_is_already_open_and_the_first_answer_wins(rig, observed, desk):
    rig.model.on("work", shell("echo x >> made"), say("Done."))
    await desk.enter("work")
    waiting = await observed.in_state("waiting")
    first, second = observed.watch(rig.reference), observed.watch(rig.reference)
    turn, request, answer = await first.first_request()
    _, same_request, late_answer = await second.first_request()
    (running,) = await observed.runtime.recent(rig.reference, 1)
    assert (running, running.ended_at) == (turn, None)
    assert request == same_request and "echo x >> made" in request.detail

    answer.set_result(Answer("allow"))
    await until(late_answer.cancelled)
    await until(lambda: second.turns[turn.id].answer == "Done.")
    assert (rig.project / "made").read_text() == "x\n"
    assert (await observed.in_state("idle")).typed_at == waiting.typed_at  # nobody answered at the desk


async def test_a_change_that_is_already_waiting_is_shown_with_its_diff(rig, observed, desk):
    rig.model.on("work", patch("new.txt", "a new line"), say("Done."))
    await desk.enter("work")
    await observed.in_state("waiting")
    _, request, answer = await observed.watch(rig.reference).first_request()
    assert "+a new line" in request.detail
    answer.set_result(Answer("allow"))
    await desk.shows("Done.")
    assert (rig.project / "new.txt").read_text() == "a new line\n"


@pytest.mark.parametrize("watched", ["from the start", "after the turn"])
async def test_a_sub_agent_is_no_terminal_but_its_request_is_its_sessions(rig, observed, desk, watched):
    rig.model.on("child job", child := Gate(shell("touch made")))
    spawn = call("spawn_agent", "multi_agent_v1", message="child job")
    rig.model.on("delegate", parent := Gate(spawn), say("Delegated."))
    await desk.enter("delegate")
    await parent.reached.wait()
    early = observed.watch(rig.reference) if watched == "from the start" else None
    await until(lambda: not early or early.turns)
    parent.open()
    await desk.shows("Delegated.")
    child.open()
    await observed.in_state("waiting")

    turn, request, answer = await (early or observed.watch(rig.reference)).first_request()
    assert (turn.prompt, "touch made" in request.detail) == ("delegate", True)
    answer.set_result(Answer("allow"))
    await until((rig.project / "made").exists)
    assert observed.references == {rig.reference}


async def test_a_watch_moves_on_when_a_turn_is_undone(rig, observed, desk):
    await desk.enter("a mistake")
    await desk.shows("echo: a mistake")
    await observed.in_state("idle")
    before = observed.watch(rig.reference)
    await until(lambda: len(before.turns) == 2)
    daemon = Daemon()
    client = await daemon.connect_if_loaded(rig.reference)
    await client.call("thread/revert", threadId=rig.reference, beforeTurnId=list(before.turns)[-1])
    await daemon.close()

    await desk.enter("a better idea")
    await desk.shows("echo: a better idea")
    await until(observed.tasks[-1].done)  # the bridge then calls it again
    after = observed.watch(rig.reference)
    await until(lambda: after.turns)
    assert [turn.prompt for turn in after.turns.values()] == ["hello from the desk", "a better idea"]
