"""Listing a runtime's models, efforts and skills, and checking a choice against them."""

import difflib
from collections.abc import Sequence

from relay.common.text import excerpt
from relay.hub.bindings import bindings
from relay.hub.core import audit, notices, threads
from relay.hub.core.notices import code
from relay.store.database import Transaction
from relay.store.tables import Errand
from runtimes.base import Catalogue

OWN = "default"  # as a choice: whatever the session has
_MOST_LISTED = 40


def _listed(lines: Sequence[str]) -> str:
    more = [f"and {len(lines) - _MOST_LISTED} more"] * (len(lines) > _MOST_LISTED)
    return "\n".join(f"- {line}" for line in [*lines[:_MOST_LISTED], *more])


def answer(tx: Transaction, errand: Errand, catalogue: Catalogue) -> str:
    word, own = errand.word, threads.with_own_session(tx, errand.binding, errand.thread)
    binding, control = own or errand.binding, bindings.control_for(tx, errand.binding, word)
    if word == "skill":
        lines = [f"{code(each.label)}: {code(excerpt(each.description, 100) or '…')}" for each in catalogue.skills]
        return (
            f"Run one with `{control} NAME ARGS`.\n{_listed(lines)}" if lines else "You have no skills for this agent."
        )
    efforts, model = (
        {each.name: each.efforts for each in catalogue.models},
        binding.model or errand.binding.model or catalogue.model,
    )
    choices, current = (list(efforts), model) if word == "model" else (list(efforts.get(model, ())), binding.effort)
    if not choices:
        return f"This agent lists no {word}s to choose from" + (
            f" for {code(model)}." if model and word == "effort" else "."
        )
    if not errand.args:
        lines = [code(choice) + " (now)" * (choice == current) for choice in choices]
        return f"Choose with `{control} NAME`. `{control} {OWN}` leaves it to the session.\n{_listed(lines)}"
    if not (chosen := next((choice for choice in choices if choice.lower() == errand.args.lower()), None)):
        near = "".join(f" Did you mean {code(match)}?" for match in difflib.get_close_matches(errand.args, choices, 1))
        return f"Nothing was changed: the agent has no such {word}.{near} `{control}` lists them."
    setattr(binding, word, chosen)
    audit.record(tx, errand.author, f"{word} chosen", errand.binding.channel, detail=chosen)
    said = f"From the next turn the {word} is {code(chosen)}, as {notices.person(errand.author)} chose."
    if word == "model" and binding.effort and binding.effort not in efforts[chosen]:
        said, binding.effort = f"{said} It has no effort {code(binding.effort)}, so that choice is dropped.", ""
    return said
