"""The outbox's rows. Every post is written here, in the transaction that gives rise to it."""

import secrets
from collections.abc import Sequence

import structlog
from sqlmodel import func, select

from platforms.base import Button, EditsPosts, Part, Place, SendsPrivately
from relay.common.redact import note_for
from relay.common.text import file_name, size, storable
from relay.config.addresses import notations, platform_of
from relay.errors import CallRefused
from relay.hub.core import capabilities, files, notices
from relay.protocol.messages import FileRef
from relay.store.database import Topic, Transaction
from relay.store.prepared import Prepared
from relay.store.tables import DESK, Command, File, Post, PostKind, PostState

log = structlog.get_logger()

_WITH_BUTTONS = Prepared(
    "SELECT id FROM post WHERE command_id = :command AND CAST(buttons AS TEXT) != '[]'", sees_changes=False
)
_MOST_PENDING = 500
_UNOPENED = "unopened:"  # stands for a thread until its opening post has been sent


def _add(tx: Transaction, kind: PostKind, place: Place, key: str | None, **columns: object) -> None:
    key = key or secrets.token_hex(8)
    tx.insert(Post, kind=kind, key=key, channel=place.channel, thread=place.thread, created_at=tx.now, **columns)
    tx.wake(Topic.OUTBOX, None if kind in (PostKind.PRIVATE, PostKind.EDIT) else place.channel)


def _exists(tx: Transaction, key: str | None) -> bool:
    return bool(key and tx.exec(select(Post.id).where(Post.key == key)).first())


def parts_of(place: Place, text: str) -> list[Part]:
    try:
        parts = notations()[platform_of(place.channel)].split(text)
    except Exception:  # no text may keep its turn's result from being stored
        log.exception("a text could not be cut into posts, so it goes as a file")
        return [Part(text, as_file=True)]
    return [Part(storable(part.text), part.as_file) for part in parts]  # Markdown's decoding can yield anything


def say(
    tx: Transaction,
    place: Place,
    label: str,
    text: str,
    *,
    command_id: int | None = None,
    buttons: Sequence[Button] = (),
    once: str | None = None,
    is_answer: bool = False,
    ping: str | None = None,
    opens: bool = False,
) -> None:
    """With `once`, nothing is posted if that key has been used. With `opens`, its first post begins the thread."""
    if _exists(tx, once):
        return
    key = once or secrets.token_hex(8)
    if not is_answer and (note := note_for(text)):  # an answer has its own
        text = f"{text}\n\n{note}"
    parts = parts_of(place, text)
    if opens and parts[0].as_file:  # which can have no thread
        parts.insert(0, Part("The text is in the thread."))
    for index, part in enumerate(parts):
        _add(
            *(
                tx,
                PostKind.OPENING if opens and not index else PostKind.FILE if part.as_file else PostKind.TEXT,
                place,
                key,
            ),
            part=index,
            text=part.text,
            label=label if len(parts) == 1 else f"{label} ({index + 1}/{len(parts)})",
            command_id=command_id,
            is_answer=is_answer,
            ping=None if index else ping,
            buttons=[[each.label, each.control, each.token] for each in buttons if index == len(parts) - 1],
        )


def refuse_if_behind(tx: Transaction, channel: str) -> None:
    """A script can write faster than a platform takes posts, and agents' answers would wait behind its own."""
    if (
        tx.exec(select(func.count()).where(Post.state == PostState.PENDING, Post.channel == channel)).one()
        >= _MOST_PENDING
    ):
        raise CallRefused("queue_full", f"{_MOST_PENDING} posts are still waiting for that channel. Try again later.")


def place_of(command: Command) -> Place:
    return Place(command.channel, command.thread)


def label_of(command: Command) -> str:
    aside = " (at the desk)" if command.origin == DESK else " (fork)" * command.session.is_fork
    return f"{command.binding.name}{aside} · #{command.id}"


def reply(
    tx: Transaction,
    command: Command,
    text: str,
    buttons: Sequence[Button] = (),
    *,
    once: str | None = None,
    is_answer: bool = False,
    ping: str | None = None,
) -> None:
    place, label = place_of(command), label_of(command)
    say(tx, place, label, text, command_id=command.id, buttons=buttons, once=once, is_answer=is_answer, ping=ping)


def reply_with_text_file(tx: Transaction, command: Command, text: str, key: str | None) -> None:
    _add(tx, PostKind.FILE, place_of(command), key, label=label_of(command), text=text, command_id=command.id)


def upload(tx: Transaction, place: Place, label: str, text: str, file: FileRef, *, once: str | None = None) -> None:
    if _exists(tx, once):
        return
    if not tx.get(File, file.id):
        raise CallRefused("not_found", "The hub has no such file. Send it before whatever names it.")
    most = notations()[platform_of(place.channel)].most_upload_bytes
    if files.size_of(tx, file.id) <= most:
        _add(tx, PostKind.UPLOAD, place, once, label=label, text=text, file_id=file.id)
        return
    files.delete(tx, file.id)
    limit = f"it takes files of up to {size(most)}" if most else "it takes no files"
    say(tx, place, label, f"`{file_name(file.name)}` cannot be posted in this channel: {limit}.", once=once)


def whisper(
    tx: Transaction, place: Place, person: str, text: str, *, once: str | None = None, in_public: str = ""
) -> None:
    """Send a notice to one person. Where nothing is private, only `in_public` is posted, and never `text`."""
    if capabilities.lacks(tx, place.channel, SendsPrivately):
        if in_public:
            say(tx, place, notices.NOBODYS_LABEL, f"{notices.person(person)}: {in_public}", once=once, ping=person)
    elif not _exists(tx, once):
        _add(tx, PostKind.PRIVATE, place, once, person=person, text=text)


def unopened_thread() -> str:
    return _UNOPENED + secrets.token_hex(8)


def real_thread(thread: str | None) -> str | None:
    return None if thread and thread.startswith(_UNOPENED) else thread


def open_thread(tx: Transaction, command: Command, text: str) -> None:
    place, label = place_of(command), label_of(command)
    _add(tx, PostKind.OPENING, place, None, label=label, text=text, command_id=command.id)


def remove_buttons(tx: Transaction, command: Command) -> None:
    for (number,) in tx.rows(_WITH_BUTTONS, command=command.id):
        if (post := tx.get_one(Post, number)).buttons:
            post.buttons = []
            show_again(tx, post)


def first_part(tx: Transaction, key: str) -> Post | None:
    return tx.exec(select(Post).where(Post.key == key, Post.part == 0)).first()


def rewrite(tx: Transaction, key: str, text: str, buttons: Sequence[Button] = (), *, news: str = "") -> None:
    """Change a post of one part, whether it has been sent or not.

    Where posts cannot be edited, a new post gives the `news`, or the whole text if there are new buttons to offer.
    """
    if not (post := first_part(tx, key)):
        return
    text = parts_of(Place(post.channel), text)[0].text  # which also fits it to the platform's Markdown
    listed = [[button.label, button.control, button.token] for button in buttons]
    if (text, listed) == (post.text, post.buttons):
        return
    has_new_buttons = bool(listed) and listed != post.buttons
    if post.attempted and (news or has_new_buttons) and capabilities.lacks(tx, post.channel, EditsPosts):
        place = Place(post.channel, post.thread)
        say(tx, place, post.label, news or text, command_id=post.command_id, buttons=buttons)
    post.text, post.buttons = text, listed
    show_again(tx, post)


def show_again(tx: Transaction, post: Post) -> None:
    if capabilities.lacks(tx, post.channel, EditsPosts):
        return
    if not post.message_id:
        post.outdated = post.attempted
        return
    place = Place(post.channel, post.thread)
    content = {"label": post.label, "text": post.text, "buttons": post.buttons}
    _add(tx, PostKind.EDIT, place, None, message_id=post.message_id, **content)
