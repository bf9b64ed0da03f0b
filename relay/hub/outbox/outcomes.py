"""Records whether a post was sent or refused, and lets an operator send an undelivered one again."""

from collections.abc import Sequence

from sqlmodel import col, select, true, update

from relay.errors import RelayError
from relay.hub.core import audit, files
from relay.hub.outbox.posts import real_thread, show_again
from relay.store.database import Topic, Transaction
from relay.store.queries import posts as queries
from relay.store.queries import reactions
from relay.store.queries.posts import PendingPost
from relay.store.tables import Command, Post, PostKind, PostState, Said, Thread


def record_sent(tx: Transaction, sent: PendingPost, message_id: str) -> None:
    tx.wake(Topic.VIEWS)
    is_outdated = queries.mark_sent(tx, sent.id, message_id)
    if is_outdated:
        show_again(tx, tx.get_one(Post, sent.id))
    if sent.file_id:
        files.delete(tx, sent.file_id)
    if sent.kind is PostKind.OPENING:
        _note_opened(tx, tx.get_one(Post, sent.id), message_id)


def _note_opened(tx: Transaction, post: Post, message_id: str) -> None:
    """Replace the thread's placeholder with its real id, and make the opening post its command's message."""
    unopened = post.thread
    if not real_thread(unopened):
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
    worth_keeping = refused.kind not in (PostKind.PRIVATE, PostKind.EDIT)
    for post in _parts(tx, refused.key, PostState.PENDING):
        post.state, post.error = PostState.UNDELIVERED if worth_keeping else PostState.DROPPED, error
    tx.wake(Topic.VIEWS)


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
    return "\n".join(tx.exec(select(Post.text).where(Post.key == post.key).order_by(col(Post.part))))


def resend(tx: Transaction, actor: str, post_id: int) -> None:
    parts = _parts(tx, _find(tx, post_id).key, PostState.UNDELIVERED)
    if not parts:
        raise RelayError(f"Post {post_id} is not undelivered. `relay outbox list` shows the ones that are.")
    for post in parts:
        post.state = PostState.PENDING
    audit.record(tx, actor, "resend", parts[0].channel, parts[0].command_id)
    tx.wake(Topic.OUTBOX)
