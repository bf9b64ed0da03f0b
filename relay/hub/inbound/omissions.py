"""Collects what a command's agent cannot be shown, and names all of it in one notice."""

import hashlib
from collections.abc import Iterable

from platforms.base import Attachment
from relay.common.text import excerpt, file_name, storable
from relay.hub import outbox
from relay.hub.core import notices
from relay.store.database import Transaction
from relay.store.tables import Command, CommandContext

_MOST_LISTED = 15
_REASON_CHARS = 200
# Slack records voice clips in the containers of videos too.
_RECORDINGS = (".aac", ".amr", ".flac", ".m4a", ".mov", ".mp3", ".mp4", ".oga", ".ogg", ".opus", ".wav", ".webm")


def named(name: str) -> str:
    """Return a file's name as a notice shows it."""
    return notices.code(file_name(name))


def failed(what: str, error: Exception) -> str:
    """Return a sentence that says what failed, and why."""
    return f"{what}: {excerpt(str(error), _REASON_CHARS).rstrip('.')}."


def add(context: CommandContext, sentence: str) -> None:
    if (sentence := storable(sentence)) not in context.omissions:
        context.omissions = [*context.omissions, sentence]


def add_left_out(context: CommandContext, left_out: tuple[str, ...]) -> None:
    """Add what a platform has said that it cannot pass on. Its words can hold a name that somebody chose."""
    for what in left_out:
        add(context, f"This cannot be passed on: {notices.short_code(what, _REASON_CHARS)}.")


def add_clips(context: CommandContext, attachments: Iterable[Attachment]) -> None:
    """Add each recording that has no transcript, or only the beginning of one."""
    for each in attachments:
        if each.transcript and each.transcript_is_cut:
            add(context, f"The transcript of {named(each.name)} has only its beginning.")
        elif not each.transcript and each.name.lower().endswith(_RECORDINGS):
            add(context, f"{named(each.name)} has no transcript, and the agent may not be able to hear it.")


def tell(tx: Transaction, command: Command, context: CommandContext) -> None:
    """Post the notice, if anything is missing. Agents that got the same message, and miss the same, share one."""
    if not context.omissions:
        return
    if len(context.omissions) > _MOST_LISTED:
        context.omissions = [*context.omissions[:_MOST_LISTED], f"And {len(context.omissions) - _MOST_LISTED} more."]
    text = notices.paragraphs(
        "The agent goes ahead, but it will not get everything:",
        "\n".join(f"- {sentence}" for sentence in context.omissions),
        "If it needs any of that, type it or attach it in a reply.",
    )
    digest = hashlib.sha256(f"{command.channel} {command.source_key} {text}".encode()).hexdigest()
    outbox.reply(tx, command, text, once=f"omitted-{digest[:16]}")
