"""The API with the real chat clients, and under Schemathesis. Its rules are tested in tests/hub."""

import asyncio
import sys
from asyncio.subprocess import PIPE, STDOUT
from pathlib import Path

import pytest

from relay import api
from relay.api.base import OPERATIONS
from relay.common import redact
from tests.support.api import caller

MESSAGES = "/api/v1/messages"


@pytest.mark.parametrize("platform", ["slack", "discord"])
async def test_a_published_message_is_attributed_threaded_redacted_and_no_instruction(rig, platform):
    chat = rig.use(getattr(rig, platform))
    await rig.start("--mode", "dedicated")
    ci = await caller(rig, channel=(channel := f"{platform}:{chat.DEV}"))
    body = {"channel": channel, "text": "@codex deploy with ghp_" + "A1" * 18}

    (_, first, _), (_, again, _) = [
        await ci.http("POST", MESSAGES, {"Idempotency-Key": "b 1"}, json=body) for _ in "12"
    ]
    log = await ci(api.UploadFile(name="../log.txt", data=b"PASSWORD=hunter2hunter2\n"))
    await ci(api.Publish(channel=channel, text="The log:", thread=first["id"], files=[log.id]))
    await rig.settled()

    top, reply, _ = chat.posts()
    assert (first == again, chat.label_of(top)) == (True, "ci (API)")
    assert chat.text_of(top) == f"@codex deploy with [secret]\n\n{redact.NOTE}"
    assert reply.get("thread_ts", reply.get("channel_id")) == top.get("ts", top.get("id"))
    assert chat.uploads_of(chat.posts()[2]) == {"log.txt": b"PASSWORD=[secret]\n"}
    await (await chat.mention("hello")).reply("echo")
    said = [(each.speaker, each.text[:11]) for each in (await ci(api.ListMessages(channel=channel))).messages]
    assert (said[2:], len(rig.prompts())) == ([("person", "hello"), ("agent", "echo: hello")], 1)


@pytest.mark.slow
@pytest.mark.exhaustive
async def test_schemathesis_finds_no_fault_and_no_answer_outside_the_document(rig):
    rig.use()
    ci = await caller(rig, channel="room:dev")
    await rig.relay("attach", "room:dev", "--runtime", "external", "--handoffs")
    rig.configure(web={"port": 0, "calls_a_second": 10_000})
    await rig.serve()
    await ci(api.StartJob(channel="room:dev", prompt="work"))
    me = (await ci(api.Join(client_key="me"))).id
    # Half of the calls name things that exist, and none waits.
    (hooks := rig.root / "hooks.py").write_text(
        "import itertools, schemathesis\n"
        "turn = itertools.count()\n"
        "@schemathesis.hook\n"
        "def before_call(context, case, kwargs):\n"
        f"    real = dict(channel='room:dev', participant='{me}', to='{me}', job=1, command=1, message=1, agent=None)\n"
        "    real = dict(real if next(turn) % 2 else {}, wait=0)\n"
        "    case.query = dict(case.query or {}, wait=0) if case.path.endswith('/wait') else case.query\n"
        "    case.headers['Idempotency-Key'] = case.headers.get('Idempotency-Key', '') + str(id(case))\n"
        "    for part in (case.query, case.body, case.path_parameters):\n"
        "        if isinstance(part, dict):\n"
        "            part.update({name: value for name, value in real.items() if name in part})\n"
    )
    checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
    process = await asyncio.create_subprocess_exec(
        *(Path(sys.executable).with_name("schemathesis"), "run", f"{ci.url}/api/v1/openapi.json", "--checks", checks),
        *("--header", f"Authorization: Bearer {ci.token}", "--phases", "coverage,fuzzing", "--max-examples", "20"),
        *("--no-color", "--seed", "1", "--suppress-health-check", "all"),
        cwd=rig.root,
        env={"HOME": rig.env["HOME"], "SCHEMATHESIS_HOOKS": str(hooks), "LANG": "C.UTF-8"},
        stdout=PIPE,
        stderr=STDOUT,
    )
    printed = (await process.communicate())[0].decode()
    print(printed)
    assert (process.returncode, f"Tested: {len(OPERATIONS)}" in printed) == (0, True)
    assert rig.query("SELECT 1 FROM event") and rig.query("SELECT 1 FROM said")
