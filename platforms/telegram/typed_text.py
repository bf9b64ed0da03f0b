"""Turns a message's text and entities back into what its author typed. Clients take the marks out of the text."""

import re
from collections.abc import Mapping

from platforms.http import Json
from platforms.telegram import ids

# These are what people type in Telegram, so `__init__` comes back whole.
_MARKS = {"bold": "**", "italic": "__", "strikethrough": "~~", "spoiler": "||", "code": "`"}


def entities_of(message: Json) -> list[Json]:
    entities: list[Json] = message.get("entities") or message.get("caption_entities") or []
    return entities


def _units_of(message: Json) -> list[str]:
    """Return the text with one item for each UTF-16 unit, which is what an entity's offset counts."""
    units = []
    for character in message.get("text") or message.get("caption") or "":
        units += [character] if ord(character) <= 0xFFFF else [character, ""]
    return units


def usernames_in(message: Json) -> list[str]:
    """Return the usernames that the message mentions, in small letters and without their @."""
    units = _units_of(message)
    mentions = [each for each in entities_of(message) if each["type"] == "mention"]
    return ["".join(units[each["offset"] + 1 : each["offset"] + each["length"]]).lower() for each in mentions]


def restore(message: Json, people: Mapping[str, int]) -> tuple[str, tuple[str, ...]]:
    """Return the text, and the people whom it mentions. `people` has the ids of the usernames that are known."""
    units = _units_of(message)
    mentioned: dict[str, None] = {}
    # An inner entity comes first, and a mention before any style that covers the same words.
    for entity in sorted(entities_of(message), key=lambda each: (each["length"], "mention" not in each["type"])):
        kind, start, end = entity["type"], entity["offset"], entity["offset"] + entity["length"]
        text = "".join(units[start:end])
        user = entity["user"]["id"] if kind == "text_mention" else None
        if user := user or (people.get(text[1:].lower()) if kind == "mention" else None):
            mentioned[ids.person(user)] = None
            text = f"@{ids.person(user)}"
        elif kind in _MARKS:
            text = f"{_MARKS[kind]}{text}{_MARKS[kind]}"
        elif kind == "pre":
            text = "\n".join([f"```{entity.get('language', '')}", text.removesuffix("\n"), "```"])
        elif kind == "text_link":
            text = f"{text} ({entity['url']})"
        elif kind.endswith("blockquote"):
            text = re.sub(r"(?m)^", "> ", text)
        else:
            continue
        units[start:end] = [text] + [""] * (end - start - 1)
    return "".join(units), tuple(mentioned)
