"""Formats and cleans text for the hub, the bridge and the CLI."""

import contextlib
import re
import unicodedata

_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
# This must match the header that the hub puts before each prompt.
_HEADER = re.compile(r"\[relay \w+\] From .*? are from the relay\.\s*")
_UNITS = {"d": 86400, "h": 3600, "m": 60, "s": 1, "ms": 0.001}
_DURATION_PART = r"(\d+(?:\.\d+)?)\s*(ms|[dhms])\s*"
_SPELLED_UNIT = re.compile(r"(?<![a-z])(?:days?|hours?|hrs?|minutes?|mins?|seconds?|secs?)(?![a-z])")

_JOINERS = "\u200c\u200d"  # Persian and the scripts of India spell words with these.
_INVISIBLE_MARK = re.compile("[\u034f\u17b4\u17b5\u180b-\u180f\ufe00-\ufe0f\U000e0100-\U000e01ef]")


def storable(text: str) -> str:
    """Replace each NUL and each half of a surrogate pair. JSON can carry those, but databases and UTF-8 cannot."""
    with contextlib.suppress(UnicodeEncodeError):  # This check is many times quicker than the pattern.
        if b"\0" not in text.encode():
            return text
    return _UNSTORABLE.sub("\ufffd", text)


def excerpt(text: str, length: int = 60) -> str:
    """Return the start of a text on one line, with an ellipsis if the line is cut to `length`."""
    line = " ".join(text[: length * 10].split())
    return line if len(line) <= length else line[: length - 1] + "…"


def count(number: int, noun: str) -> str:
    """Return a number with its noun, such as "1 file" or "2 files"."""
    return f"{number} {noun}{'' if number == 1 else 's'}"


def parse_duration(value: object) -> float:
    """Return the seconds in a duration such as "1h30m" or "10 min". Raise `ValueError` if it is not one."""
    text = _SPELLED_UNIT.sub(lambda unit: unit[0][0], str(value).strip().lower())
    if not re.fullmatch(f"(?:{_DURATION_PART})+", text):
        raise ValueError('write a duration with its unit, such as "90s", "5m" or "1h30m"')
    return sum(float(number) * _UNITS[unit] for number, unit in re.findall(_DURATION_PART, text))


def duration(seconds: float) -> str:
    """Format a duration in its two largest units, such as "3m 20s"."""
    minutes, seconds = divmod(int(max(seconds, 0)), 60)
    hours, minutes = divmod(minutes, 60)
    days, hours = divmod(hours, 24)
    parts = [(days, "d"), (hours, "h"), (minutes, "m"), (seconds, "s")]
    while parts and parts[0][0] == 0:
        parts.pop(0)
    return " ".join(f"{number}{unit}" for number, unit in parts[:2] if number) or "0s"


def _is_visible_mark(character: str) -> bool:
    return unicodedata.category(character).startswith("M") and not _INVISIBLE_MARK.match(character)


def _kept_in_a_name(run: re.Match[str]) -> str:
    """Keep the marks that belong to the letter before a run of other signs. The rest becomes one underscore."""
    before, after = run.string[run.start() - 1 : run.start()], run.string[run.end() : run.end() + 1]
    if not before.isalpha():
        return "_"
    is_inside_a_word = after.isalpha() and not (before.isascii() or after.isascii())
    for position, character in enumerate(run[0]):
        if not (_is_visible_mark(character) or (is_inside_a_word and character in _JOINERS)):
            return run[0][:position] + "_"
    return run[0]


def file_name(given: str) -> str:
    """Make a file's name safe in a path, a header, a prompt and Markdown.

    The result keeps the extension and the letters' combining marks, and begins with neither a dot nor a dash.
    """
    last_part = re.split(r"[/\\]", given)[-1]
    name = re.sub(r"[^\w.-]+", _kept_in_a_name, last_part).lstrip(".-")
    if len(name) > 60:
        name = name[:50] + name[-10:]
    return name or "file"


def size(number: int) -> str:
    """Format a number of bytes in MiB."""
    return f"{number / 2**20:.3g} MiB"


def tokens(number: int) -> str:
    """Format a count of a model's tokens, such as "9,500" or "120k"."""
    return f"{number:,}" if number < 10_000 else f"{number / 1000:,.0f}k"


def without_header(prompt: str) -> str:
    """Return what a person wrote, without the header and the sections that the relay puts around it."""
    header = _HEADER.match(prompt)
    if not header:
        return prompt
    mark = prompt[: prompt.index("]") + 1]
    return prompt[header.end() :].partition(mark)[0].rstrip()
