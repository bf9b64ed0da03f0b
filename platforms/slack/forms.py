"""Makes a form's dialog, and reads what a person sent in it.

The dialog carries all that is needed to act on it, so it still works if the relay restarts while it is open.
"""

import hashlib
import json
import re
from dataclasses import dataclass

from platforms.base import Form, Invocation, Place
from platforms.slack.api import Json
from platforms.slack.ids import qualify
from platforms.slack.private import Recipient

CALLBACK_ID = "relay_form"
FIELD = "text"
_FIELD_CHARS = 3_000  # Slack's limit
_TITLE_CHARS = 24


@dataclass(frozen=True, slots=True)
class Submission:
    """A filled form."""

    invocation: Invocation
    recipient: Recipient
    typed: str


def view(form: Form, place: Place, recipient: Recipient) -> Json:
    """Return the dialog for a form whose control will run at `place`."""
    field = {"type": "plain_text_input", "action_id": FIELD, "multiline": True, "max_length": _FIELD_CHARS}
    if form.initial:
        field["initial_value"] = form.initial[:_FIELD_CHARS]
    state = {
        "control": form.control,
        "token": form.token,
        "about": form.about,
        "channel": place.channel,
        "thread": place.thread,
        "seen_in": [recipient.place.channel, recipient.place.thread],
        "response_url": recipient.response_url,
    }
    return {
        "type": "modal",
        "callback_id": CALLBACK_ID,
        "private_metadata": json.dumps(state),
        "title": _plain(form.title[:_TITLE_CHARS]),
        "submit": _plain("Send"),
        "close": _plain("Cancel"),
        "blocks": [{"type": "input", "block_id": FIELD, "label": _plain(form.label), "element": field}],
    }


def submission(body: Json) -> Submission:
    """Read the payload of a `view_submission`."""
    state = json.loads(body["view"]["private_metadata"])
    typed = (body["view"]["state"]["values"][FIELD][FIELD].get("value") or "").strip()
    author = qualify(body["user"]["id"])
    invocation = Invocation(
        # Slack leaves the dialog open if our answer is late. Sending the same text again must not run it twice.
        key=f"{body['view']['id']}-{hashlib.sha256(typed.encode(errors='replace')).hexdigest()[:12]}",
        place=Place(state["channel"], state["thread"]),
        author=author,
        text=f"{state['control']} {typed}".strip(),
        token=state["token"],
        direct=state["channel"].startswith(qualify("D")),
        about=state["about"],
    )
    return Submission(invocation, Recipient(author, Place(*state["seen_in"]), state["response_url"]), typed)


def with_copy(answer: str, typed: str) -> str:
    """Add what the person typed to a refusal. The dialog has closed, and its text would be lost."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", typed))])
    return f"{answer}\n\nYou wrote:\n{fence}\n{typed}\n{fence}"


def _plain(text: str) -> Json:
    return {"type": "plain_text", "text": text}
