"""Sends private notices as direct messages. In a channel, only the answer to an interaction can be private."""

import secrets
from collections.abc import Sequence

from platforms.base import Button, Place
from platforms.discord import ids, outgoing
from platforms.discord.api import Api
from platforms.discord.channels import Channels


async def notify(
    api: Api, channels: Channels, place: Place, person: str, text: str, buttons: Sequence[Button] = ()
) -> None:
    """Send a person a notice about a place."""
    direct = await channels.direct_with(ids.local(person))
    about = "" if direct.place.channel == place.channel else f"In <#{ids.local(place.channel)}>: "
    for message in outgoing.private_messages(about + text, buttons):
        body = message | {"nonce": secrets.token_hex(12), "enforce_nonce": True}
        await api.call("POST", "/channels/{channel_id}/messages", body, channel_id=direct.id)
