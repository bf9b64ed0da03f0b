"""Makes the page that a person sees on the app's Home tab."""

from collections.abc import Sequence

from platforms.base import HomeEntry, HomeSection
from platforms.slack import rich_text
from platforms.slack.api import Json
from platforms.slack.identity import Bot
from platforms.slack.ids import local

_MOST_BLOCKS = 100
_HEADING_CHARS = 150
_TEXT_CHARS = 500


def view(sections: Sequence[HomeSection], bot: Bot) -> Json:
    """Return the page. If it has too many entries, it says how many are left out."""
    blocks: list[Json] = []
    left_out = 0
    for section in sections:
        shown = section.entries[: max(_MOST_BLOCKS - len(blocks) - 2, 0)]  # The heading and the footer need room too.
        left_out += len(section.entries) - len(shown)
        if shown:
            blocks.append({"type": "header", "text": {"type": "plain_text", "text": section.heading[:_HEADING_CHARS]}})
            blocks += [_entry(entry, bot) for entry in shown]
    notes = [f"To ask an agent something, write @{bot.names[0]} and your request in its channel."]
    if not blocks:
        notes.insert(0, "You have no agents yet, and nothing waits for you.")
    if left_out:
        notes.insert(0, f"{left_out} more did not fit on this page.")
    footer = {"type": "context", "elements": [{"type": "plain_text", "text": " ".join(notes)}]}
    return {"type": "home", "blocks": [*blocks, footer]}


def _entry(entry: HomeEntry, bot: Bot) -> Json:
    elements = list(rich_text.with_names(_shortened(entry.title), ["bold"]))
    if entry.place:
        elements += [rich_text.text(" in "), {"type": "channel", "channel_id": local(entry.place.channel)}]
        if local(entry.place.channel).startswith("D"):  # A direct conversation has no name to show.
            elements[-1] = rich_text.text("direct messages")
        if entry.message_id or entry.place.thread:
            link = {"type": "link", "url": bot.address_of(entry.place, entry.message_id), "text": "Open"}
            elements += [rich_text.text(" · "), link]
    if entry.text:
        elements += rich_text.with_names(f"\n{_shortened(entry.text)}")
    return {"type": "rich_text", "elements": [rich_text.section(elements)]}


def _shortened(text: str) -> str:
    return text if len(text) <= _TEXT_CHARS else f"{text[:_TEXT_CHARS]}…"
