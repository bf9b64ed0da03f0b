"""Asks the owner before a file is posted that could not be checked for secrets."""

from dataclasses import dataclass
from typing import Self

from sqlmodel import col, delete

from relay.errors import RelayError
from relay.hub import outbox
from relay.hub.core import buttons, notices
from relay.hub.queue.bridge_calls import FinishedCall
from relay.protocol.tasks import GetFile
from relay.store.database import Transaction
from relay.store.tables import Binding, UncheckedFile

_SHOWN_CHARS = 200


@dataclass(frozen=True)
class ForFile(buttons.Action):
    """The button confirms this file. After a restore, its id alone could be another file's."""

    file_id: int
    created_at: int

    def token(self) -> str:
        return f"unchecked-{self.file_id}-{self.created_at}"

    @classmethod
    def from_token(cls, token: str) -> Self:
        file_id, created_at = token.removeprefix("unchecked-").split("-")
        return cls(buttons.number_in(file_id), buttons.number_in(created_at))


def _action_for(file: UncheckedFile) -> ForFile:
    return ForFile(file.id, int(file.created_at))


def _why(file: UncheckedFile) -> str:
    name = notices.short_code(file.path, _SHOWN_CHARS)
    return f"{name} is not plain text, an image or a PDF, so the relay cannot check it for secrets."


def ask_the_owner(finished: FinishedCall[GetFile]) -> None:
    tx, binding = finished.tx, finished.binding
    file = UncheckedFile(
        binding_id=binding.id,
        session_id=finished.session.id,
        thread=finished.call.thread,
        path=finished.task.path,
        created_at=tx.now,
    )
    tx.add(file)
    tx.flush()
    control, action = f"get @{binding.name} anyway {file.id}", _action_for(file)
    text = f"Not posted. {_why(file)} {notices.person(binding.owner)} can choose Post it anyway, or write `/{control}`."
    outbox.say(
        tx,
        finished.place,
        binding.name,
        text,
        buttons=[buttons.make("Post it anyway", control, action)],
        once=action.token(),
        ping=binding.owner if finished.call.author != binding.owner else None,
    )


def find(tx: Transaction, binding: Binding, file_id: int, clicked: buttons.Action | None) -> UncheckedFile:
    """Return the file that the owner confirms, or raise if it no longer waits."""
    file = tx.get(UncheckedFile, file_id)
    if not file or file.binding_id != binding.id or clicked not in (None, _action_for(file)):
        raise RelayError("Nothing was done: no such file waits to be confirmed. Ask for it again with `/get PATH`.")
    return file


def note_confirmed(tx: Transaction, file: UncheckedFile, owner: str) -> None:
    choice = f"{notices.person(owner)} chose to post it anyway."
    outbox.rewrite(tx, _action_for(file).token(), f"{_why(file)} {choice}", news=choice)
    tx.delete(file)


def prune(tx: Transaction, before: float) -> None:
    tx.exec(delete(UncheckedFile).where(col(UncheckedFile.created_at) < before))
