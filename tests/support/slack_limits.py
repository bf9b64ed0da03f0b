"""The limits that Slack documents, or that other developers have reported, for a posted message."""

import re

from markdown_it import MarkdownIt

SCOPES = {
    "chat.postMessage": "chat:write",
    "chat.postEphemeral": "chat:write",
    "chat.update": "chat:write",
    "conversations.history": "channels:history",
    "conversations.replies": "channels:history",
    "conversations.info": "channels:read",
    "conversations.list": "channels:read",
    "conversations.open": "im:write",
    "files.getUploadURLExternal": "files:write",
    "files.completeUploadExternal": "files:write",
    "files.info": "files:read",
    "reactions.add": "reactions:write",
    "reactions.remove": "reactions:write",
    "users.conversations": "channels:read",
    "users.info": "users:read",
}
# Calls a second, and the burst allowed. Slack does not publish its bursts.
RATES = {
    "chat.postMessage": (1, 25),
    "conversations.history": (50 / 60, 50),
    "conversations.replies": (50 / 60, 50),
    "chat.update": (50 / 60, 50),
    "reactions.add": (50 / 60, 50),
    "reactions.remove": (20 / 60, 20),
}
PING = re.compile(r"<(@[UW]|!(here|channel|everyone|subteam))|(?<!\w)@(here|channel|everyone)\b")
_MARKDOWN = MarkdownIt("commonmark").enable("table")


def broken_limit(arguments):
    """Return the error code for a post that Slack would not take whole, or None."""
    blocks = arguments.get("blocks") or []
    markdown = [block["text"] for block in blocks if block["type"] == "markdown"]
    buttons = [button for block in blocks if block["type"] == "actions" for button in block["elements"]]
    expanded = sum(token.level == 0 and token.nesting >= 0 for text in markdown for token in _MARKDOWN.parse(text))
    if not (arguments.get("text") or blocks):
        return "no_text"
    if len(arguments.get("text", "")) > 4_000:
        return "msg_too_long"
    if sum(map(len, markdown)) > 12_000:
        return "msg_blocks_too_long"
    if (
        len(blocks) - len(markdown) + expanded > 50
        or not all(text.strip() for text in markdown)
        or any(len(button["text"]["text"]) > 75 or len(button["value"]) > 2_000 for button in buttons)
        or len({button["action_id"] for button in buttons}) < len(buttons)
    ):
        return "invalid_blocks"
    return None
