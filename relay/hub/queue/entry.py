"""The one way into the queue, and its limits."""

from collections.abc import Sequence

from platforms.base import Attachment, Message
from relay.errors import CallRefused
from relay.hub import outbox
from relay.hub.core import directories, files, notices, threads, transcript
from relay.hub.core.access import Policy
from relay.hub.queue import commands, manual_pause, pauses, presence, transitions
from relay.hub.queue.commands import NewCommand
from relay.protocol.messages import MAX_FILE_BYTES
from relay.store.database import Transaction
from relay.store.queries import commands as queries
from relay.store.tables import Binding, Command

MAX_MESSAGE_CHARS = 100_000
MAX_WAITING = 100


class NotQueued(CallRefused):
    """The queue will not take the command, and nothing was changed. The text tells its author why."""


def enqueue(tx: Transaction, policy: Policy, new: NewCommand, *, may_be_empty: bool = False) -> Command:
    """Check a new command against the queue's limits, and store it. Raise `NotQueued` if it is refused.

    The caller has already checked that the author may prompt the agent. `may_be_empty` is for a message that shows
    something besides its own text and files, such as a forwarded picture.
    """
    if new.origin.is_run_by_the_relay:
        _check(tx, new, may_be_empty=may_be_empty)
    thread = new.thread or outbox.unopened_thread()
    session_id = new.session_id or threads.session_id_for(tx, new.binding, thread)
    command = commands.add(tx, new, thread, session_id)
    if new.opening:
        outbox.open_thread(tx, command, new.opening)
    if new.origin.is_a_persons_prompt:
        transcript.note_prompt(tx, command)
    if new.origin.is_run_by_the_relay:
        pauses.probe_for_a_new_command(command.session)
        if not transitions.hold_if_stale(tx, policy, command):
            presence.tell_if_offline(tx, command)
            manual_pause.tell_if_paused(tx, policy, command)
    return command


def _check(tx: Transaction, new: NewCommand, *, may_be_empty: bool) -> None:
    is_reply = new.thread != new.message_id
    if is_reply and (elsewhere := directories.thread_refusal(tx, new.binding, new.thread)):
        raise NotQueued("refused", f"Not run: {elsewhere}")
    if new.text or not new.origin.is_skill_or_compact:
        check_size(new.text, new.quoted, new.attachments, may_be_empty=may_be_empty)
    check_not_full(tx, new.binding)


def check_readable(message: Message) -> None:
    """Raise `NotQueued` if the platform's adapter could not read the message."""
    if message.unreadable:
        raise NotQueued("malformed", f"Not run: {message.unreadable}")


def check_size(
    text: str, quoted: str = "", attachments: Sequence[Attachment] = (), *, may_be_empty: bool = False
) -> None:
    """Raise `NotQueued` if a message is empty, or is past a limit on its length or its files."""
    length = len(text) + len(quoted)
    if not (length or attachments or may_be_empty):
        raise NotQueued("malformed", notices.NO_TEXT)
    if length > MAX_MESSAGE_CHARS:
        raise NotQueued("too_large", notices.too_long(length, MAX_MESSAGE_CHARS))
    if len(attachments) > files.MAX_FILES:
        raise NotQueued("too_large", notices.too_many_files(len(attachments), files.MAX_FILES))
    for attachment in attachments:
        if attachment.size > MAX_FILE_BYTES:
            raise NotQueued("too_large", notices.file_too_big(attachment.name, MAX_FILE_BYTES))


def check_not_full(tx: Transaction, binding: Binding) -> None:
    """Raise `NotQueued` if the agent has as many waiting commands as it may have."""
    if queries.count_waiting(tx, binding.id) >= MAX_WAITING:
        raise NotQueued("queue_full", notices.queue_full(MAX_WAITING))
