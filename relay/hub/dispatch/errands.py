"""Controls that need the agent's machine: handing them to its bridge, and posting what comes back."""

from collections.abc import Iterator
from typing import get_args

from sqlmodel import col, select

from platforms.base import Place
from relay.common.redact import NOTE
from relay.common.text import file_name
from relay.hub import outbox, queue
from relay.hub.core import access, audit, clocks, notices, threads, transcript
from relay.hub.core.access import Policy
from relay.hub.dispatch import prompt
from relay.hub.features.models import catalogues
from relay.hub.features.project_files import unchecked_files
from relay.hub.features.terminal import desk
from relay.hub.queue import terminal_wait
from relay.protocol import messages
from relay.protocol.messages import ErrandResult, ErrandTask, Poll
from relay.store.database import Topic, Transaction
from relay.store.tables import Errand, Origin, Said, Session, Speaker

_TASKS: dict[str, ErrandTask] = {task: task for task in get_args(ErrandTask)}
INSISTS = "anyway"  # as the tag of a take-over or a `get`
_NO_CHANGES = "Nothing has changed in the session's directory since the last commit, unless git ignores it."
_MAY_HAVE_ARRIVED = (
    "The relay stopped while it was adding this to the turn. It may have arrived, so it is not sent again."
)


def serve(tx: Transaction, poll: Poll) -> Iterator[messages.Errand]:
    for errand in tx.exec(
        select(Errand).join(Session).where(Session.bridge == poll.bridge).order_by(col(Errand.id))
    ).all():
        if errand.word == "steer" and errand.life not in (None, poll.life):
            _say(tx, errand, _MAY_HAVE_ARRIVED)
            tx.delete(errand)
        elif errand.id not in poll.errands:
            errand.life, task = poll.life, _TASKS.get(errand.word, "catalogue")
            text = prompt.steering(errand.tag, errand.author, errand.args) if task == "steer" else errand.args
            spec, attached = threads.spec_of(errand.session), errand.binding.directory or errand.session.directory
            yield messages.Errand(errand.id, task, spec, text, errand.tag, attached, errand.tag == INSISTS)


def finish(tx: Transaction, policy: Policy, result: ErrandResult) -> None:
    if not (errand := tx.get(Errand, result.errand)):
        return
    if result.outcome == "failed":
        automatic = errand.source_key == terminal_wait.AUTOMATIC  # which is tried again and again
        _say(tx, errand, result.text, f"unended-{errand.args}" if automatic else None)
    elif result.outcome == "unchecked":
        unchecked_files.ask_the_owner(tx, errand)
    elif after := desk.AFTER.get(errand.word):
        if errand.binding.detached_at is None and (text := after(tx, errand, result)):
            _say(tx, errand, text)
    elif result.catalogue:
        _say(tx, errand, catalogues.answer(tx, errand, result.catalogue))
    elif errand.word == "steer":
        _after_steering(tx, policy, errand, joined=result.outcome == "done")
    elif errand.word == "diff":
        _say(tx, errand, notices.block(result.text) if result.text else _NO_CHANGES)
    if result.file:
        text = notices.paragraphs(notices.code(file_name(result.file.name)), NOTE if result.is_masked else "")
        outbox.upload(tx, _place(errand), errand.binding.name, text, result.file)
    tx.delete(errand)
    tx.wake(Topic.VIEWS)


def _place(errand: Errand) -> Place:
    return Place(errand.binding.channel, errand.thread)


def _say(tx: Transaction, errand: Errand, text: str, once: str | None = None) -> None:
    outbox.say(tx, _place(errand), errand.binding.name, text, once=once)


def _after_steering(tx: Transaction, policy: Policy, errand: Errand, *, joined: bool) -> None:
    binding = errand.binding
    if joined:
        audit.record(tx, errand.author, "steered", binding.channel, errand.command_id)
        entry = Said(
            channel=binding.channel,
            thread=errand.thread or "",
            key=errand.source_key,
            speaker=Speaker.PERSON,
            person=errand.author,
            binding_id=binding.id,
            text=errand.args,
            created_at=errand.created_at,
        )
        transcript.add(tx, entry)
        said = f"{notices.person(errand.author)} added this to #{errand.command_id}:\n{notices.block(errand.args)}"
        _say(tx, errand, f"Added to #{errand.command_id}." if errand.message_id else said)
    elif binding.detached_at is not None or not access.role_of(tx, policy, binding, errand.author):
        _say(tx, errand, "The turn had ended, so that was not added to it.")
    else:
        new = queue.NewCommand(
            origin=Origin.STEER,
            binding=binding,
            author=errand.author,
            source_key=errand.source_key,
            thread=errand.thread,
            message_id=errand.message_id,
            text=errand.args,
            mentions=errand.mentions,
            written_at=clocks.now_in(tx, binding.channel) - (tx.now - errand.created_at),
        )
        try:
            command = queue.enqueue(tx, policy, new)
        except queue.NotQueued as refusal:
            _say(tx, errand, str(refusal))
        else:
            outbox.reply(tx, command, notices.steered_too_late(command))
