"""Finds Slack channels by their ids and names."""

import contextlib
import difflib

from platforms.base import ChannelInfo, Refused
from platforms.slack.api import Api, Json, SlackRefused
from platforms.slack.ids import local, parse_channel, parse_person, qualify

_KINDS = "public_channel,private_channel"
_PAGES_OF_OTHER_CHANNELS = 3  # Listing the whole of a large workspace takes minutes.


async def own(api: Api) -> dict[str, Json]:
    """Return the channels that the bot is in, by name."""
    pages = api.pages("users.conversations", "channels", types=_KINDS, exclude_archived=1)
    return {channel["name"]: channel async for page in pages for channel in page}


async def find(api: Api, written: str) -> ChannelInfo:
    """Look up a channel by its id, its `#name`, or the person whose direct messages it holds."""
    with_person = parse_person(written)
    if with_person:
        channel = (await api.call(api.client.conversations_open(users=local(with_person))))["channel"]
    elif known := parse_channel(written):
        channel = (await api.call(api.client.conversations_info(channel=local(known))))["channel"]
    else:
        channel = await _named(api, written.removeprefix("#").lower())
    if channel.get("is_archived"):
        raise SlackRefused("is_archived")
    if with_person or channel.get("is_im"):
        return ChannelInfo(qualify(channel["id"]), "direct messages", direct=True)
    warning = "The bot is not in this channel yet. Invite it there with /invite."
    name = f"#{channel.get('name', channel['id'])}"
    return ChannelInfo(qualify(channel["id"]), name, "" if channel.get("is_member", True) else warning)


async def _named(api: Api, name: str) -> Json:
    """Look among the bot's own channels, and then briefly among those that it has not been invited to."""
    known = await own(api)
    async with contextlib.aclosing(api.pages("conversations.list", "channels", types=_KINDS)) as pages:
        for _ in range(_PAGES_OF_OTHER_CHANNELS):
            if name not in known:
                known |= {channel["name"]: channel for channel in await anext(pages, [])}
    if name in known:
        return known[name]
    similar = difflib.get_close_matches(name, known, 1)
    near = f" Did you mean #{similar[0]}?" if similar else ""
    raise Refused(f"Slack shows the bot no channel named #{name}.{near} If the name is right, invite the bot first")
