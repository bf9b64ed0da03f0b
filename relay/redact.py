"""Keeping the relay's secrets and the sessions' references out of chat and logs."""

from relay.text import storable

_SHORTEST = 10  # masking anything shorter would mangle ordinary words
_hidden: dict[str, str] = {}


def hide(value: str, kind: str) -> None:
    """From now on `redact` shows `value` as `[kind]`."""
    if len(value) >= _SHORTEST:
        _hidden[value] = f"[{kind}]"


def hide_session(reference: str) -> None:
    """A reference may be an id with more behind an `@`, and an agent's errors name the id alone."""
    for form in (reference, reference.partition("@")[0]):
        hide(form, "session")


def redact(text: str) -> str:
    for value, mask in list(_hidden.items()):
        text = text.replace(value, mask)
    return storable(text)
