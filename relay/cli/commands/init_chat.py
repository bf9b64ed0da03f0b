"""Set up a chat service for `relay init`: its tokens, its admin and a channel."""

import asyncio
import sys
from collections.abc import Awaitable, Callable
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from platforms.base import BadCredentials, Diagnoses, Platform
from relay.cli import output, prompts
from relay.common.redact import hide, redact
from relay.config import addresses, secrets
from relay.errors import RelayError
from relay.installation.installation import Installation
from relay.installation.pairing import CODE_LIFETIME_SECONDS, Pairing

T = TypeVar("T")

_MAX_CHANNELS = 30


def _on_platform(installation: Installation, name: str, work: Callable[[Platform], Awaitable[T]]) -> T:
    """Open a platform, run `work` on it, and close it."""

    async def run() -> T:
        async with installation.platform(name) as platform:
            return await work(platform)

    return asyncio.run(run())


def with_tokens(installation: Installation, name: str) -> Installation:
    """Return the installation with working tokens for a chat service, asking for new ones if need be, and save them."""
    adapter = addresses.platform_adapters()[name]
    tokens = dict(installation.secrets)
    to_ask = [each for each in adapter.secrets if each not in tokens]
    if to_ask:
        if adapter.app_link:
            output.say(f"\nThis link creates the app:\n\n{adapter.app_link(installation.config.platforms[name])}")
        output.say(f"\n{adapter.set_up}\n")
    while True:
        for each in to_ask:
            tokens[each] = prompts.secret(each)
            hide(tokens[each])
        installation = replace(installation, secrets=tokens)
        try:
            _on_platform(installation, name, lambda platform: platform.check())
            break
        except BadCredentials as error:
            if not sys.stdin.isatty():
                raise
            output.say(redact(str(error)))
            to_ask = list(adapter.secrets)
    saved_in = _save(installation.config.path, {each: tokens[each] for each in adapter.secrets})
    output.say(f"The tokens work, and are saved in {saved_in}.")
    _on_platform(installation, name, _check_app)
    return installation


def _save(config_path: Path, tokens: dict[str, str]) -> Path:
    """Save tokens, encrypted if the installation's other tokens are. Return where they are."""
    if secrets.encrypted_files(config_path) and secrets.save_encrypted(config_path, tokens):
        return secrets.encrypted_files(config_path)[0].parent
    return secrets.save(config_path, tokens)


async def _check_app(platform: Platform) -> None:
    """Raise if the chat app lacks a setting that the relay needs. Otherwise say how to invite its bot."""
    if not isinstance(platform, Diagnoses):
        return
    findings = await platform.diagnose(may_connect=False)
    if problems := [problem for problem in findings.values() if problem]:
        raise RelayError(f"{' '.join(problems)} Then run `relay init` again.")
    output.say(await platform.invitation())


def learn_admin(installation: Installation, name: str) -> str:
    """Show a one-time code, and return the id of the person who sends it to the bot."""

    def show(code: str) -> None:
        output.say(f"\nSend the bot this code, in a direct message or with a mention: {code}")
        output.say(f"Whoever does becomes the admin. It works once, for {CODE_LIFETIME_SECONDS // 60} minutes.")

    async def learn(platform: Platform) -> str:
        return (await Pairing().learn(platform, show)).author

    return _on_platform(installation, name, learn)


def choose_channel(installation: Installation, name: str, admin: str) -> str:
    """Ask which of the bot's channels to use. The admin's id stands for direct messages."""

    async def listed(platform: Platform) -> dict[str, str]:
        channels = await platform.channels() if isinstance(platform, Diagnoses) else []
        return {each.name: each.id for each in channels[:_MAX_CHANNELS]}

    while True:
        choices = _on_platform(installation, name, listed) | {"direct messages with the bot": admin, "look again": ""}
        if chosen := prompts.choose("Where should the agent answer?", choices, "--channel"):
            return chosen
