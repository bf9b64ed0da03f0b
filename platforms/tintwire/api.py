"""Calls Tintwire's tools. Each call is one JSON-RPC request, and needs no session."""

from typing import Any

from platforms import http
from platforms.base import BadCredentials, PlatformError, RateLimited, Refused, Unreachable
from platforms.http import Json
from platforms.pacing import Budget
from platforms.tintwire.settings import TOKEN, Settings

_RETRY_SECONDS = 15  # Tintwire counts calls by the minute, and does not say when that minute ends.
# A failed tool has only an English text. These are the ones after which a call may work, or may have worked.
_PASSING = ("still in progress", "Unable to", "The operation failed")


class ToolFailed(Refused):
    """A tool has refused a call, and `text` says why."""

    def __init__(self, text: str) -> None:
        super().__init__(f"Tintwire answered: {text.rstrip('.')}")
        self.text = text


class Api:
    def __init__(self, settings: Settings, token: str) -> None:
        self.client = http.Client(
            "Tintwire", {"Authorization": f"Bearer {token}", "MCP-Protocol-Version": "2025-06-18"}
        )
        self._url = f"{str(settings.url).rstrip('/').removesuffix('/mcp')}/mcp"
        self._is_well_formed = token.isascii() and token.isprintable()
        self._budgets: dict[str, Budget] = {}

    async def call(self, tool: str, **arguments: Any) -> Json:
        """Return the tool's result. A repeat of a change must have the same arguments, in the same order."""
        if not self._is_well_formed:
            raise BadCredentials(f"{TOKEN} has a character that no token has. Copy it again.")
        # Each tool may be called 60 times a minute. This leaves a few calls for `relay doctor` and `relay attach`.
        budget = self._budgets.setdefault(tool, Budget(rate=48 / 60, burst=8))
        await budget.take()
        parameters = {"name": f"{tool}.v1", "arguments": {name: each for name, each in arguments.items() if each}}
        request = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": parameters}
        answer = await self.client.call("POST", self._url, json=request)
        if "result" not in answer.body:
            raise self._error_of(answer)
        result = answer.body["result"]
        if not result.get("isError"):
            return dict(result["structuredContent"])
        text = result["content"][0]["text"]
        if "rate limit" in text:
            raise RateLimited(_RETRY_SECONDS)
        raise Unreachable(f"Tintwire answered: {text}") if any(each in text for each in _PASSING) else ToolFailed(text)

    def _error_of(self, answer: http.Answer) -> PlatformError:
        if answer.status == 401:
            return BadCredentials(f"Tintwire rejected {TOKEN}. Register the agent again, and copy its new token.")
        if answer.status == 429:
            wait = answer.headers.get("Retry-After", "")  # Only a proxy sends this.
            return RateLimited(int(wait) if wait.isdecimal() else _RETRY_SECONDS)
        if "error" in answer.body:
            return Refused(f"Tintwire does not know the call ({answer.body['error']}). It may be too old")
        return Unreachable(
            f"{self._url} answered {answer.status}, and not as Tintwire does. Check `url` under [tintwire], and that "
            "no proxy blocks /mcp"
        )
