"""Turns Slack's markup, blocks and attachments into plain text."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from platforms.slack.ids import qualify

Json = dict[str, Any]

_ANGLE_FORM = re.compile(r"<([^<>|]*)(?:\|([^<>]*))?>")
_STYLING = re.compile(r"^[ \t]*[>•-] |[\s*_~`]", re.MULTILINE)


def is_from_an_app(raw: Json) -> bool:
    return bool(raw.get("bot_id") or raw.get("app_id") or raw.get("bot_profile") or raw.get("user") == "USLACKBOT")


def is_forward(attachment: Json) -> bool:
    return bool(attachment.get("is_share") or attachment.get("is_msg_unfurl"))


def is_preview(attachment: Json) -> bool:
    """Return whether Slack or an app added the attachment to show what a link leads to."""
    return not is_forward(attachment) and any(attachment.get(key) for key in ("from_url", "original_url", "app_id"))


def originals_of(attachment: Json) -> list[Json]:
    """Return the copies of the original message that a forward holds. Each has that message's blocks."""
    return [each.get("message", {}) for each in attachment.get("message_blocks") or ()]


def _unescape(text: str) -> str:
    return text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")


def _beyond(text: str, pieces: Iterable[str]) -> list[str]:
    """Return the pieces that do not only repeat the text. A message's blocks often do, with other styling."""
    plain = _STYLING.sub("", text)
    return [piece for piece in pieces if _STYLING.sub("", piece) != plain]


def _as_lines(pieces: Iterable[str]) -> str:
    return "\n".join(filter(str.strip, pieces))


class Decoder:
    """Decodes the pieces of one message, and collects the people and channels that they mention."""

    def __init__(self) -> None:
        self.mentions: dict[str, None] = {}

    def text(self, markup: str) -> str:
        """Turn Slack's markup into plain text, with the hub's form of mentions."""
        # Angle forms first and `&amp;` last, so that what a person typed is never decoded twice.
        return _unescape(_ANGLE_FORM.sub(lambda form: self._angle_form(form[1], form[2]), markup))

    def tables(self, holder: Json) -> Iterator[str]:
        """Yield each table in a message or attachment as Markdown."""
        for block in holder.get("blocks") or ():
            if block.get("type") == "table":
                yield from self._block(block)

    def forwarded(self, attachment: Json) -> str:
        """Return the text of a forwarded message, under its author's name."""
        author = attachment.get("author_name") or attachment.get("author_subname") or "Someone"
        return f"{author} wrote:\n{_as_lines(self._attachment(attachment))}"

    def everything(self, raw: Json) -> str:
        """Return all the text in a message. An alert often has only a headline outside its blocks and attachments."""
        text = self.text(raw.get("text") or "")
        pieces = []
        for block in raw.get("blocks") or ():
            if block.get("type") != "rich_text" or is_from_an_app(raw):  # A person's rich text only repeats the text.
                pieces.append("\n".join(self._block(block)))
        for attachment in raw.get("attachments") or ():
            if is_forward(attachment):
                pieces.append(self.forwarded(attachment))
            else:
                pieces += [attachment.get("author_name") or "", *self._attachment(attachment)]
        return _as_lines([text, *_beyond(text, pieces)])

    def _attachment(self, attachment: Json) -> list[str]:
        title = attachment.get("title")
        if title and attachment.get("title_link"):
            title = f"{title} ({attachment['title_link']})"
        fields = [f"{field.get('title', '')}: {field.get('value', '')}" for field in attachment.get("fields") or ()]
        markups = [attachment.get("pretext"), title, attachment.get("text"), *fields]
        pieces = [self.text(markup) for markup in markups if markup]
        for holder in (attachment, *originals_of(attachment)):
            blocks = ["\n".join(self._block(block)) for block in holder.get("blocks") or ()]
            pieces += _beyond(self.text(attachment.get("text") or ""), blocks)
            for inner in holder.get("attachments") or ():
                pieces += self._attachment(inner)
        if not any(pieces):
            pieces = [self.text(attachment.get("fallback") or "")]
        if not is_forward(attachment):  # A forward's footer only says where it was posted.
            pieces.append(self.text(attachment.get("footer") or ""))
        return pieces

    def _block(self, block: Json) -> list[str]:
        """Return the texts that a block, or an element of one, shows."""
        match block.get("type"):
            case "rich_text":
                return ["\n".join(self._rich_part(part).rstrip("\n") for part in block.get("elements") or ())]
            case "table":
                rows = [[self._cell(cell) for cell in row] for row in block.get("rows") or ()]
                if rows:
                    rows.insert(1, ["---"] * len(rows[0]))
                return ["\n".join(f"| {' | '.join(row)} |" for row in rows)]
            case "mrkdwn":
                return [self.text(block["text"])]
            case "plain_text" | "markdown":
                return [_unescape(block["text"])]
            case "button":
                return [f"{''.join(self._leaves(block.get('text')))} ({block['url']})"] if block.get("url") else []
        children = [block.get("title"), block.get("text"), *(block.get("fields") or ())]
        children += [*(block.get("elements") or ()), block.get("accessory")]
        return [text for child in children if isinstance(child, dict) for text in self._block(child)]

    def _rich_part(self, part: Json) -> str:
        if part.get("type") == "rich_text_list":
            indent = "  " * part.get("indent", 0)
            lines = []
            for number, item in enumerate(part.get("elements") or (), part.get("offset", 0) + 1):
                marker = f"{number}." if part.get("style") == "ordered" else "-"
                lines.append(f"{indent}{marker} {''.join(self._leaves(item))}")
            return "\n".join(lines)
        text = "".join(self._leaves(part))
        return f"```\n{text}\n```" if part.get("type") == "rich_text_preformatted" else text

    def _mention(self, sign: str, slack_id: str) -> str:
        self.mentions[qualify(slack_id)] = None
        return sign + qualify(slack_id)

    def _angle_form(self, target: str, label: str | None) -> str:
        """Decode `<target|label>`, which is Slack's markup for mentions and links."""
        if target.startswith("#") and label:
            return f"#{label}"
        if target.startswith(("@", "#")):
            return self._mention(target[0], target[1:])
        if target.startswith("!"):
            return label or f"@{target[1:]}"
        # Slack links `setup.py` or an address by itself; the label is then all that was typed.
        if label and re.sub(r"^(https?://|mailto:|tel:)", "", target).rstrip("/") == label.rstrip("/"):
            return label
        return f"{label} ({target})" if label and label != target else target

    def _cell(self, cell: object) -> str:
        return "".join(self._leaves(cell)).replace("|", "\\|").replace("\n", " ")

    def _leaves(self, node: object) -> Iterator[str]:
        """Yield the pieces of text in a tree of blocks, in order."""
        if isinstance(node, list):
            for child in node:
                yield from self._leaves(child)
        elif isinstance(node, dict):
            match node.get("type"):
                case "user":
                    yield self._mention("@", node["user_id"])
                case "channel":
                    yield self._mention("#", node["channel_id"])
                case "emoji":
                    yield f":{node['name']}:"
                case "link":
                    yield self._angle_form(node["url"], node.get("text"))
                case _ if isinstance(leaf := node.get("text", node.get("value")), str | int | float):
                    yield str(leaf)
                case _:
                    yield from self._leaves(node.get("elements") or node.get("blocks") or node.get("text"))
