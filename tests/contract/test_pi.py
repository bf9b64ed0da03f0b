"""What is particular to pi."""

import asyncio
import sys
import time
from pathlib import Path

import pytest

from runtimes.base import Blocked, Branched, Cause, Cut, Declined, Finished
from runtimes.system import IS_LINUX
from runtimes.testing import run
from runtimes.testing.steps import Gate, Refuse, say, shell
from tests.contract.runtime_bench import open_bench
from tests.support.desks import AGENTS, GATE, write_extension, write_json
from tests.support.loopback import until

pytestmark = pytest.mark.slow

TOOL = """export default (pi) => pi.registerTool({
  name: "deploy", label: "Deploy", description: "Deploys", parameters: { type: "object", properties: {} },
  execute: async () => ({ content: [] }),
});"""


@pytest.fixture
async def bench(tmp_path, monkeypatch):
    async with open_bench("pi", tmp_path, monkeypatch) as bench:
        yield bench


async def test_a_version_that_cannot_tell_when_a_turn_has_settled_is_refused(bench):
    bench.use_command("node", AGENTS / "node_modules" / "pi-too-old" / "dist" / "cli.js")
    for call in (bench.runtime.validate, bench.open):
        with pytest.raises(Blocked, match=r"pi 0\.74\.2 is too old to tell when a turn has settled.*0\.80\.4"):
            await call(bench.reference)


async def test_neither_an_ids_beginning_nor_a_deleted_file_opens_anything(bench):
    with pytest.raises(Blocked, match="no such session"):
        await bench.open(bench.reference[:13])
    bench.desk.file(bench.reference).unlink()
    with pytest.raises(Blocked, match="no such session"):
        await bench.open()
    assert await bench.runtime.list_sessions() == []


async def test_a_command_that_swaps_the_session_is_caught_before_any_prompt(bench):
    bench.use_command("pi", "--no-session")
    with pytest.raises(Blocked, match="opened another session"):
        await bench.open()
    assert bench.running() == []


async def test_a_retried_turn_ends_when_it_has_settled(bench):
    bench.model.on("flaky", Refuse(500, retry=True), Refuse(500, retry=True), say("At last."))
    session = await bench.open()
    assert await run(session, "flaky", "flaky") == Finished("completed", "At last.") == await session.look_up("flaky")


async def test_a_session_with_few_tools_gets_no_more(bench):
    write_extension(bench.desk.folder, TOOL)
    reference = await bench.desk.exec("--tools", "read", "review")
    for like in (reference, "lost"):
        await run(await bench.open(await bench.runtime.new(like, time.time(), str(bench.desk.project))), "afresh")
        assert set(bench.model.requests[-1].tools) <= {"read", "grep", "find", "ls"}
        assert all(tool["description"] for tool in bench.model.requests[-1].body["tools"])
    await run(await bench.open(await bench.desk.exec("--tools", "read,bash", "build")), "go on")
    assert sorted(bench.model.requests[-1].tools) == ["bash", "read"]

    with_all = await bench.desk.exec("hello")
    write_extension(bench.desk.folder, "export default () => {};")
    assert (await run(await bench.open(with_all), "its tool is gone")).status == "completed"


async def test_a_prompt_that_an_extension_rewrote_is_not_taken_for_unsent(bench):
    write_extension(
        bench.desk.folder, 'export default (pi) => pi.on("input", () => ({ action: "transform", text: "x" }));'
    )
    await run(session := await bench.open(), "hello", "rewritten")
    assert isinstance(await session.look_up("rewritten"), Cut)


async def test_what_an_extension_queues_neither_hides_the_answer_nor_outlasts_an_interrupt(bench):
    queue = 'pi.sendUserMessage("queued", { deliverAs: "followUp" })'
    write_extension(bench.desk.folder, f'export default (pi) => pi.on("tool_call", () => {{ {queue}; }});')
    bench.model.on("first", shell("true"), say("The answer."))
    bench.model.on("second", shell("true"), gate := Gate())
    session, interrupt = await bench.open(), asyncio.Event()

    assert (await run(session, "first")).answer == "The answer.\n\necho: queued"
    turn = run(session, "second", interrupt=interrupt)
    await gate.reached.wait()
    interrupt.set()
    await turn
    assert (await run(session, "third")).answer == "echo: third"


async def test_a_projects_gate_is_never_skipped_and_its_dialog_is_declined(bench):
    write_extension(bench.desk.project / ".pi", GATE)
    with pytest.raises(Blocked, match="/trust") as blocked:
        await bench.open()
    assert blocked.value.problem.cause is Cause.PERMISSIONS

    write_json(bench.desk.folder / "trust.json", {str(bench.desk.project.parent): True})
    bench.model.on("touch", shell("touch ran"), say("Not allowed."))
    events = []
    assert (await run(await bench.open(), "touch", events=events)).answer == "Not allowed."
    assert events == [Declined("for a confirmation", "Run it?\ntouch ran")]
    assert not (bench.desk.project / "ran").exists()


async def test_a_prompt_that_an_extension_takes_ends_the_turn(bench):
    write_extension(bench.desk.folder, 'export default (pi) => pi.on("input", () => ({ action: "handled" }));')
    assert await run(await bench.open(), "taken") == Finished("completed")


async def test_a_template_is_not_expanded(bench):
    (bench.desk.folder / "prompts").mkdir()
    (bench.desk.folder / "prompts" / "ship.md").write_text("Push to production.")
    await run(await bench.open(), "/ship")
    assert "Push to production" not in bench.last_request


async def test_the_users_mcp_servers_load(bench):
    server = {"command": sys.executable, "args": [str(Path(__file__).parents[1] / "support" / "mcp_server.py")]}
    write_json(bench.desk.folder / "mcp.json", {"mcpServers": {"birds": server | {"exposure": "direct"}}})
    session = await bench.open(await bench.runtime.new(None, time.time(), str(bench.desk.project)))
    await run(session, "hello")
    assert "count_herons" in bench.last_request
    assert not await session.has_background_work()


async def test_a_command_in_the_background_keeps_the_session_open_unless_its_turn_is_interrupted(bench):
    session, interrupt = await bench.open(), asyncio.Event()
    bench.model.on("first", shell("sleep 801 >/dev/null 2>&1 &"), say("Started."))
    bench.model.on("second", shell("sleep 802 >/dev/null 2>&1 &"), shell("sleep 803"))
    await run(session, "first")
    assert await session.has_background_work()
    turn = run(session, "second", interrupt=interrupt)
    await until(lambda: bench.running("sleep", "803"))
    interrupt.set()
    await turn

    await until(lambda: not bench.running("sleep", "802"))
    assert bench.running("sleep", "801")


async def test_a_terminal_is_taken_to_have_the_session_last_typed_in(bench):
    newer = await bench.desk.exec("another")
    async with bench.desk.holding(newer):
        session = await bench.open()
        await run(session, "from chat")
        await session.ready()  # chat's own turn does not make it the last one typed in
        with pytest.raises(Blocked, match="open in another program"):
            await bench.open(newer)


@pytest.mark.skipif(not IS_LINUX, reason="only Linux shows that pi was started without options")
async def test_a_terminal_that_went_unseen_is_caught_by_its_turn_and_the_branch_is_told(bench):
    await bench.desk.exec("another")
    async with bench.desk.holding(bench.reference) as terminal:
        session = await bench.open()
        await run(session, "from chat")
        assert await session.usable()
        await terminal.enter("typed there")
        await terminal.shows("echo: typed there")
        assert not await session.usable()
        await session.release()
        with pytest.raises(Blocked, match="open in another program"):
            await bench.open()

    session, events = await bench.open(), []
    await run(session, "again", events=events)
    await run(session, "and again", events=events)
    assert bench.prompts() == ["the first prompt", "typed there", "again", "and again"]
    assert events == [Branched(1)]


async def test_sessions_in_a_folder_of_the_users_choice_are_found(bench):
    bench.desk.configure(sessionDir="~/kept")
    reference = await bench.desk.exec("kept elsewhere")
    assert (await run(await bench.open(reference), "hello")).answer == "echo: hello"
    assert len(await bench.runtime.list_sessions()) == 2


async def test_a_confined_session_can_only_read(bench):
    reference = await bench.runtime.new_confined(str(bench.desk.project), read_only=True)
    await run(await bench.open(reference), "hello")
    assert sorted(bench.model.requests[-1].tools) == ["find", "grep", "ls", "read"]
