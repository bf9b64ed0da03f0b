"""Posts under an agent's own name and picture, through one webhook in each channel.

These calls do not go through discord.py. It repeats a request after a server's error, and a webhook has no nonce
that would make the repeat harmless. A webhook's token is part of its address, so no error here includes an address.
"""

import asyncio
import contextlib
import json
import re
import time
import zlib
from collections import defaultdict
from dataclasses import dataclass, field
from io import BytesIO
from typing import Any

import aiohttp

from platforms.base import RateLimited, Refused, Unreachable, Upload
from platforms.discord.api import TIMEOUT, UPLOAD_TIMEOUT, Api, DiscordRefused, Json, as_platform_errors, seconds_in
from platforms.settings import proxy_for

_NAME = "Agent Relay"
_GONE = (10015, 50027)  # Discord's codes for an unknown webhook and for a wrong token
_FORBIDDEN_NAME = re.compile(r"clyde|discord|^(everyone|here)$", re.IGNORECASE)
_PICTURES = 6  # Discord's own default avatars, which differ in colour
_ASK_AGAIN_SECONDS = 300  # after Discord has refused the bot a webhook
_LONGEST_WAIT = 5  # The seconds to wait out a rate limit. After that, the bot can post by itself.
_ATTEMPTS = 3


class WebhookGone(Refused):
    """The webhook was deleted or moved to another channel, or its token was replaced."""


@dataclass(slots=True)
class Webhook:
    id: str
    channel: str
    token: str = field(repr=False)
    free_at: float = 0  # when its rate limit allows the next call, by the monotonic clock


def identity(agent: str) -> Json | None:
    """Return the fields that give a post this agent's name and picture, or None if Discord forbids the name."""
    if not agent or _FORBIDDEN_NAME.search(agent):
        return None
    picture = zlib.crc32(agent.encode()) % _PICTURES
    return {"username": agent, "avatar_url": f"https://cdn.discordapp.com/embed/avatars/{picture}.png"}


class Webhooks:
    """Finds or creates the application's webhook in each channel, and calls it. Tokens are kept in memory only."""

    def __init__(self, api: Api) -> None:
        self._api = api
        self._by_channel: dict[str, Webhook] = {}
        self._refused_until: dict[str, float] = {}
        self._finding: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._session: aiohttp.ClientSession | None = None

    async def of_channel(self, channel_id: str) -> Webhook | None:
        """Return the channel's webhook, or None if the bot cannot have one now."""
        async with self._finding[channel_id]:
            if channel_id not in self._by_channel and time.monotonic() >= self._refused_until.get(channel_id, 0):
                try:
                    self._by_channel[channel_id] = await self._find_or_create(channel_id)
                except Refused:  # The bot lacks Manage Webhooks, or the channel has all that it may have.
                    self._refused_until[channel_id] = time.monotonic() + _ASK_AGAIN_SECONDS
                except (RateLimited, Unreachable):
                    return None
            return self._by_channel.get(channel_id)

    async def with_id(self, webhook_id: str) -> Webhook:
        """Return one of the application's webhooks, or raise `WebhookGone`. This needs no permission."""
        if known := next((each for each in self._by_channel.values() if each.id == webhook_id), None):
            return known
        try:
            raw = await self._api.call("GET", "/webhooks/{webhook_id}", webhook_id=webhook_id)
        except DiscordRefused as refusal:
            raise WebhookGone(str(refusal)) from None
        if not await self._is_own(raw):
            raise WebhookGone("The webhook is not the bot's")
        return Webhook(raw["id"], raw["channel_id"], raw["token"])

    async def post(self, webhook: Webhook, thread: str | None, body: Json, file: Upload | None) -> str:
        """Send a message to the webhook's channel or to a thread in it, and return its id."""
        # Someone can point a webhook at another channel. Discord then refuses a thread's post, but not any other.
        if not thread and (await self._call(webhook, "GET"))["channel_id"] != webhook.channel:
            self.forget(webhook)
            raise WebhookGone("The webhook was moved to another channel")
        sent = await self._call(webhook, "POST", query={"wait": "true"} | _in(thread), body=body, file=file)
        return str(sent["id"])

    async def edit(self, webhook: Webhook, thread: str | None, message_id: str, body: Json) -> None:
        await self._call(webhook, "PATCH", f"/messages/{message_id}", query=_in(thread), body=body)

    def forget(self, webhook: Webhook) -> None:
        """Have the channel's next post look for its webhook again."""
        if self._by_channel.get(webhook.channel) is webhook:
            del self._by_channel[webhook.channel]

    async def close(self) -> None:
        if self._session:
            await self._session.close()

    async def _is_own(self, raw: Json) -> bool:
        """Return whether our application made this webhook. The list also has the tokens of those that people made."""
        return raw.get("application_id") == await self._api.application() and bool(raw.get("token"))

    async def _find_or_create(self, channel_id: str) -> Webhook:
        path = "/channels/{channel_id}/webhooks"
        own = [raw for raw in await self._api.call("GET", path, channel_id=channel_id) if await self._is_own(raw)]
        raw = own[0] if own else await self._api.call("POST", path, {"name": _NAME}, channel_id=channel_id)
        return Webhook(raw["id"], channel_id, raw["token"])

    async def _call(
        self,
        webhook: Webhook,
        method: str,
        suffix: str = "",
        *,
        query: dict[str, str] | None = None,
        body: Json | None = None,
        file: Upload | None = None,
    ) -> Any:
        """Make a request, and return its JSON. Only a request that met a short rate limit is repeated."""
        url = f"{self._api.url}/webhooks/{webhook.id}/{webhook.token}{suffix}"
        if not self._session:
            self._session = aiohttp.ClientSession(headers={"User-Agent": (await self._api.client()).http.user_agent})
        for _ in range(_ATTEMPTS):
            if (wait := webhook.free_at - time.monotonic()) > _LONGEST_WAIT:
                break
            await asyncio.sleep(max(wait, 0))
            options: Json = {"params": query, "proxy": proxy_for(url), "allow_redirects": False} | _payload(body, file)
            with as_platform_errors():
                async with self._session.request(method, url, **options) as response:
                    content = await response.read()
            if response.status == 429:
                webhook.free_at = time.monotonic() + seconds_in(response.headers.get("Retry-After"))
                continue
            if response.headers.get("X-RateLimit-Remaining") == "0":
                webhook.free_at = time.monotonic() + seconds_in(response.headers.get("X-RateLimit-Reset-After"))
            return self._answer(webhook, response.status, content)
        raise RateLimited(max(webhook.free_at - time.monotonic(), 1))

    def _answer(self, webhook: Webhook, status: int, content: bytes) -> Json:
        """Return the JSON of a good answer, and raise for any other."""
        answer = {}
        with contextlib.suppress(ValueError, TypeError):
            answer = dict(json.loads(content))
        if answer.get("code") in _GONE:
            self.forget(webhook)
            raise WebhookGone("The webhook was deleted")
        if 400 <= status < 500:
            raise DiscordRefused(status, answer.get("code", 0), answer.get("message", ""))
        if status != 200 or "id" not in answer:
            raise Unreachable(f"Discord answered {status}")
        return answer


def _in(thread: str | None) -> dict[str, str]:
    return {"with_components": "true"} | ({"thread_id": thread} if thread else {})


def _payload(body: Json | None, file: Upload | None) -> Json:
    """Return aiohttp's arguments for sending this body and file."""
    if not file:
        return {"json": body, "timeout": TIMEOUT}
    form = aiohttp.FormData(quote_fields=False)
    form.add_field("payload_json", json.dumps((body or {}) | {"attachments": [{"id": "0", "filename": file.name}]}))
    form.add_field("files[0]", BytesIO(file.data), filename=file.name, content_type="application/octet-stream")
    return {"data": form, "timeout": UPLOAD_TIMEOUT}
