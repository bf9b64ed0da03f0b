"""Turns a notice's reference to another post into a link. The address is known only once that post has been sent."""

import re

from platforms.base import LinksMessages, Place, Platform, Refused
from relay.hub import outbox
from relay.hub.core.hints import CODE
from relay.hub.core.notices import POST_LINK
from relay.store.database import Store, Transaction

_LINK_OR_CODE = re.compile(rf"{CODE.pattern}|\[(?P<label>[\w ]+)\]\({POST_LINK}(?P<key>[^\s()]+)\)", re.DOTALL)


def _find(tx: Transaction, channel: str, key: str) -> tuple[Place, str] | None:
    post = outbox.first_part(tx, key)
    if not (post and post.channel == channel and post.message_id):
        return None
    return Place(channel, outbox.real_thread(post.thread)), post.message_id


async def _address(store: Store, platform: Platform, channel: str, key: str) -> str:
    if not isinstance(platform, LinksMessages) or not (found := await store.run(_find, channel, key)):
        return ""
    try:
        return await platform.address_of(*found)
    except Refused:
        return ""


async def filled_in(store: Store, platform: Platform, channel: str, text: str) -> str:
    """Return the text with its links. Where there is no address, only the link's words remain."""
    if POST_LINK not in text:
        return text
    keys = {found["key"] for found in _LINK_OR_CODE.finditer(text) if found["key"]}
    addresses = {key: await _address(store, platform, channel, key) for key in keys}

    def linked(found: re.Match[str]) -> str:
        if not found["key"]:
            return found[0]
        address = addresses[found["key"]]
        return f"[{found['label']}]({address})" if address else found["label"]

    return _LINK_OR_CODE.sub(linked, text)
