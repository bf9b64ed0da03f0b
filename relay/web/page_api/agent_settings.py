"""Serve an agent's settings and usage to a room's header and its panel.

A person's role can differ between a room's agents, so each call checks it again for the agent that it names.
"""

from aiohttp import web
from pydantic import Field

from relay.hub.core.access import Policy
from relay.room.settings import changes, choices, summaries
from relay.room.viewers import Role
from relay.store.database import Store
from relay.web.calls import RELAY, Fields, answer, read, room_of
from relay.web.viewers import open_to, viewer_of

routes = web.RouteTableDef()


class _Choice(Fields):
    setting: changes.Setting
    value: str = Field(pattern=r"^[^\s\x00-\x1f]([^\x00-\x1f]*[^\s\x00-\x1f])?$", max_length=200)


def target_of(request: web.Request) -> tuple[Store, Policy, str, str, str]:
    """Return the store, the policy, who is calling, and the room and the agent that they mean."""
    relay = request.app[RELAY]
    person = viewer_of(request).person
    return relay.store, relay.installation.policy, person, room_of(request), request.match_info["agent"]


@routes.get("/api/rooms/{room}/agents")
@open_to(Role.MEMBER)
async def list_agents(request: web.Request) -> web.Response:
    relay = request.app[RELAY]
    person = viewer_of(request).person
    return answer(await relay.store.run(summaries.of_room, relay.installation.policy, person, room_of(request)))


@routes.get("/api/rooms/{room}/agents/{agent}/models")
@open_to(Role.OPERATOR)
async def list_models(request: web.Request) -> web.Response:
    return answer(await choices.models(*target_of(request)))


@routes.get("/api/rooms/{room}/agents/{agent}/modes")
@open_to(Role.MEMBER)
async def list_modes(request: web.Request) -> web.Response:
    return answer(await choices.modes(*target_of(request)))


@routes.post("/api/rooms/{room}/agents/{agent}/settings")
@open_to(Role.OPERATOR)
async def choose(request: web.Request) -> web.Response:
    choice = await read(request, _Choice)
    return answer({"answer": await changes.choose(*target_of(request), setting=choice.setting, value=choice.value)})


@routes.post("/api/rooms/{room}/agents/{agent}/new")
@open_to(Role.OWNER)
async def start_new(request: web.Request) -> web.Response:
    return answer({"answer": await changes.start_new(*target_of(request))})


@routes.post("/api/rooms/{room}/agents/{agent}/compact")
@open_to(Role.OPERATOR)
async def compact(request: web.Request) -> web.Response:
    return answer({"answer": await changes.compact(*target_of(request))})
