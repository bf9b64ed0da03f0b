"""An ACP session's mode and model. Agents state them as config options, or in the older `modes` and `models`."""

from dataclasses import dataclass

from runtimes.acp.agent import Agent, Refusal
from runtimes.base import Blocked, Cause
from runtimes.records import Json


@dataclass(frozen=True, slots=True)
class Choices:
    stated: Json  # the answer that opened the session

    def _option(self, category: str) -> Json | None:
        return next((each for each in self.stated.get("configOptions") or () if each.get("category") == category), None)

    def current(self, category: str) -> str | None:
        if option := self._option(category):
            return str(option["currentValue"])
        return (self.stated.get(f"{category}s") or {}).get(f"current{category.title()}Id")

    def offered(self, category: str) -> tuple[str, ...]:
        if option := self._option(category):
            return tuple(each["value"] for group in option["options"] for each in group.get("options", [group]))
        return tuple(each["modelId"] for each in (self.stated.get(f"{category}s") or {}).get("availableModels", ()))

    async def choose(self, agent: Agent, session: str, category: str, value: str | None) -> None:
        if value in (None, self.current(category)):
            return
        if option := self._option(category):
            now = await agent.call("session/set_config_option", sessionId=session, configId=option["id"], value=value)
            self.stated.update(now)  # the efforts on offer follow the model
        else:
            await agent.call(f"session/set_{category}", sessionId=session, **{f"{category}Id": value})
            self.stated.setdefault(f"{category}s", {})[f"current{category.title()}Id"] = value

    async def restore_mode(self, agent: Agent, session: str, mode: str | None) -> None:
        try:
            await self.choose(agent, session, "mode", mode)
        except Refusal as refusal:
            raise Blocked(
                Cause.PERMISSIONS,
                f"{agent.title} would not put the session in its mode, `{mode}`: {refusal}. "
                "Run one turn of it in a terminal, in the mode you want.",
            ) from None
