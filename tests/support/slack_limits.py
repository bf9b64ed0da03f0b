"""The limits that Slack documents, or that other developers have reported, for a posted message."""

import itertools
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
    "pins.add": "pins:write",
    "pins.remove": "pins:write",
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


def _blocks_in(markdown):
    """Count the blocks that Slack makes of Markdown. A run of paragraphs, lists and fences becomes one."""
    kinds = [token.type for token in _MARKDOWN.parse(markdown) if token.level == 0 and token.nesting >= 0]
    runs = itertools.groupby(kinds, lambda kind: kind in ("heading_open", "hr", "table_open"))
    return sum(len(list(run)) if counts_singly else 1 for counts_singly, run in runs)


def _has_too_big_a_table(markdown):
    rows = columns = 0
    for token in _MARKDOWN.parse(markdown):
        if token.type == "table_open":
            rows = columns = 0
        rows += token.type == "tr_open"
        columns += token.type == "th_open"
        if rows > 100 or columns > 20:
            return True
    return False


def has_an_empty_part(node):
    """Return whether some blocks have an empty text or an empty list of elements, which Slack refuses."""
    if isinstance(node, list):
        return any(map(has_an_empty_part, node))
    if not isinstance(node, dict):
        return False
    return node.get("text") == "" or node.get("elements") == [] or has_an_empty_part(list(node.values()))


def is_valid_view(view):
    fields = [block["element"] for block in view["blocks"] if block["type"] == "input"]
    return (
        len(view["blocks"]) <= 100
        and not has_an_empty_part(view)
        and not any(block["type"] == "markdown" for block in view["blocks"])
        and len(view.get("private_metadata", "")) <= 3_000
        and (view["type"] == "home" or len(view["title"]["text"]) <= 24)
        and (not fields or "submit" in view)
        and all(len(field.get("initial_value", "")) <= field.get("max_length", 3_000) <= 3_000 for field in fields)
    )


def broken_limit(arguments):
    """Return the error code for a post that Slack would not take whole, or None."""
    blocks = arguments.get("blocks") or []
    markdown = [block["text"] for block in blocks if block["type"] == "markdown"]
    buttons = [button for block in blocks if block["type"] == "actions" for button in block["elements"]]
    expanded = sum(map(_blocks_in, markdown))
    if not (arguments.get("text") or blocks):
        return "no_text"
    if len(arguments.get("text", "")) > 4_000:
        return "msg_too_long"
    if sum(map(len, markdown)) > 12_000:
        return "msg_blocks_too_long"
    if (
        len(blocks) - len(markdown) + expanded > 50
        or not all(text.strip() for text in markdown)
        or any(map(_has_too_big_a_table, markdown))
        or len(buttons) > 25
        or has_an_empty_part(blocks)
        or any(len(button["text"]["text"]) > 75 or len(button["value"]) > 2_000 for button in buttons)
        or len({button["action_id"] for button in buttons}) < len(buttons)
    ):
        return "invalid_blocks"
    return None
