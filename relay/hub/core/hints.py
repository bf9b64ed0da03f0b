"""Rewrites the hints in the relay's own texts into the form that works when it is typed on a platform.

In the source, a hint is inline code that begins with a slash and a control's word, such as `/retry 12`. Slack's client
would not send that, and without a mention the bot would not hear it. `notices.code` keeps other people's words from
looking like a hint.
"""

import re
from collections.abc import Collection

from platforms.base import IsMentioned, Platform, WritesControls

# Fenced blocks and longer runs of backticks are matched too, so that nothing inside them is taken for a hint.
CODE = re.compile(r"(?<!`)(?P<ticks>`++)(?P<code>.+?)(?<!`)(?P=ticks)(?!`)", re.DOTALL)
_HINT = re.compile(r"/(?P<word>[a-z]+)(?: (?P<args>.*))?")


class Hints:
    def __init__(self, words: Collection[str]) -> None:
        self._words = words

    async def as_typed(self, platform: Platform, channel: str, text: str) -> str:
        """Return the text with each hint in the form that works in this channel."""
        if "`/" not in text:
            return text
        forms = {}
        for span in CODE.finditer(text):
            hint = _HINT.fullmatch(span["code"]) if span["ticks"] == "`" else None
            if hint and hint["word"] in self._words:
                forms[span[0]] = f"`{await _in_its_form(platform, channel, hint)}`"
        return CODE.sub(lambda span: forms.get(span[0], span[0]), text)


async def _in_its_form(platform: Platform, channel: str, hint: re.Match[str]) -> str:
    if isinstance(platform, WritesControls):
        return await platform.as_typed(channel, hint["word"], hint["args"] or "")
    return _typed(hint, await platform.mention() if isinstance(platform, IsMentioned) else None, platform.command)


def _typed(hint: re.Match[str], mention: str | None, command: str) -> str:
    if mention is None or "`" in mention:
        return f"{command} {hint[0].removeprefix('/')}"
    is_plain_prompt = hint["word"] == "ask" and hint["args"] and not hint["args"].startswith("--")
    return f"{mention} {hint['args'] if mention and is_plain_prompt else hint[0]}".lstrip()
