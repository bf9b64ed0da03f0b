"""Turns Slack's message objects into the text that a person typed."""

import re
from collections.abc import Iterator
from typing import Any

from platforms.base import Attachment, Excerpt, Message
from platforms.slack.ids import qualify

Json = dict[str, Any]

_HUMAN_SUBTYPES = (None, "file_share", "thread_broadcast", "me_message")
_ANGLE_FORM = re.compile(r"<([^<>|]*)(?:\|([^<>]*))?>")
_OPENING_MENTION = re.compile(r"\s*<(?:@|!(?:here|channel|everyone|subteam))([^<>|]*)")


class Decoder:
    """Decodes the pieces of one message, and collects the people and channels that they mention."""

    def __init__(self) -> None:
        self.mentions: dict[str, None] = {}

    def text(self, markup: str) -> str:
        """Turn Slack's markup into plain text, with the hub's form of mentions."""
        # Angle forms first and `&amp;` last, so that what a person typed is never decoded twice.
        plain = _ANGLE_FORM.sub(lambda form: self._angle_form(form[1], form[2]), markup)
        return plain.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")

    def tables(self, holder: Json) -> Iterator[str]:
        """Yield each table in a message or attachment as Markdown."""
        for block in holder.get("blocks") or ():
            if block.get("type") == "table" and block.get("rows"):
                rows = [[self._cell(cell) for cell in row] for row in block["rows"]]
                rows.insert(1, ["---"] * len(rows[0]))
                yield "\n".join(f"| {' | '.join(row)} |" for row in rows)

    def forwarded(self, attachment: Json) -> str:
        """Return the text of a forwarded message, under its author's name."""
        originals = [each.get("message", {}) for each in attachment.get("message_blocks") or ()]
        text = self.text(attachment.get("text") or "") or "".join(self._leaves(originals))
        tables = [table for holder in (attachment, *originals) for table in self.tables(holder)]
        author = attachment.get("author_name") or attachment.get("author_subname") or "Someone"
        return "\n".join([f"{author} wrote:", text or self.text(attachment.get("fallback") or ""), *tables])

    def everything(self, raw: Json) -> str:
        """Return all the text in a message. An alert often has only a headline outside its blocks and attachments."""
        pieces = [raw.get("text")]
        for holder in (raw, *(raw.get("attachments") or ())):
            if holder is not raw:
                pieces += [holder.get(part) for part in ("pretext", "title", "text")]
                pieces += [
                    f"{field.get('title', '')}: {field.get('value', '')}" for field in holder.get("fields") or ()
                ]
            for block in holder.get("blocks") or ():
                if block.get("type") != "rich_text":  # A rich_text block only repeats the text.
                    pieces += ["".join(self._leaves(part)) for part in (block, *(block.get("fields") or ()))]
        return self.text("\n".join(dict.fromkeys(filter(None, pieces))))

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


def _not_input(raw: Json) -> str:
    """Return the reason why this message can never be an instruction, or "" if a person wrote it."""
    if raw.get("bot_id") or raw.get("app_id") or raw.get("bot_profile") or raw.get("user") == "USLACKBOT":
        return "it was posted by a bot or an app"
    if raw.get("subtype") not in _HUMAN_SUBTYPES or not raw.get("user"):
        return f"it is a system message ({raw.get('subtype')})"
    return ""


def parse(channel: str, raw: Json, bot: str, *, redelivered: bool = False) -> Message:
    """Return the hub's form of a message. One that cannot be read is marked as not being input."""
    try:
        return _parse(channel, raw, bot, redelivered)
    except (LookupError, TypeError, ValueError, AttributeError):  # One odd message must not stop a catch-up.
        reason = _not_input(raw) or "it holds something that the relay could not read"
        return Message(qualify(channel), raw["ts"], qualify(str(raw.get("user"))), float(raw["ts"]), not_input=reason)


def _parse(channel: str, raw: Json, bot: str, redelivered: bool) -> Message:
    markup = raw.get("text") or ""
    own_mention = rf"<@{re.escape(bot)}(?:\|[^<>]*)?>"
    opening = _OPENING_MENTION.match(markup)
    # At either end the mention is only an address. In the middle it is part of a sentence.
    typed = re.sub(rf"{own_mention}$", "", re.sub(rf"^{own_mention}[,:]?", "", markup.strip()))
    decoder = Decoder()
    texts = [decoder.text(typed).strip(), *decoder.tables(raw)]
    quotes = []
    for attachment in raw.get("attachments") or ():
        if attachment.get("is_share") or attachment.get("is_msg_unfurl"):
            quotes.append(decoder.forwarded(attachment))
        elif not (attachment.get("from_url") or attachment.get("original_url") or attachment.get("app_id")):
            texts += decoder.tables(attachment)  # A link's preview is left out, since no person wrote it.
    thread = raw.get("thread_ts")
    return Message(
        channel=qualify(channel),
        id=raw["ts"],
        author=qualify(raw.get("user") or raw.get("bot_id") or ""),
        written_at=float(raw["ts"]),
        text="\n\n".join(filter(None, texts)),
        thread=None if thread == raw["ts"] else thread,
        quoted="\n\n".join(quotes),
        files=tuple(file.get("name") or "a file" for file in raw.get("files") or ()),
        mentions=tuple(decoder.mentions),
        mentions_bot=bool(re.search(own_mention, markup)),
        opens_with_other=bool(opening and opening[1] != bot),
        direct=channel.startswith("D"),
        not_input=_not_input(raw),
        edited_at=float((raw.get("edited") or {}).get("ts", 0)),
        redelivered=redelivered,
        attachments=tuple(
            Attachment(file.get("name") or "a file", file["id"], file.get("size") or 0)
            for file in raw.get("files") or ()
            if file.get("id")
        ),
    )


def excerpt(raw: Json) -> Excerpt:
    """Return a message as context for another."""
    name = raw.get("username") or (raw.get("bot_profile") or {}).get("name")
    if name:
        author = name.replace(":", " ")  # With a colon, a bot's name could pass for a person's id.
    elif raw.get("user"):
        author = qualify(raw["user"])
    else:
        author = "An app"
    return Excerpt(raw["ts"], author, Decoder().everything(raw))
