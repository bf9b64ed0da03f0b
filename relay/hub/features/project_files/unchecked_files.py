"""Asking the owner before a file is posted that could not be checked for secrets."""

from platforms.base import Button, Place
from relay.errors import RelayError
from relay.hub import outbox
from relay.hub.core import notices
from relay.store.database import Transaction
from relay.store.tables import Binding, Errand, UncheckedFile

_SHOWN_CHARS = 200


def _key(file: UncheckedFile) -> str:
    return f"unchecked-{file.id}-{int(file.created_at)}"


def _why(file: UncheckedFile) -> str:
    name = notices.short_code(file.path, _SHOWN_CHARS)
    return f"{name} is not plain text, an image or a PDF, so the relay cannot check it for secrets."


def ask_the_owner(tx: Transaction, errand: Errand) -> None:
    binding = errand.binding
    file = UncheckedFile(
        binding_id=binding.id, session_id=errand.session_id, thread=errand.thread, path=errand.args, created_at=tx.now
    )
    tx.add(file)
    tx.flush()
    control = f"get @{binding.name} anyway {file.id}"
    text = (
        f"Not posted. {_why(file)} {notices.person(binding.owner)} can choose Post it anyway, or send me `/{control}`."
    )
    buttons = [Button("Post it anyway", control, _key(file))]
    ping = binding.owner if errand.author != binding.owner else None
    outbox.say(tx, Place(binding.channel, file.thread), binding.name, text, buttons=buttons, once=_key(file), ping=ping)


def find(tx: Transaction, binding: Binding, number: int, token: str | None) -> UncheckedFile:
    file = tx.get(UncheckedFile, number)
    if not file or file.binding_id != binding.id or token not in (None, _key(file)):
        raise RelayError("Nothing was done: no such file waits to be confirmed. Ask for it again with `/get PATH`.")
    return file


def note_confirmed(tx: Transaction, file: UncheckedFile, owner: str) -> None:
    choice = f"{notices.person(owner)} chose to post it anyway."
    outbox.rewrite(tx, _key(file), f"{_why(file)} {choice}", news=choice)
    tx.delete(file)
