"""Asks a runtime on the hub's own machine whether it can take a job, before the job is stored."""

from collections.abc import Mapping

from relay.api.jobs import Prompting
from relay.common.redact import redact
from relay.errors import CallRefused
from relay.protocol.messages import SessionSpec
from runtimes.base import AgentLost, Blocked, Catalogue, Confines, HasCatalogue, Runtime


def is_needed(request: Prompting) -> bool:
    """Return whether a job names a model, an effort or a new session, which only its runtime can judge."""
    return bool(request.model or request.effort or request.profile or getattr(request, "new_session", None))


async def check(runtimes: Mapping[str, Runtime], spec: SessionSpec, request: Prompting) -> None:
    """Refuse the job unless the runtime is installed, and supports its confinement, its model and its effort."""
    runtime = runtimes.get(spec.runtime)
    if not runtime or (spec.access and not isinstance(runtime, Confines)):
        choices = ", ".join(name for name, each in runtimes.items() if isinstance(each, Confines))
        raise CallRefused("refused", f"That runtime cannot start a confined session here. Choose from: {choices}.")
    catalogue = Catalogue()
    try:
        runtime.check_installed()
        if (request.model or request.effort) and isinstance(runtime, HasCatalogue):
            catalogue = await runtime.catalogue(spec.reference or spec.like or "", spec.directory)
    except (Blocked, AgentLost) as error:
        raise CallRefused("refused", redact(str(error))) from None
    efforts = catalogue.efforts_of(request.model)
    if efforts is None:
        models = ", ".join(each.name for each in catalogue.models) or "none"
        raise CallRefused("refused", f"The agent has no such model. It lists: {models}.")
    if request.effort not in ("", *efforts):
        raise CallRefused("refused", f"The model has no such effort. It lists: {', '.join(efforts) or 'none'}.")
