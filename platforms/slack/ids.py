"""Converts between Slack's own ids, the hub's ids, and what people paste."""

import re

_PERSON = re.compile(r"@?([UW][A-Z0-9_]+)")
_CHANNEL = re.compile(r"[CGD][A-Z0-9_]+")
_LINK = re.compile(
    r"<?https://[\w.-]+\.slack\.com/(?:archives|client/\w+)/(?P<channel>[CGD][A-Z0-9_]+)"
    r"(?:/p(?P<seconds>\d+)(?P<micros>\d{6}))?(?:[/?#>].*)?"
)


def qualify(slack_id: str) -> str:
    """Return the hub's id for one of Slack's."""
    return f"slack:{slack_id}"


def local(qualified: str) -> str:
    """Return Slack's own id for one of the hub's."""
    return qualified.removeprefix("slack:")


def parse_person(text: str) -> str | None:
    """Return the id of the person whom the text names, or None."""
    person = _PERSON.fullmatch(text)
    return qualify(person[1]) if person else None


def parse_channel(text: str) -> str | None:
    """Return the id of the channel that the text names or links to, or None."""
    if link := _LINK.fullmatch(text):
        return qualify(link["channel"])
    return qualify(text) if _CHANNEL.fullmatch(text) else None


def parse_link(text: str) -> tuple[str, str] | None:
    """Return the channel and id of the message that the text links to, or None."""
    link = _LINK.fullmatch(text)
    return (qualify(link["channel"]), f"{link['seconds']}.{link['micros']}") if link and link["seconds"] else None
