"""Queries on the outbox."""

import json
from collections.abc import Sequence
from typing import NamedTuple

from relay.store.tables import PostKind
from relay.store.transaction import Transaction


class Lane(NamedTuple):
    """A channel's posts that are sent in order. Private notices, edits and reactions have a lane of their own."""

    channel: str
    is_notice_or_edit: bool


class PendingPost(NamedTuple):
    id: int
    key: str
    part: int
    kind: PostKind
    channel: str
    thread: str | None
    person: str | None
    command_id: int | None
    is_answer: bool
    label: str
    text: str
    buttons: list[list[str]]
    created_at: float
    attempted: bool
    message_id: str | None
    ping: str | None
    file_id: str | None
    answers: str | None  # This is the id of its command's message.


def insert(
    tx: Transaction,
    *,
    kind: PostKind,
    key: str,
    channel: str,
    thread: str | None,
    text: str,
    label: str = "",
    part: int = 0,
    person: str | None = None,
    command_id: int | None = None,
    is_answer: bool = False,
    buttons: Sequence[list[str]] = (),
    ping: str | None = None,
    file_id: str | None = None,
    message_id: str | None = None,
) -> None:
    """Add a pending post."""
    tx.rows(
        """
        INSERT INTO post (
            key, part, kind, channel, thread, person, command_id, is_answer, label, text, buttons, ping, file_id,
            message_id, created_at, state, attempted, outdated, error
        ) VALUES (
            :key, :part, :kind, :channel, :thread, :person, :command_id, :is_answer, :label, :text, :buttons, :ping,
            :file_id, :message_id, :now, 'pending', false, false, ''
        )
        """,
        key=key,
        part=part,
        kind=kind,
        channel=channel,
        thread=thread,
        person=person,
        command_id=command_id,
        is_answer=is_answer,
        label=label,
        text=text,
        buttons=json.dumps(buttons),
        ping=ping,
        file_id=file_id,
        message_id=message_id,
        now=tx.now,
    )


def key_is_used(tx: Transaction, key: str) -> bool:
    """Return whether any post has this key."""
    return bool(tx.value("SELECT 1 FROM post WHERE key = :key LIMIT 1", key=key))


def ids_with_buttons(tx: Transaction, command_id: int) -> list[int]:
    """Return the ids of a command's posts that have buttons."""
    sql = "SELECT id FROM post WHERE command_id = :command_id AND CAST(buttons AS TEXT) != '[]'"
    return [post_id for (post_id,) in tx.rows(sql, command_id=command_id)]


def lanes_with_pending_posts(tx: Transaction) -> list[Lane]:
    """Return every lane that has something to send."""
    sql = "SELECT DISTINCT channel, kind IN ('private', 'edit', 'reaction') FROM post WHERE state = 'pending'"
    return [Lane(channel, bool(is_notice_or_edit)) for channel, is_notice_or_edit in tx.rows(sql)]


def next_pending(tx: Transaction, lane: Lane, after_id: int) -> PendingPost | None:
    """Return the lane's earliest pending post whose id is above `after_id`."""
    rows = tx.rows(
        """
        SELECT id, key, part, kind, channel, thread, person, command_id, is_answer, label, text,
            CAST(buttons AS TEXT), created_at, attempted, message_id, ping, file_id,
            (SELECT message_id FROM command WHERE command.id = post.command_id)
        FROM post
        WHERE state = 'pending' AND channel = :channel AND id > :after_id
            AND (kind IN ('private', 'edit', 'reaction')) = :is_notice_or_edit
        ORDER BY id LIMIT 1
        """,
        channel=lane.channel,
        is_notice_or_edit=lane.is_notice_or_edit,
        after_id=after_id,
    )
    if not rows:
        return None
    post = PendingPost(*rows[0])
    return post._replace(kind=PostKind(post.kind), buttons=json.loads(str(post.buttons)))


def mark_attempted(tx: Transaction, post_id: int) -> None:
    """Record that the post is about to be sent, so that a restart looks for it before sending it again."""
    tx.rows("UPDATE post SET attempted = true WHERE id = :id", id=post_id)


def mark_sent(tx: Transaction, post_id: int, message_id: str, label: str) -> bool:
    """Record that the post was sent, with the label that edits must keep. Return whether it changed on its way."""
    sql = """
        UPDATE post SET state = 'sent', message_id = :message_id, label = :label, error = ''
        WHERE id = :id RETURNING outdated
    """
    return bool(tx.value(sql, id=post_id, message_id=message_id, label=label))


def has_opening(tx: Transaction, channel: str, placeholder: str) -> bool:
    """Return whether a post that begins this unopened thread is waiting to be sent."""
    sql = """
        SELECT 1 FROM post
        WHERE state IN ('pending', 'undelivered') AND channel = :channel AND thread = :thread AND kind = 'opening'
    """
    return bool(tx.value(sql, channel=channel, thread=placeholder))


def thread_of_message(tx: Transaction, channel: str, message_id: str) -> str | None:
    """Return the thread of the post that became this message."""
    sql = "SELECT thread FROM post WHERE state = 'sent' AND channel = :channel AND message_id = :message_id"
    thread: str | None = tx.value(sql, channel=channel, message_id=message_id)
    return thread


def labels_that_pinged(tx: Transaction, channel: str, thread: str, person: str) -> list[str]:
    """Return the labels of the posts that begin this thread or are in it, ping the person, and are of no command."""
    sql = """
        SELECT label FROM post WHERE command_id IS NULL AND state = 'sent' AND channel = :channel AND ping = :person
        AND (message_id = :thread OR thread = :thread)
    """
    return [label for (label,) in tx.rows(sql, channel=channel, thread=thread, person=person)]
