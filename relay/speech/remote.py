"""Transcribes through an address that has OpenAI's `/audio/transcriptions`."""

import re
from collections.abc import Awaitable, Callable

import aiohttp
import structlog
from tenacity import retry, retry_if_exception_type, stop_after_attempt, wait_exponential

from relay.common.proxies import proxy_for
from relay.common.text import excerpt
from relay.config.secrets import VOICE_KEY
from relay.config.settings import Voice
from relay.speech.limits import NotHeard

log = structlog.get_logger()

DEFAULT_MODEL = "whisper-1"
_TIMEOUT = aiohttp.ClientTimeout(total=180, sock_connect=10)
_SETTINGS = "Whoever runs the relay should check `url` and `model` under [voice]"
_USABLE_NAME = re.compile(r"[A-Za-z0-9_.-]+\.(flac|m4a|mp3|mp4|oga|ogg|wav|webm)")
_SIGNATURES = {"ogg": b"OggS", "m4a": b"ftyp", "webm": b"\x1aE\xdf\xa3", "wav": b"WAVE", "flac": b"fLaC"}


class _MayPass(NotHeard):
    """Another attempt may work."""


class RemoteModel:
    def __init__(self, settings: Voice, key: str | None) -> None:
        self._url = f"{str(settings.url).rstrip('/').removesuffix('/audio/transcriptions')}/audio/transcriptions"
        self._fields = {"model": settings.model or DEFAULT_MODEL, "language": settings.language}
        self._headers = {"Authorization": f"Bearer {key}"} if key else {}

    @retry(retry=retry_if_exception_type(_MayPass), wait=wait_exponential(), stop=stop_after_attempt(3), reraise=True)
    async def transcribe(self, name: str, recording: bytes, on_download: Callable[[], Awaitable[None]]) -> str:
        form = aiohttp.FormData({field: value for field, value in self._fields.items() if value})
        form.add_field("file", recording, filename=_with_its_format(name, recording))
        try:
            async with aiohttp.request(
                "POST",
                self._url,
                data=form,
                headers=self._headers,
                proxy=proxy_for(self._url),
                timeout=_TIMEOUT,
                allow_redirects=False,
            ) as response:
                if response.status != 200:
                    log.warning("a voice note was refused", answer=excerpt(await response.text(errors="replace"), 500))
                    raise _error_for(response.status)
                words = (await response.json(content_type=None))["text"]
        except (aiohttp.ClientError, OSError) as error:
            raise _MayPass(f"the transcription service could not be reached ({type(error).__name__})") from None
        except (ValueError, LookupError, TypeError):
            words = None
        if not isinstance(words, str):
            raise NotHeard(f"the transcription service gave no transcript. {_SETTINGS}")
        return words

    async def close(self) -> None:
        """Do nothing, since no connection is kept."""


def _with_its_format(name: str, recording: bytes) -> str:
    """Return a name that shows the format, since services go by that. Element calls every note "Voice message"."""
    if _USABLE_NAME.fullmatch(name):
        return name
    # An MP3 has no fixed beginning.
    return "voice." + next((ending for ending, signature in _SIGNATURES.items() if signature in recording[:12]), "mp3")


def _error_for(status: int) -> NotHeard:
    answered = f"the transcription service answered {status}"
    if status == 429 or status >= 500:
        return _MayPass(answered)
    if status in (401, 403):
        return NotHeard(f"{answered}. Whoever runs the relay should check {VOICE_KEY}")
    if status in (400, 413, 415, 422):
        return NotHeard(f"{answered}, so the recording may be damaged or too long. The relay's log has its reason")
    return NotHeard(f"{answered}. {_SETTINGS}")
