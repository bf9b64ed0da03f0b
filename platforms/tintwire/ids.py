"""Converts between Tintwire's ids and the hub's. A channel goes by its name, since every tool takes that."""

import re


def qualify(own_id: str) -> str:
    return f"tintwire:{own_id}"


def local(qualified: str) -> str:
    return qualified.removeprefix("tintwire:")


def parse_person(text: str) -> str | None:
    return qualify(text) if re.fullmatch(r"usr_[A-Za-z0-9_-]{1,76}", text) else None


def parse_channel(text: str) -> str | None:
    name = text.removeprefix("#")
    return qualify(name) if re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,62}", name) and not parse_person(name) else None
