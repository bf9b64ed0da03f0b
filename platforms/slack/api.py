"""Calls Slack's Web API, and turns its failures into the errors of `platforms.base`."""

import contextlib
import logging
import random
from collections.abc import AsyncGenerator, Awaitable, Collection, Iterator, Mapping
from typing import Any
from urllib.parse import urlsplit

import aiohttp
from slack_sdk.errors import SlackApiError, SlackClientError
from slack_sdk.web.async_client import AsyncWebClient
from slack_sdk.web.async_slack_response import AsyncSlackResponse
from tenacity import RetryCallState, retry, retry_if_exception_type, stop_after_attempt

from platforms.base import BadCredentials, PlatformError, RateLimited, Refused, ThreadGone, Unreachable
from platforms.clock import ServiceClock
from platforms.settings import is_loopback, proxy_for

Json = dict[str, Any]

_TIMEOUT = aiohttp.ClientTimeout(total=20)
_UPLOAD_TIMEOUT = aiohttp.ClientTimeout(total=600, sock_connect=20, sock_read=20)
_UNCLEAR = {"internal_error", "fatal_error", "service_unavailable", "request_timeout", "team_added_to_org"}
_UNCLEAR |= {"accesslimited", "org_login_required"}  # A VPN is down, or the workspace is being moved.
_CREDENTIALS = {
    "invalid_auth",
    "not_authed",
    "account_inactive",
    "token_revoked",
    "token_expired",
    "not_allowed_token_type",
}
_THREAD_GONE = {
    "thread_not_found",
    "cannot_reply_to_message",
    "invalid_thread_ts",
    "restricted_action_thread_locked",
    "restricted_action_non_threadable_channel",
}
_BLOCKS_REJECTED = {"invalid_blocks", "invalid_blocks_format", "msg_blocks_too_long", "msg_too_long", "block_mismatch"}
_FIXES = {
    "not_in_channel": "invite the bot to the channel with /invite",
    "channel_not_found": "check the channel, and invite the bot if it is private",
    "is_archived": "unarchive the channel",
    "missing_scope": "give the app the scopes in deploy/slack-manifest.json and reinstall it; no group DM works",
}

# The libraries log whole payloads and socket addresses. Their failures reach our own log as exceptions.
SILENT = logging.getLogger("platforms.slack.libraries")
SILENT.setLevel(logging.CRITICAL + 1)


class SlackRefused(Refused):
    """Slack refused a call. `code` is its own name for the reason."""

    def __init__(self, code: str) -> None:
        fix = f": {_FIXES[code]}" if code in _FIXES else ""
        super().__init__(f"Slack answered {code}{fix}")
        self.code = code


@contextlib.contextmanager
def unless_blocks_rejected() -> Iterator[None]:
    """Suppress Slack's refusal of a payload's blocks, so that the caller can try a simpler payload."""
    try:
        yield
    except SlackRefused as refusal:
        if refusal.code not in _BLOCKS_REJECTED:
            raise


def _classify(response: object) -> PlatformError:
    """Return the error that a failed response stands for."""
    if not isinstance(response, AsyncSlackResponse):
        return Unreachable("Slack's answer could not be read")
    code = response.data.get("error", "") if isinstance(response.data, dict) else ""
    if response.status_code == 429 or code in ("ratelimited", "rate_limited"):
        wait = str(response.headers.get("Retry-After", ""))
        return RateLimited(float(wait) if wait.isdigit() else 5)
    if response.status_code >= 500 or code in _UNCLEAR or not code:
        return Unreachable(f"Slack answered {code or response.status_code}")
    if code in _CREDENTIALS:
        return BadCredentials(code)
    return ThreadGone(f"Slack answered {code}") if code in _THREAD_GONE else SlackRefused(code)


def _wait(attempt: RetryCallState) -> float:
    failure = attempt.outcome.exception() if attempt.outcome else None
    return (failure.retry_after if isinstance(failure, RateLimited) else 0) + random.uniform(0, 0.25)


def _client(url: str, token: str, session: aiohttp.ClientSession) -> AsyncWebClient:
    # By default the client repeats a request after a dropped connection, which posts twice.
    client = AsyncWebClient(token, url, session=session, retry_handlers=[], logger=SILENT)
    client.proxy = proxy_for(url)  # By itself the client would obey HTTPS_PROXY, but not NO_PROXY.
    return client


class Api:
    """Holds the bot's two HTTP clients. `uploader` has a longer timeout than `client`."""

    def __init__(self, url: str, token: str) -> None:
        self.scopes: set[str] = set()  # the bot's scopes, as Slack last reported them
        self.clock = ServiceClock()
        self.client = _client(url, token, aiohttp.ClientSession(timeout=_TIMEOUT, trace_configs=[self.clock.trace]))
        self.uploader = _client(url, token, aiohttp.ClientSession(timeout=_UPLOAD_TIMEOUT))

    def is_at(self, url: str, hosts: Collection[str]) -> bool:
        """Return whether an address is at one of these hosts of Slack's, or at the API's server if that is loopback."""
        address, own = urlsplit(url), urlsplit(self.client.base_url)
        if address.scheme == "https" and address.netloc in hosts:
            return True
        return (address.scheme, address.netloc) == (own.scheme, own.netloc) and is_loopback(self.client.base_url)

    async def call(self, request: Awaitable[AsyncSlackResponse]) -> Json:
        """Await a request of the SDK's, and return its data."""
        try:
            response = await request
        except SlackApiError as error:
            raise _classify(error.response) from None
        except (SlackClientError, aiohttp.ClientError, OSError) as error:
            raise Unreachable(f"Slack could not be reached ({type(error).__name__})") from None
        data = response.data
        assert isinstance(data, dict)
        # `auth.test` and each post report the bot's scopes. The call that opens a socket reports another token's.
        if ("user_id" in data or "ts" in data) and (scopes := response.headers.get("x-oauth-scopes")):
            self.scopes = {scope.strip() for scope in scopes.split(",")}
        return data

    async def pages(self, method: str, field: str, **arguments: object) -> AsyncGenerator[list[Json], None]:
        """Yield the list in `field` from each page of a paginated method."""
        params = {name: value for name, value in arguments.items() if value is not None} | {"limit": 999}
        while True:
            page = await self._read_page(method, params)
            yield page[field]
            if not (cursor := (page.get("response_metadata") or {}).get("next_cursor")):
                return
            params["cursor"] = cursor

    # Starting a long read again from its first page might never get it finished.
    @retry(
        retry=retry_if_exception_type((RateLimited, Unreachable)), wait=_wait, stop=stop_after_attempt(3), reraise=True
    )
    async def _read_page(self, method: str, params: Mapping[str, object]) -> Json:
        return await self.call(self.client.api_call(method, http_verb="GET", params=dict(params)))

    async def close(self) -> None:
        for session in filter(None, (self.client.session, self.uploader.session)):
            await session.close()
