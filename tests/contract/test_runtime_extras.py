"""What a runtime does besides taking a prompt, tried on its real program."""

import asyncio
import io
import json
import re

import pytest
from PIL import Image as Pillow

from runtimes.base import Answer, Extras, Image, Step, Unread, Usage, Words
from tests.contract.runtime_bench import RUNTIMES, open_bench
from tests.support.loopback import until
from tests.support.model import Gate, say, shell


@pytest.fixture(params=RUNTIMES)
async def bench(request, tmp_path, monkeypatch):
    async with open_bench(request.param, tmp_path, monkeypatch) as bench:
        yield bench


def run(session, prompt, tag="0a0b0c", events=None, interrupt=None, **extras):
    emit = (events if events is not None else []).append
    return asyncio.create_task(session.turn(prompt, tag, emit, interrupt or asyncio.Event(), Extras(**extras)))


async def test_an_allowed_command_runs_once_and_a_declined_one_never_and_the_model_hears_why(bench):
    session, asked = await bench.open(await bench.desk.session_that_asks()), []
    answers = [Answer("allow"), Answer("decline", text="use the staging server")]

    async def ask(request):
        asked.append(request)
        assert not (bench.desk.project / "allowed").exists() or asked[1:]
        return answers.pop(0)

    bench.model.on("work", shell("echo x >> allowed"), shell("echo x >> declined"))
    assert (await run(session, "work", ask=ask)).status == "completed"

    assert [(file.name, file.read_text()) for file in bench.desk.project.iterdir()] == [("allowed", "x\n")]
    assert [(each.kind, each.directory) for each in asked] == [("approval", str(bench.desk.project))] * 2
    assert "echo x >> declined" in asked[1].detail
    assert "use the staging server" in bench.last_request
    assert (await run(session, "next", "0d0e0f")).answer == "echo: next"


async def test_an_interrupt_ends_a_turn_that_waits_for_an_answer(bench):
    session, interrupt = await bench.open(await bench.desk.session_that_asks()), asyncio.Event()

    async def ask(request):
        interrupt.set()
        return Answer("decline")  # as the bridge does once a turn is interrupted

    bench.model.on("work", shell("touch ran"), Gate())
    assert (await run(session, "work", interrupt=interrupt, ask=ask)).status == "interrupted"
    assert not (bench.desk.project / "ran").exists()


async def test_steps_words_and_each_turns_own_figures_are_told(bench):
    reference = await bench.session_that_never_asks()
    for tag in ("0a", "0b"):  # neither an earlier turn nor a resume may add to them
        session, events = await bench.open(reference), []
        bench.model.on("work", [say("Looking.", "commentary"), shell("echo hi")], say("That is the answer."))
        await run(session, "work", tag, events)
        await session.release()

        assert [each.text for each in events if isinstance(each, Step)] == ["$ echo hi"]
        assert list(dict.fromkeys(each.text for each in events if isinstance(each, Words))) == [
            "Looking.",
            "That is the answer.",
        ]
        usages = [each for each in events if isinstance(each, Usage)]
        assert (sum(each.input_tokens for each in usages), sum(each.output_tokens for each in usages)) == (20, 10)
        assert any(each.context_used for each in usages) and any(each.context_size for each in usages)


@pytest.mark.parametrize("then", [shell("true"), say("First answer.")], ids=["a tool follows", "no tool follows"])
async def test_steering_reaches_the_running_turn_which_lasts_until_it_is_answered(bench, then):
    session = await bench.open(await bench.session_that_never_asks())
    assert await session.steer("[relay 0a0b0c] too early") == "ended"
    bench.model.on("work", gate := Gate(then))
    turn = run(session, "work")
    await gate.reached.wait()
    bench.model.override = lambda request: "and the tests" in json.dumps(request.body) and say("With the tests.")

    assert await session.steer("[relay 0a0b0c] and the tests") == "joined"
    gate.open()

    assert (await turn).answer.endswith("With the tests.")
    assert (await session.look_up("0a0b0c")).answer.endswith("With the tests.")
    assert await session.steer("[relay 0a0b0c] too late") == "ended"
    assert await session.usable()
    assert "too early" not in bench.last_request


async def test_steering_that_an_interrupt_overtakes_is_kept_in_the_session_or_reported_as_unread(bench):
    session, events, interrupt = await bench.open(await bench.session_that_never_asks()), [], asyncio.Event()
    bench.model.on("work", shell("touch started; sleep 60"))
    turn = asyncio.create_task(session.turn("work", "0a0b0c", events.append, interrupt))
    await until((bench.desk.project / "started").exists)
    assert await session.steer(added := "[relay 0a0b0c] and the tests") == "joined"
    interrupt.set()
    await turn

    await session.turn("what next?", "0d0e0f", lambda event: None, asyncio.Event())
    assert (Unread(added) in events) != ("and the tests" in bench.last_request)


async def test_an_image_reaches_the_model_as_one(bench):
    Pillow.new("RGB", (8, 8), "red").save(data := io.BytesIO(), "PNG")
    session = await bench.open()
    assert session.sees_images
    await run(session, "look at @nothing", images=(Image("image/png", data.getvalue()),))
    assert re.search(r'"type": "(input_)?image"', bench.last_request)


async def test_a_listed_model_and_effort_apply_and_leave_the_users_settings_alone(bench):
    settings = {
        file: file.read_text()
        for file in bench.desk.folder.glob("*.*")
        if re.match("settings|config|opencode", file.name)
    }
    catalogue = await bench.runtime.catalogue(bench.reference, str(bench.desk.project))
    model = next(each for each in reversed(catalogue.models) if "low" in each.efforts and each.name != catalogue.model)
    assert catalogue.model

    await run(await bench.open(), "hello", model=model.name, effort="low")

    before, now = (bench.model.requests[at].body for at in (0, -1))
    assert now["model"] != before["model"]
    assert re.search(r'"effort": "low"|"budget_tokens": (1024|2048)\b', json.dumps(now))
    assert settings and settings == {file: file.read_text() for file in settings}
    assert len(await bench.runtime.list_sessions()) == 1


async def test_only_the_users_own_skills_are_listed_and_one_runs_with_its_arguments(bench):
    (skill := bench.desk.folder / "skills" / "stripes").mkdir(parents=True)
    (skill / "SKILL.md").write_text("---\nname: stripes\ndescription: Counts stripes\n---\nCount every stripe twice.")
    catalogue = await bench.runtime.catalogue(bench.reference, str(bench.desk.project))
    assert [each.label for each in catalogue.skills] == ["stripes"]

    session = await bench.open()
    result = await run(session, "on the zebra\n[relay 0a0b0c] From room:operator.", skill="stripes")

    assert "Count every stripe twice." in bench.last_request
    assert "on the zebra" in bench.last_request
    assert await session.look_up("0a0b0c") == result
    assert await session.usable()


async def test_compacting_replaces_the_history_with_a_summary(bench):
    session = await bench.open()
    bench.model.on("remember", say("A long-winded reply."))
    await run(session, "remember this")
    await run(session, "and this", "0d0e0f")
    bench.model.override = say("The summary.")
    assert (await run(session, "", "0c", compact=True)).answer == "The context has been compacted."
    bench.model.override = None

    assert (await run(session, "next", "0e")).answer == "echo: next"
    assert "The summary." in bench.last_request
    assert "A long-winded reply." not in bench.last_request


async def test_past_turns_are_read_and_watched_and_a_copy_has_them_and_no_more_reach(bench):
    shown = {}

    class Onlooker:
        async def show(self, turn):
            shown[turn.prompt] = turn.ended_at and turn.answer

    watching = asyncio.create_task(bench.runtime.watch(bench.reference, Onlooker()))
    await until(lambda: shown)
    await bench.desk.can_resume(bench.reference, "at the desk")
    await until(lambda: shown.get("at the desk"))
    watching.cancel()
    await asyncio.wait([watching])
    assert shown == {prompt: f"echo: {prompt}" for prompt in ("the first prompt", "at the desk")}
    assert [each.prompt for each in await bench.runtime.recent(bench.reference, 1)] == ["at the desk"]

    copy = await bench.open(await bench.runtime.fork(bench.reference))
    await run(copy, "[relay 0a0b0c] From [someone]\nin the copy")
    assert bench.heard() == ["the first prompt", "at the desk", "in the copy"]
    assert copy.info.permissions == (await bench.runtime.validate(bench.reference)).permissions
    assert [len(await bench.runtime.recent(each, 5)) for each in (bench.reference, copy.info.reference)] == [2, 3]
