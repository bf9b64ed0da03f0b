"""Implements the platform contract for Slack."""

import asyncio
import contextlib
from collections.abc import Iterator, Mapping, Sequence

from slack_bolt.async_app import AsyncApp

from platforms.base import (
    Attachment,
    BadCredentials,
    Button,
    ChannelInfo,
    Excerpt,
    Inbox,
    Link,
    Mark,
    Message,
    Outgoing,
    Place,
    Refused,
    ThreadGone,
    Upload,
)
from platforms.slack import channels, diagnosis, files, history, identity, incoming, outgoing, personas, private
from platforms.slack.api import Api, Json, SlackRefused, unless_blocks_rejected
from platforms.slack.connection import stay_connected
from platforms.slack.ids import local, parse_person, qualify
from platforms.slack.listeners import build_app
from platforms.slack.other_sockets import OtherSockets
from platforms.slack.settings import APP_TOKEN, BOT_TOKEN, Settings

_REACTIONS = {
    Mark.QUEUED: "hourglass_flowing_sand",
    Mark.WORKING: "eyes",
    Mark.DONE: "white_check_mark",
    Mark.FAILED: "x",
    Mark.STOPPED: "no_entry_sign",
    Mark.UNDECIDED: "question",
}
_CLOCK_MARGIN_SECONDS = 3600
_WHERE_TO_FIND = {
    BOT_TOKEN: "the Bot User OAuth Token (xoxb-...) from the app's OAuth & Permissions page",
    APP_TOKEN: "an app-level token (xapp-...) with connections:write from the app's Basic Information page",
}


def _is_post(raw: Json, post: Outgoing) -> bool:
    """Return whether one of the bot's messages was made by an attempt to send this post."""
    if (raw.get("metadata") or {}).get("event_payload", {}).get("key") == post.key:
        return True
    file_names = [file.get("name") for file in raw.get("files") or ()]
    if outgoing.file_name(post) in file_names:
        return True
    return bool(file_names) and raw.get("text", "").endswith(outgoing.upload_suffix(post))


def _check_token_kinds(bot_token: str, app_token: str) -> None:
    """Raise `BadCredentials` if a token is plainly of the wrong kind, before any call is made."""
    if bot_token.startswith("xapp-") and app_token.startswith("xoxb-"):
        raise BadCredentials(f"{BOT_TOKEN} and {APP_TOKEN} are swapped. Exchange their values.")
    for name, token, prefix in ((BOT_TOKEN, bot_token, "xoxb-"), (APP_TOKEN, app_token, "xapp-")):
        if not (token.startswith(prefix) and token.isascii() and token.isprintable()):
            raise BadCredentials(f"{name} is not the right kind of token. Use {_WHERE_TO_FIND[name]}.")


@contextlib.contextmanager
def _as_bad_credentials(secret: str) -> Iterator[None]:
    """Report a rejected token or a missing scope as a problem with this secret, and say how to fix it."""
    try:
        yield
    except (BadCredentials, SlackRefused) as error:
        code = error.code if isinstance(error, SlackRefused) else error
        if isinstance(error, SlackRefused) and code != "missing_scope":
            raise  # Any other refusal is not the token's fault.
        raise BadCredentials(f"Slack rejected {secret} ({code}). Use {_WHERE_TO_FIND[secret]}.") from None


class SlackPlatform:
    """Implements `Platform`, and every capability in `platforms.base` except `KeepsBacklog` and `ShowsTyping`."""

    def __init__(self, settings: Settings, bot_token: str, app_token: str) -> None:
        _check_token_kinds(bot_token, app_token)
        self.command = settings.command
        self._api = Api(settings.api_url, bot_token)
        self._web = self._api.client
        self._app_token = app_token
        self.link = Link()
        self._other_sockets = OtherSockets(self.link)
        self._identity: identity.Bot | None = None
        self._unused_address: str | None = None  # Slack limits how often it gives one out.

    async def check(self) -> None:
        await self._bot()
        self._unused_address = await self._socket_address()

    def now(self) -> float | None:
        return self._api.clock.now()

    async def listen(self, inbox: Inbox) -> None:
        async def prepare() -> tuple[str, AsyncApp]:
            app = build_app(self._api, await self._bot(), inbox)
            address, self._unused_address = self._unused_address, None
            return address or await self._socket_address(), app

        def on_hello(others: int) -> None:
            self._other_sockets.counted(others)
            inbox.connected()

        catching_up = asyncio.create_task(self._other_sockets.keep_catching_up(inbox.connected))
        try:
            await stay_connected(self._api, self.link, prepare, on_hello)
        finally:
            catching_up.cancel()

    async def diagnose(self, *, may_connect: bool) -> dict[str, str]:
        await self._api.call(self._web.auth_test())
        others = self._other_sockets.rivals
        if may_connect:
            others = await diagnosis.count_sockets(await self._socket_address()) - 1
        return {
            "scopes": diagnosis.scopes_problem(self._api.scopes),
            "sole consumer": diagnosis.sockets_problem(others),
        }

    async def missing_extras(self) -> list[str]:
        await self._api.call(self._web.auth_test())
        return diagnosis.missing_extras(self._api.scopes)

    async def channels(self) -> list[ChannelInfo]:
        return [ChannelInfo(qualify(each["id"]), f"#{name}") for name, each in (await channels.own(self._api)).items()]

    async def invitation(self) -> str:
        return "In each channel that is to have an agent, write /invite and the bot's name."

    async def post(self, post: Outgoing) -> str:
        if post.upload:
            return await self._upload(post, post.upload, f"{outgoing.plain_text(post)} {outgoing.upload_suffix(post)}")
        if post.part.as_file:
            return await self._upload_text(post, "the whole text is in this file.")
        for payload in outgoing.payloads(post):
            with unless_blocks_rejected():
                return await self._send(post, payload)
        if len(text := outgoing.plain_text(post)) <= outgoing.MAX_TEXT_CHARS:
            return await self._send(post, {"text": text, "mrkdwn": False})
        return await self._upload_text(post, "Slack could not show this text, so it is in a file.")

    async def find(self, post: Outgoing) -> str | None:
        channel = local(post.place.channel)
        since = post.created_at - _CLOCK_MARGIN_SECONDS
        posted = None
        if post.place.thread:
            with contextlib.suppress(ThreadGone):  # A post to a thread that is gone may land in the channel.
                posted = await history.replies(self._api, channel, post.place.thread, since)
        if posted is None:
            posted = await history.top_level(self._api, channel, since)
        bot = await self._bot()
        return next((str(raw["ts"]) for raw in posted if bot.wrote(raw) and _is_post(raw, post)), None)

    async def edit(self, message_id: str, post: Outgoing) -> None:
        channel = local(post.place.channel)
        for payload in outgoing.edit_payloads(post):
            with unless_blocks_rejected():
                await self._api.call(self._web.chat_update(channel=channel, ts=message_id, **payload))
                return
        text = outgoing.plain_text(post)[-outgoing.MAX_TEXT_CHARS :]
        await self._api.call(self._web.chat_update(channel=channel, ts=message_id, text=text, blocks=[]))

    async def whisper(self, place: Place, person: str, text: str) -> None:
        await self.offer(place, person, text, ())

    async def offer(self, place: Place, person: str, text: str, buttons: Sequence[Button]) -> None:
        await private.send(self._api, private.Recipient(person, place), private.payload(text, buttons, place))

    async def pin(self, place: Place, message_id: str, *, on: bool) -> None:
        method = self._web.pins_add if on else self._web.pins_remove
        try:
            await self._api.call(method(channel=local(place.channel), timestamp=message_id))
        except SlackRefused as refusal:
            if refusal.code == "missing_scope":
                raise Refused("the Slack app lacks the scope pins:write; `relay doctor` says how to add it") from None
            if refusal.code not in (("already_pinned",) if on else ("no_pin", "not_pinned", "message_not_found")):
                raise

    async def mark(self, place: Place, message_id: str, mark: Mark, *, on: bool) -> None:
        method = self._web.reactions_add if on else self._web.reactions_remove
        try:
            await self._api.call(method(channel=local(place.channel), timestamp=message_id, name=_REACTIONS[mark]))
        except SlackRefused as refusal:
            if refusal.code not in ("already_reacted", "no_reaction", "message_not_found"):
                raise

    async def history(self, channel: str, since: float, threads: Sequence[str]) -> list[Message]:
        bot = await self._bot()
        raw_messages = await history.written_since(self._api, local(channel), since, threads, bot)
        return [incoming.parse(local(channel), raw, bot) for raw in raw_messages]

    async def reread(self, channel: str, messages: Mapping[str, str | None]) -> dict[str, Message]:
        bot = await self._bot()
        raw_messages = await history.reread(self._api, local(channel), messages)
        return {raw["ts"]: incoming.parse(local(channel), raw, bot) for raw in raw_messages}

    async def fetch(self, attachment: Attachment, most_bytes: int) -> bytes:
        return await files.fetch(self._api, attachment, most_bytes)

    async def thread_before(self, place: Place, message_id: str) -> list[Excerpt]:
        assert place.thread
        raw_messages = await history.replies(self._api, local(place.channel), place.thread)
        bot = await self._bot()
        earlier = {raw["ts"]: raw for raw in raw_messages if float(raw["ts"]) < float(message_id)}
        return [incoming.excerpt(raw) for raw in earlier.values() if not bot.wrote(raw)]

    async def excerpt(self, place: Place, message_id: str) -> Excerpt:
        return incoming.excerpt(await history.one(self._api, local(place.channel), place.thread, message_id))

    async def mention(self) -> str:
        return f"@{(await self._bot()).names[0]}"

    async def address_of(self, place: Place, message_id: str) -> str:
        return (await self._bot()).address_of(place, message_id)

    async def name(self, person_or_channel: str) -> str:
        slack_id = local(person_or_channel)
        if not parse_person(slack_id):
            return (await self.find_channel(slack_id)).name.removeprefix("#")
        return await identity.name_of(self._api, slack_id)

    async def time_zone(self, person: str) -> str:
        return await identity.time_zone_of(self._api, local(person))

    async def find_channel(self, written: str) -> ChannelInfo:
        return await channels.find(self._api, written)

    async def close(self) -> None:
        await self._api.close()

    async def _bot(self) -> identity.Bot:
        """Return who the bot is, asking Slack the first time."""
        if self._identity is None:
            with _as_bad_credentials(BOT_TOKEN):
                self._identity = await identity.identify(self._api)
        return self._identity

    async def _socket_address(self) -> str:
        with _as_bad_credentials(APP_TOKEN):
            return str((await self._api.call(self._web.apps_connections_open(app_token=self._app_token)))["url"])

    async def _send(self, post: Outgoing, content: Json) -> str:
        await self._bot()  # This also learns the scopes.
        if post.agent and personas.SCOPE in self._api.scopes:
            content = content | personas.of(post.agent)
        request = self._web.chat_postMessage(
            channel=local(post.place.channel),
            thread_ts=post.place.thread,
            metadata=outgoing.metadata(post),
            unfurl_links=False,
            unfurl_media=False,
            **content,
        )
        return str((await self._api.call(request))["ts"])

    async def _upload_text(self, post: Outgoing, comment: str) -> str:
        return await self._upload(
            post, Upload(outgoing.file_name(post), post.part.text.encode()), f"{post.label}: {comment}"
        )

    async def _upload(self, post: Outgoing, upload: Upload, comment: str) -> str:
        await files.upload(self._api, post.place, upload, comment)
        return ""  # The message appears later, and Slack does not tell its id.
