"""Shows a form as a modal, and reads what was sent from it. The modal itself carries all that the hub needs back."""

from collections.abc import Iterator
from dataclasses import dataclass

from platforms.base import Form
from platforms.discord.api import Json
from platforms.discord.buttons import MOST_CUSTOM_ID_CHARS

_PREFIX = "relay-form"
_FIELD = "text"
_TEXT_INPUT = 4
_LABEL = 18
_PARAGRAPH = 2
_TITLE_CHARS = 45
_MOST_TEXT_CHARS = 4_000


@dataclass(frozen=True, slots=True)
class Filled:
    """A form that a person has sent."""

    control: str
    text: str
    token: str | None
    about: str | None


def modal(form: Form) -> Json | None:
    """Return the modal for a form, or None if Discord has no room for it."""
    # The token goes in the field's id, so any button that fits in a post can open a form.
    modal_id = f"{_PREFIX}:{form.about or ''}:{form.control}"
    field_id = _FIELD if form.token is None else f"{_FIELD}:{form.token}"
    if max(len(modal_id), len(field_id)) > MOST_CUSTOM_ID_CHARS or len(form.initial) > _MOST_TEXT_CHARS:
        return None
    field = {"type": _TEXT_INPUT, "custom_id": field_id, "style": _PARAGRAPH, "required": True}
    if form.initial:
        field["value"] = form.initial
    labelled = {"type": _LABEL, "label": form.label[:_TITLE_CHARS], "component": field}
    return {"custom_id": modal_id, "title": form.title[:_TITLE_CHARS], "components": [labelled]}


def read(data: Json) -> Filled | None:
    """Return what was sent from a modal, or None if that modal is not ours."""
    if not data["custom_id"].startswith(f"{_PREFIX}:"):
        return None
    _, about, control = data["custom_id"].split(":", 2)
    (field,) = _fields(data["components"])
    _, has_token, token = field["custom_id"].partition(":")
    return Filled(control, field["value"], token if has_token else None, about or None)


def _fields(components: list[Json]) -> Iterator[Json]:
    for holder in components:
        yield from holder.get("components") or [holder["component"]]
