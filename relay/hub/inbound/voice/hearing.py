"""Has each of a command's voice notes transcribed, once its files have been fetched."""

from functools import partial

import structlog

from relay.hub.inbound.voice import notes
from relay.speech.limits import LONGEST_SECONDS, TOO_LONG, NotHeard
from relay.speech.transcriber import Transcriber
from relay.store.backend import StoreUnavailable
from relay.store.database import Store
from relay.store.tables import VoiceNote

log = structlog.get_logger()

_OFF = "transcribing is not set up. Whoever runs the relay can turn it on: `relay doctor` says how"


async def hear_all(store: Store, transcriber: Transcriber, command_id: int) -> None:
    while found := await store.run(notes.next_of, command_id):
        note, recording = found
        try:
            words = await _transcribe(store, transcriber, note, recording)
        except NotHeard as problem:
            # Half of what was said is used only if there is no way to hear all of it.
            if note.platform_words.strip() and not (note.platform_words_are_cut and transcriber.is_on):
                await store.run(notes.keep_words, note, note.platform_words, are_cut=note.platform_words_are_cut)
            else:
                await store.run(notes.keep_failure, note, str(problem))
        else:
            await store.run(notes.keep_words, note, words)


async def _transcribe(store: Store, transcriber: Transcriber, note: VoiceNote, recording: bytes | None) -> str:
    if not transcriber.is_on:
        raise NotHeard(_OFF)
    if note.seconds > LONGEST_SECONDS:
        raise NotHeard(TOO_LONG)
    if recording is None:
        raise NotHeard("it could not be fetched")
    on_download = partial(store.run, notes.tell_of_download, note.command_id)
    try:
        return await transcriber.words_in(note.name, recording, on_download)
    except (NotHeard, StoreUnavailable):
        raise
    except Exception as error:  # Trying again would fail again, and would hold up the agent's queue for ever.
        log.exception("a voice note could not be transcribed", command=note.command_id)
        raise NotHeard("the relay failed at it, and its log says why") from error
