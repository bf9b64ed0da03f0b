"""List Codex's models and the user's own skills."""

import contextlib

from runtimes.base import Catalogue, Model, Option
from runtimes.codex.records.responses import Models, Skill, Skills
from runtimes.codex.server import AppServer
from runtimes.jsonrpc import RpcError
from runtimes.records import Json

_SKILL_MENTION = r"\$[A-Za-z][\w-]*"  # in a skill's arguments, this would run another skill


async def _user_skills(server: AppServer, directory: str) -> list[Skill]:
    listed = await server.fetch("skills/list", Skills, cwds=[directory], forceReload=True)
    skills = []
    for entry in listed.data:
        skills += [skill for skill in entry.skills if skill.enabled and skill.scope != "system"]
    return skills


async def skill_input(server: AppServer, directory: str, name: str) -> list[Json]:
    """Return the parts to add to a prompt so that it runs this skill. There are none if the skill is gone."""
    for skill in await _user_skills(server, directory):
        if skill.name == name:
            return [{"type": "skill", "name": name, "path": skill.path}]
    return []


async def read(server: AppServer, reference: str, directory: str) -> Catalogue:
    models = []
    for listed in (await server.fetch("model/list", Models, limit=1000)).data:
        efforts = tuple(effort.reasoning_effort for effort in listed.supported_reasoning_efforts)
        models.append(Model(listed.model, efforts))
    current = ""
    with contextlib.suppress(RpcError):  # a lost session still has models to choose from
        current = (await server.read_thread(reference)).model or ""
    skills = tuple(Option(skill.name, skill.description) for skill in await _user_skills(server, directory))
    return Catalogue(tuple(models), current, skills, expands=_SKILL_MENTION)
