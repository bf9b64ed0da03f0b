"""Turns a post into the content of an event. Matrix has no buttons, so a post says what to type for each."""

import hashlib
import html
import json
from dataclasses import asdict

from markdown_it import MarkdownIt

from platforms.base import WITH_FORM, Button, Outgoing
from platforms.http import Json
from platforms.matrix import ids

COMMAND = "!agent"  # Element keeps a message that begins with a slash for itself.
FIELD = "agent_relay"  # This part of a post's content has its key and its buttons.
KEYCAPS = [f"{digit}\N{VARIATION SELECTOR-16}\N{COMBINING ENCLOSING KEYCAP}" for digit in range(1, 10)]

# An image would have to be on the homeserver, so it becomes a link.
_PARSER = MarkdownIt("commonmark", {"html": False, "breaks": True}).enable(["table", "strikethrough"]).disable("image")
_MOST_BYTES = 56_000  # The server adds to an event, which may then have 65,536.


def key_of(post: Outgoing) -> str:
    """Return the post's transaction id. It is also in the content, since a server forgets these ids after a day."""
    return hashlib.sha256(f"{post.place.channel} {post.key}".encode(errors="replace")).hexdigest()[:32]


def with_reactions(post: Outgoing) -> list[Button]:
    """Return the buttons that a reaction stands for, in the keycaps' order. Progress has none, since its own change."""
    buttons = () if post.is_progress else post.buttons
    return [each for each in buttons if not each.control.endswith(WITH_FORM)][: len(KEYCAPS)]


def _choices(post: Outgoing) -> list[tuple[str, str]]:
    """Return how each button is shown, and what to type for it."""
    shown = {}
    for number, each in enumerate(with_reactions(post), start=1):
        shown[each] = f"{KEYCAPS[number - 1]} {each.label.removeprefix(f'{number}. ')}"
    return [(shown.get(each, each.label), f"{COMMAND} {each.typed}") for each in post.buttons]


def content(post: Outgoing, markdown: str) -> Json:
    """Return the content that shows this text with the post's label, ping and buttons."""
    pinged = [ids.local(post.ping)] if post.ping else []
    heading = " · ".join(filter(None, [post.label, *pinged]))
    links = [f'<a href="{html.escape(ids.link_to(each))}">{html.escape(each)}</a>' for each in pinged]
    label = " · ".join([f"<b>{html.escape(post.label)}</b>", *links])
    lines = [heading, markdown]
    formatted = (f"<p>{label}</p>" if heading else "") + _PARSER.render(markdown)
    if choices := _choices(post):
        lead = "React with a number, or type:" if with_reactions(post) else "Type:"
        lines += [f"\n{lead}", *(f"{shown}: {typed}" for shown, typed in choices)]
        items = [f"{html.escape(shown)}: <code>{html.escape(typed)}</code>" for shown, typed in choices]
        formatted += f"<p>{'<br>'.join([lead, *items])}</p>"
    plain = {
        "msgtype": "m.notice" if post.is_progress else "m.text",  # By default, a notice notifies nobody.
        "body": "\n".join(filter(None, lines)),
        "m.mentions": {"user_ids": pinged},  # With this field there, no name in the text pings anyone.
        FIELD: {"key": key_of(post), "buttons": [asdict(each) for each in with_reactions(post)]},
    }
    whole = plain | {"format": "org.matrix.custom.html", "formatted_body": formatted}
    return whole if len(json.dumps(whole, ensure_ascii=False).encode(errors="replace")) <= _MOST_BYTES else plain


def in_thread(post: Outgoing) -> Json:
    """Return the relation that puts a post in its thread. A client without threads shows it as a reply."""
    if not post.place.thread:
        return {}
    relation = {
        "rel_type": "m.thread",
        "event_id": post.place.thread,
        "is_falling_back": True,
        "m.in_reply_to": {"event_id": post.answers or post.place.thread},
    }
    return {"m.relates_to": relation}
