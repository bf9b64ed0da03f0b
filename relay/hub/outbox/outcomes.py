"""Records whether a post was sent or refused, and lets an operator send an undelivered one again."""

import re
from collections.abc import Sequence

from sqlmodel import col, select, true, update

from platforms.base import Button, Place
from relay.common.text import excerpt
from relay.errors import RelayError
from relay.hub.core import audit, files, notices
from relay.hub.outbox.posts import real_thread, say, show_again
from relay.store.database import Topic, Transaction
from relay.store.queries import posts as queries
from relay.store.queries import reactions
from relay.store.queries.posts import PendingPost
from relay.store.tables import Command, File, Post, PostKind, PostState, Said, Thread

_REASON_CHARS = 300


def record_sent(tx: Transaction, sent: PendingPost, message_id: str) -> None:
    tx.wake(Topic.VIEWS)
    is_outdated = queries.mark_sent(tx, sent.id, message_id, sent.label)
    if is_outdated:
        show_again(tx, tx.get_one(Post, sent.id))
    if sent.file_id:
        files.delete(tx, sent.file_id)
    if sent.kind is PostKind.OPENING:
        _note_opened(tx, tx.get_one(Post, sent.id), message_id)


def _note_opened(tx: Transaction, post: Post, message_id: str) -> None:
    """Replace the thread's placeholder with its real id, and make the opening post its command's message."""
    unopened = post.thread
    if unopened and not real_thread(unopened):
        post.thread = message_id
        unsent = col(Post.state).in_((PostState.PENDING, PostState.UNDELIVERED))
        for table, where in (
            (Post, unsent & (col(Post.channel) == post.channel)),
            (Said, col(Said.channel) == post.channel),
            (Command, col(Command.channel) == post.channel),
            (Thread, true()),
        ):
            tx.exec(update(table).where(where, col(table.thread) == unopened).values(thread=message_id))
    if post.command_id:
        command = tx.get_one(Command, post.command_id)
        command.message_id = message_id
        if command.origin.is_run_by_the_relay:
            reactions.mark_due(tx, command.id)
            tx.wake(Topic.REACTIONS)


def _parts(tx: Transaction, key: str, state: PostState) -> Sequence[Post]:
    return tx.exec(select(Post).where(Post.key == key, Post.state == state)).all()


def record_refused(tx: Transaction, refused: PendingPost, error: str) -> None:
    """Give up on a post. The later parts of its text stay back too, so that a resend keeps their order."""
    worth_keeping = refused.kind not in (PostKind.PRIVATE, PostKind.EDIT, PostKind.REACTION)
    for post in _parts(tx, refused.key, PostState.PENDING):
        post.state, post.error = PostState.UNDELIVERED if worth_keeping else PostState.DROPPED, error
    tx.wake(Topic.VIEWS)


def note_never_posted(tx: Transaction, refused: PendingPost) -> None:
    """Let a resend send the post at once, without first waiting for an earlier copy to show up."""
    post = tx.get_one(Post, refused.id)
    post.attempted = post.outdated = False


def drop(tx: Transaction, refused: PendingPost, error: str) -> None:
    """Give up on a post that it would make no sense to send again."""
    for post in _parts(tx, refused.key, PostState.PENDING):
        post.state, post.error = PostState.DROPPED, error
    tx.wake(Topic.VIEWS)


def tell_of_refused_file(tx: Transaction, refused: PendingPost, error: str) -> None:
    """Say in a file's thread that it could not be posted, and how else to get it."""
    resend = f"put that right and run `relay outbox resend {refused.id}`"
    if refused.file_id:
        file = tx.get(File, refused.file_id)
        what = f"{notices.code(file.name) if file else 'A file'} could not be posted"
        what_to_do = f"Ask the agent for the part that you need, as text. Or whoever runs the relay can {resend}."
    else:
        whole = "answer" if refused.is_answer else "text"
        what = f"The whole {whole} is too long for chat, and could not be posted as a file"
        what_to_do = f"Whoever runs the relay can read all of it with `relay outbox show {refused.id}`."
        if refused.is_answer and refused.command_id:
            what_to_do = f"Ask the agent for the rest, in shorter pieces. {what_to_do}"
    say(
        tx,
        Place(refused.channel, refused.thread),
        re.sub(r" \(\d+/\d+\)$", "", refused.label),
        f"{what}: {reason_in(error)}. {what_to_do}",
        command_id=refused.command_id,
        buttons=[Button(*button) for button in refused.buttons],
        once=f"refused-{refused.key}",
        ping=refused.ping,
    )


def reason_in(error: str) -> str:
    """Return a platform's error as a part of a sentence."""
    return excerpt(error, _REASON_CHARS).rstrip(".") or "no reason was given"


def move_to_channel(tx: Transaction, refused: PendingPost) -> None:
    """Send the rest of a text to the channel itself, because its thread is gone."""
    for post in _parts(tx, refused.key, PostState.PENDING):
        post.thread, post.attempted = None, False


def undelivered(tx: Transaction) -> list[Post]:
    """Return the first undelivered part of each text."""
    posts = tx.exec(select(Post).where(Post.state == PostState.UNDELIVERED).order_by(col(Post.id).desc()))
    return list(reversed({post.key: post for post in posts}.values()))


def _find(tx: Transaction, post_id: int) -> Post:
    if 0 < post_id < 2**63 and (post := tx.get(Post, post_id)):
        return post
    raise RelayError(f"There is no post {post_id}. `relay outbox list` shows the undelivered ones.")


def whole_text(tx: Transaction, post_id: int) -> str:
    post = _find(tx, post_id)
    if post.is_answer and post.command_id and (answer := tx.get_one(Command, post.command_id).answer):
        return answer  # This is the answer as it was before it was split.
    parts = tx.exec(select(Post).where(Post.key == post.key).order_by(col(Post.part))).all()
    return parts[-1].text if parts[-1].kind is PostKind.FILE else "\n".join(part.text for part in parts)


def resend(tx: Transaction, actor: str, post_id: int) -> None:
    parts = _parts(tx, _find(tx, post_id).key, PostState.UNDELIVERED)
    if not parts:
        raise RelayError(f"Post {post_id} is not undelivered. `relay outbox list` shows the ones that are.")
    for post in parts:
        post.state = PostState.PENDING
    audit.record(tx, actor, "resend", parts[0].channel, parts[0].command_id)
    tx.wake(Topic.OUTBOX)
