"""Masks credentials and session references, to keep them out of chat, the store and the log.

Three modules find secrets. `known` has the real values, `formats` recognises a secret by its form, and `assignments`
judges the value beside a name such as `DB_PASSWORD`. Each looks only a bounded distance ahead, so the time taken is
linear in the length of the text.
"""

import re
import shutil
from collections.abc import Iterable, Iterator
from typing import Any

from relay.common.redact import assignments, formats, known, names, values
from relay.common.redact.formats import holds_private_key
from relay.common.redact.known import hide, hide_session
from relay.common.redact.values import MASK, SESSION_MASK, Span
from relay.common.text import storable

__all__ = [
    "MASK",
    "NOTE",
    "hide",
    "hide_session",
    "holds_private_key",
    "note_for",
    "redact",
    "redact_and_say_so",
    "redact_file",
    "redact_json",
    "redact_unfinished",
]

NOTE = "*The relay has masked what looked like a secret or a session's id.*"
_SHELL_PIECE = re.compile(r"[^\s;&|<>`$()]+")
_SHELL_SIGN = re.compile(r"[;&|<>`$()\n]")
_SHELL_COMMANDS = (".", "source", "eval", "exec", "command", "builtin", "cd", "trap", "alias", "export", "set", "unset")
_FILE_NAME = re.compile(r"[./]*[a-z]+\d?(?:[_./-]+[a-z\d]+)+")
_MAX_HELD_BACK_CHARS = 200


def _shell_might_act_on(word: str, before: str) -> bool:
    """Return whether a shell might run this word, or redirect to it. `before` is the sign that comes before it."""
    return before in "<>" or "/" in word or word in _SHELL_COMMANDS or bool(shutil.which(word))


def _without_shell_syntax(text: str, spans: Iterable[Span], *, are_known: bool) -> Iterator[Span]:
    """Shrink the spans so that shell operators stay visible, and so do the words after them that a shell might run."""
    for start, end in spans:
        if not _SHELL_SIGN.search(text, start, end):
            yield start, end
            continue
        is_harmless = are_known  # A guessed secret may include a program that only another machine has.
        for piece in _SHELL_PIECE.finditer(text, start, end):
            if piece.start() > start and _shell_might_act_on(piece[0], text[start : piece.start()].rstrip()[-1:]):
                is_harmless = False
            is_random = values.looks_generated(piece[0], shortest=6) and not _FILE_NAME.fullmatch(piece[0])
            if piece.start() == start or is_harmless or is_random:
                yield piece.span()


def _mask(text: str, *, is_command: bool = False) -> str:
    text = known.without_sessions(text)
    real = list(known.find(text))
    guessed = [*formats.find(text), *assignments.find(text, is_command=is_command)]
    if is_command:
        real = list(_without_shell_syntax(text, real, are_known=True))
        guessed = list(_without_shell_syntax(text, guessed, are_known=False))
    pieces = []
    position = 0
    for start, end in sorted(real + guessed):
        if start >= position:  # Secrets that overlap share one mask.
            pieces += [text[position:start], MASK]
        position = max(position, end)
    return "".join([*pieces, text[position:]])


def redact(text: str, *, is_command: bool = False) -> str:
    """Return the text with its secrets masked, in a form that a database can store.

    With `is_command`, nothing that a shell would act on is masked, because an approver must see all that would run.
    """
    return storable(_mask(text, is_command=is_command))


def redact_and_say_so(text: str) -> str:
    """Mask a text, and add a note if anything was masked. Use this for a post that gets no other text from the hub."""
    masked = _mask(text)
    return storable(text if masked == text else f"{masked.rstrip()}\n\n{NOTE}")


def note_for(text: str) -> str:
    """Return the note that a post needs if it quotes masked text."""
    return NOTE if (MASK in text or SESSION_MASK in text) and NOTE not in text else ""


def redact_unfinished(text: str) -> str:
    """Mask a text that is still being streamed. Hold back its end while that may be the beginning of a secret."""
    end = len(text)
    line_start = max(text.rfind("\n") + 1, len(text) - _MAX_HELD_BACK_CHARS)
    if name := next(names.find(text[line_start:]), None):
        end = line_start + name.start
    whole_words = text[: max(text.rfind(" ", 0, end), text.rfind("\n", 0, end)) + 1]
    return redact(whole_words[: known.start_of_partial_secret(whole_words)].rstrip())


def redact_file(data: bytes) -> bytes:
    """Mask the secrets in a text file, in any encoding that extends ASCII. A binary file is returned unchanged."""
    if b"\0" in data:
        return data
    return _mask(data.decode(errors="surrogateescape")).encode(errors="surrogateescape")


def redact_json(value: Any) -> Any:
    """Mask the secrets in every key and string of a JSON value."""
    if isinstance(value, dict):
        return {redact(key): _mask_by_key(key, redact_json(each)) for key, each in value.items()}
    if isinstance(value, list):
        return list(map(redact_json, value))
    return redact(value) if isinstance(value, str) else value


def _mask_by_key(key: str, value: Any) -> Any:
    """Mask a string if its key marks it as a secret, as in {"password": ...}."""
    if not isinstance(value, str):
        return value
    assignment = f'{key[-40:]}: "{value[:200]}"'
    return value if redact(assignment) == assignment else MASK
