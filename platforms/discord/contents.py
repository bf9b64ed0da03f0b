"""Collects all that a message shows: its text, embeds, components and files, and the messages that it forwards."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from urllib.parse import unquote, urlsplit

from platforms.base import Attachment
from platforms.discord.api import Json

_BUTTON = 2
_TEXT_DISPLAY = 10
_THUMBNAIL = 11
_GALLERY = 12
_FILE = 13
_VOICE_MESSAGE = 1 << 13
_OWN_PICTURES = ("rich", "image")  # In other kinds of embed, a picture only decorates a link's preview.


def attachment_of(file: Json, message: Json) -> Attachment:
    """Return one of a message's files. A forwarded message has no author, and its recording is someone else's."""
    is_voice = bool(message.get("flags", 0) & _VOICE_MESSAGE) and "author" in message
    return Attachment(
        file["filename"], file["url"], file["size"], is_voice=is_voice, seconds=file.get("duration_secs") or 0
    )


def unreadable_parts(raw: Json) -> list[str]:
    """Return the names of what a message shows that is neither text nor a file."""
    return [name for key, name in (("sticker_items", "a sticker"), ("poll", "a poll")) if raw.get(key)]


@dataclass
class Contents:
    """What one or more messages show. Its text is still in Discord's markup."""

    can_download: Callable[[str], bool]
    lines: list[str] = field(default_factory=list)
    attachments: list[Attachment] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)

    @property
    def text(self) -> str:
        return "\n".join(self.lines)

    def add_message(self, raw: Json) -> None:
        self._add_lines(raw.get("content"))
        for file in raw.get("attachments") or ():
            self._add_file(attachment_of(file, raw))
        for embed in raw.get("embeds") or ():
            self._add_embed(embed)
        self._add_components(raw.get("components") or ())
        self.left_out += unreadable_parts(raw)
        self.add_forwards(raw)

    def add_forwards(self, raw: Json) -> None:
        """Add the messages that this one forwards. Discord does not say who wrote them."""
        for snapshot in raw.get("message_snapshots") or ():
            self.lines.append("\nSomeone wrote:" if self.lines else "Someone wrote:")
            self.add_message(snapshot["message"])

    def _add_lines(self, *lines: str | None) -> None:
        self.lines += filter(None, lines)

    def _add_embed(self, embed: Json) -> None:
        author, footer = embed.get("author") or {}, embed.get("footer") or {}
        self._add_lines(author.get("name"), author.get("url"))
        self._add_lines(embed.get("title"), embed.get("url"), embed.get("description"))
        self._add_lines(*(f"{each.get('name', '')}: {each.get('value', '')}" for each in embed.get("fields") or ()))
        self._add_lines(footer.get("text"), embed.get("timestamp"))
        if embed.get("type", "rich") in _OWN_PICTURES:
            for picture in filter(None, [embed.get("image"), embed.get("thumbnail")]):
                self._add_media(picture, "an image")
        if embed.get("video"):
            self.left_out.append("a video")

    def _add_components(self, components: Iterable[Json]) -> None:
        for component in components:
            kind = component.get("type")
            if kind == _TEXT_DISPLAY:
                self._add_lines(component.get("content"))
            elif kind == _BUTTON and component.get("url"):
                self._add_lines(f"{component.get('label') or 'Link'}: {component['url']}")
            elif kind in (_THUMBNAIL, _GALLERY):
                for item in component.get("items") or [component]:
                    self._add_lines(item.get("description"))
                    self._add_media(item.get("media") or {}, "an image")
            elif kind == _FILE:
                self._add_media(component.get("file") or {}, "a file", component.get("size") or 0)
            self._add_components(component.get("components") or ())
            if accessory := component.get("accessory"):
                self._add_components([accessory])

    def _add_media(self, media: Json, what: str, size: int = 0) -> None:
        """Add Discord's own copy of an image or file. The address that the author gave could lead anywhere."""
        original = media.get("url") or ""
        if source := next(filter(self.can_download, [original, media.get("proxy_url") or ""]), None):
            name = unquote(original.partition("?")[0].rpartition("/")[2])
            self._add_file(Attachment(name or "image", source, size))
        else:
            self.left_out.append(what)

    def _add_file(self, file: Attachment) -> None:
        """Add a file once, though an embed or a component may show one of the message's attachments again."""
        if urlsplit(file.source).path not in [urlsplit(each.source).path for each in self.attachments]:
            self.attachments.append(file)
