"""Gives a session that was picked from the list a thread in the direct conversation."""

import secrets

from sqlmodel import col, select

from platforms.base import ChannelInfo, Place
from relay.hub import outbox
from relay.hub.bindings import lifecycle, sessions
from relay.hub.core import directories, notices, threads
from relay.hub.features.terminal import following, mirroring
from relay.hub.queue.bridge_calls import FinishedCall
from relay.protocol.tasks import ContinueSession
from relay.store.database import Transaction
from relay.store.tables import Binding, Command, FollowedTurn, Post, PostState

_REUSE_SECONDS = 24 * 3600  # An older thread is too far up the conversation to be found.


def _key_prefix(binding: Binding) -> str:
    return f"continue-{binding.id}-"


def _earlier_thread(tx: Transaction, binding: Binding) -> str | None:
    """Return the thread in which the session was last continued or reported, unless that is old or has gone."""
    own_commands = select(Command.id).filter_by(binding_id=binding.id)
    is_own = col(Post.key).startswith(_key_prefix(binding)) | col(Post.command_id).in_(own_commands)
    recent = select(Post).where(is_own, Post.channel == binding.channel, Post.created_at > tx.now - _REUSE_SECONDS)
    latest = tx.exec(recent.order_by(col(Post.id).desc()).limit(1)).first()
    # A post whose thread has been deleted is sent to the channel, and so has no thread.
    return latest.thread if latest and latest.state is not PostState.UNDELIVERED else None


def after_continue(finished: FinishedCall[ContinueSession]) -> str:
    """Open a thread for the session, or call the person to the one that it has. Follow a running turn there."""
    tx, call = finished.tx, finished.call
    runtime, info = finished.found_session()
    session = sessions.find_or_add(tx, runtime, info, call.bridge)
    channel = finished.place.channel
    binding = lifecycle.attach_for_threads(tx, call.author, ChannelInfo(channel, ""), session, call.author)
    earlier = _earlier_thread(tx, binding)
    thread = earlier or threads.row(tx, binding, outbox.unopened_thread()).thread
    text = f"Reply to this to go on with {runtime} in {directories.shown(info.directory)}. It may: {info.permissions}."
    if earlier:
        text = f"This is still that session's thread. Reply here to go on with {runtime}."
    if running := finished.result.found[0].running_turn:
        is_followed = tx.get(FollowedTurn, (binding.id, running.id)) is not None
        command = mirroring.known_command(tx, binding, running.id)
        if not (command or is_followed):
            command = mirroring.command_for(tx, finished.policy, binding, running.id, thread=thread)
        if command and command.thread == thread:
            text += " A turn is running at the desk. Its requests and its answer will be posted in this thread."
        else:
            text += " The turn that is running at the desk has its own thread."
        following.start(tx, binding, running)
    outbox.say(
        tx,
        Place(channel, thread),
        binding.name,
        notices.paragraphs(text, finished.result.text),
        once=f"{_key_prefix(binding)}{secrets.token_hex(8)}",
        ping=call.author if earlier else None,
        opens=not earlier,
    )
    return ""
