"""`model` and `effort` list what the runtime offers, and check a person's choice against that list."""

import difflib
from typing import Literal

from relay.hub.bindings import bindings
from relay.hub.control_kit import ArgKind, ControlCall, ask_bridge, control, optional
from relay.hub.core import audit, notices, threads
from relay.hub.core.notices import code
from relay.hub.features.models import profile_control
from relay.hub.queue.bridge_calls import FinishedCall
from relay.protocol.tasks import ListModels
from relay.store.tables import Role
from runtimes.base import Catalogue

SESSIONS_OWN = "default"  # This choice leaves the setting to the session.
_MOST_LISTED = 40
_NAME = optional(ArgKind.WORDS, "NAME")


@control("model", Role.OPERATOR, "list the models, or choose one for the next turns", args=_NAME)
def model(call: ControlCall) -> str:
    return _list_or_choose(call, "model")


@control("effort", Role.OPERATOR, "list how hard the model can think, or choose it", args=_NAME, rare=True)
def effort(call: ControlCall) -> str:
    return _list_or_choose(call, "effort")


def _list_or_choose(call: ControlCall, setting: Literal["model", "effort"]) -> str:
    if call.args.lower() != SESSIONS_OWN:
        return ask_bridge(call, ListModels(setting, choice=call.args.strip("`")))
    settings = call.own_thread or call.binding
    chosen = getattr(settings, setting)
    setattr(settings, setting, "")
    answer = f"The {setting} is no longer set from chat. The agent keeps the one that it has"
    if not chosen:
        return f"{answer}."
    how = bindings.control_for(call.tx, call.binding, setting)
    return f"{answer}, which is {code(chosen)} if a turn has used that. To go back, choose another with `{how} NAME`."


def after_listing(finished: FinishedCall[ListModels]) -> str:
    if finished.task.setting == "profile":
        return profile_control.after_listing(finished)
    tx, binding, setting, wanted = finished.tx, finished.binding, finished.task.setting, finished.task.choice
    catalogue = finished.result.catalogue or Catalogue()
    # A thread that has its own session also has its own choices.
    settings = threads.with_own_session(tx, binding, finished.call.thread) or binding
    efforts_by_model = {each.name: each.efforts for each in catalogue.models}
    current_model = settings.model or binding.model or catalogue.model
    if setting == "model":
        choices, current = list(efforts_by_model), current_model
    else:
        choices, current = list(efforts_by_model.get(current_model, ())), settings.effort
    if not choices:
        for_model = f" for {code(current_model)}" if current_model and setting == "effort" else ""
        return f"This agent lists no {setting}s to choose from{for_model}."
    how = bindings.control_for(tx, binding, setting)
    if not wanted:
        lines = [f"{code(choice)} (now)" if choice == current else code(choice) for choice in choices]
        heading = f"Choose with `{how} NAME`. `{how} {SESSIONS_OWN}` leaves it as the agent has it."
        return f"{heading}\n{notices.bullets(lines, _MOST_LISTED)}"
    chosen = next((choice for choice in choices if choice.lower() == wanted.lower()), None)
    if not chosen:
        similar = difflib.get_close_matches(wanted, choices, n=1)
        hint = f" Did you mean {code(similar[0])}?" if similar else ""
        return f"Nothing was changed: the agent has no such {setting}.{hint} `{how}` lists them."
    setattr(settings, setting, chosen)
    audit.record(tx, finished.call.author, f"{setting} chosen", binding.channel, detail=chosen)
    answer = f"From the next turn the {setting} is {code(chosen)}, as {notices.person(finished.call.author)} chose."
    if setting == "model" and settings.effort and settings.effort not in efforts_by_model[chosen]:
        answer += f" It has no effort {code(settings.effort)}, so that choice is dropped."
        settings.effort = ""
    return answer
