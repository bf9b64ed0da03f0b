"""The outbox. Every post is stored here, in the transaction that gives rise to it, and is sent later."""

from relay.hub.outbox.posts import (
    first_part,
    label_of,
    open_thread,
    parts_of,
    place_of,
    real_thread,
    refuse_if_behind,
    remove_buttons,
    reply,
    reply_with_text_file,
    rewrite,
    say,
    show_again,
    unopened_thread,
    upload,
    whisper,
)

__all__ = [
    "first_part",
    "label_of",
    "open_thread",
    "parts_of",
    "place_of",
    "real_thread",
    "refuse_if_behind",
    "remove_buttons",
    "reply",
    "reply_with_text_file",
    "rewrite",
    "say",
    "show_again",
    "unopened_thread",
    "upload",
    "whisper",
]
