"""Reads a webhook's request: who signed it, which delivery and event it is, and what its body says."""

import contextlib
import hashlib
import hmac
import json
import re
import secrets
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from urllib.parse import parse_qs

from relay.common.redact import redact
from relay.common.text import storable

MOST_BYTES = 2**20
MOST_CHARS_FOR_THE_AGENT = 30_000
_SUBJECT_CHARS = 400
# Each of these stays the same when its sender delivers an event again.
_ID_HEADERS = ("X-GitHub-Delivery", "Idempotency-Key", "X-Gitlab-Event-UUID")
_EVENT_HEADERS = ("X-GitHub-Event", "X-Gitlab-Event", "X-Event")


@dataclass(frozen=True, slots=True)
class Delivery:
    key: str  # This is a digest of the sender's id for it.
    event: str
    fields: object  # This is the body's JSON, or None.
    context: str  # The agent is given this.
    subject: str  # People are shown this, to tell it from other deliveries.


def _is_same(given: str, expected: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), expected.encode())


def is_authentic(headers: Mapping[str, str], body: bytes, secret: str) -> bool:
    """Return whether the request has GitHub's signature, GitLab's token or a bearer token, made with this secret."""
    signature = "sha256=" + hmac.new(secret.encode(), body, hashlib.sha256).hexdigest()
    scheme, _, bearer = headers.get("Authorization", "").partition(" ")
    return (
        _is_same(headers.get("X-Hub-Signature-256", ""), signature)
        or _is_same(headers.get("X-Gitlab-Token", ""), secret)
        or (scheme.lower() == "bearer" and _is_same(bearer.strip(), secret))
    )


def event_name(written: str) -> str:
    """Return an event's name in one form, so that GitLab's `Pipeline Hook` is `pipeline`."""
    return re.sub(r"[^a-z0-9.]+", "_", written.strip().lower().removesuffix(" hook"))[:60]


def _first_header(headers: Mapping[str, str], names: Iterable[str]) -> str:
    return next((headers[name] for name in names if headers.get(name)), "")


def read(headers: Mapping[str, str], body: bytes) -> Delivery:
    """Read an authentic request. One that has no id is a new delivery each time."""
    text = body.decode("utf-8-sig", errors="replace")
    if text.startswith("payload="):  # GitHub sends a form, unless it is set to send JSON.
        text = parse_qs(text).get("payload", [""])[0]
    fields = None
    with contextlib.suppress(ValueError, RecursionError):
        fields = json.loads(text)
        text = json.dumps(fields, ensure_ascii=False, separators=(",", ":"))
    event = event_name(_first_header(headers, _EVENT_HEADERS))
    masked = redact(text)  # Masking comes before cutting, because half of a secret would not be recognised.
    lines = [f"Event: {event}" if event else "", masked[:MOST_CHARS_FOR_THE_AGENT]]
    if len(masked) > MOST_CHARS_FOR_THE_AGENT:
        lines.append(f"(The relay has cut this here. It had {len(masked):,} characters.)")
    delivery_id = _first_header(headers, _ID_HEADERS) or secrets.token_hex(16)
    key = hashlib.sha256(delivery_id.encode(errors="replace")).hexdigest()[:32]
    subject = redact(_address_in(fields, event)) or masked[:_SUBJECT_CHARS]
    return Delivery(key, event, fields, "\n".join(filter(None, lines)).strip(), subject)


def _address_in(fields: object, event: str) -> str:
    """Return the address of what the event is about, where GitHub or GitLab puts that."""
    for part, name in ((event, "html_url"), ("issue", "html_url"), ("object_attributes", "url")):
        found = fields.get(part) if isinstance(fields, dict) else None
        if isinstance(found, dict) and isinstance(found.get(name), str):
            return storable(found[name])
    return ""


def meets(fields: object, condition: str) -> bool:
    """Return whether the body meets a condition such as `workflow_run.conclusion=failure,timed_out`."""
    path, _, wanted = condition.partition("=")
    value = fields
    for name in path.split("."):
        if not (isinstance(value, dict) and name in value):
            return False
        value = value[name]
    if isinstance(value, dict | list):
        return False
    return (value if isinstance(value, str) else json.dumps(value)) in [each.strip() for each in wanted.split(",")]
