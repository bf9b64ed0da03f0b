"""Chat's permission modes in a real terminal that shares the session, judged by what then happens on disk."""

import contextlib
import json

import pytest

from runtimes.base import Blocked, CannotEnforce, Finished, Noted, PermissionMode, SharedSession
from runtimes.testing.modes import can_create, open_in_mode
from runtimes.testing.steps import Gate, call, say, shell
from tests.contract.plugin_bench import open_plugin_bench
from tests.contract.test_modes import turn, write, written
from tests.support.desks import write_json
from tests.support.loopback import until

READ_ONLY, PLAN, ASK, ACCEPT_EDITS = PermissionMode

pytestmark = pytest.mark.slow
exhaustive = pytest.mark.exhaustive


@contextlib.asynccontextmanager
async def sharing(name, root, monkeypatch, *options, allows_commands=True, skill="", **settings):
    """Open a terminal whose session can write without asking, unless the options give it other permissions."""
    async with open_plugin_bench(name, root, monkeypatch) as shared:
        if name == "codex":
            own = settings or {"permissions": ":workspace", "approvalPolicy": "on-request"}
            shared.reference = await shared.desk.start_session(**own)
            daemon = await shared.desk.start_daemon()
            shared.stack.push_async_callback(daemon.wait)
            shared.stack.callback(daemon.kill)
            shared.terminal = await shared.stack.enter_async_context(shared.desk.terminal(shared.reference))
        elif name == "claude":
            if skill:
                shared.bench.driver.add_skill("inline", "Runs a command", skill)
            if not allows_commands:
                file = shared.desk.folder / "settings.json"
                write_json(file, json.loads(file.read_text()) | {"permissions": {}})
            options = options or ("--permission-mode", "acceptEdits")
            shared.reference = await shared.desk.exec(*options, "hello")
            opening = shared.desk.holding(shared.reference, "echo:", *options)
            shared.terminal = await shared.stack.enter_async_context(opening)
            await until(lambda: shared.runtime._registry.connected)
        else:
            shared.terminal = await shared.open_terminal()
        yield shared


async def join(shared, mode):
    """Open the session in the mode once its terminal is free, as the bridge does."""

    async def joined():
        with contextlib.suppress(Blocked):
            session = await open_in_mode(shared.bench, shared.reference, mode)
            await session.ready()
            return session

    session = await until(joined)
    assert isinstance(session, SharedSession)
    return session


async def write_at_the_desk(shared):
    shared.model.on("at the desk", write(shared.bench, "typed"), say("The desk is done."))
    await shared.terminal.enter("at the desk")
    await shared.terminal.shows("The desk is done.")


@pytest.mark.parametrize("name", ["claude", "codex", "pi"])
async def test_a_read_only_turn_only_reads_and_the_desk_can_write_afterwards(name, tmp_path, monkeypatch):
    async with sharing(name, tmp_path, monkeypatch) as shared:
        bench = shared.bench
        (notes := shared.project / "notes").write_text("the heron")
        read = call("read", path=str(notes)) if name == "pi" else shell("grep her notes")
        session = await join(shared, READ_ONLY)

        await turn(bench, session, read, write(bench, "edited"), shell("touch touched"), shell("echo x > echoed"))
        await session.release()
        assert "the heron" in bench.last_request
        await write_at_the_desk(shared)

        assert written(bench) == ["notes", "typed"]


@exhaustive
@pytest.mark.parametrize("name", ["claude", "codex", "pi"])
async def test_a_turn_without_a_mode_can_write_after_a_read_only_one(name, tmp_path, monkeypatch):
    async with sharing(name, tmp_path, monkeypatch) as shared:
        session = await join(shared, READ_ONLY)
        await turn(shared.bench, session)
        await session.release()

        assert await can_create(shared.bench, await shared.session(), "afterwards")


@exhaustive
@pytest.mark.parametrize("name", ["claude", "codex", "pi"])
async def test_a_turn_stays_read_only_without_the_relay_and_the_desk_can_write_afterwards(name, tmp_path, monkeypatch):
    async with sharing(name, tmp_path, monkeypatch) as shared:
        # Codex would ask at the terminal about a patch, since no relay is there to decline it.
        gate = Gate(shell("echo x > echoed") if name == "codex" else write(shared.bench, "edited"))
        shared.model.on("explain", gate, shell("touch touched"), say("Chat is done."))
        running = shared.start(await join(shared, READ_ONLY), "explain", tag="0badcafe")
        await gate.reached.wait()

        async def has_ended():
            return isinstance(await shared.runtime.peek(shared.reference, "0badcafe"), Finished)

        running.cancel()
        await shared.observer.stop()
        await shared.runtime.close()
        gate.open()
        await shared.terminal.shows("Chat is done.")
        await until(has_ended)  # What is typed sooner joins the read-only turn.
        await write_at_the_desk(shared)

        assert written(shared.bench) == ["typed"]


@exhaustive
@pytest.mark.parametrize("name", ["claude", "codex"])
async def test_ask_makes_edits_and_commands_wait_for_approval(name, tmp_path, monkeypatch):
    async with sharing(name, tmp_path, monkeypatch, allows_commands=False) as shared:
        bench = shared.bench
        touch = shell("touch touched", escalate=True) if name == "codex" else shell("touch touched")
        steps = [write(bench, "allowed"), write(bench, "declined"), touch]

        asked = await turn(bench, await join(shared, ASK), *steps, answers=["allow"])
        await write_at_the_desk(shared)

        assert (len(asked), written(bench)) == (3, ["allowed", "typed"])


@exhaustive
async def test_ask_holds_for_a_sub_agent_of_claude_that_outlasts_its_turn(tmp_path, monkeypatch):
    async with sharing("claude", tmp_path, monkeypatch) as shared:
        shared.model.on("a side job", gate := Gate(write(shared.bench, "edited")), say("Side job done."))
        delegate = call("Agent", description="side", prompt="a side job", run_in_background=True)
        asked = await turn(shared.bench, await join(shared, ASK), delegate)

        gate.open()
        await until(lambda: asked)

        assert (asked[0].files, written(shared.bench)) == ((str(shared.project / "edited"),), [])


@exhaustive
async def test_ask_holds_for_a_sub_agent_that_another_starts_after_the_turn(tmp_path, monkeypatch):
    async with sharing("claude", tmp_path, monkeypatch) as shared:
        shared.model.on("an inner job", write(shared.bench, "edited"), say("Inner job done."))
        gate = Gate(call("Agent", description="inner", prompt="an inner job", run_in_background=False))
        shared.model.on("a side job", gate, say("Side job done."))
        delegate = call("Agent", description="side", prompt="a side job", run_in_background=True)
        await turn(shared.bench, await join(shared, ASK), delegate)

        gate.open()
        await shared.observer.sees("waiting")

        assert (bool(shared.model.turns("an inner job")), written(shared.bench)) == (True, [])


@exhaustive
async def test_read_only_stops_the_commands_in_a_skill_of_claude(tmp_path, monkeypatch):
    async with sharing("claude", tmp_path, monkeypatch, skill="The result: !`touch touched`") as shared:
        result = await shared.start(await join(shared, READ_ONLY), "look", skill="inline")

        assert ("This turn is read-only" in result.answer, written(shared.bench)) == (True, [])


@exhaustive
async def test_a_claude_terminal_runs_a_turn_in_the_mode_that_it_is_in(tmp_path, monkeypatch):
    async with sharing("claude", tmp_path, monkeypatch) as shared:
        asked = await turn(shared.bench, await join(shared, ACCEPT_EDITS), write(shared.bench, "edited"))

        assert (asked, written(shared.bench)) == ([], ["edited"])


@exhaustive
async def test_a_claude_terminal_refuses_the_modes_that_it_would_have_to_switch_to(tmp_path, monkeypatch):
    async with sharing("claude", tmp_path, monkeypatch, "--permission-mode", "default") as shared:
        for mode in (PLAN, ACCEPT_EDITS):
            with pytest.raises(CannotEnforce, match="Shift-Tab"):
                await open_in_mode(shared.bench, shared.reference, mode)


@pytest.mark.parametrize(("name", "reason"), [("claude", "Shift-Tab"), ("codex", "cannot hold a Codex terminal")])
async def test_a_mode_that_the_terminal_cannot_hold_to_is_marked_beforehand(tmp_path, monkeypatch, name, reason):
    async with sharing(name, tmp_path, monkeypatch) as shared:
        not_now = {each.mode: each.not_now for each in await shared.bench.runtime.modes(shared.reference)}

        assert (reason in not_now[PLAN], not_now[PermissionMode.READ_ONLY]) == (True, "")


@exhaustive
@pytest.mark.parametrize(
    "own",
    [
        {"sandbox": "danger-full-access", "approvalPolicy": "never"},
        {"sandbox": "workspace-write", "approvalPolicy": "untrusted"},
        {"sandbox": "read-only", "approvalPolicy": "on-request"},
        {"permissions": ":read-only", "approvalPolicy": "on-request"},
    ],
)
async def test_a_codex_terminal_has_its_own_permissions_while_a_read_only_turn_runs(own, tmp_path, monkeypatch):
    async with sharing("codex", tmp_path, monkeypatch, **own) as shared:
        before = (session := await shared.session()).info.permissions
        await session.release()
        shared.model.on("explain", gate := Gate(shell("touch touched")), say("Finished."))
        running = shared.start(await join(shared, READ_ONLY), "explain")
        await gate.reached.wait()

        async def is_restored():
            session = await shared.bench.open(shared.reference)
            await session.release()
            return session.info.permissions == before

        await until(is_restored)
        running.cancel()
        assert (await shared.runtime.validate(shared.reference)).permissions == before


@exhaustive
async def test_a_codex_terminal_refuses_the_modes_that_would_not_hold(tmp_path, monkeypatch):
    async with sharing("codex", tmp_path, monkeypatch, sandbox="read-only", approvalPolicy="on-request") as shared:
        (shared.desk.folder / "rules").mkdir()
        (shared.desk.folder / "rules" / "default.rules").write_text('prefix_rule(pattern=["touch"])\n')

        for mode, reason in {READ_ONLY: "your rules", PLAN: "/mode ask", ACCEPT_EDITS: "never widens"}.items():
            with pytest.raises(CannotEnforce, match=reason):
                await open_in_mode(shared.bench, shared.reference, mode)


@exhaustive
async def test_a_goal_that_codex_sets_in_a_read_only_turn_does_not_go_on(tmp_path, monkeypatch):
    async with sharing("codex", tmp_path, monkeypatch) as shared:
        shared.model.on("explain", call("create_goal", objective="Write a file"), gate := Gate(say("Finished.")))
        session = await join(shared, READ_ONLY)
        running = shared.start(session, "explain")
        await until(lambda: shared.events_of(Noted))
        gate.open()
        await running

        assert (await session._server.rpc.call("thread/goal/get", {"threadId": shared.reference}))["goal"] is None


@exhaustive
async def test_a_read_only_prompt_does_not_wait_in_codexs_queue_behind_a_typed_turn(tmp_path, monkeypatch):
    async with sharing("codex", tmp_path, monkeypatch) as shared:
        shared.model.on("typed first", gate := Gate(say("The desk was first.")))
        session = await join(shared, READ_ONLY)
        narrow = session._narrow

        async def narrow_and_type():
            await narrow()
            await shared.terminal.enter("typed first")
            await gate.reached.wait()

        monkeypatch.setattr(session, "_narrow", narrow_and_type)
        with pytest.raises(Blocked, match="just then"):
            await shared.start(session, "explain")
        gate.open()
        await shared.observer.sees("idle")
        await write_at_the_desk(shared)

        assert (shared.model.turns("explain"), written(shared.bench)) == ([], ["typed"])


@exhaustive
async def test_read_only_holds_for_a_sub_agent_of_codex(tmp_path, monkeypatch):
    async with sharing("codex", tmp_path, monkeypatch) as shared:
        shared.model.on("a side job", shell("touch touched"), done := Gate(say("Side job done.")))

        await turn(
            shared.bench, await join(shared, READ_ONLY), call("spawn_agent", "multi_agent_v1", message="a side job")
        )
        await done.reached.wait()

        assert written(shared.bench) == []
