"""Builds the Bolt app, which passes Slack's events to the hub and acknowledges each once the hub has stored it."""

import logging
import os
import re

from slack_bolt.async_app import AsyncAck, AsyncApp, AsyncBoltRequest
from slack_bolt.authorization import AuthorizeResult

from platforms.base import Inbox
from platforms.slack import forms, incoming
from platforms.slack.api import SILENT, Api, Json
from platforms.slack.identity import Bot
from platforms.slack.ids import qualify
from platforms.slack.interactions import SHORTCUT_ID, Interactions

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


def build_app(api: Api, bot: Bot, inbox: Inbox) -> AsyncApp:
    """Return a Bolt app that passes messages, and all else that people do, to the inbox."""
    app = _new_app(api, bot)
    interactions = Interactions(api, bot, inbox)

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

    async def on_other(ack: AsyncAck) -> None:
        await ack()  # Slack would keep sending an event that nobody acknowledges.

    async def on_error(error: Exception) -> None:
        log.error("an envelope from Slack was not acknowledged: %s: %s", type(error).__name__, error)

    app.event("message")(on_message)
    app.command(_ANY)(interactions.on_command)
    app.action(re.compile("relay_.*"))(interactions.on_click)
    app.message_shortcut(SHORTCUT_ID)(interactions.on_shortcut)
    app.view_submission(forms.CALLBACK_ID)(interactions.on_form)
    app.event("app_home_opened")(interactions.on_home_opened)
    app.event(_ANY)(on_other)
    app.error(on_error)
    return app
