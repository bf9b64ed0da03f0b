"""Forms, shown files, refused uploads and the agent's state, through the real adapters, the hub and Codex."""

import json

import pytest

from runtimes.testing.steps import say, shell
from tests.support.loopback import until


@pytest.fixture(params=["slack", "discord"])
def chat(request, rig):
    return rig.use(getattr(rig, request.param))


def given_to_the_model(rig):
    return json.dumps(rig.model.requests[-1].body, ensure_ascii=False)


def saved_in_the_project(rig, name):
    return [file.read_bytes() for file in rig.project.rglob(f"*{name}")]


async def card_for(rig, chat, command):
    await rig.start(reference=await rig.codex.session_that_asks())
    rig.model.on("work", shell(command), say("Finished."))
    asked = await chat.mention("work")
    return asked, await asked.post_with(command)


async def test_a_reason_from_a_form_reaches_the_agent(rig, chat):
    asked, card = await card_for(rig, chat, "touch deployed")

    if chat is rig.slack:
        await chat.click(card, "Decline and say why")
        await chat.submit("use the staging server")
    else:
        await chat.submit_form(await chat.open_form(card, "Decline and say why"), "use the staging server")
    await rig.settled()

    assert "use the staging server" in given_to_the_model(rig)
    assert (asked.marks != [], (rig.project / "deployed").exists()) == (True, False)


async def test_a_file_from_earlier_in_the_thread_reaches_the_agent(rig, chat):
    await rig.start()
    report = chat.write("it broke", **chat.with_files(**{"किताब.txt": b"the trace"}))

    await (await chat.mention("fix this", thread=report)).reply("echo")

    assert "किताब.txt" in given_to_the_model(rig)
    assert saved_in_the_project(rig, "किताब.txt") == [b"the trace"]


async def test_a_forwarded_file_reaches_the_agent(rig, chat):
    await rig.start()
    files = chat.with_files(**{"trace.txt": b"the trace"})
    if chat is rig.slack:
        forward = {"attachments": [{"is_share": True, "text": "it broke", "files": files["files"]}]}
    else:
        forward = chat.forward("it broke", **files)

    await (await chat.mention("fix this", **forward)).reply("echo")

    assert saved_in_the_project(rig, "trace.txt") == [b"the trace"]


async def test_a_refused_upload_is_told_in_the_thread(rig, chat):
    await rig.start()
    (rig.project / "notes.txt").write_text("hello")
    if chat is rig.slack:
        chat.fail("files.getUploadURLExternal", "file_uploads_disabled")
    else:
        chat.most_upload_bytes = 1

    told = await (await chat.mention("/get notes.txt")).reply("could not be posted")

    assert "notes.txt" in told


async def test_a_pinned_card_follows_the_agents_state(rig, chat):
    await rig.start()
    await chat.slash("pin")
    card = await until(
        lambda: next((post for post in chat.posts() if post.get("pinned") or post.get("pinned_to")), None)
    )

    await chat.slash("pause")

    await until(lambda: "Paused" in chat.text_of(card))


async def test_slacks_home_tab_leads_to_a_waiting_request(rig):
    await card_for(rig, rig.slack, "touch deployed")

    assert "codex asks for approval" in await rig.slack.open_home()
    assert "codex" not in await rig.slack.open_home("USTRANGER")


async def test_slacks_shortcut_answers_under_an_alert(rig):
    await rig.start()
    alert = rig.slack.alert("Disk full", "on db1")

    await rig.slack.use_shortcut(alert)
    await rig.slack.submit("find the cause")

    await alert.reply("echo: ")
    assert "on db1" in given_to_the_model(rig)


async def test_discord_shows_typing_and_completes_the_running_commands_id(rig):
    discord = rig.use(rig.discord)
    await rig.start()
    gate = rig.model.hold("deploy")
    await discord.mention("deploy")
    await gate.reached.wait()

    await until(lambda: discord.typing_in)
    assert "1" in (await discord.autocomplete("interrupt ")).values()
    gate.open()


async def test_a_members_request_pings_the_owner_and_those_behind_it_get_a_link(rig, chat):
    member = "UMEMBER" if chat is rig.slack else "202"
    await rig.start(reference=await rig.codex.session_that_asks())
    await chat.slash(f"grant <@{member}>")
    await rig.delivered()
    chat.pinged.clear()
    rig.model.on("work", shell("touch deployed"))
    card = await (await chat.mention("work", member)).post_with("touch deployed")

    told = await (await chat.mention("and the docs?", member)).reply("Queued behind #1")

    assert chat.pinged == [chat.OWNER]
    assert "@Olive Owner answers [its request](https://" in told
    assert chat.id_of(card).replace(".", "") in told


async def test_a_runaway_answer_is_eight_posts_with_plain_paths_and_whole_rows(rig, chat):
    await rig.start()
    table = "| Type | Note |\n|---|---|\n| `str | None` | may be missing |"
    words = "\n\n".join("word " * 300 for _ in range(100))
    rig.model.on("explain", say(f"See [app.py]({rig.project}/app.py:12).\n\n{table}\n\n{words}"))

    asked = await chat.mention("explain")
    await until(lambda: [post for post in asked.posts if chat.uploads_of(post)], timeout=60)
    await rig.settled()

    assert len(asked.posts) == 8
    assert [part for part in ("`app.py:12`", "None", "may be missing") if part not in asked.texts[0]] == []
