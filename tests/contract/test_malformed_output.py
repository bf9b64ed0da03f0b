"""What the adapters do when their real agent's output is changed on the way into something that does not parse."""

import asyncio
import json
import sys
from pathlib import Path

import pytest

from runtimes import records
from runtimes.base import AgentLost, Answer, Blocked, Extras, Finished
from runtimes.records import Malformed
from runtimes.testing import run
from runtimes.testing.steps import say, shell
from tests.contract.runtime_bench import open_bench

TAMPER = Path(__file__).parents[1] / "support" / "tamper.py"
TITLES = {"codex": "Codex", "claude": "Claude Code", "pi": "pi", "opencode": "OpenCode"}


def cases(*rows):
    """Each row is a runtime, the kind of message that is spoiled, and the rules for tamper.py."""
    marks = {name: () if name == "codex" else pytest.mark.slow for name in TITLES}
    params = [pytest.param(*row, id=f"{row[0]}-{row[1]}", marks=marks[row[0]]) for row in rows]
    return pytest.mark.parametrize(("bench", "kind", "rules"), params, indirect=["bench"])


def replace(text, **line):
    return {"replace_out": [text, json.dumps(line)]}


def insert_before(text, **line):
    return {"before_out": [text, json.dumps(line)]}


def rewrite(old, new):
    return {"rewrite_out": [old, new]}


@pytest.fixture
async def bench(request, tmp_path, monkeypatch):
    monkeypatch.setattr(records, "_last_logged", {})
    async with open_bench(request.param, tmp_path, monkeypatch) as bench:
        tamper(bench, {})
        arguments = ["acp"] if request.param == "opencode" else []
        bench.use_command(sys.executable, TAMPER, bench.desk.home / "rules.json", bench.desk.program, *arguments)
        yield bench


def tamper(bench, rules):
    written = bench.desk.home / "rules.new"
    written.write_text(json.dumps(rules))
    written.replace(bench.desk.home / "rules.json")


def errors_in(caplog):
    return [record.getMessage() for record in caplog.records if record.name == "runtimes.records"]


def assert_logged(caplog, bench, kind):
    assert any(f"{TITLES[bench.desk.name]}'s `{kind}`" in error for error in errors_in(caplog)), caplog.text


@cases(
    ("codex", "turn/completed", replace("turn/completed", method="turn/completed", params={"threadId": "THREAD"})),
    ("claude", "result", replace('"type":"result"', type="result", is_error=[])),
    ("claude", "assistant", replace('"type":"assistant"', type="assistant", message=7)),
    ("pi", "agent_settled", replace("agent_settled", type="agent_settled", aborted=[])),
    ("pi", "message_end", rewrite('"stopReason":', '"renamed":')),
    ("opencode", "session/prompt", rewrite('"stopReason":', '"renamed":')),
    ("opencode", "agent_message_chunk", rewrite('"text":"echo', '"renamed":"echo')),
)
async def test_a_malformed_answer_or_end_gives_no_result_and_the_history_has_the_true_one(bench, kind, rules, caplog):
    session = await bench.open()
    tamper(bench, rules)
    with pytest.raises(Malformed):
        await run(session, "hello", "0a0b0c")
    assert_logged(caplog, bench, kind)

    tamper(bench, {})
    await session.release()
    assert await (await bench.open()).look_up("0a0b0c") == Finished("completed", "echo: hello")


@cases(
    ("codex", "turn/start", rewrite('"result":{"turn":', '"result":{"turn":7,"renamed":')),
    ("pi", "response", rewrite('"command":"prompt","success":', '"command":"prompt","renamed":')),
)
async def test_a_malformed_response_to_the_prompt_ends_the_wait(bench, kind, rules, caplog):
    session = await bench.open()
    tamper(bench, rules)
    bench.model.hold("endless")
    with pytest.raises(Malformed):
        await run(session, "endless")
    assert_logged(caplog, bench, kind)


@cases(("codex", "item/completed", rewrite('"text":"half', '"renamed":"half')))
async def test_a_malformed_item_never_gives_a_completed_turn(bench, kind, rules, caplog):
    session = await bench.open(await bench.driver.start_session_that_never_asks("hello"))
    tamper(bench, rules)
    bench.model.on("work", [say("half of the answer", "commentary"), shell("sleep 600")])
    result = await run(session, "work")
    assert (result.status, result.answer) == ("failed", "")
    assert_logged(caplog, bench, kind)


@cases(
    ("claude", "output line", {"replace_out": ['"type":"assistant"', "not JSON"]}),
    ("pi", "output line", {"replace_out": ['"type":"message_end"', "not JSON"]}),
    ("opencode", "output line", {"replace_out": ["agent_message_chunk", "not JSON"]}),
)
async def test_an_answer_whose_line_is_not_json_is_read_from_the_history(bench, kind, rules, caplog):
    session = await bench.open()
    tamper(bench, rules)
    assert await run(session, "hello") == Finished("completed", "echo: hello")
    assert_logged(caplog, bench, kind)


@cases(
    ("codex", "thread/tokenUsage/updated", rewrite('"last":', '"renamed":')),
    ("claude", "stream_event", rewrite('"event":', '"renamed":')),
    ("pi", "message_update", rewrite('"assistantMessageEvent":', '"renamed":')),
    ("opencode", "usage_update", rewrite('"used":', '"renamed":')),
)
async def test_malformed_progress_is_logged_and_skipped(bench, kind, rules, caplog):
    session = await bench.open()
    tamper(bench, rules)
    assert await run(session, "hello") == Finished("completed", "echo: hello")
    assert_logged(caplog, bench, kind)


@cases(
    ("codex", "an event", insert_before("turn/completed", method="item/new", params={"threadId": "THREAD", "item": 7})),
    ("codex", "an item", rewrite('"items":[', '"novelty":7,"items":[{"type":"new","id":"1","text":7},')),
    ("claude", "an event", insert_before('"type":"result"', type="new", message=7)),
    ("claude", "a block", rewrite('"content":[{', '"novelty":7,"content":[{"type":"new","text":7},{')),
    ("pi", "an event", insert_before("agent_settled", type="new", message=7)),
    ("pi", "a block", rewrite('"content":[{', '"novelty":7,"content":[{"type":"new","text":7},{')),
    ("opencode", "an event", rewrite('"usage_update"', '"new","content":7')),
)
async def test_unknown_kinds_and_fields_are_ignored(bench, kind, rules, caplog):
    session = await bench.open()
    # Codex's `turn/started` has an empty list of items, which the rule would turn into invalid JSON.
    gate = bench.model.hold("hello", say("Hello."))
    turn = run(session, "hello")
    await gate.reached.wait()
    tamper(bench, rules)
    gate.open()
    assert await turn == Finished("completed", "Hello.")
    assert errors_in(caplog) == []


@cases(
    ("codex", "item/commandExecution/requestApproval", rewrite('"availableDecisions":', '"availableDecisions":7,"x":')),
    ("claude", "Bash", rewrite('"input":{"command":', '"input":{"renamed":')),
    ("pi", "extension_ui_request", rewrite('"title":"Run it?"', '"title":7')),
    ("opencode", "session/request_permission", rewrite('"optionId":', '"renamed":')),
)
async def test_a_malformed_request_is_refused_and_nobody_is_asked(bench, kind, rules, caplog):
    session, asked = await bench.open(await bench.desk.session_that_asks()), []

    async def ask(request):
        asked.append(request)
        return Answer("allow")

    tamper(bench, rules)
    bench.model.on("work", shell("touch ran"))
    await session.turn("work", "0a0b0c", lambda event: None, asyncio.Event(), Extras(ask))

    assert asked == []
    assert not (bench.desk.project / "ran").exists()
    assert_logged(caplog, bench, kind)


@cases(
    ("codex", "thread/turns/list", rewrite('"clientId":"', '"clientId":7,"renamed":"')),
    ("claude", "assistant row", rewrite('"text":"echo: hello"', '"renamed":"echo: hello"')),
    ("pi", "message entry", rewrite('"text":"echo: hello"', '"renamed":"echo: hello"')),
)
async def test_a_malformed_history_proves_nothing(bench, kind, rules, caplog):
    session = await bench.open()
    await run(session, "hello", "0a0b0c")
    if bench.desk.name == "codex":
        tamper(bench, rules)
    else:
        file = bench.desk.file(bench.reference)
        file.write_text(file.read_text().replace(*rules["rewrite_out"]))

    with pytest.raises(Malformed):
        await session.look_up("0a0b0c")
    assert_logged(caplog, bench, kind)


@cases(("claude", "agents --json", rewrite('"pid":', '"pid":[],"renamed":')))
async def test_a_malformed_list_of_processes_is_not_taken_for_a_free_session(bench, kind, rules, caplog):
    async with bench.desk.holding(bench.reference):
        tamper(bench, rules)
        with pytest.raises(Blocked, match="agents --json"):
            await bench.open()
    assert_logged(caplog, bench, kind)


@pytest.mark.parametrize("bench", ["codex"], indirect=True)
@pytest.mark.parametrize("schema", ["<html>", '{"oneOf": [{"properties": {}}]}'], ids=["not JSON", "wrong shape"])
async def test_a_malformed_list_of_methods_fails_only_its_own_check(bench, schema):
    program = bench.desk.home / "program"
    program.write_text(
        f'#!/bin/sh\n[ "$2" = generate-json-schema ] || exec {bench.desk.program} "$@"\n'
        f"echo '{schema}' > \"$5/ClientRequest.json\"\n"
    )
    program.chmod(0o755)
    bench.use_command(program)

    checks = await bench.runtime.diagnose()

    assert "cannot read this Codex's list of methods" in checks["methods"]
    assert checks["login"] == ""


@cases(("claude", "status", insert_before('"type":"assistant"', type="system", subtype="status", permissionMode="new")))
async def test_an_error_in_handling_a_message_ends_the_turn_and_is_logged(bench, kind, rules, caplog):
    session = await bench.open()
    tamper(bench, rules)
    with pytest.raises(AgentLost):
        await run(session, "hello")
    assert "permission mode, `new`, is not one that the relay knows" in caplog.text
