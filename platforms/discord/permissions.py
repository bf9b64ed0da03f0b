"""Checks what the bot is allowed to do in a channel, and says how to grant what it lacks."""

import contextlib

import discord

from platforms.base import Refused
from platforms.discord.api import Api, Json, as_platform_errors
from platforms.discord.channels import Channel

ATTACH_FILES = "Attach Files"
_READ_HISTORY = "Read Message History"
_NEEDED = {
    "view_channel": "View Channel",
    "send_messages": "Send Messages",
    "send_messages_in_threads": "Send Messages in Threads",
    "create_public_threads": "Create Public Threads",
    "read_message_history": _READ_HISTORY,
    "add_reactions": "Add Reactions",
    "attach_files": ATTACH_FILES,
}
# The bot works without these. Each has its name in Discord's settings, and what it adds.
_EXTRAS = {
    "manage_webhooks": ("Manage Webhooks", "each agent would post under its own name and picture"),
    "pin_messages": ("Pin Messages", "the bot could pin an agent's status card"),
}


async def invitation(api: Api) -> str:
    """Return the link that adds the bot to a server, with all the permissions that it can use."""
    wanted = discord.Permissions(**dict.fromkeys([*_NEEDED, *_EXTRAS], True)).value
    return f"https://discord.com/oauth2/authorize?client_id={await api.application()}&scope=bot&permissions={wanted}"


async def missing(api: Api, channel: Channel) -> list[str]:
    """Return the permissions that the bot lacks, as Discord's settings name them. Return none if that is unknown."""
    if channel.guild:
        client = await api.client()
        with contextlib.suppress(Refused), as_platform_errors():
            guild = await client.fetch_guild(int(channel.guild), with_counts=False)
            member = await guild.fetch_member(int(await api.bot()))
            try:
                allowed = (await guild.fetch_channel(int(channel.id))).permissions_for(member)
            except discord.Forbidden:
                return [_NEEDED["view_channel"]]
            return [
                name
                for flag, name in _NEEDED.items()
                if not getattr(allowed, flag) and (channel.has_threads or "thread" not in flag)
            ]
    return []


async def missing_extras(api: Api, guilds: list[Json]) -> list[str]:
    """Return a sentence for each optional permission that the bot's roles lack in one of these servers."""
    sentences = []
    granted = [(guild["name"], discord.Permissions(int(guild["permissions"]))) for guild in guilds]
    for flag, (name, gain) in _EXTRAS.items():
        if lacking := [guild for guild, allowed in granted if not (allowed.administrator or getattr(allowed, flag))]:
            sentences.append(
                f"With {name} in {', '.join(lacking)}, {gain}: allow it for the bot's role under "
                f"Server Settings > Roles, or invite the bot again with {await invitation(api)}"
            )
    return sentences


def advice_for_anyone(action: str, permission: str) -> str:
    """Tell a person in chat, who may not manage the server, that the bot lacks a permission."""
    return (
        f"The bot may not {action} in this channel. "
        f"Someone who manages the server can allow it {permission} under Edit Channel > Permissions"
    )


async def advice(api: Api, lacking: list[str]) -> str:
    """Tell the operator how to grant the lacking permissions."""
    return (
        f"The bot lacks {', '.join(lacking)} here. Allow that under Edit Channel > Permissions, "
        f"or invite it again with {await invitation(api)}"
    )


async def check_history(api: Api, channel: Channel) -> None:
    """Raise `Refused` if the bot may not read the history. Discord itself would only answer with an empty list."""
    if _READ_HISTORY in (lacking := await missing(api, channel)):
        raise Refused(await advice(api, lacking))
