"""The loopback Discord's channel webhooks. This is a part of `DiscordApi`."""

import re

from tests.support import discord_objects as objects
from tests.support.discord_errors import FORBIDDEN, INVALID_BODY, UNKNOWN_MESSAGE, UNKNOWN_WEBHOOK, DiscordError
from tests.support.discord_objects import APPLICATION


class Webhooks:
    """A webhook has no nonce, cannot reply to a message, and is not bound by the bot's permissions."""

    def add_webhook(self, channel, name="Theirs", application=None):
        """Add a webhook. By default a person has made it, and no application owns it."""
        webhook = objects.webhook(self.new_id(), channel, name, application)
        self.webhooks[webhook["id"]] = webhook
        return webhook

    def store_from_webhook(self, webhook, channel, name, content, **fields):
        self.users[webhook["id"]] = objects.user(webhook["id"], name, bot=True) | {"username": name}
        fields["webhook_id"] = webhook["id"]
        if webhook["application_id"]:
            fields["application_id"] = webhook["application_id"]
        message = self.store(channel, webhook["id"], content, **fields)
        del self.users[webhook["id"]]
        return message

    def _channel_webhooks(self, arguments):
        channel = self._place(arguments, "webhooks")
        found = [each for each in self.webhooks.values() if each["channel_id"] == channel["id"]]
        for each in found:  # Another application's token is withheld, but not that of a webhook which a person made.
            if each["application_id"] not in (None, APPLICATION):
                each.pop("token", None)
        return found

    def _create_webhook(self, arguments):
        if "position" not in self._place(arguments, "webhooks"):
            raise DiscordError(400, 50024, "Cannot execute action on this channel type")
        if len(self._channel_webhooks(arguments)) >= 15:
            raise DiscordError(400, 30007, "Maximum number of webhooks reached (15)")
        return self.add_webhook(arguments["channel"], arguments["name"], APPLICATION)

    def _webhook(self, arguments):
        if not (webhook := self.webhooks.get(arguments["webhook"])):
            raise UNKNOWN_WEBHOOK
        if "token" not in arguments and webhook["application_id"] != APPLICATION:
            raise FORBIDDEN
        if arguments.get("token", webhook["token"]) != webhook["token"]:
            raise DiscordError(401, 50027, "Invalid Webhook Token")
        return webhook

    def _webhook_place(self, arguments):
        parent = self._webhook(arguments)["channel_id"]
        if "thread_id" not in arguments:
            return self.channels[parent]
        if (thread := self.channels.get(arguments["thread_id"], {})).get("parent_id") != parent:
            raise DiscordError(400, 10003, "Unknown Channel")
        return thread

    def _post_by_webhook(self, arguments):
        channel, webhook = self._webhook_place(arguments), self._webhook(arguments)
        if channel["type"] == objects.FORUM:
            raise DiscordError(400, 220001, "Webhooks posted to forum channels must have a thread_name or thread_id")
        if channel.get("thread_metadata", {}).get("locked"):
            raise DiscordError(403, 160005, "Thread is locked")
        name = arguments.get("username", webhook["name"])
        if re.search("clyde|discord", name, re.IGNORECASE) or len(name) > 80:
            raise INVALID_BODY
        self._check_content(arguments)
        fields = self._shown(arguments)
        message = self.store_from_webhook(webhook, channel["id"], name, arguments["content"].strip(), **fields)
        self.pictures[message["id"]] = arguments.get("avatar_url")
        self.dispatch("MESSAGE_CREATE", self.as_event(message))
        return message if arguments.get("wait") == "true" else None

    def _edit_by_webhook(self, arguments):
        channel, message = self._webhook_place(arguments), self.messages.get(arguments["message"], {})
        if (message.get("webhook_id"), message.get("channel_id")) != (arguments["webhook"], channel["id"]):
            raise UNKNOWN_MESSAGE
        if channel.get("thread_metadata", {}).get("archived"):
            raise DiscordError(400, 50083, "Thread is archived")
        return self._change(message, arguments)
