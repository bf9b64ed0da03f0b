"""Schedules, triggers and budgets in real processes, on PostgreSQL, across a standby's take-over."""

import asyncio
import json

import aiohttp
import pytest

from tests.e2e.test_postgres import TAKE_OVER_SECONDS
from tests.support.loopback import until
from tests.support.team import Hub, Laptop

pytestmark = pytest.mark.slow


async def test_a_schedule_a_delivery_and_a_budget_each_act_once_across_a_take_over(rig, postgres):
    rig.configure(database_url=postgres.new_database())
    first, second = Hub(rig), Hub(rig, "standby")
    token = await first.token("ann", "--channel", "slack:C1")
    laptop = Laptop(rig, "ann", token, first.url, second.url, desk=rig.codex)
    await asyncio.gather(first.serve(), laptop.serve(), rig.codex.exec("hello"))
    await (await second.launch()).says("standing by")
    await laptop.relay("attach", "slack:C1", "--last", "--owner", "UOWNER")
    hook = json.loads(await first.relay("trigger", "add", "slack:C1", "ci", "look at the build", "--json"))

    async def deliver(hub):
        address = f"{hub.url}/hooks/{hook['address'].rpartition('/')[2]}"
        headers = {"Authorization": f"Bearer {hook['secret']}", "Idempotency-Key": "one"}
        async with aiohttp.request("POST", address, data="it failed", headers=headers) as answer:
            return answer.status

    assert await deliver(first) == 202
    await until(lambda: rig.states() == ["completed"])
    await first.relay("schedule", "add", "slack:C1", "--when", "in 3s", "water the plants")
    await first.process.kill()
    await asyncio.wait_for(second.is_active(), TAKE_OVER_SECONDS)

    assert await deliver(second) == 200
    await until(lambda: rig.states() == ["completed", "completed"], timeout=60)
    await second.relay("budget", "slack:C1", "--tokens", "2")
    await (await rig.slack.mention("one more")).reply("Held by a budget")
    assert "by person" in await rig.slack.slash("usage")
    assert len(rig.model.turns("water the plants")) == 1
