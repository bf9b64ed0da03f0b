"""Calls Discord's REST API, and turns its failures into the errors of `platforms.base`.

The calls go through discord.py, which keeps to the rate limits.
"""

import asyncio
import contextlib
import json
import logging
import math
import re
import time
from collections import deque
from collections.abc import Iterator, Mapping
from io import BytesIO
from typing import Any
from urllib.parse import urlsplit

import aiohttp
import discord
import yarl
from discord.gateway import DiscordWebSocket
from discord.http import HTTPClient, Ratelimit, Route

from platforms.base import BadCredentials, PlatformError, RateLimited, Refused, Unreachable, Upload
from platforms.clock import ServiceClock
from platforms.discord.settings import TOKEN, Settings
from platforms.downloads import download
from platforms.settings import is_loopback, proxy_for

Json = dict[str, Any]

# These are Discord's own error codes.
UNKNOWN_CHANNEL = 10003
UNKNOWN_MESSAGE = 10008
INVALID_BODY = 50035
THREAD_EXISTS = 160004

PORTAL = "https://discord.com/developers/applications"
REJECTED = f"Discord rejected {TOKEN}. Use the bot's token: {PORTAL} > your application > Bot > Reset Token."

TIMEOUT = aiohttp.ClientTimeout(total=20)
UPLOAD_TIMEOUT = aiohttp.ClientTimeout(total=600, sock_connect=20, sock_read=20)
_LONGEST_WAIT = 30  # The seconds to wait out a rate limit. The library allows no lower value.
_CALLS_A_SECOND = 45  # Discord allows 50, and the library learns of that limit only by breaking it.
_INTENTS = discord.Intents(guilds=True, guild_messages=True, dm_messages=True, message_content=True)
_FILE_HOST = re.compile(r"cdn\.discordapp\.com|(media|images-ext-\d+)\.discordapp\.net")

# The library logs addresses that hold interaction tokens. Its failures reach our own log as exceptions.
logging.getLogger("discord").setLevel(logging.CRITICAL + 1)


class DiscordRefused(Refused):
    """Discord refused a call. `status` is the HTTP status, and `code` is Discord's own error code."""

    def __init__(self, status: int, code: int, text: str) -> None:
        super().__init__(f"Discord answered {' '.join(text.split())[:200] or status}")
        self.status = status
        self.code = code


def seconds_in(header: str | None) -> float:
    """Return the wait that a rate limit's header names, or a guess if it names none."""
    return float(header) if header and re.fullmatch(r"[0-9]{1,9}(\.[0-9]+)?", header) else 5


def _classify(error: discord.HTTPException) -> PlatformError:
    if error.status == 429:
        return RateLimited(seconds_in(error.response.headers.get("Retry-After")))
    if error.status >= 500:
        return Unreachable(f"Discord answered {error.status}")
    return BadCredentials(REJECTED) if error.status == 401 else DiscordRefused(error.status, error.code, error.text)


@contextlib.contextmanager
def as_platform_errors() -> Iterator[None]:
    """Turn the exceptions of discord.py and aiohttp into those of `platforms.base`."""
    try:
        yield
    except discord.LoginFailure:
        raise BadCredentials(REJECTED) from None
    except discord.RateLimited as error:
        raise RateLimited(error.retry_after) from None
    except discord.HTTPException as error:
        raise _classify(error) from None
    except (aiohttp.ClientError, OSError) as error:
        raise Unreachable(f"Discord could not be reached ({type(error).__name__})") from None


def _allow_calls_in_long_windows(http: HTTPClient) -> None:
    """Let the bot use the calls that are left in a long rate-limit window.

    By itself the library refuses every call in a window that is longer than it may wait.
    """
    bucket_for = http.get_ratelimit

    def spendable(key: str) -> Ratelimit:
        bucket = bucket_for(key)
        if bucket.remaining > 0 and bucket.reset_after > _LONGEST_WAIT:
            bucket.expires = None
        return bucket

    http.get_ratelimit = spendable  # type: ignore[method-assign]


class Api:
    """The bot's REST client, which logs in when it is first used."""

    def __init__(self, settings: Settings, token: str) -> None:
        if not (token.isascii() and token.isprintable()):
            raise BadCredentials(REJECTED)
        # The library has no setting for either, so they hold for the whole process.
        Route.BASE = settings.api_url.rstrip("/")
        DiscordWebSocket.DEFAULT_GATEWAY = yarl.URL(settings.gateway_url)
        self.url = Route.BASE
        self._token = token.removeprefix("Bot ")
        self._client: discord.Client | None = None
        self.clock = ServiceClock()
        self._logging_in = asyncio.Lock()
        self._pacing = asyncio.Lock()
        self._called_at = deque([-math.inf] * _CALLS_A_SECOND, maxlen=_CALLS_A_SECOND)
        self._rejected_at = -math.inf

    async def client(self) -> discord.Client:
        """Return the library's client, logging in the first time."""
        async with self._logging_in:
            if not self._client:
                client = discord.Client(
                    intents=_INTENTS,
                    proxy=proxy_for(self.url),
                    max_ratelimit_timeout=_LONGEST_WAIT,
                    http_trace=self.clock.trace,
                )
                _allow_calls_in_long_windows(client.http)
                try:
                    with as_platform_errors():
                        await asyncio.wait_for(client.login(self._token), TIMEOUT.total)
                except BaseException:
                    await client.close()
                    raise
                self._client = client
            return self._client

    async def bot(self) -> str:
        """Return the bot's own user id."""
        user = (await self.client()).user
        assert user
        return str(user.id)

    async def bot_name(self) -> str:
        """Return the bot's username."""
        user = (await self.client()).user
        assert user
        return user.name

    async def is_own(self, message: Json) -> bool:
        """Return whether the bot wrote a message, by itself or through a webhook that its application owns."""
        if message.get("webhook_id"):
            return bool(message.get("application_id") == await self.application())
        return bool(message["author"]["id"] == await self.bot())

    async def application(self) -> str:
        """Return the id of the bot's application."""
        return str((await self.client()).application_id)

    async def call(
        self,
        method: str,
        path: str,
        body: Json | None = None,
        *,
        query: Mapping[str, object] | None = None,
        file: Upload | None = None,
        **ids: str,
    ) -> Any:
        """Make a request, and return its JSON.

        `ids` fill in the path. The library tells rate limits apart by the ones named `channel_id` and `guild_id`.
        """
        options: Json = {"params": query, "timeout": TIMEOUT}
        if file:
            upload = discord.File(BytesIO(file.data), file.name)
            described = (body or {}) | {"attachments": [{"id": "0", "filename": file.name}]}
            form = [
                {"name": "payload_json", "value": json.dumps(described)},
                {
                    "name": "files[0]",
                    "value": upload.fp,
                    "filename": file.name,
                    "content_type": "application/octet-stream",
                },
            ]
            options |= {"files": [upload], "form": form, "timeout": UPLOAD_TIMEOUT}
        elif body is not None:
            options["json"] = body
        client = await self.client()
        if not path.startswith(("/interactions", "/webhooks")):  # These have rate limits of their own.
            await self._wait_for_a_turn()
        try:
            with as_platform_errors():
                answer = await client.http.request(Route(method, path, **ids), **options)
        except BadCredentials:
            self._rejected_at = time.monotonic()
            raise
        except asyncio.CancelledError:
            client.http._global_over.set()  # If this call was waiting out a global limit, nothing else would end that.
            raise
        if answer and isinstance(answer, str):  # such as a captive portal's page
            raise Unreachable("Discord's answer could not be read")
        return answer

    async def _wait_for_a_turn(self) -> None:
        """Keep under the bot's overall rate limit, and make no call just after the token was rejected.

        Discord bans an address that gets 10,000 answers of 401 or 429 in ten minutes.
        """
        async with self._pacing:
            if time.monotonic() < self._rejected_at + 1:
                raise BadCredentials(REJECTED)
            await asyncio.sleep(max(self._called_at[0] + 1 - time.monotonic(), 0))
            self._called_at.append(time.monotonic())

    def can_download(self, url: str) -> bool:
        """Return whether an address is on one of Discord's file hosts."""
        try:
            parts = urlsplit(url)
        except ValueError:
            return False
        at_discord = parts.scheme == "https" and bool(_FILE_HOST.fullmatch(parts.hostname or ""))
        return at_discord or (is_loopback(self.url) and is_loopback(url))

    async def download(self, url: str, most_bytes: int) -> bytes:
        """Download an attachment. The token is not sent, since the address is signed."""
        if not self.can_download(url):
            raise Refused("it is not on Discord's file host")
        return (await download(url, most_bytes))[0]

    async def close(self) -> None:
        if self._client:
            await self._client.close()
