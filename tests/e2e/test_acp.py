"""An ACP agent that is nothing but a table in the config."""

import json
import sys
from pathlib import Path

import pytest

from tests.support.loopback import until

pytestmark = pytest.mark.slow

AGENT = Path(__file__).parents[1] / "support" / "acp_agent.py"
SESSION = "made-at-the-desk"


def install(rig, *traits):
    store = rig.root / "agent.json"
    session = {"cwd": str(rig.project), "mode": "plan", "turns": [["typed at the desk", "said at the desk"]]}
    store.write_text(json.dumps({"another": session, SESSION: session}))
    rig.configure(
        runtimes={"my-agent": {"protocol": "acp", "command": [sys.executable, str(AGENT), str(store), *traits]}}
    )
    return store


async def ask(rig, text):
    return await (await rig.slack.mention(text)).reply()


async def test_the_real_opencode_works_by_the_protocol_alone(rig):
    desk = rig.install("opencode")
    rig.tamper("acp")(rewrite_out=['"name":"OpenCode"', '"name":"Unknown"'])
    await rig.start()

    assert await ask(rig, "first") == "echo: first"
    await desk.can_resume(rig.reference, "think", "--agent", "plan")
    await rig.slack.slash("new")
    assert await ask(rig, "second") == "echo: second"
    assert "plan mode" in json.dumps(rig.model.requests[-1].body["messages"]).lower()
    assert len(rig.slack.posts()) == 3  # with the announcement of `new`, and nothing replayed


@pytest.mark.parametrize("traits", [("load", "list"), ("load", "late")])
async def test_a_session_goes_on_in_its_directory_and_mode_and_so_does_a_new_one(rig, traits):
    install(rig, *traits)
    said = await rig.attach("--runtime", "my-agent", reference=SESSION)
    await rig.serve()

    assert "ACP does not tell when a terminal has the session" in said
    assert ("lists no sessions" in said) == ("list" not in traits)
    assert await ask(rig, "hello") == "turn 2 in plan mode in project"
    assert len(rig.slack.posts()) == 1
    await rig.slack.slash("new")
    assert await ask(rig, "hello") == "turn 1 in plan mode in project"
    assert await ask(rig, "hello") == "turn 2 in plan mode in project"


@pytest.mark.parametrize(
    ("traits", "reference", "cause"),
    [
        (("list",), SESSION, "cannot load a session"),
        (("load", "list", "forgetful"), "unknown", "no such session"),
        (("load", "future"), SESSION, "version 2 of ACP"),
    ],
)
async def test_attach_says_why_it_cannot_work(rig, traits, reference, cause):
    install(rig, *traits)
    ran = await rig.run("attach", "room:dev", "--runtime", "my-agent", "--session", reference)
    assert (ran.status, cause in ran.err) == (1, True), ran
    assert not rig.state.exists()


async def test_a_session_that_comes_back_empty_gets_no_prompt(rig):
    store = install(rig, "load", "forgetful")
    await rig.start("--runtime", "my-agent", reference="a-mistyped-id")
    assert "it opened an empty one instead" in await ask(rig, "hello")
    assert "hello" not in store.read_text()


async def test_requests_failures_a_crash_and_a_login(rig):
    store = install(rig, "load", "list")
    await rig.start("--runtime", "my-agent", reference=SESSION)

    asked = await rig.slack.mention("get approval")
    await rig.slack.click(await asked.post_with("notes.txt"), "Decline")
    assert '"optionId": "2"' in await asked.reply("outcome")
    assert "-32601" in await (await rig.slack.mention("read a file")).reply("error")
    assert "max_tokens" in await ask(rig, "endless")
    assert "The agent received the message" in await ask(rig, "crash")
    assert rig.states()[-1] == "uncertain"

    store.with_suffix(".out").touch()
    asked = await rig.slack.mention("logged out")
    assert "Log in to my-agent" in await asked.reply()
    await until(lambda: rig.query("SELECT probes FROM session")[0][0] >= 2)
    store.with_suffix(".out").unlink()
    await asked.reply("turn 6")
    assert len(asked.posts) == 2


async def test_an_agent_that_reuses_its_ids_keeps_its_card_and_its_answer_through_a_restart(rig):
    install(rig, "load", "list")
    await rig.start("--runtime", "my-agent", reference=SESSION)
    asked = await rig.slack.mention("approval")
    card = await asked.post_with("notes.txt")

    await rig.service.kill()
    await rig.serve()
    await rig.slack.click(card, "Allow once")

    assert '"optionId": "reject"' in await asked.reply("optionId")  # this agent gives that id to its `allow_once`
    assert len(asked.posts) == 2
