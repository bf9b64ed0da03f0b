"""The part of `relay init` that concerns a chat service: its tokens, its admin and its channels."""

import asyncio
import sys
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import TypeVar

from platforms.base import BadCredentials, Diagnoses, Platform
from relay.cli import output, prompts
from relay.common.redact import hide, redact
from relay.config import addresses, sealed, secrets
from relay.errors import RelayError
from relay.installation.installation import Installation
from relay.installation.pairing import LASTS_SECONDS, Pairing

T = TypeVar("T")

_MOST_LISTED = 30


def _with(installation: Installation, name: str, work: Callable[[Platform], Awaitable[T]]) -> T:
    async def run() -> T:
        async with installation.platform(name) as platform:
            return await work(platform)

    return asyncio.run(run())


async def _vet(platform: Platform) -> list[str]:
    if not isinstance(platform, Diagnoses):
        return []
    if problems := list(filter(None, (await platform.diagnose(may_connect=False)).values())):
        raise RelayError(f"{' '.join(problems)} Then run `relay init` again.")
    return [await platform.invitation()]


def with_tokens(installation: Installation, name: str) -> Installation:
    """Those that it has, if they work, and else new ones."""
    adapter, tokens = addresses.platform_adapters()[name], dict(installation.secrets)
    if wanted := [each for each in adapter.secrets if each not in tokens]:
        if adapter.app_link:
            output.say(f"\nThis link creates the app:\n\n{adapter.app_link(installation.config.platforms[name])}")
        output.say(f"\n{adapter.set_up}\n")
    while True:
        for each in wanted:
            tokens[each] = prompts.secret(each)
            hide(tokens[each])
        trial = replace(installation, secrets=tokens)
        try:
            _with(trial, name, lambda platform: platform.check())
            break
        except BadCredentials as error:
            if not sys.stdin.isatty():
                raise
            output.say(redact(str(error)))
            tokens, wanted = {key: tokens[key] for key in tokens.keys() - set(adapter.secrets)}, list(adapter.secrets)
    path, own = installation.config.path, {each: tokens[each] for each in adapter.secrets}
    is_sealed = bool(sealed.files(path)) and sealed.write(path, own)
    saved = sealed.files(path)[0].parent if is_sealed else secrets.save(path, own)
    output.say(f"The tokens work, and are saved in {saved}.")
    for line in _with(trial, name, _vet):
        output.say(line)
    return trial


def learn_admin(installation: Installation, name: str) -> str:
    def show(code: str) -> None:
        output.say(f"\nSend the bot this code, in a direct message or with a mention: {code}")
        output.say(f"Whoever does becomes the admin. It works once, for {LASTS_SECONDS // 60} minutes.")

    async def learn(platform: Platform) -> str:
        return (await Pairing().learn(platform, show)).author

    return _with(installation, name, learn)


def choose_channel(installation: Installation, name: str, admin: str) -> str:
    async def listed(platform: Platform) -> dict[str, str]:
        channels = await platform.channels() if isinstance(platform, Diagnoses) else []
        return {each.name: each.id for each in channels[:_MOST_LISTED]}

    while True:
        choices = _with(installation, name, listed) | {"direct messages with the bot": admin, "look again": ""}
        if chosen := prompts.choose("Where should the agent answer?", choices, "--channel"):
            return chosen
