"""The texts of the status card.

Everyone in the channel can read the card, so it has only names, states and counts. It has no durations either, since
they would be out of date at once.
"""

from relay.hub.bindings import bindings, status
from relay.hub.core import notices
from relay.store.database import Transaction

_MOST_AGENTS = 10  # With this limit the card fits in one post on any platform.

OFFLINE = "**The relay is offline,** so no agent here can answer. Whoever runs it can start it with `relay serve`."
ENDED = "This status card has ended. `/status` shows what the agents are doing."
PIN_BY_HAND = "To pin it yourself, open the card's menu (on a phone, press and hold it) and choose Pin."
DELETED = "The status card was deleted. `/pin on` posts a new one."


def of_agents(tx: Transaction, channel: str) -> str:
    """Return what the card should say while the relay runs."""
    lines = [f"**{each.name}**: {status.in_brief(tx, each)}" for each in bindings.attached_in(tx, channel)]
    return notices.bullets(lines, _MOST_AGENTS) or "No agent is attached to this channel."


def whole(tx: Transaction, channel: str, text: str) -> str:
    """Add the time to a card's text. A relay that is killed cannot change its card, and the card admits that."""
    if text == ENDED:
        return text
    since = f"As of {status.time_now(tx, channel)}."
    if text == OFFLINE:
        return notices.paragraphs(text, since)
    return notices.paragraphs(
        text, f"{since} This card follows each change, unless the relay is cut off. `/status` checks right now."
    )


def not_pinned(reason: str) -> str:
    return f"The status card is posted, but the bot could not pin it: {notices.short_code(reason, 300)}. {PIN_BY_HAND}"


def given_up(reason: str) -> str:
    return (
        f"The status card is no longer kept current: {notices.short_code(reason, 300)}. "
        "Delete it if it is still there. `/pin on` posts a new one."
    )
