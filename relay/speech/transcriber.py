"""Chooses what transcribes: the address in the config, or else faster-whisper if that is installed."""

import asyncio
import hashlib
import importlib.util
from collections.abc import Awaitable, Callable

from relay.config.settings import Voice
from relay.speech import local, remote
from relay.speech.limits import NotHeard


def describe(settings: Voice) -> str:
    """Say what transcribes voice notes, or return "" if nothing does."""
    if settings.url:
        return f"{settings.model or remote.DEFAULT_MODEL} at {settings.url}"
    if importlib.util.find_spec("faster_whisper"):
        return f"the model {settings.model or local.DEFAULT_MODEL}, on this machine"
    return ""


class Transcriber:
    def __init__(self, settings: Voice, key: str | None) -> None:
        self._settings = settings
        self._model = remote.RemoteModel(settings, key) if settings.url else local.LocalModel(settings)
        self._one_at_a_time = asyncio.Lock()
        self._last = b"", ""  # A message to several agents has its recording transcribed once.

    @property
    def is_on(self) -> bool:
        importlib.invalidate_caches()  # The extra may have been installed since the relay started.
        return bool(describe(self._settings))

    async def words_in(self, name: str, recording: bytes, on_download: Callable[[], Awaitable[None]]) -> str:
        """Return what is said, or raise `NotHeard`. `on_download` is awaited if a model must be fetched first."""
        digest = hashlib.sha256(recording).digest()
        async with self._one_at_a_time:
            if digest != self._last[0]:
                self._last = digest, " ".join((await self._model.transcribe(name, recording, on_download)).split())
            words = self._last[1]
        if not any(character.isalnum() for character in words):
            raise NotHeard("no speech was heard in it")
        return words

    async def close(self) -> None:
        await self._model.close()
