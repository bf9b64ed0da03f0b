"""Find a stored OpenCode session, and work out what it is allowed to do."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass

from runtimes.acp.opencode import modes, options, records
from runtimes.acp.opencode.history import History
from runtimes.acp.opencode.http import Api
from runtimes.acp.reference import require_directory
from runtimes.base import Blocked, Cause, SessionInfo
from runtimes.own_permissions import turns_needed


@dataclass(frozen=True, slots=True)
class StoredSession:
    session: records.Session
    history: History
    last_turn: list[records.Message]
    own_mode: str | None = None  # set if the last turn ran in a mode that chat chose

    @property
    def mode(self) -> str | None:
        """The session's mode, which OpenCode calls an agent. Approving a plan changes it within a turn."""
        if self.own_mode:
            return self.own_mode
        for message in reversed(self.last_turn):
            if isinstance(message.info, records.PromptInfo):
                return message.info.agent
        return self.session.agent


async def own_mode_of(history: History, as_of: float = math.inf) -> str | None:
    """Return the session's own agent, if its history shows only one that chat chose."""
    period = modes.OWN.latest(history.session, as_of)
    return period.own if period and period.still_counts(await history.recent(turns_needed(as_of)), as_of) else None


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
        return StoredSession(session, history, await history.last_turn(), await own_mode_of(history))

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
        restricted = options.RESTRICTIONS.describe(options.RESTRICTIONS.read(session.id))
        permissions = modes.describe(rules, agent.name) + restricted
        read_only = modes.action_for("bash", rules) == modes.action_for("edit", rules) == "deny"
        return SessionInfo(session.id, session.directory, permissions, read_only=read_only)
