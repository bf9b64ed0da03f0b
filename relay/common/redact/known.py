"""Keeps the values that are known to be secret, and finds them in any text."""

import json
import re
from collections.abc import Iterator
from urllib.parse import quote

from relay.common.redact.values import SESSION_MASK, Span

# Masking anything shorter than these would mangle ordinary words.
_SHORTEST_SECRET = 6
_SHORTEST_SESSION = 10
_UNMISTAKABLE_CHARS = 12  # A shorter secret of only letters or only digits is not masked inside a longer word.
_secrets: dict[str, None] = {}
_sessions: dict[str, None] = {}


def hide(secret: str) -> None:
    """Mask this value from now on, also as it is written in JSON and in a URL."""
    if len(secret) >= _SHORTEST_SECRET:
        forms = (secret, json.dumps(secret)[1:-1], quote(secret, safe="", errors="replace"))
        _secrets.update(dict.fromkeys(forms))


def hide_session(reference: str) -> None:
    """Mask a session's reference from now on.

    A reference may be an id followed by `@` and more. The id is masked too, since an agent's errors name it alone.
    """
    for form in (reference, reference.partition("@")[0]):
        if len(form) >= _SHORTEST_SESSION:
            _sessions[form] = None


def everything() -> tuple[list[str], list[str]]:
    """Return the secrets and the sessions' references, for another process to `adopt`."""
    return list(_secrets), list(_sessions)


def adopt(secrets: list[str], sessions: list[str]) -> None:
    _secrets.update(dict.fromkeys(secrets))
    _sessions.update(dict.fromkeys(sessions))


def without_sessions(text: str) -> str:
    """Return the text with every known session reference masked."""
    for reference in list(_sessions):
        text = text.replace(reference, SESSION_MASK)
    return text


def find(text: str) -> Iterator[Span]:
    """Yield the span of each known secret in the text."""
    for secret in list(_secrets):
        if secret not in text:
            continue
        pattern = re.escape(secret)
        if len(secret) < _UNMISTAKABLE_CHARS and secret.isalnum() and (secret.isalpha() or secret.isdigit()):
            pattern = rf"(?:(?<![^\W_])|(?<= -[a-zA-Z])){pattern}(?![^\W_])"
            pattern = rf"(?<!\w\.)(?<!import ){pattern}(?!\(|\.[a-z_])"  # Skip it where it is a name in code.
        yield from (found.span() for found in re.finditer(pattern, text))


def start_of_partial_secret(text: str) -> int:
    """If the text ends with the first words of a secret, return where they start. Otherwise return its length."""
    for secret in list(_secrets):
        for space in re.finditer(r"\s", secret):
            start = text.rfind(secret[: space.end()], max(len(text) - len(secret), 0))
            if start >= 0 and secret.startswith(text[start:]):
                return start
    return len(text)
