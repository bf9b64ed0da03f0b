"""Looks up the config's named choices of a model and an effort."""

from relay.config.settings import ModelChoice
from relay.errors import UsageError
from relay.hub.core import notices
from relay.hub.core.access import Policy

NONE_YET = "There are no profiles. Whoever runs the relay can add them under [profiles] in its config."


def choice_of(policy: Policy, name: str, runtime: str) -> ModelChoice:
    """Return what the profile sets for an agent of this runtime. Raise if there is no such profile for it."""
    if not (profile := policy.profiles.get(name.lower())):
        names = ", ".join(map(notices.code, policy.profiles))
        raise UsageError(f"There is no such profile. Choose from: {names}." if names else NONE_YET)
    choice = profile.for_runtime(runtime)
    if not (choice.model or choice.effort):
        raise UsageError(f"The profile `{name.lower()}` sets nothing for {runtime}. Add that in the relay's config.")
    return choice


def describe(choice: ModelChoice) -> str:
    settings = {"the model": choice.model, "the effort": choice.effort}
    return " and ".join(f"{what} {notices.code(value)}" for what, value in settings.items() if value)
