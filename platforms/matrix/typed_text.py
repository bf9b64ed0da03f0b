"""Finds the text that a person typed in an event, and the people whom it mentions.

A client shows a mention as a link in `formatted_body`. In the plain `body` it leaves only a name, an id or Markdown.
"""

import contextlib
import re
from html.parser import HTMLParser

from platforms.http import Json
from platforms.matrix import ids

_QUOTED_PARENT = re.compile(r"\A> (?:\* )?<@[^\n]*\n(?:>[^\n]*\n)*\n")
_MARKDOWN_LINK = re.compile(r"\[[^\[\]\n]{0,300}\]\((https://matrix\.to/#/[^\s()]{1,800})\)")
_CODE_OR_USER = re.compile(rf"(?s:```.*?```)|`[^`\n]*`|(?<![\w@/])(?P<user>{ids.USER})")
_MOST_LINKS = 30  # Each is looked for in the whole body, and nothing else runs meanwhile.


class _Links(HTMLParser):
    """Collects each link to a person: the person's id, the link's words, and all the text before it."""

    def __init__(self) -> None:
        super().__init__()
        self.found: list[tuple[str, str, str]] = []
        self._text = ""
        self._open: tuple[str, int] | None = None

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag == "a" and (person := ids.parse_person(dict(attrs).get("href") or "")):
            self._open = ids.local(person), len(self._text)

    def handle_data(self, data: str) -> None:
        self._text += data

    def handle_endtag(self, tag: str) -> None:
        if tag == "mx-reply":  # All that came before is a quotation of the message that was replied to.
            self.found, self._text = [], ""
        elif tag == "a" and self._open:
            user, start = self._open
            self.found.append((user, self._text[start:], self._text[:start]))
            self._open = None


def _body_of(content: Json, *, is_a_reply: bool) -> str:
    """Return the text. The body of a file is a caption only if the file has another name."""
    body = str(content.get("body", ""))
    if ("url" in content or "file" in content) and content.get("filename", body) == body:
        return ""
    return _QUOTED_PARENT.sub("", body) if is_a_reply else body


def _with_ids_for_names(body: str, formatted: str) -> str:
    """Replace the name that a mention has left in the body with the person's id."""
    links = _Links()
    with contextlib.suppress(AssertionError):  # The parser raises this at markup such as `<![odd[`.
        links.feed(formatted)
    for user, name, before in reversed(links.found[:_MOST_LINKS]):
        places = [found.start() for found in re.finditer(re.escape(name), body)] if name.strip() else []
        # The same word can stand in the text as well, so the mention is found by how often it has come before.
        if user not in name and before.count(name) < len(places):
            at = places[before.count(name)]
            if not body[:at].endswith("@") or not body.startswith(user, at - 1):
                body = body[:at] + user + body[at + len(name) :]
    return body


def restore(content: Json, own_server: str, *, is_a_reply: bool) -> tuple[str, tuple[str, ...]]:
    """Return the text with the hub's form of mentions, and the people whom it mentions."""

    def without_link(link: re.Match[str]) -> str:
        return ids.without_link(link[1]) if ids.parse_person(link[1]) else link[0]

    mentioned: dict[str, None] = {}

    def as_a_mention(found: re.Match[str]) -> str:
        server = (found["user"] or "").partition(":")[2]
        if "." not in server and server != own_server:  # It is code, or something like npm's `@scope:registry`.
            return found[0]
        mentioned[ids.qualify(found["user"])] = None
        return f"@{ids.qualify(found['user'])}"

    body = _body_of(content, is_a_reply=is_a_reply)
    text = _MARKDOWN_LINK.sub(without_link, body)
    if text == body and "matrix.to" in str(content.get("formatted_body", "")):
        text = _with_ids_for_names(body, content["formatted_body"])
    return _CODE_OR_USER.sub(as_a_mention, text).strip(), tuple(mentioned)
