"""Reads the parts of an event that several modules need. Its sender chose its content, so nothing there is trusted."""

from platforms.http import Json


def _object(value: object) -> Json:
    return value if isinstance(value, dict) else {}


def relation_of(event: Json) -> Json:
    return _object(event["content"].get("m.relates_to"))


def related(event: Json, kind: str) -> str | None:
    """Return the event to which this one has a relation of that kind, such as its thread's first."""
    relation = relation_of(event)
    target = relation.get("event_id")
    return target if relation.get("rel_type") == kind and isinstance(target, str) else None


def replied_to(event: Json) -> str | None:
    """Return the event that this one really replies to. In a thread, a reply is mostly just a fallback."""
    relation = relation_of(event)
    target = _object(relation.get("m.in_reply_to")).get("event_id")
    return target if isinstance(target, str) and not relation.get("is_falling_back") else None


def is_deleted(event: Json) -> bool:
    return not event["content"]


def may_edit(edit: Json, original: Json) -> bool:
    """Return whether an edit counts. Anyone can send one for anybody's message."""
    is_alike = (edit.get("sender"), edit.get("type")) == (original["sender"], original["type"])
    has_content = bool(_object(_object(edit.get("content")).get("m.new_content")))
    return is_alike and has_content and not (is_deleted(original) or related(original, "m.replace"))


def latest_edit(event: Json) -> Json | None:
    """Return the last edit of an event, which the server sends with it."""
    edit = _object(_object(_object(event.get("unsigned")).get("m.relations")).get("m.replace"))
    return edit if may_edit(edit, event) else None


def current_content(event: Json, edit: Json | None = None) -> Json:
    """Return what an event shows after this edit, or else after its last one."""
    edit = edit or latest_edit(event)
    return _object(edit["content"]["m.new_content"] if edit else event["content"])
