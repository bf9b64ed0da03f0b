"""Turns Tintwire's messages into the hub's. A mention there is only typed text."""

import re
from datetime import datetime

from platforms.base import Message
from platforms.http import Json
from platforms.tintwire import ids
from platforms.tintwire.people import People

_CODE_OR_MENTION = re.compile(r"(?s:```.*?```)|`[^`\n]*`|(?<![\w@/])@(?P<name>\w(?:[\w.@-]*\w)?)(?![\w/])")
_MOST_NAMES = 10


async def read(raw: Json, people: People, bot: str) -> Message:
    """Return the hub's form of a message. The list of messages has none from agents."""
    own_names = (bot, f"agent-{bot}")
    typed = raw["text"].strip()
    names = [found["name"].lower() for found in _CODE_OR_MENTION.finditer(typed) if found["name"]]
    others = [each for each in dict.fromkeys(names) if each not in own_names][:_MOST_NAMES]
    known = {name: person for name in others if (person := await people.named(name))}

    def with_id(found: re.Match[str]) -> str:
        person = known.get((found["name"] or "").lower())
        return f"@{person}" if person else found[0]

    address = rf"(?i)@(?:agent-)?{re.escape(bot)}(?![\w/@-]|\.\w)"
    text = re.sub(rf"(?i)\s@(?:agent-)?{re.escape(bot)}\Z", "", typed)
    opening = re.match(rf"{address}[,:]?\s*", text)
    text = _CODE_OR_MENTION.sub(with_id, text[opening.end() :] if opening else text)
    return Message(
        channel=ids.qualify(raw["channel_name"]),
        id=raw["id"],
        author=ids.qualify(raw["author_user_id"]),
        written_at=datetime.fromisoformat(raw["created_at"]).timestamp(),
        text=text,
        thread=raw["root_id"] if raw.get("parent_id") else None,
        mentions=tuple(known.values()),
        mentions_bot=any(each in own_names for each in names),
        mentions_others=bool(known),
        opens_with_other=not opening and text.startswith("@tintwire:"),
        typed_name=bot if opening else "",
    )
