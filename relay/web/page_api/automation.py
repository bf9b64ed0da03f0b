"""Serve an agent's schedules, its budgets and its last 30 days to a room's settings."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from aiohttp import web
from pydantic import Field

from relay.hub.features.budgets import operating as budgets
from relay.hub.features.budgets.managing import Scope
from relay.hub.features.schedules import operating as schedules
from relay.hub.features.schedules.actions import Action
from relay.hub.features.schedules.managing import NewSchedule
from relay.room.settings import automation
from relay.room.viewers import Role
from relay.web.calls import RELAY, Fields, answer, read
from relay.web.page_api.agent_settings import target_of
from relay.web.viewers import open_to

if TYPE_CHECKING:
    from relay.store.database import Transaction

routes = web.RouteTableDef()


class _Schedule(Fields):
    when: str
    text: str
    is_fresh: bool = False
    is_quiet: bool = False
    is_read_only: bool = False
    profile: str = Field(default="", max_length=32)


class _ScheduleAction(Fields):
    id: int
    action: Action


class _Budget(Fields):
    """With no amount, this removes the budget."""

    agent: str = Field(pattern=r"^[^\x00-\x1f]{0,100}$")
    person: str = Field(default="", pattern=r"^[!-~]{0,300}$")
    period: budgets.PeriodName
    unit: budgets.UnitName
    amount: str | None = Field(default=None, max_length=50)


async def _change(request: web.Request, apply: Callable[["Transaction"], str]) -> web.Response:
    store, policy, person, room, agent = target_of(request)
    return answer({"answer": await store.run(automation.change, policy, person, room, agent, apply)})


@routes.get("/api/rooms/{room}/agents/{agent}/automation")
@open_to(Role.MEMBER)
async def show(request: web.Request) -> web.Response:
    store, policy, person, room, agent = target_of(request)
    return answer(await store.run(automation.of_agent, policy, person, room, agent))


@routes.post("/api/rooms/{room}/agents/{agent}/schedules")
@open_to(Role.OPERATOR)
async def add_schedule(request: web.Request) -> web.Response:
    new = NewSchedule(**(await read(request, _Schedule)).model_dump())
    _, policy, person, room, agent = target_of(request)
    zone = request.app[RELAY].room.time_zones.get(person, "")
    return await _change(request, lambda tx: schedules.add(tx, policy, person, room, agent=agent, new=new, zone=zone))


@routes.post("/api/rooms/{room}/agents/{agent}/schedule-actions")
@open_to(Role.OPERATOR)
async def act_on_schedule(request: web.Request) -> web.Response:
    asked = await read(request, _ScheduleAction)
    _, policy, person, room, _ = target_of(request)
    return await _change(request, lambda tx: schedules.act(tx, policy, person, asked.id, asked.action, room))


@routes.post("/api/rooms/{room}/agents/{agent}/budgets")
@open_to(Role.OWNER)
async def change_budget(request: web.Request) -> web.Response:
    asked = await read(request, _Budget)
    _, policy, person, room, _ = target_of(request)
    # The form makes no budget for a person, but one that was made in chat can be removed here.
    scope = Scope(channel=room, agent=asked.agent, person=asked.person if asked.amount is None else "")
    change = budgets.Change(scope=scope, period=asked.period, unit=asked.unit, amount=asked.amount)
    return await _change(request, lambda tx: budgets.apply(tx, policy, person, change))
