"""The app's manifest, and what is checked against it."""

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
    manifest = _manifest()
    manifest["features"]["slash_commands"][0]["command"] = settings.command
    return "https://api.slack.com/apps?new_app=1&manifest_json=" + quote(json.dumps(manifest, separators=(",", ":")))


def of_scopes(granted: str) -> str:
    lacking = sorted(set(_manifest()["oauth_config"]["scopes"]["bot"]) - set(map(str.strip, granted.split(","))))
    return f"The bot lacks {', '.join(lacking)}. Add that under OAuth & Permissions, and reinstall the app." * bool(
        lacking
    )


def of_sockets(count: int) -> str:
    return "Another program had a socket on this app, and takes messages. Stop it, and restart the relay." * (count > 1)


async def count_sockets(address: str) -> int:
    """Ours included. Nothing is acknowledged, so Slack sends again whatever comes meanwhile."""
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
