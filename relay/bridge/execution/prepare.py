"""Turning a command's order into what its session takes."""

import re
from dataclasses import dataclass

from relay.bridge.calls import catalogue_of
from relay.bridge.execution import attachments
from relay.bridge.execution.attempt import Attempt
from relay.bridge.sessions.pool import SessionPool
from relay.protocol.messages import Remark
from runtimes.base import Catalogue, Cause, Extras, Finished, FullSession, OpenSession, Problem


@dataclass(frozen=True, slots=True)
class TurnInput:
    prompt: str
    extras: Extras


async def catalogue_for(attempt: Attempt, sessions: SessionPool) -> Catalogue:
    """Apart from the rest, so that a failure here comes before the command counts as running."""
    order = attempt.assignment.order
    is_unchecked = (order.model or order.effort) and _choice(attempt) not in sessions.checked_choices
    catalogue = await catalogue_of(sessions, attempt.spec) if order.skill or is_unchecked else Catalogue()
    offered = catalogue.efforts_of(order.model)
    if offered is not None and order.effort in ("", *offered):
        sessions.checked_choices.add(_choice(attempt))
    return catalogue


def _choice(attempt: Attempt) -> tuple[str, str, str]:
    return attempt.spec.runtime, attempt.assignment.order.model, attempt.assignment.order.effort


def beyond_the_bridge(attempt: Attempt, sessions: SessionPool) -> Finished | None:
    """A name from the hub reaches the runtime only if the runtime has listed it, and a folder must be in the roots."""
    if (folder := attempt.assignment.order.image_folder) and not (real := sessions.workspace.folder_in_roots(folder)):
        return Finished("failed", problem=Problem(Cause.OTHER, "The output folder is not one inside `allowed_roots`."))
    attempt.image_folder = real if folder else None
    if _choice(attempt)[1:] == ("", "") or _choice(attempt) in sessions.checked_choices:
        return None
    message = "The agent does not offer the chosen model or effort. `/model` and `/effort` list them."
    return Finished("failed", problem=Problem(Cause.OTHER, message))


def _refusal(attempt: Attempt, session: OpenSession, catalogue: Catalogue, prompt: str) -> str | None:
    order = attempt.assignment.order
    if order.compact and not isinstance(session, FullSession):
        return "This agent cannot be told to compact. `/new` starts a fresh session."
    if order.skill and order.skill not in (skill.label for skill in catalogue.skills):
        return f"`{order.skill}` is not one of your own skills for this agent. `/skill` lists them."
    if order.skill and catalogue.expands and (found := re.search(catalogue.expands, prompt)):
        sign = found[0].strip().replace("`", "") or "a backquote"
        return f"The agent would expand or run part of those arguments (at {sign}). Write them without it."
    return None


async def prepare(attempt: Attempt, session: OpenSession, catalogue: Catalogue, prompt: str) -> TurnInput | Finished:
    if refusal := _refusal(attempt, session, catalogue, prompt):
        return Finished("failed", problem=Problem(Cause.OTHER, refusal))
    order, sees_images = attempt.assignment.order, isinstance(session, FullSession) and session.sees_images
    saved = await attachments.hand_over(attempt, session.info.directory, sees_images=sees_images)
    if saved.remarks:
        await attempt.report(Remark("\n".join(saved.remarks)))
    extras = Extras(None, tuple(saved.images), order.model, order.effort, order.skill, order.compact)
    return TurnInput("\n".join([prompt, *saved.lines]), extras)
