"""Finds the files in a message, and names what it shows that cannot be passed on."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from platforms.base import Attachment
from platforms.slack.decoding import Json, is_preview, originals_of

_OUTSIDE_IMAGE = "an image that is kept outside Slack"
_NOT_TEXT = {"video": "a video", "call": "a call", "file": "a file that is kept outside Slack"}


@dataclass
class Contents:
    """What some messages hold besides their text."""

    attachments: list[Attachment] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)

    def add_file(self, file: Json) -> None:
        if not file.get("id") or file.get("mode") in ("tombstone", "hidden_by_limit"):
            self.left_out.append("a file that Slack no longer shows")
            return
        if any(each.source == file["id"] for each in self.attachments):
            return
        heard = (file.get("transcription") or {}).get("preview") or {}
        attachment = Attachment(
            name=file.get("name") or "a file",
            source=file["id"],
            size=file.get("size") or 0,
            transcript=heard.get("content") or "",
            transcript_is_cut=bool(heard.get("has_more")),
            is_voice=file.get("subtype") == "slack_audio",
            seconds=(file.get("duration_ms") or 0) / 1000,
        )
        self.attachments.append(attachment)

    def add_block(self, block: Json) -> None:
        if block.get("type") == "image":
            if (block.get("slack_file") or {}).get("id"):
                self.add_file({"name": "image"} | block["slack_file"])
            else:
                self.left_out.append(_OUTSIDE_IMAGE)
        elif block.get("type") in _NOT_TEXT:
            self.left_out.append(_NOT_TEXT[block["type"]])


def within(holder: Json) -> Iterator[Json]:
    """Yield a message or attachment, and every one inside it apart from the previews of links."""
    yield holder
    for inner in (*originals_of(holder), *(holder.get("attachments") or ())):
        if not is_preview(inner):
            yield from within(inner)


def of(holders: Iterable[Json]) -> Contents:
    """Return the contents of these messages and attachments."""
    contents = Contents()
    for holder in holders:
        for file in holder.get("files") or ():
            contents.add_file(file)
        for block in holder.get("blocks") or ():
            contents.add_block(block)
        if holder.get("image_url") and not holder.get("files"):
            contents.left_out.append(_OUTSIDE_IMAGE)
    return contents
