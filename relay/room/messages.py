"""Writing a room's messages."""

import re
from collections.abc import Sequence

from sqlmodel import col, func, select

from platforms.base import Outgoing
from relay.common.text import storable
from relay.config.room_notation import SEAT
from relay.errors import Conflict, UsageError
from relay.hub.bindings import bindings
from relay.room import uploads
from relay.store.database import Topic, Transaction
from relay.store.tables import RoomMessage, RoomSeen


def latest_version(tx: Transaction) -> int:
    return tx.exec(select(func.coalesce(func.max(RoomMessage.version), 0))).one()


def by_key(tx: Transaction, channel: str, key: str) -> RoomMessage | None:
    return tx.exec(select(RoomMessage).where(RoomMessage.channel == channel, RoomMessage.key == key)).first()


def require(tx: Transaction, channel: str, message_id: int) -> RoomMessage:
    if (message := tx.get(RoomMessage, message_id)) and message.channel == channel:
        return message
    raise UsageError(f"There is no message {message_id} in {channel}.")


def touch(tx: Transaction, message: RoomMessage) -> RoomMessage:
    message.version = latest_version(tx) + 1
    tx.add(message)
    tx.flush()
    tx.wake(Topic.VIEWS)
    return message


def write(
    tx: Transaction, channel: str, key: str, text: str, thread: int | None, file_keys: Sequence[str] = ()
) -> RoomMessage:
    """The seat's message. Sending it again under the same key gives the first one."""
    key, text = f"seat-{key}", storable(text)
    if thread is not None:
        thread = require(tx, channel, thread).thread or thread
    files = uploads.claim(tx, channel, file_keys)
    if earlier := by_key(tx, channel, key):
        if (earlier.text, earlier.thread, earlier.files) != (text, thread, files):
            raise Conflict("That key has been used for another message. Give each message a key of its own.")
        return earlier
    if not re.match(r"(?i)/(agent )?start ", text):
        bindings.require_any(tx, channel)
    return touch(
        tx, RoomMessage(channel=channel, key=key, thread=thread, author=SEAT, text=text, files=files, written_at=tx.now)
    )


def post(tx: Transaction, outgoing: Outgoing) -> int:
    channel, thread = outgoing.place.channel, outgoing.place.thread
    message = by_key(tx, channel, outgoing.key) or RoomMessage(
        channel=channel, key=outgoing.key, thread=int(thread) if thread else None, author="", written_at=tx.now
    )
    return _fill(tx, message, outgoing).id


def edit(tx: Transaction, message_id: int, outgoing: Outgoing) -> None:
    _fill(tx, tx.get_one(RoomMessage, message_id), outgoing)


def _fill(tx: Transaction, message: RoomMessage, outgoing: Outgoing) -> RoomMessage:
    message.label, message.text = outgoing.label, outgoing.part.text
    if upload := outgoing.upload:
        message.files = uploads.keep(tx, message.channel, outgoing.key, upload)
        remark = message.text.removeprefix(f"`{upload.name}`").strip()
        message.text = "\n\n".join(filter(None, [uploads.preview(upload), remark]))
    message.is_file = bool(message.is_file) or outgoing.part.as_file
    message.buttons = [[button.label, button.control, button.token] for button in outgoing.buttons]
    return touch(tx, message)


def written_since(tx: Transaction, channel: str, since: float) -> Sequence[RoomMessage]:
    own = select(RoomMessage).where(RoomMessage.channel == channel, RoomMessage.author == SEAT)
    return tx.exec(own.where(RoomMessage.written_at > since).order_by(col(RoomMessage.id))).all()


def mark_seen(tx: Transaction, channel: str, message_id: int) -> None:
    seen = tx.get(RoomSeen, channel) or RoomSeen(channel=channel, message_id=0)
    seen.message_id = max(seen.message_id, require(tx, channel, message_id).id)
    tx.add(seen)
    tx.wake(Topic.VIEWS)
