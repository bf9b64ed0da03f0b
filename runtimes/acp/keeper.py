"""Finding, opening and making sessions with ACP's own calls."""

import contextlib
from collections.abc import Callable
from datetime import datetime
from pathlib import Path

from runtimes.acp.agent import Agent, Refusal
from runtimes.acp.choices import Choices
from runtimes.acp.session import AcpSession
from runtimes.base import (
    Blocked,
    Catalogue,
    Cause,
    Finding,
    ListedSession,
    MayBeRunning,
    Model,
    Onlooker,
    PastTurn,
    SessionInfo,
)
from runtimes.records import Json
from runtimes.turns import answer_of


def split(reference: str) -> tuple[str, str | None]:
    """A reference is `ID@/directory`, because ACP needs the directory to load a session and may not tell it."""
    session_id, at, rest = reference.partition("@/")
    return session_id, f"/{rest}" if at else None


def require_directory(directory: str) -> str:
    if not Path(directory).is_dir():
        gone = f"The session's directory, `{Path(directory).name}`, no longer exists."
        raise Blocked(Cause.DIRECTORY, f"{gone} Put it back, or attach another session.")
    return directory


def catalogue_in(choices: Choices) -> Catalogue:
    efforts = choices.offered("thought_level")
    return Catalogue(tuple(Model(name, efforts) for name in choices.offered("model")), choices.current("model") or "")


def _seconds(written: str | None) -> float:
    with contextlib.suppress(TypeError, ValueError):
        return datetime.fromisoformat(written or "").timestamp()
    return 0


class Keeper:
    def __init__(self, agent: Agent) -> None:
        self.agent = agent

    def no_such_session(self, why: str = "") -> Blocked:
        return Blocked(
            Cause.SESSION, f"{self.agent.title} has no such session{why}. `relay sessions` lists the ones it has."
        )

    async def list_sessions(self) -> list[ListedSession]:
        found: list[ListedSession] = []
        page: Json | None = {} if self.agent.can("list") else None
        while page is not None:
            answer = await self.agent.call("session/list", **page)
            found += [
                ListedSession(each["sessionId"], each["cwd"], each.get("title") or "", _seconds(each.get("updatedAt")))
                for each in answer["sessions"]
            ]
            page = {"cursor": answer["nextCursor"]} if answer.get("nextCursor") else None
        return found

    async def validate(self, reference: str) -> SessionInfo:
        title, (session_id, directory) = self.agent.title, split(reference)
        if not (self.agent.can("load") or self.agent.can("resume")):
            raise Blocked(
                Cause.SESSION,
                f"{title} cannot load a session over ACP, so the relay cannot continue one. "
                "See whether a newer version can.",
            )
        warning = f"ACP does not tell when a terminal has the session: quit {title} there before you write in chat."
        if self.agent.can("list"):
            listed = (each.directory for each in await self.list_sessions() if each.reference == session_id)
            directory = next(listed, None)
        else:
            directory = directory or str(Path.cwd())
            warning += " It lists no sessions either, so the first message shows whether this one is in this directory."
        if not (session_id and directory):
            raise self.no_such_session()
        return self.info(session_id, directory, warning)

    def info(self, session_id: str, directory: str, warning: str = "") -> SessionInfo:
        permissions = f"whatever {self.agent.title} allows in the mode that it restores"
        return SessionInfo(f"{session_id}@{directory}", directory, permissions, warning)

    async def note_terminal(self, reference: str, *, is_attaching: bool) -> str:
        """ACP shows no terminal."""
        return ""

    async def open(self, reference: str, check_directory: Callable[[str], None]) -> AcpSession:
        return (await self._load(reference, check_directory))[0]

    async def _load(self, reference: str, check_directory: Callable[[str], None]) -> tuple[AcpSession, Choices]:
        info = await self.validate(reference)
        check_directory(info.directory)
        session, replaying = AcpSession(self.agent, info, split(reference)[0]), self.agent.can("load")
        try:
            choices = await session.load(replaying=replaying)
        except Refusal as refusal:
            if refusal.wants_login:
                raise
            raise self.no_such_session(f", or cannot load it ({refusal})") from None
        # Some agents answer an unknown id with a fresh session.
        unvouched = replaying and not (session.replay.turns or self.agent.can("list"))
        if unvouched or choices.stated.get("sessionId", session.id) != session.id:
            raise self.no_such_session(": it opened an empty one instead")
        if choices.current("mode") == "plan":
            session.replay.mode = None  # whatever else it was in, this is no wider
        await choices.restore_mode(self.agent, session.id, session.replay.mode)
        return session, choices

    async def new(self, like: str | None, as_of: float, directory: str) -> AcpSession | str:
        """The session, left open, or its reference if it is known to be stored."""
        mode, model = "plan" if like else None, None  # `new` is the way out of a lost session: then start narrow
        try:
            old, had = await self._load(like or "", lambda directory: None)
            mode, model = old.replay.mode or had.current("mode"), had.current("model")
        except Blocked as blocked:
            if blocked.problem.cause is not Cause.SESSION:
                raise
        made = Choices(await self.agent.call("session/new", cwd=directory, mcpServers=[]))
        session_id = made.stated["sessionId"]
        await made.restore_mode(self.agent, session_id, mode if made.current("mode") else None)
        await made.choose(self.agent, session_id, "model", model)
        session = AcpSession(self.agent, self.info(session_id, directory), session_id)
        session.choices = made
        return session

    async def new_confined(self, directory: str, *, read_only: bool) -> str:
        how = "Start a session in a terminal, and attach it."
        raise Blocked(Cause.PERMISSIONS, f"ACP has no way to confine {self.agent.title} to a directory. {how}")

    async def catalogue(self, reference: str, directory: str) -> Catalogue:
        """ACP tells the choices only for a loaded session, and does not tell a skill from a built-in command."""
        return catalogue_in((await self._load(reference, lambda directory: None))[1])

    async def recent(self, reference: str, count: int) -> list[PastTurn]:
        """A replay has no times."""
        replayed = (await self._load(reference, lambda directory: None))[0].replay.turns
        return [PastTurn("", each.prompt, answer_of(each.texts), 0, 0) for each in replayed[-count:]]

    async def watch(self, reference: str, onlooker: Onlooker) -> None:
        raise Blocked(Cause.OTHER, f"ACP does not show what is typed in {self.agent.title}'s terminal.")

    async def fork(self, reference: str) -> str:
        raise Blocked(Cause.OTHER, f"The relay cannot copy a session of {self.agent.title}.")

    async def peek(self, reference: str, tag: str) -> Finding:
        return MayBeRunning()

    async def probe(self, reference: str) -> None:
        """A prompt would need a session, and ACP may not delete one. But an agent with no login refuses to load."""
        await self.open(reference, lambda directory: None)
