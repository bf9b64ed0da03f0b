"""Set up a chat service for `relay init`: its tokens, its admin and a channel."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from platforms.base import BadCredentials, Diagnoses, LinksPairing, Platform, PlatformError, Refused
from relay.cli import output, prompts
from relay.common.redact import hide, redact
from relay.config import addresses, edit, secrets, settings
from relay.errors import RelayError, SetUpError, UsageError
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


def with_settings(installation: Installation, name: str, *, again: bool = False) -> Installation:
    """Ask for the addresses that a chat service needs and that the config lacks, or `again` for all, and save them."""
    questions = addresses.platform_adapters()[name].needs
    path = installation.config.path
    for key in questions if again else installation.missing_settings(name):
        if not prompts.can_ask():
            raise UsageError(f"There is no terminal to ask at. Set `{key}` under [{name}] in {path}.")
        while not _try_to_set(path, name, key, questions[key], getattr(installation.config.platforms[name], key)):
            pass
        installation = replace(installation, config=settings.load(path))
    return installation


def _try_to_set(path: Path, table: str, key: str, question: str, default: str | None) -> bool:
    address = prompts.text(f"\n{question}", default or "", key)
    try:
        edit.set_in_table(path, table, key, address if "://" in address else f"https://{address}")
    except SetUpError as error:
        output.say(str(error).partition(": ")[2])
        return False
    return True


def _ask_for_tokens(installation: Installation, name: str, wanted: Sequence[str]) -> Mapping[str, str]:
    """Return the tokens that the person pastes, or that the service gives for a user name and a password."""
    log_in = addresses.platform_adapters()[name].log_in
    if wanted and log_in and prompts.can_ask():
        user = prompts.text("The bot's user name, or nothing to paste a token", "", "")
        if user:
            return asyncio.run(log_in(installation.config.platforms[name], user, prompts.password("Its password")))
    return {each: prompts.secret(each) for each in wanted}


def with_tokens(installation: Installation, name: str) -> Installation:
    """Return the installation with working tokens for a chat service, asking for new ones if need be, and save them."""
    adapter = addresses.platform_adapters()[name]
    tokens = dict(installation.secrets)
    to_ask = [each for each in adapter.secrets if each not in tokens]
    if to_ask:
        if adapter.app_link:
            output.say(f"\nThis link creates the app:\n\n{adapter.app_link(installation.config.platforms[name])}")
        output.say(f"\n{adapter.set_up}\n")
    installation = with_settings(installation, name)
    while True:
        try:
            for each, token in _ask_for_tokens(installation, name, to_ask).items():
                tokens[each] = token
                hide(token)
            installation = replace(installation, secrets=tokens)
            _on_platform(installation, name, lambda platform: platform.check())
            break
        except PlatformError as error:
            if not (prompts.can_ask() and (adapter.needs or isinstance(error, BadCredentials))):
                raise
            output.say(redact(str(error)))
            is_about_the_tokens = isinstance(error, BadCredentials)
            to_ask = [each for each in adapter.secrets if is_about_the_tokens or each not in tokens]
            if not is_about_the_tokens:
                installation = with_settings(installation, name, again=True)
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

    async def learn(platform: Platform) -> str:
        pairing = Pairing()
        how = "Send the bot this code, in a direct message or with a mention"
        if not addresses.notations()[name].has_direct_messages:
            how = "Mention the bot in a channel, with this code"
        if addresses.platform_adapters()[name].invites_first:
            how = f"The bot has invited {await _invite(platform, name)} to a room. Join it, and send this code there"
        if isinstance(platform, LinksPairing):
            link = await platform.pairing_link(pairing.code)
            how = f"Open this link and press Start:\n\n  {link}\n\nOr send the bot this code in a direct message"

        def show(code: str) -> None:
            output.say(f"\n{how}: {code}")
            output.say(f"Whoever does becomes the admin. It works once, for {CODE_LIFETIME_SECONDS // 60} minutes.")

        return (await pairing.learn(platform, show)).author

    return _on_platform(installation, name, learn)


async def _invite(platform: Platform, name: str) -> str:
    """Ask who the admin will be, and open a conversation with them. The code then shows that the id was right."""
    while True:
        written = prompts.text(
            f"\nWhat is your own id? {addresses.notations()[name].person_help}\nYour id", "", "--admin"
        )
        try:
            person = addresses.without_platform(addresses.parse_person(written, name))
            await platform.find_channel(person)
        except (Refused, UsageError) as error:
            output.say(str(error))
        else:
            return person


def choose_channel(installation: Installation, name: str, admin: str) -> str:
    """Ask which of the bot's channels to use. The admin's id stands for direct messages."""

    async def listed(platform: Platform) -> dict[str, str]:
        channels = await platform.channels() if isinstance(platform, Diagnoses) else []
        return {each.name: each.id for each in channels[:_MAX_CHANNELS]}

    direct = {"direct messages with the bot": admin} if addresses.notations()[name].has_direct_messages else {}
    while True:
        choices = _on_platform(installation, name, listed) | direct | {"look again": ""}
        if chosen := prompts.choose("Where should the agent answer?", choices, "--channel"):
            return chosen
