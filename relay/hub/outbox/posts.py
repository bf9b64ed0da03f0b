"""Adds posts to the outbox, and changes posts that are already there."""

import secrets
from collections.abc import Sequence

import structlog
from sqlmodel import func, select

from platforms.base import Button, EditsPosts, Mark, Part, Place, Reacts, SendsPrivately
from relay.common.redact import note_for
from relay.common.text import file_name, size, storable
from relay.config.addresses import notations, platform_of
from relay.errors import CallRefused
from relay.hub.core import capabilities, files, notices
from relay.hub.outbox import markup
from relay.protocol.messages import FileRef
from relay.store.database import Topic, Transaction
from relay.store.queries import posts as queries
from relay.store.tables import Command, File, Origin, Post, PostKind, PostState

log = structlog.get_logger()

_MOST_PENDING = 500
_MOST_PARTS = 8
_BEGINNING_CHARS = 1_500
_UNOPENED = "unopened:"


def _new_key() -> str:
    return secrets.token_hex(8)


def _is_used(tx: Transaction, key: str | None) -> bool:
    return key is not None and queries.key_is_used(tx, key)


def _as_stored(buttons: Sequence[Button]) -> list[list[str]]:
    return [[button.label, button.control, button.token] for button in buttons]


def parts_of(place: Place, text: str) -> list[Part]:
    """Split a text into posts that fit the channel's platform. If it needs more than eight, the last is all of it."""
    if markup.has_huge_tables(text):
        return [*_beginning_of(place, text), Part(text, as_file=True)]
    try:
        for_chat = markup.with_whole_rows(text)
        parts = notations()[platform_of(place.channel)].split(for_chat)
    except Exception:  # No text may keep its turn's result from being stored.
        log.exception("a text could not be cut into posts, so it goes as a file")
        return [Part(text, as_file=True)]
    parts = [Part(text, as_file=True) if part == Part(for_chat, as_file=True) else part for part in parts]
    if len(parts) > _MOST_PARTS:
        beginning = [part for part in parts if not part.as_file][: _MOST_PARTS - 1]
        parts = [*beginning, Part(text, as_file=True)]
    # Decoding Markdown's character references can yield any character.
    return [Part(storable(part.text), part.as_file) for part in parts]


def _beginning_of(place: Place, text: str) -> list[Part]:
    """Return the text's first lines as one post, or no post if even those cannot be shown."""
    lines = text[:_BEGINNING_CHARS].rpartition("\n")[0]
    if not lines.strip() or markup.has_huge_tables(lines):
        return []
    return [part for part in parts_of(place, lines)[:1] if not part.as_file]


def takes_as_file(channel: str, text: str) -> bool:
    """Return whether the channel's platform can send this text as a file."""
    notation = notations()[platform_of(channel)]
    return bool(notation.most_upload_bytes) or any(part.as_file for part in notation.split(text))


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
    in_a_room_only_for: str | None = None,
) -> None:
    """Post a text, in several parts if it is long. The first part has the ping, and the last has the buttons.

    If `once` is given, it becomes the post's key, and nothing is posted if that key has been used before.
    With `opens`, the first part begins the thread. `is_answer` marks words that are not the relay's own.
    A room shows the post to `in_a_room_only_for` alone. A chat service shows it to the channel all the same.
    """
    if _is_used(tx, once):
        return
    key = once or _new_key()
    if not is_answer and (masking_note := note_for(text)):  # An answer already has its note.
        text = f"{text}\n\n{masking_note}"
    parts = parts_of(place, text)
    if opens and parts[0].as_file:  # A file cannot begin a thread.
        parts.insert(0, Part("The text is in the thread."))
    for index, part in enumerate(parts):
        is_first, is_last = index == 0, index == len(parts) - 1
        kind = PostKind.FILE if part.as_file else PostKind.TEXT
        queries.insert(
            tx,
            kind=PostKind.OPENING if opens and is_first else kind,
            key=key,
            part=index,
            channel=place.channel,
            thread=place.thread,
            text=part.text,
            person=in_a_room_only_for,
            label=label if len(parts) == 1 else f"{label} ({index + 1}/{len(parts)})",
            command_id=command_id,
            is_answer=is_answer,
            ping=ping if is_first and ping and platform_of(ping) == platform_of(place.channel) else None,
            buttons=_as_stored(buttons) if is_last else [],
        )
    tx.wake(Topic.OUTBOX, place.channel)


def refuse_if_behind(tx: Transaction, channel: str) -> None:
    """Refuse a script that writes faster than the platform takes posts. Agents' answers would wait behind its own."""
    pending = select(func.count()).where(Post.state == PostState.PENDING, Post.channel == channel)
    if tx.exec(pending).one() >= _MOST_PENDING:
        raise CallRefused("queue_full", f"{_MOST_PENDING} posts are still waiting for that channel. Try again later.")


def place_of(command: Command) -> Place:
    return Place(command.channel, command.thread)


def label_of(command: Command) -> str:
    """Return the heading of a command's posts: its agent's name and its id."""
    name = command.binding.name
    if command.origin is Origin.TERMINAL:
        # Such an agent is named after its directory, where terminals of several runtimes may be open.
        name += f" ({command.session.runtime}, at the desk)" if command.binding.thread_only else " (at the desk)"
    elif command.session.is_fork:
        name += " (fork)"
    return f"{name} · #{command.id}"


def agent_in(label: str) -> str:
    """Return the name of the agent that a label begins with, or "" if the post is the relay's own."""
    name = label.partition(" ")[0]
    return "" if name == notices.NOBODYS_LABEL else name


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
    """Post a text in the command's thread, under its label. The options are those of `say`.

    If nothing has begun that thread yet, this post begins it. Nobody would know what work that started by itself is
    about, so that gets a heading first.
    """
    if command.origin.starts_by_itself and lacks_opening(tx, command):
        open_thread(
            tx, command, f"A scheduled run, for {notices.person(command.author)}:\n{notices.block(command.text)}"
        )
    if is_answer:
        text = _with_plain_paths(text, command.session.directory)
    say(
        tx,
        place_of(command),
        label_of(command),
        text,
        command_id=command.id,
        buttons=buttons,
        once=once,
        is_answer=is_answer,
        ping=ping,
        opens=lacks_opening(tx, command),
    )


def _with_plain_paths(answer: str, directory: str) -> str:
    try:
        return markup.with_plain_paths(answer, directory)
    except Exception:  # No text may keep its turn's result from being stored.
        log.exception("an answer's links could not be rewritten, so they stay as they are")
        return answer


def lacks_opening(tx: Transaction, command: Command) -> bool:
    """Return whether nothing has begun the command's thread yet."""
    return not real_thread(command.thread) and not queries.has_opening(tx, command.channel, command.thread)


def _reply_unsplit(tx: Transaction, command: Command, kind: PostKind, text: str, key: str) -> None:
    queries.insert(
        tx,
        kind=kind,
        key=key,
        channel=command.channel,
        thread=command.thread,
        label=label_of(command),
        text=text,
        command_id=command.id,
    )
    tx.wake(Topic.OUTBOX, command.channel)


def reply_with_text_file(tx: Transaction, command: Command, text: str, key: str | None) -> None:
    """Post a text as a file in the command's thread."""
    if lacks_opening(tx, command):  # A file cannot begin a thread.
        open_thread(tx, command, "The agent's text is in the thread.")
    _reply_unsplit(tx, command, PostKind.FILE, text, key or _new_key())


def open_thread(tx: Transaction, command: Command, text: str) -> None:
    """Post a text that stands in for the message of a command that came without one."""
    _reply_unsplit(tx, command, PostKind.OPENING, text, _new_key())


def upload(tx: Transaction, place: Place, label: str, text: str, file: FileRef, *, once: str | None = None) -> None:
    """Post a stored file, or say that it is too large for the platform."""
    if _is_used(tx, once):
        return
    if not tx.get(File, file.id):
        raise CallRefused("not_found", "The hub has no such file. Send it before whatever names it.")
    most_bytes = notations()[platform_of(place.channel)].most_upload_bytes
    if files.size_of(tx, file.id) > most_bytes:
        files.delete(tx, file.id)
        limit = f"it takes files of up to {size(most_bytes)}" if most_bytes else "it takes no files"
        notice = f"`{file_name(file.name)}` cannot be posted in this channel: {limit}."
        say(tx, place, label, f"{notice} Ask the agent for the part that you need, as text.", once=once)
        return
    queries.insert(
        tx,
        kind=PostKind.UPLOAD,
        key=once or _new_key(),
        channel=place.channel,
        thread=place.thread,
        label=label,
        text=text,
        file_id=file.id,
    )
    tx.wake(Topic.OUTBOX, place.channel)


def whisper(
    tx: Transaction,
    place: Place,
    person: str,
    text: str,
    *,
    buttons: Sequence[Button] = (),
    once: str | None = None,
    in_public: str = "",
) -> None:
    """Send a notice that only this person sees. Where nothing is private, only `in_public` is posted."""
    if capabilities.lacks(tx, place.channel, SendsPrivately):
        if in_public:
            say(tx, place, notices.NOBODYS_LABEL, f"{notices.person(person)}: {in_public}", once=once, ping=person)
        return
    if _is_used(tx, once):
        return
    key = once or _new_key()
    queries.insert(
        tx,
        kind=PostKind.PRIVATE,
        key=key,
        channel=place.channel,
        thread=place.thread,
        person=person,
        text=text,
        buttons=_as_stored(buttons),
    )
    tx.wake(Topic.OUTBOX)


def react(tx: Transaction, place: Place, message_id: str, mark: Mark, *, once: str | None = None) -> None:
    """Put a reaction on a message that has no command, if the platform has reactions. It is tried only once."""
    if capabilities.lacks(tx, place.channel, Reacts) or _is_used(tx, once):
        return
    queries.insert(
        tx,
        kind=PostKind.REACTION,
        key=once or _new_key(),
        channel=place.channel,
        thread=place.thread,
        message_id=message_id,
        text=mark,
    )
    tx.wake(Topic.OUTBOX)


def unopened_thread() -> str:
    """Return a placeholder for a thread's id. It is replaced once the thread's opening post has been sent."""
    return _UNOPENED + secrets.token_hex(8)


def real_thread(thread: str | None) -> str | None:
    """Return the thread's id on its platform, or None while it is only a placeholder."""
    return None if thread and thread.startswith(_UNOPENED) else thread


def remove_buttons(tx: Transaction, command: Command) -> None:
    """Take the buttons off all of a command's posts."""
    for post_id in queries.ids_with_buttons(tx, command.id):
        post = tx.get_one(Post, post_id)
        post.buttons = []
        show_again(tx, post)


def first_part(tx: Transaction, key: str) -> Post | None:
    return tx.exec(select(Post).where(Post.key == key, Post.part == 0)).first()


def rewrite(tx: Transaction, key: str, text: str, buttons: Sequence[Button] = (), *, news: str = "") -> None:
    """Change the post with this key, whether or not it has been sent. The new text must fit in one post.

    Where posts cannot be edited, a new post gives the `news`, or the whole text if there are new buttons to offer.
    """
    post = first_part(tx, key)
    if not post:
        return
    text = parts_of(Place(post.channel), text)[0].text  # Splitting also adapts it to the platform's Markdown.
    new_buttons = _as_stored(buttons)
    if (text, new_buttons) == (post.text, post.buttons):
        return
    has_new_buttons = bool(new_buttons) and new_buttons != post.buttons
    if post.attempted and (news or has_new_buttons) and capabilities.lacks(tx, post.channel, EditsPosts):
        say(tx, Place(post.channel, post.thread), post.label, news or text, command_id=post.command_id, buttons=buttons)
    post.text, post.buttons = text, new_buttons
    show_again(tx, post)


def show_again(tx: Transaction, post: Post) -> None:
    """Make the platform show a changed post: by an edit now or, if it is on its way, once it has arrived."""
    if capabilities.lacks(tx, post.channel, EditsPosts):
        return
    if not post.message_id:
        post.outdated = post.attempted
        return
    queries.insert(
        tx,
        kind=PostKind.EDIT,
        key=_new_key(),
        channel=post.channel,
        thread=post.thread,
        message_id=post.message_id,
        label=post.label,
        text=post.text,
        buttons=post.buttons,
    )
    tx.wake(Topic.OUTBOX)
