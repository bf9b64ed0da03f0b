"""Offers choices while a person types an option of the slash command."""

import asyncio
import logging
from collections.abc import Sequence

from platforms.base import ControlUsage, Inbox, Place, Suggestion
from platforms.discord import commands
from platforms.discord.api import Json

log = logging.getLogger(__name__)

_MOST_CHOICES = 25
_CHOICE_CHARS = 100
_SECONDS = 2.2  # Discord waits for three, and this answer cannot be deferred.


async def choices(inbox: Inbox, place: Place, person: str, data: Json) -> list[Json]:
    """Return the choices for the option that is being typed. There are none if the hub is slow or fails."""
    word, typed = commands.read(data)
    subcommand = data["options"][0]
    focused = [option["name"] for option in subcommand.get("options") or () if option.get("focused")]
    found: list[Suggestion] = []
    if subcommand["name"] == commands.MORE and focused == [commands.CONTROL]:
        found = _controls_like(word.lower(), commands.under_more(inbox.controls))
    elif any(control.word == word and control.suggests for control in inbox.controls):
        try:
            found = await asyncio.wait_for(inbox.suggest(place, person, word, typed), _SECONDS)
        except Exception as error:
            log.warning("an option could not be completed: %s: %s", type(error).__name__, error)
    # A value that was cut would be another value.
    usable = [each for each in found if 0 < len(each.value) <= _CHOICE_CHARS][:_MOST_CHOICES]
    return [{"name": (each.label.strip() or each.value)[:_CHOICE_CHARS], "value": each.value} for each in usable]


def _controls_like(typed: str, controls: Sequence[ControlUsage]) -> list[Suggestion]:
    """Return the controls whose word begins with the typed text or, if none does, those whose description has it."""
    described = [Suggestion(f"{control.word}: {control.summary}", control.word) for control in controls]
    beginning = [each for each in described if each.value.startswith(typed)]
    return beginning or [each for each in described if typed in each.label.lower()]
