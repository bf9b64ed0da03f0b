"""The controls that list and set a binding's choices."""

from relay.errors import UsageError
from relay.hub.controls.registry import Call, control
from relay.hub.controls.work import send_errand
from relay.hub.core import notices
from relay.hub.features.models import catalogues
from relay.store.tables import Role, Verbosity

_LEVELS = {
    Verbosity.QUIET: "no progress message",
    Verbosity.NORMAL: "one progress message, with the current step",
    Verbosity.FULL: "one progress message, with the latest steps",
}


def _choose(call: Call, word: str) -> str:
    if call.args.lower() != catalogues.OWN:
        return send_errand(call, word, call.args.strip("`"))
    setattr(call.own_thread or call.binding, word, "")
    return f"Chat no longer sets the {word}. The session keeps the one that it has."


@control("model [NAME]", Role.OPERATOR, "list the models, or choose one for the next turns")
def model(call: Call) -> str:
    return _choose(call, "model")


@control("effort [NAME]", Role.OPERATOR, "list how hard the model can think, or choose it", rare=True)
def effort(call: Call) -> str:
    return _choose(call, "effort")


@control("verbose [quiet|normal|full]", Role.OPERATOR, "set how much progress is shown", rare=True)
def verbose(call: Call) -> str:
    if call.args.lower() not in ("", *Verbosity):
        raise UsageError("Nothing was done: `/verbose` takes quiet, normal or full.")
    level = call.binding.verbosity = Verbosity(call.args.lower() or call.binding.verbosity)
    return f"The level is {notices.code(level)}: a long turn gets {_LEVELS[level]}."


@control("context [on|off]", Role.OPERATOR, "set whether a first mention brings its thread along", rare=True)
def context(call: Call) -> str:
    call.binding.brings_context = call.switched("context", call.binding.brings_context)
    if call.binding.brings_context:
        return "Context is on: a first mention in a thread, or a reply to a message, brings that along."
    return "Context is off: the agent sees only the messages that are addressed to it."
