"""Completes a control's arguments while a person types them. It stores no receipt, and posts nothing."""

import asyncio
from dataclasses import replace

from platforms.base import Place, Suggestion
from relay.common.text import excerpt
from relay.hub.controls import completions
from relay.hub.core.access import Policy
from relay.hub.features.models.catalogues import Catalogues
from relay.store.backend import StoreUnavailable
from relay.store.database import Store

_MOST = 25
_MOST_CHARS = 100
_ANSWER_SECONDS = 1.8
_BRIDGE_SECONDS = 1.4


def _matching(suggestions: list[Suggestion], typed: str) -> list[Suggestion]:
    """Keep the suggestions that have every typed word. Those that begin with what was typed come first."""
    typed = typed.casefold().strip().lstrip("#/")
    words = [word.removeprefix("@") for word in typed.split()]
    found = [each for each in suggestions if all(word in each.label.casefold() for word in words)]
    found.sort(key=lambda each: (each.value.casefold() != typed, not each.value.casefold().startswith(typed)))
    fitting = [each for each in found if len(each.value) <= _MOST_CHARS]
    return [replace(each, label=excerpt(each.label, _MOST_CHARS)) for each in fitting[:_MOST]]


class Suggestions:
    """Answers in time, if need be with nothing."""

    def __init__(self, store: Store, policy: Policy) -> None:
        self._store = store
        self._policy = policy
        self._catalogues = Catalogues(store)

    async def complete(self, place: Place, person: str, word: str, typed: str) -> list[Suggestion]:
        try:
            async with asyncio.timeout(_ANSWER_SECONDS):
                found = await self._store.run(completions.find, self._policy, place, person, word, typed)
                asking = [self._catalogues.choices(source, word, _BRIDGE_SECONDS) for _, source in found.to_ask]
                answers = await asyncio.gather(*asking)
        except (TimeoutError, StoreUnavailable):
            return []
        suggestions = list(found.ready)
        for (opening, _), choices in zip(found.to_ask, answers, strict=True):
            suggestions += [completions.as_written(opening + choice) for choice in choices]
        return _matching(suggestions, typed)

    async def close(self) -> None:
        await self._catalogues.close()
