"""Checks a Slack app's set-up against the manifest, and makes the link that creates such an app."""

import asyncio
import json
from pathlib import Path
from typing import Any
from urllib.parse import quote

from platforms.base import Unreachable
from platforms.settings import proxy_for
from platforms.slack.settings import Settings


def _manifest() -> Any:
    return json.loads(Path(__file__).with_name("manifest.json").read_text())


def app_link(settings: Settings) -> str:
    """Return a link that creates a Slack app from the manifest."""
    manifest = _manifest()
    manifest["features"]["slash_commands"][0]["command"] = settings.command
    return "https://api.slack.com/apps?new_app=1&manifest_json=" + quote(json.dumps(manifest, separators=(",", ":")))


def scopes_problem(granted: str) -> str:
    """Say which of the manifest's scopes are missing from a comma-separated list, or return "" if none is."""
    needed = set(_manifest()["oauth_config"]["scopes"]["bot"])
    lacking = sorted(needed - {scope.strip() for scope in granted.split(",")})
    if not lacking:
        return ""
    return f"The bot lacks {', '.join(lacking)}. Add that under OAuth & Permissions, and reinstall the app."


def sockets_problem(count: int) -> str:
    """Say that another program is using the app if it has several sockets, or return ""."""
    if count <= 1:
        return ""
    return "Another program had a socket on this app, and takes messages. Stop it, and restart the relay."


async def count_sockets(address: str) -> int:
    """Open a socket, and return how many the app has, including this one.

    Nothing is acknowledged on it, so Slack sends again whatever arrives meanwhile.
    """
    import aiohttp

    try:
        async with (
            asyncio.timeout(10),
            aiohttp.ClientSession() as http,
            http.ws_connect(address, proxy=proxy_for(address)) as socket,
        ):
            return int((await socket.receive_json()).get("num_connections", 1))
    except (aiohttp.ClientError, OSError, TypeError) as error:
        raise Unreachable(f"Slack's socket did not open ({type(error).__name__})") from None
