"""The control that pins the status card, or takes it away."""

import secrets

from platforms.base import EditsPosts, PinsPosts
from relay.config.addresses import platform_of
from relay.config.room_notation import ROOM
from relay.errors import RelayError
from relay.hub.bindings import bindings
from relay.hub.control_kit import ON_OR_OFF, ControlCall, Scope, control
from relay.hub.core import capabilities
from relay.hub.features.status_card import cards, wording
from relay.store.tables import Role


@control(
    "pin",
    Role.OWNER,
    "pin a card that shows what the agents here are doing",
    args=ON_OR_OFF,
    scope=Scope.CHANNEL_ONLY,
    after_detach=True,
    rare=True,
)
def pin(call: ControlCall) -> str:
    is_wanted = call.on_or_off(True)
    card = cards.current_in(call.tx, call.channel)
    if not is_wanted:
        if not card:
            raise RelayError("This channel has no status card, so nothing was done. `/pin on` posts one.")
        cards.end(call.tx, card)
        return "The status card is off. `/pin on` posts a new one."
    if card and not call.args:
        return "This channel already has a status card. `/pin on` replaces it with a new one, and `/pin off` ends it."
    _check_possible(call)
    if card:
        cards.end(call.tx, card)
    cards.add(call.tx, call.channel, call.actor, f"status-{secrets.token_hex(8)}")
    answer = "Posting a status card, which everyone in this channel can read. `/pin off` ends it."
    if capabilities.lacks(call.tx, call.channel, PinsPosts):
        answer += f" The bot cannot pin posts here. {wording.PIN_BY_HAND}"
    return answer


def _check_possible(call: ControlCall) -> None:
    if platform_of(call.channel) == ROOM:
        raise RelayError(
            "Nothing was done: a room has no pins. Its page shows each agent's state at the top, as does `/status`."
        )
    if capabilities.lacks(call.tx, call.channel, EditsPosts):
        raise RelayError(
            "Nothing was done: the bot cannot edit its posts here, so a card would soon be out of date. Use `/status`."
        )
    if not bindings.attached_in(call.tx, call.channel):
        raise RelayError("Nothing was done: no agent is attached here. Run `relay attach` on an agent's machine first.")
