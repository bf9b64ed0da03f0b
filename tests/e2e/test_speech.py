"""Transcribing on this machine, with speech from espeak-ng and the model openai/whisper-tiny."""

import os

import psutil
import pytest

from relay.speech import local
from tests.support.in_process.rig import open_hub_rig
from tests.support.loopback import LoopbackServer, until
from tests.support.speech import MODEL, PACKAGES, recording_of

pytestmark = pytest.mark.exhaustive
WORDS = "Please open the window and count the files in the project."


@pytest.fixture
async def rig(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(PACKAGES)
    async with open_hub_rig(tmp_path) as rig, LoopbackServer() as model_hub:  # That hub has no models.
        os.environ.update(PYTHONPATH=str(PACKAGES), HF_ENDPOINT=model_hub.url)
        rig.configure(voice={"model": str(MODEL), "language": "en"})
        yield rig
    print(rig.log)
    rig.check_promises()
    assert model_processes() == []


def model_processes():
    children = [each for each in psutil.Process().children() if each.status() != psutil.STATUS_ZOMBIE]
    return [each for each in children if "relay.speech.whisper_process" in each.cmdline()]


async def speak(rig, recording, name="voice.ogg"):
    note = rig.chat.attach(name, recording, is_voice=True)
    return await rig.chat.deliver(rig.chat.write_mention("", attachments=(note,)), files=(name,))


@pytest.mark.parametrize("kind", ["ogg", "m4a", "webm"])
async def test_speech_becomes_a_prompt(rig, kind):
    await rig.start()

    asked = await speak(rig, recording_of(WORDS, kind), f"voice.{kind}")

    await asked.reply("echo: ")
    for text in (asked.texts[0], rig.agent.turns[0].prompt):
        assert {"open", "window", "project"} <= set(text.lower().replace(".", " ").replace(",", " ").split()), text


async def test_recordings_without_speech_each_get_their_notice(rig):
    await rig.start()
    playlist = f"#EXTM3U\n#EXT-X-TARGETDURATION:9\n#EXTINF:9,\nfile://{rig.root}/a.ogg\n#EXT-X-ENDLIST\n"
    (rig.root / "a.ogg").write_bytes(recording_of(WORDS))
    cases = [
        (recording_of("", silent_seconds=3), "no speech was heard"),
        (recording_of(WORDS, "m4a")[:2000], "damaged"),
        (b"", "damaged"),
        (playlist.encode(), "damaged"),
        (recording_of("", silent_seconds=305), "longer than the limit of 5 minutes"),
    ]

    for recording, why in cases:
        assert why in await (await speak(rig, recording)).reply()

    assert rig.agent.turns == []


async def test_the_model_is_freed_when_idle_and_comes_back(rig):
    await rig.start()
    assert model_processes() == []
    await (await speak(rig, recording_of(WORDS))).reply("Heard")
    assert len(model_processes()) == 1

    rig.skip(local.IDLE_SECONDS)

    await until(lambda: not model_processes())
    await (await speak(rig, recording_of("Close the window."))).reply("Heard")


async def test_a_crash_of_the_model_is_a_notice(rig):
    await rig.start()
    asked = await speak(rig, recording_of(WORDS))

    (await until(model_processes))[0].kill()

    assert "the speech model stopped" in await asked.reply("Not run")


async def test_the_first_note_says_that_the_model_is_fetched_and_that_this_failed(rig):
    await rig.start(voice={})

    asked = await speak(rig, recording_of(WORDS))

    await asked.reply("the speech model could not be loaded")
    assert "is being downloaded" in asked.texts[0]
