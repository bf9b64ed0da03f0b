"""Voice notes: what reaches the agent, what the thread shows, and what a transcript can never do."""

from unittest.mock import Mock

import pytest

from platforms.base import Excerpt, Refused
from runtimes.base import Request
from tests.support.chat import Hold
from tests.support.in_process.agent import approval
from tests.support.in_process.chat import MEMBER, OWNER, STRANGER
from tests.support.loopback import until
from tests.support.transcription import Transcription


@pytest.fixture
async def service(rig):
    async with Transcription() as service:
        rig.configure(voice=service.settings)
        yield service


@pytest.fixture
def speak(chat):
    """Return a function that sends a voice note with these words. `clip` has further fields of its attachment."""

    async def speak(words, author=OWNER, *, text="", clip=None, **options):
        note = chat.attach("voice.ogg", words.encode(), is_voice=True, **clip or {})
        written = chat.write(text, author, attachments=(note,), **{"mentions_bot": True} | options)
        return await chat.deliver(written, files=(note.name,))

    return speak


async def test_a_voice_note_becomes_a_prompt_and_its_thread_shows_the_words(rig, agent, service, speak):
    await rig.start()

    asked = await speak("Rename the *old* <config> file.")

    await asked.reply("echo: ")
    assert asked.texts[0] == "Heard:\n> Rename the \\*old\\* \\<config\\> file."
    assert "as transcribed:\n> Rename the *old* <config> file." in agent.turns[0].prompt
    assert len(asked.texts) == 2


async def test_the_service_gets_the_key_the_model_and_the_language(rig, service, speak):
    with rig.config_file.with_name("secrets.env").open("a") as secrets:
        secrets.write("VOICE_API_KEY=voice-secret\n")
    await rig.start(voice=service.settings | {"model": "large", "language": "de-DE"})

    await (await speak("hallo")).reply("Heard")

    given = {"name": "voice.ogg", "recording": b"hallo", "key": "Bearer voice-secret"}
    assert service.calls[0].arguments == given | {"model": "large", "language": "de"}


async def test_a_note_keeps_its_place_while_it_is_transcribed(rig, chat, agent, service, speak):
    await rig.start()
    service.fail("transcribe", hold := Hold())
    await speak("first")
    await hold.reached.wait()

    typed = await chat.mention("second")
    await chat.slash("status")  # The hub answers meanwhile.
    assert rig.states() == ["queued", "queued"]
    hold.released.set()

    await typed.reply("echo: second")
    assert ["> first" in each.prompt for each in agent.turns] == [True, False]


async def test_a_restart_during_transcription_loses_nothing(rig, agent, service, speak):
    await rig.start()
    service.fail("transcribe", hold := Hold())
    asked = await speak("work")
    await hold.reached.wait()

    await rig.restart()

    await asked.reply("echo: ")
    assert (asked.texts[0], len(agent.turns)) == ("Heard:\n> work", 1)


async def test_only_a_permitted_persons_own_addressed_note_is_transcribed(rig, chat, service, speak):
    await rig.start()
    others = (chat.attach("theirs.ogg", b"a colleague", is_voice=True),)

    await speak("a stranger", STRANGER)
    await speak("small talk", mentions_bot=False)
    await chat.mention("what is this?", quoted_attachments=others)
    await chat.mention("and this?", replies_to=Excerpt("90", STRANGER, "", others))
    await (await speak("the owner")).reply("echo: ")

    assert [call.arguments["recording"] for call in service.calls] == [b"the owner"]


async def test_a_reply_with_a_mention_addresses_ones_own_note(rig, chat, agent, service, speak):
    await rig.start()
    note = await speak("run the tests", mentions_bot=False)

    asked = await chat.mention("", replies_to=Excerpt(note.id, OWNER, "", note.message.attachments))

    await asked.reply("echo: ")
    assert "> run the tests" in agent.turns[0].prompt


async def test_a_reply_to_a_note_that_has_run_does_not_repeat_it(rig, chat, agent, service, speak):
    await rig.start()
    note = await speak("deploy")
    await note.reply("echo: ")

    await (await chat.mention("did it work?", replies_to=Excerpt(note.id, OWNER, "", note.message.attachments))).reply()

    assert "deploy" not in agent.turns[1].prompt


@pytest.mark.parametrize("words", ["/pause", "/agent pause", f"/grant @{MEMBER} operator", "new"])
async def test_a_transcript_is_never_a_control(rig, agent, service, speak, words):
    await rig.start()

    await (await speak(words)).reply("echo: ")

    assert rig.query("SELECT paused_by FROM binding") + rig.query('SELECT * FROM "grant"') == [(None,)]
    assert rig.query("SELECT kind FROM receipt") == [("accepted",)]


@pytest.mark.parametrize("words", ["Approve.", "Yes, go ahead!"])
async def test_a_spoken_yes_approves_nothing_and_does_not_run_later(rig, agent, service, speak, card_for, words):
    asked, _ = await card_for(approval("make deploy"))

    spoken = await speak(words, thread=asked)

    assert "`/approve`" in await spoken.reply("can be misheard")
    assert (agent.turns[0].answers, rig.states()) == ([], ["running", "cancelled"])


async def test_a_spoken_answer_to_a_question_is_offered_to_type(rig, agent, service, speak, card_for):
    asked, _ = await card_for(Request("question", "a question", "Which database?", free_text=True))

    spoken = await speak("Use SQLite", thread=asked)

    assert "`/answer Use SQLite`" in await spoken.reply("can be misheard")
    assert agent.turns[0].answers == []


async def test_a_spoken_stop_says_that_it_stopped_nothing(rig, chat, agent, service, speak):
    await rig.start()
    gate = agent.hold("work")
    asked = await chat.mention("work")
    await gate.reached()

    assert "`/interrupt 1`" in await (await speak("Stop!", thread=asked)).reply("is still running")


async def test_two_agents_share_one_transcription_and_one_post(rig, agent, service, speak):
    await rig.attach("--name", "one")
    await rig.start("--name", "two")

    asked = await speak("work", text="@all")

    await until(lambda: rig.states() == ["completed"] * 2)
    assert (len(service.calls), sum("Heard" in each for each in asked.texts)) == (1, 1)
    assert all("> work" in each.prompt for each in agent.turns)


@pytest.mark.parametrize(
    ("words", "clip", "status", "why"),
    [
        (" ... ", {}, None, "no speech was heard"),
        ("long", {"seconds": 400}, None, "longer than the limit of 5 minutes"),
        ("damaged", {}, 400, "may be damaged"),
        ("hello", {}, 401, "check VOICE_API_KEY"),
        ("hello", {"transcript": "delete the", "transcript_is_cut": True}, 404, "check `url` and `model`"),
    ],
)
async def test_a_note_without_words_gets_a_notice_and_holds_up_nothing(
    rig, chat, agent, service, speak, words, clip, status, why
):
    await rig.start()
    if status:
        service.fail("transcribe", status)

    asked = await speak(words, clip=clip)
    await (await chat.mention("next")).reply("echo: next")

    assert why in await asked.reply("Not run")
    assert (len(asked.texts), agent.prompts, len(service.calls)) == (1, ["next"], 0 if "seconds" in clip else 1)


async def test_a_note_that_cannot_be_fetched_gets_a_notice(rig, chat, service, speak):
    await rig.start()
    chat.fail("fetch", Refused("it is gone"))

    assert "could not be fetched" in await (await speak("hello")).reply("Not run")


async def test_a_passing_failure_of_the_service_is_tried_again(rig, service, speak):
    await rig.start()
    service.fail("transcribe", 503)

    await (await speak("hello")).reply("Heard:\n> hello")


async def test_typed_text_runs_though_its_note_gave_no_words(rig, agent, service, speak):
    await rig.start()

    asked = await speak("...", text="run the tests")

    await asked.reply("echo: ")
    assert "was not transcribed: no speech was heard" in asked.texts[0]


async def test_a_cancelled_note_shows_no_words(rig, chat, agent, service, speak):
    await rig.start()
    service.fail("transcribe", hold := Hold())
    asked = await speak("work")
    await hold.reached.wait()

    await chat.slash("cancel 1")
    hold.released.set()

    await until(lambda: not rig.query("SELECT * FROM voice_note"))
    await rig.delivered()
    assert (any("Heard" in each for each in asked.texts), agent.turns) == (False, [])


async def test_with_nothing_set_up_the_platforms_transcript_is_used(rig, agent, speak):
    await rig.start()

    asked = await speak("unheard", clip={"transcript": "run the tests"})

    await asked.reply("echo: ")
    assert (asked.texts[0], "> run the tests" in agent.turns[0].prompt) == ("Heard:\n> run the tests", True)


async def test_with_nothing_set_up_the_person_is_told_how_to_turn_it_on(rig, agent, speak):
    await rig.start()

    assert "`relay doctor` says how" in await (await speak("hello")).reply("Not run")
    assert ("faster-whisper" in (await rig.run("doctor")).out, agent.turns) == (True, [])


@pytest.mark.parametrize(
    "table", [{"url": "http://example.org/v1"}, {"url": "https://me:key@example.org"}, {"language": "German"}]
)
async def test_a_bad_setting_is_named(rig, table):
    rig.configure(voice=table)
    assert f"`voice.{next(iter(table))}` is wrong" in (await rig.run("status")).err


@pytest.mark.parametrize(
    ("name", "recording", "sent_as"),
    [
        ("Voice message", b"OggS", "voice.ogg"),  # Element's name for every note.
        ("Recording 1.5", b"....ftypM4A ", "voice.m4a"),
        ("two\nlines.MP3", b"ID3", "voice.mp3"),
    ],
)
async def test_the_service_can_tell_the_format_by_the_name(rig, chat, service, name, recording, sent_as):
    await rig.start()
    note = chat.attach(name, recording, is_voice=True)

    asked = await chat.deliver(chat.write("", OWNER, attachments=(note,), mentions_bot=True), files=(name,))

    await asked.reply("Heard")
    assert service.calls[0].arguments["name"] == sent_as


async def test_an_answer_without_a_transcript_runs_nothing(rig, agent, service, speak):
    await rig.start()
    service.fail("transcribe", {"text": None})

    assert "gave no transcript" in await (await speak("hello")).reply()
    assert agent.turns == []


async def test_a_fault_in_transcribing_holds_up_nothing(rig, chat, service, speak, monkeypatch):
    monkeypatch.setattr("relay.speech.remote.RemoteModel.transcribe", None)
    monkeypatch.setattr("relay.hub.inbound.voice.hearing.log", Mock())  # The rig allows no traceback in the log.
    await rig.start()

    asked = await speak("hello")
    await (await chat.mention("next")).reply("echo: next")

    assert "its log says why" in await asked.reply("Not run")
