"""Turns Slack's message objects into the hub's messages and excerpts."""

import re

from platforms.base import Excerpt, Message
from platforms.slack import contents
from platforms.slack.decoding import Decoder, Json, is_forward, is_from_an_app, is_preview
from platforms.slack.identity import Bot
from platforms.slack.ids import qualify

_HUMAN_SUBTYPES = (None, "file_share", "thread_broadcast", "me_message")
_MENTION = re.compile(r"<(?:@|!(?:here|channel|everyone|subteam))([^<>|]*)")
_ODD_SHAPES = (LookupError, TypeError, ValueError, AttributeError)


def _with_real_mention(markup: str, bot: Bot) -> str:
    """Turn the bot's name at the start into a mention, and drop any code marks around it.

    Slack leaves the name as text if it is not picked from the menu, and a copied hint keeps its code marks.
    """
    typed = [rf"@{re.escape(name)}(?=[\s,:`]|[^\x00-\x7f]|$)" for name in sorted(bot.names, key=len, reverse=True)]
    address = "|".join([rf"<@{re.escape(bot.user_id)}(?:\|[^<>]*)?>", *typed])
    if in_code := re.match(rf"(`{{1,3}})\s*(?:{address})(.*?)\1", markup, re.IGNORECASE | re.DOTALL):
        return f"<@{bot.user_id}>{in_code[2]}{markup[in_code.end() :]}"
    return re.sub(rf"^(?:{address})", f"<@{bot.user_id}>", markup, flags=re.IGNORECASE)


def _not_input(raw: Json) -> str:
    """Return the reason why this message can never be an instruction, or "" if a person wrote it."""
    if is_from_an_app(raw):
        return "it was posted by a bot or an app"
    if raw.get("subtype") not in _HUMAN_SUBTYPES or not raw.get("user"):
        return f"it is a system message ({raw.get('subtype')})"
    return ""


def parse(channel: str, raw: Json, bot: Bot, *, redelivered: bool = False) -> Message:
    """Return the hub's form of a message. One that cannot be read is marked as not being input."""
    try:
        return _parse(channel, raw, bot, redelivered)
    except _ODD_SHAPES:  # One odd message must not stop a catch-up.
        reason = _not_input(raw) or "it holds something that the relay could not read"
        return Message(qualify(channel), raw["ts"], qualify(str(raw.get("user"))), float(raw["ts"]), not_input=reason)


def _parse(channel: str, raw: Json, bot: Bot, redelivered: bool) -> Message:
    written = (raw.get("text") or "").strip()
    markup = _with_real_mention(written, bot)
    has_typed_name = written.startswith("@") and markup != written
    own_mention = rf"<@{re.escape(bot.user_id)}(?:\|[^<>]*)?>"
    opening = _MENTION.match(markup)
    # At either end the mention is only an address. In the middle it is part of a sentence.
    typed = re.sub(rf"{own_mention}$", "", re.sub(rf"^{own_mention}[,:]?", "", markup))
    decoder = Decoder()
    texts = [decoder.text(typed).strip(), *decoder.tables(raw)]
    quotes = []
    forwards: list[Json] = []
    for attachment in raw.get("attachments") or ():
        if is_forward(attachment):
            quotes.append(decoder.forwarded(attachment))
            forwards += contents.within(attachment)
        elif not is_preview(attachment):
            texts += decoder.tables(attachment)  # A link's preview is left out, since no person wrote it.
    own, forwarded = contents.of([raw]), contents.of(forwards)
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
        opens_with_other=bool(opening and opening[1] != bot.user_id),
        direct=channel.startswith("D"),
        not_input=_not_input(raw),
        edited_at=float((raw.get("edited") or {}).get("ts", 0)),
        redelivered=redelivered,
        attachments=tuple(own.attachments),
        typed_name=re.split(r"[\s,:]", written[1:], maxsplit=1)[0] if has_typed_name else "",
        mentions_others=any(mentioned != bot.user_id for mentioned in _MENTION.findall(markup)),
        quoted_attachments=tuple(forwarded.attachments),
        left_out=tuple(dict.fromkeys(own.left_out + forwarded.left_out)),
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
    try:
        held = contents.of(contents.within(raw))
        text = Decoder().everything(raw)
    except _ODD_SHAPES:
        return Excerpt(raw["ts"], author, Decoder().text(raw.get("text") or ""), left_out=("an unreadable part",))
    return Excerpt(raw["ts"], author, text, tuple(held.attachments), tuple(dict.fromkeys(held.left_out)))
