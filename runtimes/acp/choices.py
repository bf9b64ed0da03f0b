"""Read and set an ACP session's mode and model.

Agents state them as config options, or in the older `modes` and `models`.
"""

from runtimes.acp.agent import Agent, Refusal
from runtimes.acp.records import ConfigOption, SessionState
from runtimes.base import Blocked, Catalogue, Cause, Model


class Choices:
    """A session's current and available settings, by category: "mode", "model" or "thought_level"."""

    def __init__(self, state: SessionState) -> None:
        self.options = state.config_options or []
        # The older form, which counts where no config option has the category.
        self._current = {
            "mode": state.modes.current_mode_id if state.modes else None,
            "model": state.models.current_model_id if state.models else None,
        }
        self._models = tuple(model.model_id for model in state.models.available_models) if state.models else ()

    def _option(self, category: str) -> ConfigOption | None:
        return next((option for option in self.options if option.category == category), None)

    def current(self, category: str) -> str | None:
        if option := self._option(category):
            return str(option.current_value)
        return self._current.get(category)

    def _offered(self, category: str) -> tuple[str, ...]:
        option = self._option(category)
        if not option:
            return self._models if category == "model" else ()
        values = []
        for group in option.options:
            values += [member.value for member in group.options or [group] if member.value is not None]
        return tuple(values)

    def catalogue(self) -> Catalogue:
        efforts = self._offered("thought_level")
        return Catalogue(tuple(Model(name, efforts) for name in self._offered("model")), self.current("model") or "")

    async def choose(self, agent: Agent, session: str, category: str, value: str | None) -> None:
        """Set a value, unless it is None or already set."""
        if value in (None, self.current(category)):
            return
        if option := self._option(category):
            state = await agent.fetch(
                "session/set_config_option", SessionState, sessionId=session, configId=option.id, value=value
            )
            self.options = state.config_options or self.options  # the efforts on offer follow the model
        else:
            await agent.call(f"session/set_{category}", sessionId=session, **{f"{category}Id": value})
            self._current[category] = value

    async def restore_mode(self, agent: Agent, session: str, mode: str | None) -> None:
        """Put the session in its mode. Raise `Blocked` if the agent refuses, because another mode may allow more."""
        try:
            await self.choose(agent, session, "mode", mode)
        except Refusal as refusal:
            raise Blocked(
                Cause.PERMISSIONS,
                f"{agent.title} would not put the session in its mode, `{mode}`: {refusal}. "
                "Run one turn of it in a terminal, in the mode you want.",
            ) from None
