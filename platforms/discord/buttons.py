"""Turns buttons into Discord's components, and reads a click. A button's id holds all that the hub needs back."""

from collections.abc import Sequence
from typing import Any

from platforms.base import Button

MOST_CUSTOM_ID_CHARS = 100
_PREFIX = "relay"  # Buttons stay in chat for good, so the form of their ids must never change.
_LABEL_CHARS = 80
_IN_A_ROW = 5


def _custom_id(button: Button) -> str:
    return f"{_PREFIX}:{button.token}:{button.control}"


def _fits(button: Button) -> bool:
    return len(_custom_id(button)) <= MOST_CUSTOM_ID_CHARS


def rows(buttons: Sequence[Button]) -> list[dict[str, Any]]:
    """Return the rows of those buttons that Discord can take."""
    components = [
        {"type": 2, "style": 2, "label": button.label[:_LABEL_CHARS], "custom_id": _custom_id(button)}
        for button in filter(_fits, buttons)
    ]
    return [{"type": 1, "components": components[at : at + _IN_A_ROW]} for at in range(0, len(components), _IN_A_ROW)]


def in_words(buttons: Sequence[Button]) -> str:
    """Return lines that say what to type in place of each button whose id Discord would refuse."""
    too_long = [button for button in buttons if not _fits(button)]
    return "".join(f"\n{button.label}: mention the bot and write `/{button.control}`" for button in too_long)


def read(custom_id: str) -> tuple[str, str] | None:
    """Return a clicked button's control and token, or None if the button is not ours."""
    if not custom_id.startswith(f"{_PREFIX}:"):
        return None
    _, token, control = custom_id.split(":", 2)
    return control, token
