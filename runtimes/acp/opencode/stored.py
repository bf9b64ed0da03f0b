"""Find a stored OpenCode session, and work out what it is allowed to do."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from runtimes.acp.opencode import options, records
from runtimes.acp.opencode.history import History
from runtimes.acp.opencode.http import Api
from runtimes.acp.reference import require_directory
from runtimes.base import Blocked, Cause, SessionInfo

_DESCRIPTIONS = {
    "bash": {"allow": "run commands without asking", "ask": "run commands with approval", "deny": "not run commands"},
    "edit": {"allow": "change files without asking", "ask": "change files with approval", "deny": "not change files"},
}


@dataclass(frozen=True, slots=True)
class StoredSession:
    session: records.Session
    history: History
    last_turn: list[records.Message]

    @property
    def mode(self) -> str | None:
        """The session's mode, which OpenCode calls an agent. Approving a plan changes it within a turn."""
        for message in reversed(self.last_turn):
            if isinstance(message.info, records.PromptInfo):
                return message.info.agent
        return self.session.agent


def _action_for(tool: str, rules: list[records.Rule]) -> str:
    """Return what the rules say about any use of a tool. The last rule that matches wins."""
    for rule in reversed(rules):
        if rule.pattern == "*" and rule.permission in (tool, "*"):
            return rule.action
    return "ask"


class StoredSessions:
    """Reads sessions through one running OpenCode, and changes nothing."""

    def __init__(self, http: Api) -> None:
        self._http = http

    async def get(self, reference: str) -> records.Session | None:
        is_an_id = re.fullmatch(r"ses_\w+", reference, re.ASCII)
        return await self._http.get(f"/session/{reference}", records.Session) if is_an_id else None

    async def find(self, reference: str, check_directory: Callable[[str], None] = lambda _: None) -> StoredSession:
        session = await self.get(reference)
        if not session:
            raise Blocked(Cause.SESSION, "OpenCode has no such session. `relay sessions` lists the ones it has.")
        check_directory(session.directory)
        require_directory(session.directory)
        history = History(self._http, reference, session.directory)
        return StoredSession(session, history, await history.last_turn())

    async def agent_named(self, name: str | None, directory: str) -> records.Agent:
        """Return the agent with this name. With None, return the default one, which OpenCode lists first."""
        for agent in await self._http.get_list("/agent", records.Agent, directory=directory):
            if name in (None, agent.name):
                return agent
        message = f"OpenCode no longer has the session's agent, `{name}`. Run one turn of it in a terminal."
        raise Blocked(Cause.PERMISSIONS, message)

    async def info(self, stored: StoredSession) -> SessionInfo:
        session = stored.session
        agent = await self.agent_named(stored.mode, session.directory)
        rules = agent.permission + (session.permission or [])
        actions = {tool: _action_for(tool, rules) for tool in _DESCRIPTIONS}
        allowed = "; ".join(_DESCRIPTIONS[tool][action] for tool, action in actions.items())
        restricted = options.RESTRICTIONS.describe(options.RESTRICTIONS.read(session.id))
        permissions = f"{allowed} (the agent {agent.name}){restricted}"
        read_only = all(action == "deny" for action in actions.values())
        return SessionInfo(session.id, session.directory, permissions, read_only=read_only)
