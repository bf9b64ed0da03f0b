"""`profile` sets an agent's model and effort together, to one of the config's named choices."""

from relay.errors import RelayError
from relay.hub.control_kit import ArgKind, ControlCall, ask_bridge, control, optional
from relay.hub.core import audit, notices, profiles, threads
from relay.hub.queue.bridge_calls import FinishedCall
from relay.protocol.tasks import ListModels
from relay.store.tables import Role
from runtimes.base import Catalogue


@control("profile", Role.OPERATOR, "list the profiles, or choose one", args=optional(ArgKind.WORDS, "NAME"), rare=True)
def profile(call: ControlCall) -> str:
    runtime = call.session.runtime
    if call.args:
        profiles.choice_of(call.policy, call.args.strip("`"), runtime)
        return ask_bridge(call, ListModels("profile", choice=call.args.strip("`").lower()))
    described = {name: profiles.describe(each.for_runtime(runtime)) for name, each in call.policy.profiles.items()}
    lines = [f"- `{name}`: {words}" for name, words in described.items() if words]
    return "\n".join(["Choose with `/profile NAME`.", *lines]) if lines else profiles.NONE_YET


def after_listing(finished: FinishedCall[ListModels]) -> str:
    """Apply the profile, if the agent offers what it names."""
    tx, binding, name = finished.tx, finished.binding, finished.task.choice
    choice = profiles.choice_of(finished.policy, name, finished.session.runtime)
    catalogue = finished.result.catalogue or Catalogue()
    settings = threads.with_own_session(tx, binding, finished.call.thread) or binding
    efforts = catalogue.efforts_of(choice.model or settings.model or binding.model)
    if efforts is None or choice.effort not in ("", *efforts):
        raise RelayError(
            f"Nothing was changed: {binding.name} does not offer {profiles.describe(choice)}. "
            "`/model` and `/effort` list what it has."
        )
    settings.model, settings.effort = choice.model or settings.model, choice.effort
    audit.record(tx, finished.call.author, "profile chosen", binding.channel, detail=name)
    person = notices.person(finished.call.author)
    return f"From the next turn {binding.name} uses {profiles.describe(choice)}, as {person} chose."
