"""The values that are known to be secret. They are masked wherever they stand."""

import json
import re
from collections.abc import Iterator
from urllib.parse import quote

from relay.common.redact.values import SESSION_MASK, Span

_SHORTEST_SECRET, _SHORTEST_SESSION = 6, 10  # masking anything shorter would mangle ordinary words
_UNMISTAKABLE_CHARS = 12  # a shorter one must not be part of a longer word
_secrets: dict[str, None] = {}
_sessions: dict[str, None] = {}


def hide(secret: str) -> None:
    """Mask this value from now on, also as it is written in JSON and in a URL."""
    if len(secret) >= _SHORTEST_SECRET:
        forms = (secret, json.dumps(secret)[1:-1], quote(secret, safe="", errors="replace"))
        _secrets.update(dict.fromkeys(forms))


def hide_session(reference: str) -> None:
    """A reference may be an id with more behind an `@`, and an agent's errors name the id alone."""
    for form in (reference, reference.partition("@")[0]):
        if len(form) >= _SHORTEST_SESSION:
            _sessions[form] = None


def without_sessions(text: str) -> str:
    for reference in list(_sessions):
        text = text.replace(reference, SESSION_MASK)
    return text


def find(text: str) -> Iterator[Span]:
    for secret in list(_secrets):
        if secret not in text:
            continue
        pattern = re.escape(secret)
        if len(secret) < _UNMISTAKABLE_CHARS and secret.isalnum() and (secret.isalpha() or secret.isdigit()):
            pattern = rf"(?:(?<![^\W_])|(?<= -[a-zA-Z])){pattern}(?![^\W_])"
            pattern = rf"(?<!\w\.)(?<!import ){pattern}(?!\(|\.[a-z_])"  # where the same word is a name in code
        yield from (found.span() for found in re.finditer(pattern, text))


def start_of_a_beginning(text: str) -> int:
    """Return where the text ends with the first words of a secret that has several, or else the text's length."""
    for secret in list(_secrets):
        for space in re.finditer(r"\s", secret):
            start = text.rfind(secret[: space.end()], max(len(text) - len(secret), 0))
            if start >= 0 and secret.startswith(text[start:]):
                return start
    return len(text)
