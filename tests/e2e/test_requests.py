"""Approvals, questions and plans, judged by what the real agent then does."""

import copy
import json
import re

import pytest

from runtimes.testing.steps import call, patch, say, shell
from tests.support.chat import Hold
from tests.support.loopback import until

slow = pytest.mark.slow
everywhere = pytest.mark.parametrize(
    ("platform", "runtime"), [("slack", "codex"), pytest.param("discord", "claude", marks=slow)]
)


async def start(rig, platform="slack", runtime="codex", **config):
    chat, desk = rig.use(getattr(rig, platform)), rig.install(runtime)
    await rig.start(reference=await desk.session_that_asks(), **config)
    return chat


async def card(said, words):
    """Wait for a request's card. Return it, and its buttons as they were while it was open."""
    post = await said.post_with(words)
    return post, copy.deepcopy(said.server.buttons_of(post))


async def closed(chat, post, words):
    await until(lambda: words in chat.text_of(post) and not chat.buttons_of(post))


def written(rig):
    return {file.name: file.read_text() for file in rig.project.iterdir()}


@everywhere
async def test_the_agent_runs_what_is_allowed_and_is_told_why_the_rest_is_declined(rig, platform, runtime):
    chat = await start(rig, platform, runtime)
    # For Codex, the reason for a refusal is a prompt too.
    rig.model.on("[relay ", shell("echo x >> allowed"), shell("echo x >> declined"), say("Finished."))
    asked = await chat.mention("work")
    first = await asked.post_with("echo x >> allowed")

    assert str(rig.project) in chat.text_of(first)
    assert (chat.pinged, written(rig)) == ([chat.OWNER], {})
    await chat.click(first, "Allow once")
    await closed(chat, first, "**Allowed once** by @Olive Owner")
    await asked.reply("echo x >> declined")
    await chat.mention("/decline use the staging server", thread=asked)
    await asked.reply("Finished.")

    assert written(rig) == {"allowed": "x\n"}
    assert "use the staging server" in json.dumps(rig.model.requests[-1].body)


@slow
@everywhere
async def test_a_request_dies_with_its_turn_or_its_agent(rig, platform, runtime):
    chat = await start(rig, platform, runtime)
    endings = {"stopped": lambda: chat.slash("interrupt"), "killed": lambda: rig.service.kill_with_agents()}
    for name, end in (endings | {"restarted": lambda: rig.relay("service", "stop", "--agents")}).items():
        rig.model.on(name, shell(f"touch {name}"))
        if name == "killed":  # before the relay knows that the card is there
            chat.fail(chat.POST, Hold(after_effect=True))
        post, buttons = await card(await chat.mention(name), f"touch {name}")
        await end()
        if name != "stopped":
            await rig.serve()

        await closed(chat, post, "No longer open")
        assert "no longer open" in await chat.click(post, buttons["Allow once"])
        await until(lambda: not rig.query("SELECT 1 FROM command WHERE state = 'running'"))  # recovery has ended
        await chat.slash("cancel all")  # or the cut turn would hold the next message
        await (await chat.mention("and now?")).reply("echo: and now?", timeout=60)
    assert written(rig) == {}


@slow
@pytest.mark.parametrize("runtime", ["codex", "claude"])
async def test_only_the_owner_allows_for_the_session_and_no_setting_is_written(rig, runtime):
    chat = await start(rig, "slack", runtime)
    await chat.slash("grant <@UOPERATOR> operator")
    step = {"codex": lambda: patch("notes", "x"), "claude": lambda: shell("""python3 -c 'open("notes", "a")'""")}
    rig.model.on("work", step[runtime](), step[runtime](), say("Finished."))
    asked = await chat.mention("work")
    post, _ = await card(asked, " covers:")

    assert "Only the owner" in await chat.click(post, "Allow for this session", "UOPERATOR")
    await chat.click(post, "Allow for this session")
    await asked.reply("1 file changed")
    assert (asked.texts[1:-1], list(written(rig))) == (["Finished."], ["notes"])


@slow
@pytest.mark.parametrize("platform", ["slack", "discord"])
async def test_the_approver_sees_all_that_would_run(rig, platform):
    chat, key = await start(rig, platform), "sk-ant-api03-" + "a1B2" * 12
    disguised = f"KEY={key} PASSWORD=$(cat /etc/hostname) true \u202e#\u200b ``` @everyone"
    long = f"echo {'y' * 12_000}; touch at-the-very-end"
    rig.model.on("work", shell(disguised), shell(long), patch("new.txt", "its line"), say("Finished."))
    asked = await chat.mention("work")

    shown = await asked.reply("KEY=")
    assert [part in shown for part in (key, "\u202e", "\u200b ```")] == [False] * 3
    assert [part in shown for part in ("$(cat /etc/hostname)", "⟨U+202E⟩#⟨U+200B⟩", "has masked")] == [True] * 3
    await chat.slash("decline")
    assert (await asked.reply("**Declined**")).startswith(shown)
    await asked.reply("It does not fit here")
    (whole,) = chat.uploads_of(asked.posts[-2]).values()
    assert long in whole.decode()
    await chat.slash("decline")
    assert "+its line" in await asked.reply("to change files")
    await rig.delivered()
    await chat.slash("approve")
    await asked.reply("Finished.")
    assert written(rig) == {"new.txt": "its line\n"}
    assert key.encode() not in b"".join(file.read_bytes() for file in rig.state.glob("relay.db*"))


@slow
async def test_a_request_that_nobody_answers_is_declined_even_if_slack_takes_no_markdown(rig):
    chat = await start(rig, queue={"decline_after": "1s"})
    for method in (chat.POST, chat.EDIT):
        chat.fail(method, "invalid_blocks", float("inf"), lambda sent: '"markdown"' in json.dumps(sent))
    rig.model.on("work", shell("touch ran"))
    asked = await chat.mention("work")
    await asked.reply("Your request was declined: Nobody answered")
    await closed(chat, asked.posts[0], "Nobody answered in 1s")
    assert "Allow once" in json.dumps(chat.calls_to(chat.POST)[1].arguments)
    assert written(rig) == {}


@pytest.mark.both_ways
async def test_codexs_questions_permissions_and_unknown_requests(rig):
    rig.codex.config["features"] |= {"default_mode_request_user_input": True, "request_permissions_tool": True}
    rig.codex.configure()
    set_rules, chat = rig.tamper(), rig.slack
    await rig.start(reference=await rig.codex.start_session(sandbox="read-only", approvalPolicy="on-request"))
    options = [{"label": label, "description": label} for label in ("Red", "Blue")]
    questions = [
        {"id": name, "header": name, "question": text, "options": options}
        for name, text in {"hue": "Which hue?", "other": "And the other?", "key": "Paste your API key"}.items()
    ]
    rig.model.on(
        "[relay ",  # the reason for a refusal is a prompt too
        call("request_user_input", questions=questions),
        call("request_permissions", permissions={"network": {"enabled": True}}),
        shell("touch outside", escalate=True),
        say("Finished."),
    )
    unknown = {"id": 900, "method": "future/request", "params": {"threadId": "THREAD"}}
    set_rules(before_out=['"method":"turn/started"', json.dumps(unknown)])
    asked = await chat.mention("work")

    assert (await asked.reply("future/request")).startswith("Declined")
    post, _ = await card(asked, "Which hue?")
    await rig.delivered()
    assert "takes `@relay /answer TEXT`" in await chat.slash("approve")
    await chat.click(post, "2. Blue")
    await asked.reply("And the other?")
    await rig.delivered()
    await chat.mention("/answer a pale green", thread=asked)
    assert (await asked.reply("Paste your API key")).startswith("Declined: the agent asked for a secret")
    assert "network" in await asked.reply("for more permissions")
    answers = json.loads(json.loads(rig.model.requests[-1].tool_output))["answers"]
    assert answers == {"hue": {"answers": ["Blue"]}, "other": {"answers": ["a pale green"]}}
    await chat.slash("decline")
    assert "It needs more room." in await asked.reply("touch outside")
    await chat.slash("decline")
    await asked.reply("Finished.")
    assert '{"id": 900, "error"' in (rig.root / "tamper.log").read_text()
    assert "No request is waiting" in await chat.slash("approve")


@pytest.mark.slow
async def test_codexs_plan_is_revised_and_then_carried_out(rig):
    reference = await rig.codex.start_session(sandbox="workspace-write", approvalPolicy="never")
    async with rig.codex.holding(reference, sandbox="workspace-write") as desk:
        await desk.turn(reference, "think", collaborationMode={"mode": "plan", "settings": {"model": "gpt-5.5"}})
    await rig.start(reference=reference)
    for words, plan in (("make a plan", "Paint it red."), ("Revise the plan: blue", "Paint it blue.")):
        rig.model.on(words, say(f"<proposed_plan>\n{plan}\n</proposed_plan>"))
    rig.model.on("is approved", shell("touch painted"), say("Painted."))
    asked = await rig.slack.mention("make a plan")

    assert list((await card(asked, "Paint it red."))[1]) == ["Approve", "Revise", "Decline"]
    await rig.delivered()
    await rig.slack.slash("answer blue")
    await rig.slack.click(await asked.post_with("Paint it blue."), "Approve")
    await asked.reply("Painted.")
    assert (written(rig), rig.states()) == ({"painted": ""}, ["completed"])


@slow
async def test_claudes_multiple_choice_and_plan(rig):
    chat, claude = rig.use(rig.discord), rig.install("claude")
    await rig.start(reference=await claude.exec(*claude.NARROW, "hello"))
    options = [{"label": label, "description": "A hue"} for label in ("Red", "Green", "Blue")]
    question = {"question": "Which hues?", "header": "Hues", "multiSelect": True, "options": options}
    plan_file = re.search(r"/[\w/.-]+/plans/[\w-]+\.md", json.dumps(rig.model.requests[-1].body))[0]
    plans = [[call("Write", file_path=plan_file, content=plan), call("ExitPlanMode")] for plan in ("All.", "The door.")]
    steps = [call("AskUserQuestion", questions=[question]), *plans[0], *plans[1], shell("touch door"), say("Painted.")]
    rig.model.on("work", *steps)
    asked = await chat.mention("work")

    post, buttons = await card(asked, "Which hues?")
    assert "pick an option" in await chat.click(post, "Done")
    for label in ("1. Red", "2. Green", "3. Blue", "2. Green"):
        await chat.click(post, buttons[label])
    await until(lambda: [label for label in chat.buttons_of(post) if "✓" in label] == ["✓ 1. Red", "✓ 3. Blue"])
    await chat.click(post, "Done")
    await asked.reply("All.")
    await rig.delivered()
    await chat.slash("answer only the door")
    await chat.click(await asked.post_with("The door."), "Approve")
    await asked.reply("Painted.")

    assert re.search("Red, Blue.*only the door", json.dumps(rig.model.requests[-1].body))
    assert written(rig) == {"door": ""}
