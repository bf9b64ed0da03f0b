"""Codex's models, and the user's own skills."""

import contextlib

from runtimes.base import Catalogue, Model, Option
from runtimes.codex.server import AppServer
from runtimes.jsonrpc import RpcError
from runtimes.records import Json


async def _own_skills(server: AppServer, directory: str) -> list[Json]:
    listed = await server.call("skills/list", cwds=[directory], forceReload=True)
    return [
        each for entry in listed["data"] for each in entry["skills"] if each["enabled"] and each["scope"] != "system"
    ]


async def skill_input(server: AppServer, directory: str, name: str) -> list[Json]:
    found = [skill for skill in await _own_skills(server, directory) if skill["name"] == name]
    return [{"type": "skill", "name": name, "path": skill["path"]} for skill in found[:1]]


async def read(server: AppServer, reference: str, directory: str) -> Catalogue:
    models = tuple(
        Model(each["model"], tuple(effort["reasoningEffort"] for effort in each["supportedReasoningEfforts"]))
        for each in (await server.call("model/list", limit=1000))["data"]
    )
    own = ""
    with contextlib.suppress(RpcError):  # a lost session still has models to choose from
        own = (await server.call("thread/read", threadId=reference))["thread"].get("model") or ""
    skills = tuple(Option(each["name"], each["description"]) for each in await _own_skills(server, directory))
    return Catalogue(models, own, skills, expands=r"\$[A-Za-z][\w-]*")  # which names another skill
