"""Calls the Bot API. Every address has the token in it, so no error repeats one."""

import json
import re
from typing import Any
from urllib.parse import quote

import aiohttp

from platforms import downloads, http
from platforms.base import BadCredentials, RateLimited, Refused, Unreachable, Upload
from platforms.http import Json
from platforms.telegram.settings import TOKEN, Settings

_REJECTED = f"Telegram rejected {TOKEN}. Copy it again from BotFather, under /mybots > API Token."
_CONFLICT = (
    "another program is reading this bot's messages, or the bot has a webhook. "
    "Give the relay a bot of its own, or run `relay doctor`"
)
_UPLOAD_SECONDS = 180


class TelegramRefused(Refused):
    """Telegram's own refusal. `moved_to` is the chat's new id, if that is the cause."""

    def __init__(self, description: str, moved_to: int | None) -> None:
        super().__init__(f"Telegram answered: {description}")
        self.description = description.lower()
        self.moved_to = moved_to


class Api:
    def __init__(self, settings: Settings, token: str) -> None:
        self.client = http.Client("Telegram")
        self._url = settings.api_url.rstrip("/")
        self._token = token
        self._bot: Json = {}

    async def call(self, method: str, *, seconds: float = 30, **fields: Any) -> Any:
        """Return the method's result. Fields that are None are left out."""
        return await self._call(method, seconds, json=_without_none(fields))

    async def upload(self, method: str, upload: Upload, **fields: Any) -> Any:
        """Call a method that takes a `document`."""
        form = aiohttp.FormData(quote_fields=False)
        for name, value in _without_none(fields).items():
            form.add_field(name, value if isinstance(value, str) else json.dumps(value))
        form.add_field("document", upload.data, filename=upload.name)
        return await self._call(method, _UPLOAD_SECONDS, data=form)

    async def bot(self, *, afresh: bool = False) -> Json:
        """Return the bot's own account."""
        if afresh or not self._bot:
            self._bot = await self.call("getMe")
        return self._bot

    async def download(self, file_id: str, most_bytes: int) -> bytes:
        path = (await self.call("getFile", file_id=file_id)).get("file_path")
        if not path:
            raise Refused("Telegram does not let bots download it")
        return (await downloads.download(f"{self._url}/file/bot{self._token}/{quote(path)}", most_bytes))[0]

    async def _call(self, method: str, seconds: float, **options: Any) -> Any:
        if not re.fullmatch(r"[0-9]+:[A-Za-z0-9_-]+", self._token):
            raise BadCredentials(_REJECTED)
        answer = await self.client.call("POST", f"{self._url}/bot{self._token}/{method}", seconds=seconds, **options)
        if answer.body.get("ok"):
            return answer.body["result"]
        parameters = answer.body.get("parameters") or {}
        if answer.status == 429:
            raise RateLimited(parameters.get("retry_after", 5))
        if "ok" not in answer.body:
            raise Unreachable(f"`api_url` under [telegram] answered {answer.status}, and not as the Bot API does")
        if answer.status in (401, 404):
            raise BadCredentials(_REJECTED)
        if answer.status == 409:
            raise Unreachable(_CONFLICT)
        description = str(answer.body.get("description", answer.status)).replace(self._token, TOKEN)
        raise TelegramRefused(description, parameters.get("migrate_to_chat_id"))


def _without_none(fields: Json) -> Json:
    return {name: value for name, value in fields.items() if value is not None}
