"""Builds the Bolt app, which passes Slack's events to the hub and acknowledges each once the hub has stored it."""

import asyncio
import json
import logging
import os
import re
from collections.abc import Awaitable, Callable

from slack_bolt.async_app import AsyncAck, AsyncApp, AsyncBoltRequest
from slack_bolt.authorization import AuthorizeResult

from platforms.base import Inbox, Invocation, Place, PlatformError
from platforms.slack import incoming, outgoing
from platforms.slack.api import SILENT, Api, Json
from platforms.slack.decoding import Decoder
from platforms.slack.identity import Bot
from platforms.slack.ids import qualify

log = logging.getLogger(__name__)

_ANY = re.compile(".*")


def _new_app(api: Api, bot: Bot) -> AsyncApp:
    # Left to itself Bolt calls auth.test at the first event, and acknowledges the event unheard if that fails.
    async def authorize() -> AuthorizeResult:
        return AuthorizeResult(
            enterprise_id=None, team_id=None, bot_user_id=bot.user_id, bot_id=bot.bot_id, bot_token=api.client.token
        )

    # This variable, perhaps meant for the agent's own project, would switch Bolt to OAuth.
    client_id = os.environ.pop("SLACK_CLIENT_ID", None)
    try:
        # Bolt sets the level of whichever logger has the app's name.
        return AsyncApp(
            name="slack_bolt.relay", logger=SILENT, client=api.client, authorize=authorize, process_before_response=True
        )
    finally:
        if client_id is not None:
            os.environ["SLACK_CLIENT_ID"] = client_id


def build_app(api: Api, bot: Bot, inbox: Inbox, whisper: Callable[[Place, str, str], Awaitable[None]]) -> AsyncApp:
    """Return a Bolt app that passes messages, slash commands and clicks to the inbox."""
    app = _new_app(api, bot)
    answering: set[asyncio.Task[None]] = set()

    async def on_message(event: Json, request: AsyncBoltRequest) -> None:
        channel, changed = event["channel"], event.get("message", {})
        if event.get("subtype") == "message_deleted":
            await inbox.deleted(qualify(channel), event["deleted_ts"])
        elif event.get("subtype") != "message_changed":
            redelivered = request.headers.get("x-slack-retry-num", ["0"])[0] != "0"
            await inbox.message(incoming.parse(channel, event, bot, redelivered=redelivered))
        elif changed.get("subtype") == "tombstone":  # a deleted parent that has replies
            await inbox.deleted(qualify(channel), changed["ts"])
        elif changed.get("edited"):  # not a link's preview or a new reply
            await inbox.edited(incoming.parse(channel, changed, bot))

    async def on_command(command: Json, ack: AsyncAck) -> None:
        decoder = Decoder()
        text = decoder.text(command.get("text") or "")
        place = Place(qualify(command["channel_id"]))
        author = qualify(command["user_id"])
        direct = command["channel_id"].startswith("D")
        invocation = Invocation(command["trigger_id"], place, author, text, tuple(decoder.mentions), direct=direct)
        answer = await inbox.invoked(invocation)
        await ack(outgoing.private_text(answer))

    async def answer_click(place: Place, person: str, answer: str) -> None:
        try:
            await whisper(place, person, answer)
        except PlatformError as error:
            log.warning("the answer to a click was not delivered: %s", error)

    async def on_click(body: Json, action: Json, ack: AsyncAck) -> None:
        control, token = json.loads(action["value"])
        place = Place(qualify(body["channel"]["id"]), body.get("message", {}).get("thread_ts"))
        author = qualify(body["user"]["id"])
        direct = body["channel"]["id"].startswith("D")
        answer = await inbox.invoked(Invocation(body["trigger_id"], place, author, control, token=token, direct=direct))
        await ack()
        # A click's acknowledgement cannot carry text, and must not wait for the call that does.
        task = asyncio.create_task(answer_click(place, author, answer))
        answering.add(task)
        task.add_done_callback(answering.discard)

    async def on_other(ack: AsyncAck) -> None:
        await ack()  # Slack would keep sending an event that nobody acknowledges.

    async def on_error(error: Exception) -> None:
        log.error("an envelope from Slack was not acknowledged: %s: %s", type(error).__name__, error)

    app.event("message")(on_message)
    app.command(_ANY)(on_command)
    app.action(re.compile("relay_.*"))(on_click)
    app.event(_ANY)(on_other)
    app.error(on_error)
    return app
