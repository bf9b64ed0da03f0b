"""Say which steps of the set-up are still to be done."""

from collections.abc import Iterator

from relay.doctor.check import Check, to_do
from relay.installation.installation import Installation


def check(installation: Installation, *, has_agents: bool, has_active_hub: bool) -> Iterator[Check]:
    if not (has_agents or installation.services_on):  # Someone who has attached a room needs no chat service.
        yield to_do("chat", "No chat service is connected. Run `relay init`, or use only the browser.")
    if not (has_agents or installation.config.settings.notify.to):
        yield to_do("sessions", "No session is attached. Run `relay attach`, or click one in the browser.")
    if not (installation.state.is_served() or has_active_hub):
        yield to_do("running", "The relay is not running. Start it with `relay serve` or `relay service install`.")
