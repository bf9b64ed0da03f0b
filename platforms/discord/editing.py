"""Edits a post. Only its author can do that, which is either the bot or one of its webhooks."""

import contextlib
from dataclasses import replace

from platforms.base import Outgoing
from platforms.discord import history, ids, outgoing
from platforms.discord.api import Api, DiscordRefused, Json
from platforms.discord.posting import Poster, remember
from platforms.discord.webhooks import WebhookGone, Webhooks

_NOT_ITS_AUTHOR = 50005


class Editor:
    """Edits the bot's posts."""

    def __init__(self, api: Api, poster: Poster, webhooks: Webhooks) -> None:
        self._api = api
        self._poster = poster
        self._webhooks = webhooks
        self._replacements: dict[str, str] = {}  # by the id of a post that can no longer be edited

    async def edit(self, message_id: str, post: Outgoing) -> None:
        """Change a post. If its webhook is gone, nobody can, and the new text goes into a post that replaces it."""
        replacement = replace(post, key=f"in place of {message_id}", agent="", ping=None)
        if message_id not in self._replacements:
            with contextlib.suppress(WebhookGone):
                await self._edit(message_id, post)
                return
        if found := self._replacements.get(message_id) or await self._poster.find(replacement):
            await self._edit(found, replacement)
        remember(self._replacements, message_id, found or await self._poster.post(replacement))

    async def _edit(self, message_id: str, post: Outgoing) -> None:
        for channel_id in await self._poster.possible_channels(post.place):
            try:
                await self._edit_in(channel_id, message_id, post)
                return
            except DiscordRefused as refusal:
                if refusal.status != 404:
                    raise

    async def _edit_in(self, channel_id: str, message_id: str, post: Outgoing) -> None:
        if not (webhook_id := self._poster.webhook_ids.get(message_id)):
            path = "/channels/{channel_id}/messages/{message_id}"
            try:
                await self._api.call("PATCH", path, _body(post), channel_id=channel_id, message_id=message_id)
                return
            except DiscordRefused as refusal:  # It may be a webhook's post from before a restart.
                raw = None
                if refusal.code == _NOT_ITS_AUTHOR:
                    raw = await history.read_one(self._api, channel_id, message_id)
                if not (raw and raw.get("webhook_id") and await self._api.is_own(raw)):
                    raise
            webhook_id = raw["webhook_id"]
            remember(self._poster.webhook_ids, message_id, webhook_id)
        webhook = await self._webhooks.with_id(webhook_id)
        thread = None if channel_id == ids.local(post.place.channel) else channel_id
        await self._webhooks.edit(webhook, thread, message_id, _body(post, is_named=True))


def _body(post: Outgoing, *, is_named: bool = False) -> Json:
    body = outgoing.content(post, post.part.text, is_named=is_named)
    if post.part.as_file or len(body["content"]) > outgoing.MAX_CONTENT_CHARS:
        del body["content"]  # The text was sent as a file, and stays there.
    return body
