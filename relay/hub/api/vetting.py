"""Asking a runtime on the hub's own machine whether it can take a job, before the job is stored."""

from collections.abc import Mapping

from relay.api.jobs import Prompting
from relay.common.redact import redact
from relay.errors import CallRefused
from relay.protocol.messages import SessionSpec
from runtimes.base import AgentLost, Blocked, Catalogue, Confines, HasCatalogue, Runtime


def is_needed(wanted: Prompting) -> bool:
    return bool(wanted.model or wanted.effort or getattr(wanted, "new_session", None))


async def check(runtimes: Mapping[str, Runtime], spec: SessionSpec, wanted: Prompting) -> None:
    runtime, catalogue = runtimes.get(spec.runtime), Catalogue()
    if not runtime or (spec.access and not isinstance(runtime, Confines)):
        able = ", ".join(name for name, each in runtimes.items() if isinstance(each, Confines))
        raise CallRefused("refused", f"That runtime cannot start a confined session here. Choose from: {able}.")
    try:
        runtime.check_installed()
        if (wanted.model or wanted.effort) and isinstance(runtime, HasCatalogue):
            catalogue = await runtime.catalogue(spec.reference or spec.like or "", spec.directory)
    except (Blocked, AgentLost) as error:
        raise CallRefused("refused", redact(str(error))) from None
    efforts = catalogue.efforts_of(wanted.model)
    if efforts is None:
        models = ", ".join(each.name for each in catalogue.models) or "none"
        raise CallRefused("refused", f"The agent has no such model. It lists: {models}.")
    if wanted.effort not in ("", *efforts):
        raise CallRefused("refused", f"The model has no such effort. It lists: {', '.join(efforts) or 'none'}.")
