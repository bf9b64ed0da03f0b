"""A voice note as Slack and Discord each deliver it."""

from tests.support.transcription import Transcription


def as_a_voice_note(chat, recording):
    fields = chat.with_files(**{"clip.ogg": recording})
    if chat.name == "slack":
        fields["files"][0].update(subtype="slack_audio", duration_ms=2000)
        return fields
    fields["attachments"][0].update(duration_secs=2.0, waveform="AAAA")
    return fields | {"flags": 1 << 13}


async def test_a_voice_note_becomes_a_prompt_and_another_recording_does_not(rig, chat, agent):
    async with Transcription() as service:
        await rig.start(voice=service.settings)
        asked = await chat.mention("trim this", **chat.with_files(**{"song.ogg": b"la la"}))
        await asked.reply("echo: ")

        spoken = await chat.say("", thread=asked, **as_a_voice_note(chat, b"run the tests"))

        await spoken.reply("Heard:\n> run the tests")
    assert [call.arguments["recording"] for call in service.calls] == [b"run the tests"]
