"""Find, open and create sessions with ACP's own calls."""

import contextlib
from collections.abc import Callable, Sequence
from datetime import datetime
from pathlib import Path

from runtimes.acp.agent import Agent, Refusal
from runtimes.acp.choices import Choices
from runtimes.acp.records import NewSession, SessionPage
from runtimes.acp.reference import split_reference
from runtimes.acp.session import AcpSession
from runtimes.base import (
    Blocked,
    Catalogue,
    Cause,
    Finding,
    ListedSession,
    MayBeRunning,
    OfferedMode,
    Onlooker,
    PastTurn,
    PermissionMode,
    SessionInfo,
)
from runtimes.turns import answer_of


def _seconds(timestamp: object) -> float:
    """Return an ISO 8601 time in seconds, or 0 if the agent gave none that can be read."""
    with contextlib.suppress(ValueError):
        return datetime.fromisoformat(str(timestamp)).timestamp()
    return 0


class SessionManager:
    """Does the runtime's work through one running agent. A dialect can supply a subclass."""

    def __init__(self, agent: Agent) -> None:
        self.agent = agent

    def no_such_session(self, reason: str = "") -> Blocked:
        return Blocked(
            Cause.SESSION, f"{self.agent.title} has no such session{reason}. `relay sessions` lists the ones it has."
        )

    async def modes(self, reference: str) -> list[OfferedMode]:
        """Return no modes, because ACP does not say what an agent's own modes allow."""
        return []

    async def environment_in(self, reference: str, mode: PermissionMode) -> dict[str, str]:
        """Return the variables that a process needs to run the session in one of its `modes`."""
        return {}

    async def open_in_mode(
        self, reference: str, mode: PermissionMode, check_directory: Callable[[str], None]
    ) -> AcpSession:
        """Open the session in a process that has those variables. Plain ACP opens it in no mode."""
        return await self.open(reference, check_directory)

    async def list_sessions(self) -> list[ListedSession]:
        if not self.agent.can("list"):
            return []
        sessions = []
        page = await self.agent.fetch("session/list", SessionPage)
        while True:
            for listed in page.sessions:
                title = listed.title or ""
                sessions.append(ListedSession(listed.session_id, listed.cwd, title, _seconds(listed.updated_at)))
            if not page.next_cursor:
                return sessions
            page = await self.agent.fetch("session/list", SessionPage, cursor=page.next_cursor)

    async def validate(self, reference: str) -> SessionInfo:
        title = self.agent.title
        session_id, directory = split_reference(reference)
        if not (self.agent.can("load") or self.agent.can("resume")):
            raise Blocked(
                Cause.SESSION,
                f"{title} cannot load a session over ACP, so the relay cannot continue one. "
                "See whether a newer version can.",
            )
        warning = f"ACP does not tell when a terminal has the session: quit {title} there before you write in chat."
        if self.agent.can("list"):
            listed = (session.directory for session in await self.list_sessions() if session.reference == session_id)
            directory = next(listed, None)
        else:
            directory = directory or str(Path.cwd())
            warning += " It lists no sessions either, so the first message shows whether this one is in this directory."
        if not (session_id and directory):
            raise self.no_such_session()
        return self.info(session_id, directory, warning)

    def info(self, session_id: str, directory: str, warning: str = "") -> SessionInfo:
        permissions = f"do whatever {self.agent.title} allows in the mode that it restores"
        return SessionInfo(f"{session_id}@{directory}", directory, permissions, warning)

    async def note_terminal(self, reference: str, *, is_attaching: bool) -> str:
        """Record nothing, because ACP does not show terminals."""
        return ""

    async def open(self, reference: str, check_directory: Callable[[str], None]) -> AcpSession:
        return (await self._load(reference, check_directory))[0]

    def rebuild(self, info: SessionInfo, session_id: str) -> AcpSession:
        """Return a session that this process has had open since before the relay's restart."""
        return AcpSession(self.agent, info, session_id)

    async def _load(self, reference: str, check_directory: Callable[[str], None]) -> tuple[AcpSession, Choices]:
        info = await self.validate(reference)
        check_directory(info.directory)
        session = AcpSession(self.agent, info, split_reference(reference)[0])
        replaying = self.agent.can("load")
        try:
            choices = await session.load(replaying=replaying)
        except Refusal as refusal:
            if refusal.wants_login:
                raise
            raise self.no_such_session(f", or cannot load it ({refusal})") from None
        # Some agents answer an unknown id with a fresh session.
        is_unconfirmed = replaying and not (session.replay.turns or self.agent.can("list"))
        if is_unconfirmed or session.loaded_id != session.id:
            raise self.no_such_session(": it opened an empty one instead")
        if choices.current("mode") == "plan":
            session.replay.mode = None  # no other mode is narrower, so leave it
        await choices.restore_mode(self.agent, session.id, session.replay.mode)
        return session, choices

    async def new(self, like: str | None, as_of: float, directory: str) -> AcpSession | str:
        """Create a session. Return its reference if it is known to be stored, or else the session, left open."""
        # `new` is how a user replaces a lost session, so it must work. Start in plan mode in that case.
        mode = "plan" if like else None
        model = None
        try:
            old, old_choices = await self._load(like or "", lambda directory: None)
            mode, model = old.replay.mode or old_choices.current("mode"), old_choices.current("model")
        except Blocked as blocked:
            if blocked.problem.cause is not Cause.SESSION:
                raise
        state = await self.agent.fetch("session/new", NewSession, cwd=directory, mcpServers=[])
        session_id, choices = state.session_id, Choices(state)
        await choices.restore_mode(self.agent, session_id, mode if choices.current("mode") else None)
        await choices.choose(self.agent, session_id, "model", model)
        session = AcpSession(self.agent, self.info(session_id, directory), session_id)
        session.choices = choices
        return session

    async def new_confined(self, directory: str, *, read_only: bool) -> str:
        advice = "Start a session in a terminal, and attach it."
        raise Blocked(Cause.PERMISSIONS, f"ACP has no way to confine {self.agent.title} to a directory. {advice}")

    async def catalogue(self, reference: str, directory: str) -> Catalogue:
        """Load the session to learn its choices.

        No skills are listed, because ACP does not tell them from built-in commands.
        """
        if not reference:  # Only a session has choices, and ACP may have no way to delete a scratch one.
            return Catalogue()
        _, choices = await self._load(reference, lambda directory: None)
        return choices.catalogue()

    async def recent(self, reference: str, count: int) -> list[PastTurn]:
        """Return the last turns of the session's replay, which has no times."""
        session, _ = await self._load(reference, lambda directory: None)
        turns = session.replay.turns[-count:]
        return [PastTurn("", turn.prompt, answer_of(turn.texts), started_at=0, ended_at=0) for turn in turns]

    async def histories(self, references: Sequence[str], count: int) -> dict[str, list[PastTurn]]:
        """Read none, because ACP shows a session's history only by resuming it."""
        return {}

    async def watch(self, reference: str, onlooker: Onlooker) -> None:
        raise Blocked(Cause.OTHER, f"ACP does not show what is typed in {self.agent.title}'s terminal.")

    async def fork(self, reference: str) -> str:
        raise Blocked(Cause.OTHER, f"The relay cannot copy a session of {self.agent.title}.")

    async def peek(self, reference: str, tag: str) -> Finding:
        return MayBeRunning()

    async def probe(self, reference: str) -> None:
        """Load the session, which an agent without a login refuses to do.

        A prompt would need a scratch session, and ACP may have no way to delete one.
        """
        await self.open(reference, lambda directory: None)
