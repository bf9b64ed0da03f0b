"""Finds out who the bot is, and which workspace it is in."""

import contextlib
from dataclasses import dataclass

from platforms.base import Place, PlatformError
from platforms.slack.api import Api, Json
from platforms.slack.ids import local


@dataclass(frozen=True, slots=True)
class Bot:
    """The app's bot user."""

    user_id: str
    bot_id: str = ""  # A post under an agent's name has only this id, and no user.
    names: tuple[str, ...] = ()  # the name that people see, and then its handle
    workspace_url: str = "https://slack.com/"

    @property
    def ids(self) -> set[str]:
        return set(filter(None, (self.user_id, self.bot_id)))

    def wrote(self, raw: Json) -> bool:
        """Return whether a message is the bot's own, under whatever name it was posted."""
        return raw.get("user") == self.user_id or raw.get("bot_id") in self.ids

    def address_of(self, place: Place, message_id: str | None) -> str:
        """Return the address of a message, in the form of Slack's permalinks. With no id, return that of the place."""
        channel, message_id = local(place.channel), message_id or place.thread
        address = f"{self.workspace_url.rstrip('/')}/archives/{channel}"
        if message_id:
            address += f"/p{message_id.replace('.', '')}"
        if place.thread and place.thread != message_id:
            address += f"?thread_ts={place.thread}&cid={channel}"
        return address


async def name_of(api: Api, user_id: str) -> str:
    """Return the name that people see for a person or a bot."""
    user = (await api.call(api.client.users_info(user=user_id)))["user"]
    return str(user.get("profile", {}).get("display_name") or user.get("real_name") or user.get("name") or user_id)


async def time_zone_of(api: Api, user_id: str) -> str:
    user = (await api.call(api.client.users_info(user=user_id)))["user"]
    return str(user.get("tz") or "")


async def identify(api: Api) -> Bot:
    """Ask Slack whose token this is."""
    own = await api.call(api.client.auth_test())
    names = [own["user"]]
    with contextlib.suppress(PlatformError):  # Hints work with the handle too, since it is recognised as plain text.
        names.insert(0, await name_of(api, own["user_id"]))
    return Bot(own["user_id"], own.get("bot_id", ""), tuple(names), own["url"])
