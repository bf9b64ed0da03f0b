"""`token` lets an agent use the API in its turns, which it needs in order to start jobs."""

from relay.hub.bindings import lifecycle
from relay.hub.control_kit import ON_OR_OFF, ControlCall, control
from relay.store.tables import Role


@control(
    "token", Role.OWNER, "set whether the agent gets an API token of its own", args=ON_OR_OFF, announced=True, rare=True
)
def token(call: ControlCall) -> str:
    call.check_not_external()
    binding = call.binding
    binding.gets_token = call.on_or_off(binding.gets_token)
    lifecycle.review_channel(call.tx, binding.channel)
    if binding.gets_token:
        return (
            f"In its turns, {binding.name} can read this channel, post in it and start jobs, for whoever prompted it."
        )
    return f"{binding.name} has no API token."
