"""Checks what the bot is allowed to do in a channel, and says how to grant what it lacks."""

import contextlib

import discord

from platforms.base import Refused
from platforms.discord.api import Api, as_platform_errors
from platforms.discord.channels import Channel

_READ_HISTORY = "Read Message History"
_NEEDED = {
    "view_channel": "View Channel",
    "send_messages": "Send Messages",
    "send_messages_in_threads": "Send Messages in Threads",
    "create_public_threads": "Create Public Threads",
    "read_message_history": _READ_HISTORY,
    "add_reactions": "Add Reactions",
    "attach_files": "Attach Files",
}


async def invitation(api: Api) -> str:
    """Return the link that adds the bot to a server, with the permissions that it needs."""
    needed = discord.Permissions(**dict.fromkeys(_NEEDED, True)).value
    return f"https://discord.com/oauth2/authorize?client_id={await api.application()}&scope=bot&permissions={needed}"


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
