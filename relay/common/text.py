"""Small pieces of text handling that the hub, the bridge and the CLI share."""

import re

_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
_HEADER = re.compile(r"\[relay \w+\] From .*? are from the relay\.\s*")  # as `hub.prompt` writes it
_UNITS = {"d": 86400, "h": 3600, "m": 60, "s": 1, "ms": 0.001}
_DURATION_PART = r"(\d+(?:\.\d+)?)\s*(ms|[dhms])\s*"


def storable(text: str) -> str:
    """JSON can carry a NUL or half a surrogate pair, but databases and UTF-8 cannot."""
    return _UNSTORABLE.sub("\ufffd", text)


def excerpt(text: str, length: int = 60) -> str:
    line = " ".join(text[: length * 10].split())
    return line if len(line) <= length else line[: length - 1] + "…"


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def parse_duration(written: object) -> float:
    text = str(written).strip().lower()
    if not re.fullmatch(f"(?:{_DURATION_PART})+", text):
        raise ValueError('write a duration with its unit, such as "90s", "5m" or "1h30m"')
    return sum(float(number) * _UNITS[unit] for number, unit in re.findall(_DURATION_PART, text))


def duration(seconds: float) -> str:
    """In its two largest units, such as `3m 20s`."""
    minutes, seconds = divmod(int(max(seconds, 0)), 60)
    hours, minutes = divmod(minutes, 60)
    days, hours = divmod(hours, 24)
    parts = [(days, "d"), (hours, "h"), (minutes, "m"), (seconds, "s")]
    first = next((index for index, (number, _) in enumerate(parts) if number), 3)
    return " ".join(f"{number}{unit}" for number, unit in parts[first : first + 2] if number) or "0s"


def file_name(given: str) -> str:
    """Safe in a path, a header, a prompt and Markdown. It keeps its extension, and begins with no dot or dash."""
    name = re.sub(r"[^\w.-]+", "_", re.split(r"[/\\]", given)[-1]).lstrip(".-")
    return (name if len(name) <= 60 else name[:50] + name[-10:]) or "file"


def size(number: int) -> str:
    return f"{number / 2**20:.3g} MiB"


def tokens(number: int) -> str:
    return f"{number:,}" if number < 10_000 else f"{number / 1000:,.0f}k"


def without_header(prompt: str) -> str:
    header = _HEADER.match(prompt)
    return prompt[header.end() :] if header else prompt
