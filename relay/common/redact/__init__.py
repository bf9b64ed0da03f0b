"""Keeping credentials and the sessions' references out of chat, the store and the log.

Three things find a secret: `known` has the real values, `formats` the shapes that give one away, and `assignments`
judges a value beside a secret-looking name. Each looks only a bounded distance, so the time is linear in the text.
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
_UNDECIDED_CHARS = 200


def _might_act(word: str, before: str) -> bool:
    return before in "<>" or "/" in word or word in _SHELL_COMMANDS or bool(shutil.which(word))


def _only_literals(text: str, spans: Iterable[Span], *, are_known: bool) -> Iterator[Span]:
    """Leave in sight each sign that a shell would act on, and each word behind one that it might run."""
    for start, end in spans:
        if not _SHELL_SIGN.search(text, start, end):
            yield start, end
            continue
        is_harmless = are_known  # a guess may have taken in a program that only another machine has
        for piece in _SHELL_PIECE.finditer(text, start, end):
            if piece.start() > start and _might_act(piece[0], text[start : piece.start()].rstrip()[-1:]):
                is_harmless = False
            is_random = values.looks_generated(piece[0], shortest=6) and not _FILE_NAME.fullmatch(piece[0])
            if piece.start() == start or is_harmless or is_random:
                yield piece.span()


def _masked(text: str, *, is_command: bool = False) -> str:
    text = known.without_sessions(text)
    real, guessed = [*known.find(text)], [*formats.find(text), *assignments.find(text, is_command=is_command)]
    if is_command:
        real = [*_only_literals(text, real, are_known=True)]
        guessed = [*_only_literals(text, guessed, are_known=False)]
    pieces, at = [], 0
    for start, end in sorted(real + guessed):
        if start >= at:
            pieces += [text[at:start], MASK]
        at = max(at, end)
    return "".join([*pieces, text[at:]])


def redact(text: str, *, is_command: bool = False) -> str:
    """With `is_command`, nothing that a shell would act on is masked: an approver must see all that would run."""
    return storable(_masked(text, is_command=is_command))


def redact_and_say_so(text: str) -> str:
    """For a text that is posted as its author's own, to which the hub adds nothing."""
    masked = _masked(text)
    return storable(text if masked == text else f"{masked.rstrip()}\n\n{NOTE}")


def note_for(text: str) -> str:
    """Return the note that a post needs if it quotes masked text."""
    return NOTE if (MASK in text or SESSION_MASK in text) and NOTE not in text else ""


def redact_unfinished(text: str) -> str:
    """For text that is still being streamed. Its end is held back while that may be the beginning of a secret."""
    end, line_start = len(text), max(text.rfind("\n") + 1, len(text) - _UNDECIDED_CHARS)
    if name := next(names.find(text[line_start:]), None):
        end = line_start + name.start
    whole_words = text[: max(text.rfind(" ", 0, end), text.rfind("\n", 0, end)) + 1]
    return redact(whole_words[: known.start_of_a_beginning(whole_words)].rstrip())


def redact_file(data: bytes) -> bytes:
    """Text in any encoding that extends ASCII comes back as it was, but for its secrets."""
    if b"\0" in data:
        return data
    return _masked(data.decode(errors="surrogateescape")).encode(errors="surrogateescape")


def redact_json(value: Any) -> Any:
    if isinstance(value, dict):
        return {redact(key): _under(key, redact_json(each)) for key, each in value.items()}
    if isinstance(value, list):
        return list(map(redact_json, value))
    return redact(value) if isinstance(value, str) else value


def _under(key: str, value: Any) -> Any:
    """Its key may be all that marks it as a secret."""
    return MASK if isinstance(value, str) and redact(pair := f'{key[-40:]}: "{value[:200]}"') != pair else value
