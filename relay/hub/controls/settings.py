"""The controls that set how much an agent shows and reads."""

from relay.errors import UsageError
from relay.hub.control_kit import ON_OR_OFF, ArgKind, ControlCall, control, optional
from relay.hub.core import notices
from relay.store.tables import Role, Verbosity

_LEVELS = {
    Verbosity.QUIET: "no progress message",
    Verbosity.NORMAL: "one progress message, with the current step",
    Verbosity.FULL: "one progress message, with the latest steps",
}


@control(
    "verbose",
    Role.OPERATOR,
    "set how much progress is shown",
    args=optional(ArgKind.WORDS, "quiet|normal|full"),
    rare=True,
)
def verbose(call: ControlCall) -> str:
    if call.args.lower() not in ("", *Verbosity):
        raise UsageError("Nothing was done: `/verbose` takes quiet, normal or full.")
    if call.args:
        call.binding.verbosity = Verbosity(call.args.lower())
    level = call.binding.verbosity
    return f"The level is {notices.code(level)}: a long turn gets {_LEVELS[level]}."


@control(
    "context", Role.OPERATOR, "set whether the agent also reads a thread's earlier messages", args=ON_OR_OFF, rare=True
)
def context(call: ControlCall) -> str:
    call.binding.brings_context = call.on_or_off(call.binding.brings_context)
    if call.binding.brings_context:
        return "Context is on: when someone first mentions me in a thread, the agent also reads its earlier messages."
    return "Context is off: the agent sees only the messages that are addressed to it."
