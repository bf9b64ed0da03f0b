"""Finding, opening and making OpenCode's sessions. Its `session/list` shows only one project's."""

import asyncio
import re
from collections.abc import Callable
from dataclasses import dataclass

from runtimes import turns
from runtimes.acp.agent import Agent
from runtimes.acp.keeper import Keeper, require_directory
from runtimes.acp.opencode import options, terminals
from runtimes.acp.opencode.history import History
from runtimes.acp.opencode.port import Port
from runtimes.acp.opencode.session import OpenCodeSession
from runtimes.base import (
    Blocked,
    Catalogue,
    Cause,
    Finding,
    Finished,
    ListedSession,
    MayBeRunning,
    Model,
    Onlooker,
    Option,
    PastTurn,
    SessionInfo,
)
from runtimes.records import Json

_EVERY_SESSION = 10**6  # without a limit it gives 100
_WATCHED_TURNS, _LOOK_SECONDS = 3, 3
_AT_MOST_ASK = {"allow": "ask", "ask": "ask", "deny": "deny"}
_WORDS = {
    "bash": {"allow": "run commands without asking", "ask": "run commands with approval", "deny": "not run commands"},
    "edit": {"allow": "change files without asking", "ask": "change files with approval", "deny": "not change files"},
}


@dataclass(frozen=True, slots=True)
class _Stored:
    record: Json
    history: History
    last_turn: list[Json]

    @property
    def mode(self) -> str | None:
        """OpenCode calls it an agent. Approving a plan changes it within a turn."""
        asked = [each["info"]["agent"] for each in self.last_turn if each["info"]["role"] == "user"]
        return asked[-1] if asked else self.record.get("agent")


class OpenCodeKeeper(Keeper):
    def __init__(self, agent: Agent) -> None:
        super().__init__(agent)
        self._port = Port(agent)

    async def list_sessions(self) -> list[ListedSession]:
        found = await self._port.call("GET", "/experimental/session", roots="true", limit=_EVERY_SESSION)
        return [ListedSession(s["id"], s["directory"], s["title"], s["time"]["updated"] / 1000) for s in found]

    async def validate(self, reference: str) -> SessionInfo:
        return await self._info(await self._find(reference))

    async def note_terminal(self, reference: str, *, is_attaching: bool) -> str:
        return await terminals.note_options((await self._find(reference)).history, is_attaching=is_attaching)

    async def open(self, reference: str, check_directory: Callable[[str], None]) -> OpenCodeSession:
        stored = await self._find(reference, check_directory)
        await terminals.check_free(stored.last_turn)
        options.check(reference)
        last_prompt = stored.last_turn[0]["info"]["id"] if stored.last_turn else ""
        session = OpenCodeSession(self.agent, await self._info(stored), stored.history, last_prompt)
        choices = await session.load(replaying=False)
        await choices.restore_mode(self.agent, reference, stored.mode)
        if not stored.last_turn and (model := stored.record.get("model")):
            await choices.choose(self.agent, reference, "model", f"{model['providerID']}/{model['id']}")
        return session

    async def new(self, like: str | None, as_of: float, directory: str) -> str:
        setup: Json = {"agent": "plan"} if like else {}  # `new` is the way out of a lost session: then start narrow
        if record := await self._record(like or ""):
            history = History(self._port, record["id"], directory)
            turn = [each for each in await history.last_turn(as_of) if each["info"]["time"]["created"] / 1000 <= as_of]
            setup = record | {"agent": _Stored(record, history, turn).mode}
        made = await self._create(directory, {key: setup.get(key) for key in ("agent", "model", "permission")})
        return options.RESTRICTIONS.copy(like, made)

    async def new_confined(self, directory: str, *, read_only: bool) -> str:
        """A session's rules override the user's, so these only ever take away."""
        (usual, *_), rules = await self._port.call("GET", "/agent", directory=directory), []
        for tool in ("bash", "edit", "task", "external_directory"):
            own = [rule for rule in usual["permission"] if rule["permission"] in (tool, "*")]
            if (read_only and tool != "external_directory") or tool == "task":  # a sub-agent has rules of its own
                rules.append({"permission": tool, "pattern": "*", "action": "deny"})
            elif tool != "edit":
                rules += [rule | {"permission": tool, "action": _AT_MOST_ASK[rule["action"]]} for rule in own]
        return await self._create(directory, {"permission": rules})

    async def catalogue(self, reference: str, directory: str) -> Catalogue:
        providers = (await self._port.call("GET", "/config/providers", directory=directory))["providers"]
        models = [
            Model(f"{provider['id']}/{name}", tuple(model.get("variants") or ()))
            for provider in providers
            for name, model in provider["models"].items()
        ]
        own = (await self._record(reference) or {}).get("model")
        built_in = {
            each["name"]
            for each in await self._port.call("GET", "/skill", directory=directory)
            if each["location"][0] != "/"
        }
        commands = await self._port.call("GET", "/command", directory=directory)
        skills = [each for each in commands if each.get("source") == "skill" and each["name"] not in built_in]
        return Catalogue(
            tuple(models),
            f"{own['providerID']}/{own['id']}" if own else "",
            tuple(Option(each["name"], each.get("description", "")) for each in skills),
            expands=r"(?<!\w)@\S|`|\$\(",  # !`command` there would run with no request
        )

    async def recent(self, reference: str, count: int) -> list[PastTurn]:
        return await (await self._find(reference)).history.recent(count)

    async def watch(self, reference: str, onlooker: Onlooker) -> None:
        history = (await self._find(reference)).history
        while True:
            for turn in await history.recent(_WATCHED_TURNS):
                await onlooker.show(turn)
            await asyncio.sleep(_LOOK_SECONDS)

    async def fork(self, reference: str) -> str:
        original = await self._find(reference)
        directory = original.record["directory"]
        made: str = (await self._port.call("POST", f"/session/{reference}/fork", {}, directory=directory))["id"]
        if rules := original.record.get("permission"):
            await self._port.call("PATCH", f"/session/{made}", {"permission": rules}, directory=directory)
        options.RESTRICTIONS.copy(reference, made)
        if (await self.validate(made)).permissions != (await self._info(original)).permissions:
            await self._port.call("DELETE", f"/session/{made}", directory=directory)
            raise turns.copy_too_permissive()
        return made

    async def peek(self, reference: str, tag: str) -> Finding:
        finding = await (await self._find(reference)).history.look_up(tag)
        return finding if isinstance(finding, Finished) else MayBeRunning()

    async def probe(self, reference: str) -> None:
        record, no_tools = (await self._find(reference)).record, [{"permission": "*", "pattern": "*", "action": "deny"}]
        # As a child, it is in nobody's list even if the relay dies before it is deleted.
        setup = {"parentID": reference, "title": "Probe", "model": record.get("model"), "permission": no_tools}
        scratch = await self._create(record["directory"], setup)
        try:
            await turns.probe(await self.open(scratch, lambda directory: None))
        finally:
            await self._port.call("DELETE", f"/session/{scratch}", directory=record["directory"])

    async def _create(self, directory: str, setup: Json) -> str:
        given = {key: value for key, value in setup.items() if value}
        return str((await self._port.call("POST", "/session", given, directory=directory))["id"])

    async def _record(self, reference: str) -> Json | None:
        is_an_id = re.fullmatch(r"ses_\w+", reference, re.ASCII)
        return await self._port.call("GET", f"/session/{reference}") if is_an_id else None

    async def _find(self, reference: str, check_directory: Callable[[str], None] = lambda _: None) -> _Stored:
        if not (record := await self._record(reference)):
            raise self.no_such_session()
        check_directory(directory := record["directory"])
        require_directory(directory)
        history = History(self._port, reference, directory)
        return _Stored(record, history, await history.last_turn())

    async def _info(self, stored: _Stored) -> SessionInfo:
        directory = stored.record["directory"]
        agents = await self._port.call("GET", "/agent", directory=directory)  # its default comes first
        if not (agent := next((each for each in agents if stored.mode in (None, each["name"])), None)):
            message = f"OpenCode no longer has the session's agent, `{stored.mode}`. Run one turn of it in a terminal."
            raise Blocked(Cause.PERMISSIONS, message)
        rules = [rule for rule in agent["permission"] + stored.record.get("permission", []) if rule["pattern"] == "*"]
        may = [
            words[next((rule["action"] for rule in reversed(rules) if rule["permission"] in (tool, "*")), "ask")]
            for tool, words in _WORDS.items()
        ]
        read_only = may == [words["deny"] for words in _WORDS.values()]
        restricted = options.RESTRICTIONS.describe(options.RESTRICTIONS.read(reference := stored.record["id"]))
        permissions = f"{'; '.join(may)} (the agent {agent['name']}){restricted}"
        return SessionInfo(reference, directory, permissions, "", read_only)
