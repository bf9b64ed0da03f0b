"""Passes slash commands, clicks, shortcuts and filled forms to the hub, and gives each its private answer."""

import asyncio
import json
import logging
from collections.abc import Awaitable

from slack_bolt.async_app import AsyncAck

from platforms.base import Inbox, Invocation, Place, PlatformError, Reply
from platforms.slack import forms, home, private
from platforms.slack.api import Api, Json
from platforms.slack.decoding import Decoder
from platforms.slack.identity import Bot
from platforms.slack.ids import local, qualify
from platforms.slack.private import Recipient

log = logging.getLogger(__name__)

SHORTCUT_ID = "relay_ask"  # as in the manifest
_NOT_STORED = "The relay could not store this just now. Send it again in a moment."
_NEEDS_TEXT = "Write something here first."


def _is_direct(place: Place) -> bool:
    return local(place.channel).startswith("D")


class Interactions:
    """Bolt's listeners for what a person does other than writing a message."""

    def __init__(self, api: Api, bot: Bot, inbox: Inbox) -> None:
        self._api = api
        self._bot = bot
        self._inbox = inbox
        self._answering: set[asyncio.Task[None]] = set()

    async def on_command(self, command: Json, ack: AsyncAck) -> None:
        decoder = Decoder()
        text = decoder.text(command.get("text") or "")
        place, author = Place(qualify(command["channel_id"])), qualify(command["user_id"])
        key = command["trigger_id"]
        invocation = Invocation(key, place, author, text, tuple(decoder.mentions), direct=_is_direct(place))
        reply = await self._inbox.respond(invocation)
        if reply.form:
            await ack()
            self._later(self._answer(reply, place, Recipient(author, place, command.get("response_url", "")), key))
        elif reply.is_needless:
            await ack()
        else:
            await ack(private.payload(reply.text, reply.buttons, place))

    async def on_click(self, body: Json, action: Json, ack: AsyncAck) -> None:
        control, token, *acts_at = json.loads(action["value"])
        # A click on a private message comes without the message, and only its container names the thread.
        thread = body.get("message", {}).get("thread_ts") or body.get("container", {}).get("thread_ts")
        recipient = self._recipient(body, thread)
        place = Place(*acts_at) if acts_at else recipient.place
        key = body["trigger_id"]
        invocation = Invocation(key, place, recipient.person, control, token=token, direct=_is_direct(place))
        reply = await self._inbox.respond(invocation)
        await ack()
        self._later(self._answer(reply, place, recipient, key))

    async def on_shortcut(self, body: Json, ack: AsyncAck) -> None:
        message = body["message"]
        recipient = self._recipient(body, message.get("thread_ts"))
        place = Place(recipient.place.channel, message.get("thread_ts") or message["ts"])
        key = body["trigger_id"]
        invocation = Invocation(key, place, recipient.person, "ask", direct=_is_direct(place), about=message["ts"])
        reply = await self._inbox.respond(invocation)
        await ack()
        self._later(self._answer(reply, place, recipient, key))

    async def on_form(self, body: Json, ack: AsyncAck) -> None:
        sent = forms.submission(body)
        try:
            reply = await self._inbox.respond(sent.invocation)
        except Exception as error:  # The store is unavailable. An error keeps the dialog open, with its text.
            log.error("a form was not stored: %s: %s", type(error).__name__, error)
            await ack(response_action="errors", errors={forms.FIELD: _NOT_STORED})
            return
        if reply.form and not sent.typed:
            await ack(response_action="errors", errors={forms.FIELD: _NEEDS_TEXT})
            return
        await ack()
        if not reply.is_needless:
            text = forms.with_copy(reply.text, sent.typed) if sent.typed and not reply.has_worked else reply.text
            content = private.payload(text, reply.buttons, sent.invocation.place)
            self._later(private.send(self._api, sent.recipient, content))

    async def on_home_opened(self, event: Json) -> None:
        if event.get("tab") == "home":  # The same event comes for the tab of messages.
            self._later(self._publish_home(event["user"]))

    def _recipient(self, body: Json, thread: str | None) -> Recipient:
        place = Place(qualify(body["channel"]["id"]), thread)
        return Recipient(qualify(body["user"]["id"]), place, body.get("response_url", ""))

    async def _answer(self, reply: Reply, place: Place, recipient: Recipient, trigger_id: str) -> None:
        """Open the reply's form, or else show its text."""
        if reply.form:
            view = forms.view(reply.form, place, recipient)
            try:
                await self._api.call(self._api.client.views_open(trigger_id=trigger_id, view=view))
                return
            except PlatformError as error:  # Slack allows only three seconds.
                log.warning("a form could not be opened: %s", error)
        elif reply.is_needless:
            return
        await private.send(self._api, recipient, private.payload(reply.text, reply.buttons, place))

    async def _publish_home(self, user_id: str) -> None:
        view = home.view(await self._inbox.home(qualify(user_id)), self._bot)
        await self._api.call(self._api.client.views_publish(user_id=user_id, view=view))

    def _later(self, answering: Awaitable[None]) -> None:
        """Answer in the background. Bolt sends the acknowledgement only once the listener has returned."""

        async def answer() -> None:
            try:
                await answering
            except Exception as error:
                log.warning("a private answer was not delivered: %s: %s", type(error).__name__, error)

        task = asyncio.create_task(answer())
        self._answering.add(task)
        task.add_done_callback(self._answering.discard)
