"""Find, open and create OpenCode's sessions through its HTTP port. ACP's `session/list` shows only one project's."""

import asyncio
import contextlib
import math
from collections.abc import Callable, Sequence
from dataclasses import replace

from runtimes import turns
from runtimes.acp.agent import Agent
from runtimes.acp.manager import SessionManager
from runtimes.acp.opencode import modes, options, records, terminals
from runtimes.acp.opencode.history import History
from runtimes.acp.opencode.http import HttpClient
from runtimes.acp.opencode.modes import Setup
from runtimes.acp.opencode.session import OpenCodeSession
from runtimes.acp.opencode.stored import StoredSession, StoredSessions, own_mode_of
from runtimes.base import (
    Catalogue,
    Finding,
    Finished,
    ListedSession,
    MayBeRunning,
    Model,
    OfferedMode,
    Onlooker,
    Option,
    PastTurn,
    PermissionMode,
    SessionInfo,
)
from runtimes.records import Json, Malformed

_EVERY_SESSION = 10**6  # without a limit, OpenCode returns 100
_WATCHED_TURNS = 3
_POLL_SECONDS = 3
_AT_MOST_ASK = {"allow": "ask", "ask": "ask", "deny": "deny"}


def _deny(tool: str) -> records.Rule:
    return records.Rule(permission=tool, pattern="*", action="deny")


class OpenCodeManager(SessionManager):
    """Does the runtime's work through one running OpenCode."""

    def __init__(self, agent: Agent, http: HttpClient) -> None:
        super().__init__(agent)
        self._http = http
        self._stored = StoredSessions(http)

    async def list_sessions(self) -> list[ListedSession]:
        listed = await self._http.get_list("/experimental/session", records.Session, roots="true", limit=_EVERY_SESSION)
        return [
            ListedSession(session.id, session.directory, session.title, session.time.updated / 1000)
            for session in listed
        ]

    async def validate(self, reference: str) -> SessionInfo:
        return await self._stored.info(await self._stored.find(reference))

    async def note_terminal(self, reference: str, *, is_attaching: bool) -> str:
        return await terminals.note_options((await self._stored.find(reference)).history, is_attaching=is_attaching)

    async def open(self, reference: str, check_directory: Callable[[str], None]) -> OpenCodeSession:
        modes.OWN.end(reference)
        return await self._open(await self._stored.find(reference, check_directory))

    def rebuild(self, info: SessionInfo, session_id: str) -> OpenCodeSession:
        return OpenCodeSession(self.agent, info, History(self._http, session_id, info.directory), last_prompt="")

    async def modes(self, reference: str) -> list[OfferedMode]:
        stored = await self._stored.find(reference)
        setups = [await self._setup_in(mode, stored) for mode in PermissionMode]
        return [setup.offer for setup in setups if setup]

    async def environment_in(self, reference: str, mode: PermissionMode) -> dict[str, str]:
        setup = await self._setup_in(mode, await self._stored.find(reference))
        return modes.environment_with(setup.agent, setup.added, options.environment_for(reference)) if setup else {}

    async def open_in_mode(
        self, reference: str, mode: PermissionMode, check_directory: Callable[[str], None]
    ) -> OpenCodeSession:
        stored = await self._stored.find(reference, check_directory)
        setup, directory = await self._setup_in(mode, stored), stored.session.directory
        if not (
            setup
            and modes.are_in_force(setup.added, (await self._stored.agent_named(setup.agent, directory)).permission)
        ):
            return await self.open(reference, check_directory)
        modes.OWN.begin(reference, (await self._stored.agent_named(stored.mode, directory)).name)
        session = await self._open(replace(stored, own_mode=setup.agent))
        is_read_only = mode is PermissionMode.READ_ONLY
        session.info = replace(session.info, permissions=setup.offer.permissions, read_only=is_read_only, mode=mode)
        return session

    async def _setup_in(self, mode: PermissionMode, stored: StoredSession) -> Setup | None:
        directory = stored.session.directory
        agents = await self._http.get_list("/agent", records.Agent, directory=directory)
        own = await self._stored.agent_named(stored.mode, directory)
        restricted = options.RESTRICTIONS.describe(options.RESTRICTIONS.read(stored.session.id))
        return modes.setup_in(mode, own, agents, stored.session.permission or [], restricted)

    async def _open(self, stored: StoredSession) -> OpenCodeSession:
        reference = stored.session.id
        await terminals.check_free(stored.last_turn)
        options.check(reference)
        last_prompt = stored.last_turn[0].info.id if stored.last_turn else ""
        session = OpenCodeSession(self.agent, await self._stored.info(stored), stored.history, last_prompt)
        choices = await session.load(replaying=False)
        await choices.restore_mode(self.agent, reference, stored.mode)
        if not stored.last_turn and stored.session.model:
            await choices.choose(self.agent, reference, "model", stored.session.model.name)
        return session

    async def new(self, like: str | None, as_of: float, directory: str) -> str:
        if template := await self._stored.get(like or ""):
            history = History(self._http, template.id, directory)
            turn = [message for message in await history.last_turn(as_of) if message.created_at <= as_of]
            mode = StoredSession(template, history, turn, await own_mode_of(history, as_of)).mode
            created = await self._create(directory, model=template.model, rules=template.permission, agent=mode)
        else:
            # `new` is how a user replaces a lost session, so it must work. Start in plan mode in that case.
            created = await self._create(directory, agent="plan" if like else None)
        return options.RESTRICTIONS.copy(like, created)

    async def new_confined(self, directory: str, *, read_only: bool) -> str:
        """Create a confined session. A session's rules override the user's, so these rules only ever take away."""
        default_agent = await self._stored.agent_named(None, directory)
        rules = []
        for tool in ("bash", "edit", "task", "external_directory"):
            # A sub-agent, which the tool `task` starts, would have rules of its own.
            if tool == "task" or (read_only and tool != "external_directory"):
                rules.append(_deny(tool))
            elif tool != "edit":
                for rule in default_agent.permission:
                    if rule.permission in (tool, "*"):
                        rules.append(rule.model_copy(update={"permission": tool, "action": _AT_MOST_ASK[rule.action]}))
        return await self._create(directory, rules=rules)

    async def catalogue(self, reference: str, directory: str) -> Catalogue:
        configured = await self._http.get("/config/providers", records.Providers, directory=directory)
        models = []
        for provider in configured.providers if configured else ():
            for name, model in provider.models.items():
                models.append(Model(f"{provider.id}/{name}", tuple(model.variants or ())))
        session = await self._stored.get(reference)
        all_skills = await self._http.get_list("/skill", records.Skill, directory=directory)
        built_in = {skill.name for skill in all_skills if not skill.location.startswith("/")}
        commands = await self._http.get_list("/command", records.Command, directory=directory)
        skills = [command for command in commands if command.source == "skill" and command.name not in built_in]
        return Catalogue(
            models=tuple(models),
            model=session.model.name if session and session.model else "",
            skills=tuple(Option(skill.name, skill.description or "") for skill in skills),
            expands=r"(?<!\w)@\S|`|\$\(",  # !`command` in a skill's arguments would run without a request
        )

    async def history_of(self, reference: str) -> History:
        return (await self._stored.find(reference)).history

    async def recent(self, reference: str, count: int) -> list[PastTurn]:
        return await (await self._stored.find(reference)).history.recent(count)

    async def histories(self, references: Sequence[str], count: int) -> dict[str, list[PastTurn]]:
        histories = {}
        for reference in references:
            with contextlib.suppress(Malformed):
                histories[reference] = await History(self._http, reference, "/").recent(count)
        return histories

    async def watch(self, reference: str, onlooker: Onlooker) -> None:
        history = (await self._stored.find(reference)).history
        while True:
            for turn in await history.recent(_WATCHED_TURNS):
                await onlooker.show(turn)
            await asyncio.sleep(_POLL_SECONDS)

    async def fork(self, reference: str) -> str:
        return await self._fork(await self._stored.find(reference))

    async def fork_before(self, reference: str, tag: str) -> str:
        """Copy the earlier messages. OpenCode's own `revert` would change files too."""
        original = await self._stored.find(reference)
        prompt_id, has_earlier_messages = await original.history.start_of_turn(tag)
        undone = original.session.revert
        if undone and undone.message_id <= prompt_id:
            raise turns.no_turn_to_rewind()
        if not has_earlier_messages:  # an empty copy would have neither the session's model nor its agent
            return await self.new(reference, math.inf, original.session.directory)
        return await self._fork(original, before_message=prompt_id)

    async def _fork(self, original: StoredSession, before_message: str = "") -> str:
        reference, directory = original.session.id, original.session.directory
        body = {"messageID": before_message} if before_message else {}
        copy = await self._http.post(f"/session/{reference}/fork", records.Session, body, directory=directory)
        if original.session.permission:
            rules = [rule.model_dump() for rule in original.session.permission]
            await self._http.call("PATCH", f"/session/{copy.id}", {"permission": rules}, directory=directory)
        options.RESTRICTIONS.copy(reference, copy.id)
        if before_message:  # its last turn may have had another agent
            modes.OWN.begin(copy.id, (await self._stored.agent_named(original.mode, directory)).name)
        elif original.own_mode:
            modes.OWN.pass_to_copy(reference, copy.id, original.own_mode)
        if (await self.validate(copy.id)).permissions != (await self._stored.info(original)).permissions:
            await self._http.call("DELETE", f"/session/{copy.id}", directory=directory)
            raise turns.copy_too_permissive()
        return copy.id

    async def peek(self, reference: str, tag: str) -> Finding:
        finding = await (await self._stored.find(reference)).history.look_up(tag)
        return finding if isinstance(finding, Finished) else MayBeRunning()

    async def probe(self, reference: str) -> None:
        session = (await self._stored.find(reference)).session
        # A child session is in nobody's list, even if the relay dies before it is deleted.
        scratch = await self._create(
            session.directory, model=session.model, rules=[_deny("*")], parentID=reference, title="Probe"
        )
        try:
            await turns.probe(await self.open(scratch, lambda directory: None))
        finally:
            await self._http.call("DELETE", f"/session/{scratch}", directory=session.directory)

    async def _create(
        self,
        directory: str,
        *,
        model: records.SessionModel | None = None,
        rules: list[records.Rule] | None = None,
        **fields: str | None,
    ) -> str:
        """Store a new session, and return its id."""
        body: Json = {name: value for name, value in fields.items() if value}
        if model:
            body["model"] = model.model_dump()
        if rules:
            body["permission"] = [rule.model_dump() for rule in rules]
        return (await self._http.post("/session", records.Session, body, directory=directory)).id
