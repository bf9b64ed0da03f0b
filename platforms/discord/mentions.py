"""Finds out whom a message addresses."""

import re
from collections.abc import Iterable

_ANYONE = re.compile(r"<@[!&]?\d+>|(?<!\w)@(?:everyone|here)\b")
_CODE = re.compile(r"(?<!`)(`++).+?(?<!`)\1(?!`)", re.DOTALL)


class BotMention:
    """The ways to mention the bot in one server."""

    def __init__(self, bot: str, name: str, roles: Iterable[str]) -> None:
        markup = f"<@(?:{'|'.join([f'!?{bot}', *(f'&{role}' for role in roles)])})>"
        # A hint that was copied from one of the bot's posts stays plain text, and may keep its code marks.
        address = rf"(?:{markup}|@{re.escape(name)}(?:#\d{{4}})?(?![a-z0-9_-]|\.[a-z0-9_]))[,:]?"
        self._markup = re.compile(markup)
        self._at_the_end = re.compile(rf"{markup}$")
        self._opening = re.compile(rf"{address}\s*", re.IGNORECASE)
        self._opening_in_code = re.compile(rf"(`{{1,3}}+)\s*+{address}(?P<code>.*?)\1", re.IGNORECASE | re.DOTALL)

    def opens(self, text: str) -> bool:
        """Return whether the text begins by addressing the bot."""
        return bool(self._opening.match(text) or self._opening_in_code.match(text))

    def is_in(self, text: str) -> bool:
        return self.opens(text) or bool(self._markup.search(text))

    def without_opening(self, text: str) -> str:
        """Return the text without the mention that it begins with, or the code marks around that."""
        if in_code := self._opening_in_code.match(text):
            return (in_code["code"].strip() + text[in_code.end() :]).lstrip()
        return text[opening.end() :] if (opening := self._opening.match(text)) else text

    def without_address(self, text: str) -> str:
        """Return the text without a mention at either end. In the middle, a mention is part of a sentence."""
        # Someone may mention the bot, and then paste a hint that begins with its name too.
        return self._at_the_end.sub("", self.without_opening(self.without_opening(text)))

    def opens_with_other(self, text: str) -> bool:
        return bool(_ANYONE.match(text)) and not self.opens(text)

    def has_others(self, text: str) -> bool:
        """Return whether the text mentions anyone but the bot. In code, Discord shows no mention."""
        return any(not self._markup.fullmatch(found) for found in _ANYONE.findall(_CODE.sub(" ", text)))
