"""Shows an answer or a notice to one person alone."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass

import aiohttp

from platforms import markdown
from platforms.base import Button, Place, Refused, Unreachable
from platforms.settings import proxy_for
from platforms.slack import outgoing, rich_text
from platforms.slack.api import Api, Json, SlackRefused, unless_blocks_rejected
from platforms.slack.ids import local

_MOST_CHARS = 10_000
_RESPONSE_HOSTS = ("hooks.slack.com", "hooks.slack-gov.com")
_CANNOT_POST_THERE = ("channel_not_found", "not_in_channel", "user_not_in_channel", "no_permission", "is_archived")


@dataclass(frozen=True, slots=True)
class Recipient:
    """A person, and where they are looking."""

    person: str
    place: Place  # Slack hides a private message in a thread that has no replies, so this is never such a thread.
    response_url: str = ""  # where Slack takes answers to their action, even in a channel that the bot is not in


def payload(text: str, buttons: Sequence[Button], place: Place) -> Json:
    """Return a private message. Its buttons act at `place`, wherever the message is shown."""
    if len(text) > _MOST_CHARS:
        beginning = markdown.split(text[: 2 * _MOST_CHARS], _MOST_CHARS, _MOST_CHARS)[:1]
        text = "\n\n".join([*beginning, "*The rest is too long to show here.*"])
    blocks = [rich_text.block(text, with_mentions=True)]
    if buttons:
        blocks.append(outgoing.actions(buttons, place))
    return {"text": outgoing.private_text(text), "blocks": blocks}


async def send(api: Api, to: Recipient, content: Json) -> None:
    """Show a private message where the person is looking, or else in their direct conversation with the bot."""
    try:
        await _send_in_channel(api, to, content)
        return
    except SlackRefused as refusal:
        if refusal.code not in _CANNOT_POST_THERE:
            raise
    if api.is_at(to.response_url, _RESPONSE_HOSTS):
        with contextlib.suppress(Refused):  # The address lasts for half an hour.
            await _send_as_response(api, to, content)
            return
    direct = (await api.call(api.client.conversations_open(users=local(to.person))))["channel"]["id"]
    await api.call(api.client.chat_postMessage(channel=direct, unfurl_links=False, unfurl_media=False, **content))


async def _send_in_channel(api: Api, to: Recipient, content: Json) -> None:
    where: Json = {"channel": local(to.place.channel), "thread_ts": to.place.thread, "user": local(to.person)}
    with unless_blocks_rejected():
        await api.call(api.client.chat_postEphemeral(**where, **content))
        return
    await api.call(api.client.chat_postEphemeral(**where, text=content["text"]))


async def _send_as_response(api: Api, to: Recipient, content: Json) -> None:
    # By default the response would replace the message that was clicked.
    body = content | {"response_type": "ephemeral", "replace_original": False}
    if to.place.thread:
        body["thread_ts"] = to.place.thread
    assert api.client.session
    try:
        async with api.client.session.post(
            to.response_url, json=body, allow_redirects=False, proxy=proxy_for(to.response_url)
        ) as response:
            if response.status != 200:
                raise Refused(f"Slack answered {response.status}")
    except (aiohttp.ClientError, OSError) as error:
        raise Unreachable(f"Slack could not be reached ({type(error).__name__})") from None
