"""The API over HTTP, from Python and from a shell."""

import asyncio
import json
import re
import sys

from relay import api
from relay.api.base import OPERATIONS
from tests.support.api import Caller, caller
from tests.support.checkout import CHECKOUT
from tests.support.in_process.chat import DEV, OPS, OWNER
from tests.support.loopback import until

MESSAGES = "/api/v1/messages"


async def test_every_operation_with_every_kind_of_token_and_with_none(rig):
    await rig.start("--handoffs", web={"port": 0, "calls_a_second": 1000})
    good, elsewhere = (
        await caller(rig, "good"),
        await caller(rig, "elsewhere", "--person", OWNER, channel=OPS),
    )
    revoked, expired = await caller(rig, "revoked"), await caller(rig, "expired", "--expires", "1ms")
    await rig.relay("token", "revoke", "revoked")
    await rig.relay("attach", DEV, "--owner", OWNER, "--runtime", "external", "--worker", "good", "--handoffs")
    bridge = (await rig.relay("token", "create", "laptop", "--channel", DEV)).strip()
    others = [bridge, rig.console.token, (rig.state / "metrics-token").read_text(), "relay_" + "0" * 48, ""]
    on, file = {"channel": DEV}, await good(api.UploadFile(name="a", data=b"a"))
    job = {"job": (await good(api.StartJob(**on, agent="external", prompt="work", files=[file.id]))).id}
    claimed, me = (await good(api.Claim())).command, {"participant": (await good(api.Join(client_key="me"))).id}
    lease, note = (
        {"command": claimed.id, "fence": claimed.fence},
        await good(api.SendNote(**me, to=me["participant"], payload=1)),
    )
    its_own = [api.CheckHealth(), api.ListChannels(), api.UploadFile(name="a", data=b"a"), api.ListJobs()]
    its_own += [api.Join(client_key="me"), api.Discover(), api.Sync()]
    granted = [
        *(api.Publish(**on, text="hi"), api.ListMessages(**on), api.GetMessage(message=1), api.BindingsStatus(**on)),
        *(api.GetFile(file=claimed.files[0].id), api.Claim(), api.Renew(**lease), api.Complete(**lease)),
        *(api.JobStatus(**job), api.WaitForJob(**job), api.GetJobResult(**job), api.FollowUp(**job, prompt="more")),
        *(api.CancelJob(job=job["job"] + 1), api.StartJob(**on, agent="external", prompt="go")),
        *(api.Heartbeat(**me), api.PublishEvents(**me, events=[api.NewEvent(payload=1)]), api.ReadEvents(**me)),
        *(api.SendNote(**me, to=me["participant"], payload=1), api.ReadInbox(**me), api.GetReceipt(note=note.id)),
        *(api.Acknowledge(**me, notes=[note.id]), api.Leave(**me)),
    ]
    image = api.StartImageJob(**on, agent="scripted", prompt="draw", output_folder="/")
    assert sorted(each.operation for each in (*its_own, *granted, image)) == sorted(OPERATIONS)

    for operation in (*its_own, *granted, image):
        path = "/api/v1" + operation.path.format(**dict(operation))
        for token in (*others, revoked.token, expired.token):
            headers = (
                {} if token else {"Authorization": None, "Cookie": f"relay_{rig.console.base.port}={rig.console.token}"}
            )
            status, body, _ = await Caller(rig, token).http(operation.method, path, headers)
            assert (status, body["code"]) == (401, "bad_token"), (operation, token)
        if operation in its_own:
            assert isinstance(await elsewhere(operation), operation.gives)
        else:
            assert (await elsewhere.refusal(operation)).startswith("not_found"), operation
        if operation is image:
            assert (await good.refusal(image)).startswith("forbidden")
        else:
            assert isinstance(await good(operation), operation.gives)
    for path in ("/api/grants", "/api/bindings", "/api/rooms/dev/clicks", "/api/controls", "/bridge/attach"):
        assert (await rig.console.request(path, {}, {"Authorization": f"Bearer {good.token}"})).status == 401
    assert (await Caller(rig, bridge).http("POST", "/mcp"))[0] == 401


async def test_bad_input_gets_a_code_and_changes_nothing(rig):
    await rig.start(web={"port": 0, "calls_a_second": 10})
    ci, good = await caller(rig), {"channel": DEV, "text": "hi"}
    events = f"/api/v1/participants/{(await ci(api.Join(client_key='me'))).id}/events"
    audited, one = rig.query("SELECT id FROM audit"), {"payload": "x"}

    for expected, method, path, options in [
        ("400 malformed", "POST", MESSAGES, {"json": good, "headers": {"Idempotency-Key": None}}),
        ("400 malformed", "POST", MESSAGES, {"json": good | {"txt": "hi"}}),
        ("400 malformed", "POST", MESSAGES, {"json": good | {"text": " "}}),
        ("400 malformed", "POST", MESSAGES, {"json": [good]}),
        ("400 malformed", "POST", MESSAGES, {"data": b"\xff{"}),
        ("400 malformed", "POST", events, {"data": b'{"events": [{"payload": NaN}]}'}),
        ("400 malformed", "POST", events, {"data": b'{"events": [{"payload": 1e999}]}'}),
        ("400 malformed", "POST", events, {"data": b'{"events": [{"payload": ' + b"[" * 5000}),
        ("400 malformed", "POST", events, {"data": b'{"events": [{"payload": ' + b"[" * 65 + b"]" * 65 + b"}]}"}),
        ("400 malformed", "GET", f"{MESSAGES}?channel=chat:dev&limit=201", {}),
        ("404 not_found", "POST", MESSAGES, {"json": good | {"channel": OPS}}),
        ("404 not_found", "POST", MESSAGES, {"json": good | {"thread": 7}}),
        ("404 not_found", "GET", "/api/v1/approvals", {}),
        ("405 wrong_method", "DELETE", MESSAGES, {}),
        ("413 too_large", "POST", MESSAGES, {"data": b" " * (2**18 + 1)}),
        ("413 too_large", "POST", MESSAGES, {"json": good | {"text": "é" * (2**14 + 1)}}),
        ("413 too_large", "POST", events, {"json": {"events": [one] * 101}}),
        ("413 too_large", "POST", events, {"json": {"events": [one, {"payload": "x" * (2**15 + 1)}]}}),
    ]:
        status, body, _ = await ci.http(method, path, **options)
        assert f"{status} {body['code']}" == expected, (body, options)

    assert (rig.query("SELECT id FROM audit"), rig.query("SELECT 1 FROM event UNION SELECT 1 FROM post")) == (
        audited,
        [],
    )
    assert (await ci.http("POST", events, json={"events": [one] * 99 + [{"payload": "x" * 2**15}]}))[1]["last"] == 100
    answers = await asyncio.gather(*(ci.http("GET", "/api/v1/channels") for _ in range(100)))
    assert {(body["code"], headers["Retry-After"]) for status, body, headers in answers if status != 200} == {
        ("too_frequent", "1")
    }
    assert (await (await caller(rig, "other"))(api.CheckHealth())).ok


async def test_the_example_worker_serves_an_external_binding_and_its_death_leaves_a_choice(rig):
    example, ci = CHECKOUT / "examples" / "worker.py", await caller(rig)
    await rig.relay("attach", DEV, "--owner", OWNER, "--runtime", "external", "--name", "shouter")
    await rig.serve()
    program = [
        "sh",
        "-c",
        'read header; read it; case $it in wait) exec sleep 60;; fail) echo no luck; exit 1;; esac; printf "$it!"',
    ]
    worker = await asyncio.create_subprocess_exec(
        sys.executable, example, *program, env=ci.env | {"HOME": rig.env["HOME"]}
    )
    try:
        assert await (await rig.chat.mention("hello")).reply() == "hello!"
        assert "no luck" in await (await rig.chat.mention("fail")).reply("The turn failed")
        waiting = await rig.chat.mention("wait")
        await until(lambda: rig.states()[-1] == "running")
        await rig.chat.slash("interrupt")
        await waiting.reply("Interrupted")
    finally:
        worker.kill()
        await worker.wait()
    asked = await rig.chat.mention("again")
    assert (await ci(api.Claim(lease_seconds=1, wait=20))).command.text == "again"

    await rig.chat.click(await asked.post_with("its lease lapsed"), "Retry")

    assert (await ci(api.Claim(wait=20))).command.id == 4
    assert (len(example.read_text().splitlines()) < 50, "shouter" in await rig.relay("status")) == (True, True)


async def test_a_shell_publishes_streams_its_output_and_leaves_a_note(rig):
    await rig.start()
    ci = await caller(rig)
    assert "Set RELAY_TOKEN" in (await rig.run("route", "channels.list")).err
    rig.env["RELAY_TOKEN"] = ci.token
    (report := rig.root / "report.txt").write_text("all green")

    async def route(*words, **options):
        return json.loads(await rig.relay("route", *words, **options))

    publish = ("messages.publish", "--channel", DEV, "--text", "-", "--file", str(report), "--key", "build-7")
    assert await route(*publish, typed="[1]") == await route(*publish, typed="[1]")
    me = ("--participant", (await route("participants.join.v1", "--client-key", "job-7"))["id"])
    output = "one\r\n\n" + "é" * 20_000 + "\n" + "line\n" * 150 + "last"
    assert await rig.relay("route", "events.publish", *me, "--events", "-", typed=output) == output
    lines = [each["payload"] for each in (await route("events.read", *me, "--limit", "200"))["events"]]
    assert (lines[:2], "".join(lines[2:-151]), lines[-2:]) == (["one", ""], "é" * 20_000, ["line", "last"])
    agent = next(each["id"] for each in (await route("participants.discover"))["participants"] if not each["token"])
    await route("notes.send", *me, "--to", agent, "--payload", "the build is red")

    await (await rig.chat.mention("any news?")).reply()
    assert ("the build is red" in rig.agent.prompts[0], len(rig.chat.posts)) == (True, 3)
    refused, wrong = await rig.run("route", *publish, typed="[2]"), await rig.run("route", "jobs.status", "--job", "x")
    assert (refused.status, refused.err[:18], wrong.status) == (1, "relay: id_conflict", 2)
    assert set(re.findall(r"^\w+\.?\w*", await rig.relay("route"), re.M)) >= {name[:-3] for name in OPERATIONS}
