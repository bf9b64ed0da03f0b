"""Checks a Slack app's set-up against the manifest, and makes the link that creates such an app."""

import asyncio
import json
from collections.abc import Set
from pathlib import Path
from typing import Any
from urllib.parse import quote

from platforms.base import Unreachable
from platforms.settings import proxy_for
from platforms.slack import personas
from platforms.slack.settings import Settings

# The relay works without these scopes. Each is listed with what it adds.
_EXTRA_SCOPES = {
    personas.SCOPE: "each agent would post under its own name and picture",
    "pins:write": "the relay could pin an agent's status card",
}
_EXTRA_FEATURES = (
    "An app made from an earlier manifest also lacks the Home tab, which shows people their agents and what waits for "
    'them, and the message shortcut "Ask the agent". To add them, paste the current deploy/slack-manifest.json under '
    "App Manifest, and reinstall the app."
)


def _manifest() -> Any:
    return json.loads(Path(__file__).with_name("manifest.json").read_text())


def app_link(settings: Settings) -> str:
    """Return a link that creates a Slack app from the manifest."""
    manifest = _manifest()
    manifest["features"]["slash_commands"][0]["command"] = settings.command
    return "https://api.slack.com/apps?new_app=1&manifest_json=" + quote(json.dumps(manifest, separators=(",", ":")))


def scopes_problem(granted: Set[str]) -> str:
    """Say which of the scopes that the relay needs are missing, or return "" if none is."""
    lacking = sorted(set(_manifest()["oauth_config"]["scopes"]["bot"]) - _EXTRA_SCOPES.keys() - granted)
    if not lacking:
        return ""
    return f"The bot lacks {', '.join(lacking)}. Add that under OAuth & Permissions, and reinstall the app."


def missing_extras(granted: Set[str]) -> list[str]:
    """Say what each missing optional scope would add. A bot cannot read its app's features, but its scopes date it."""
    sentences = [
        f"With the scope {scope}, {gain}: add it under OAuth & Permissions, and reinstall the app."
        for scope, gain in _EXTRA_SCOPES.items()
        if scope not in granted
    ]
    return [*sentences, _EXTRA_FEATURES] if sentences else []


def sockets_problem(others: int) -> str:
    """Say that another program is using the app if it has other sockets, or return ""."""
    if not others:
        return ""
    return (
        "Another program has a socket on this app, and takes messages. Stop it, and restart the relay. "
        "If there is none, Slack still counts a socket from before a sleep or a network failure, and will drop it."
    )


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
