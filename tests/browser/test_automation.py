"""Schedules, budgets and the last 30 days, in a room's settings."""

import pytest
from playwright.async_api import expect

from runtimes.base import Usage
from tests.browser.test_settings import open_settings
from tests.support.browser import no_serious_violation


@pytest.mark.main_path
async def test_the_form_refuses_an_unclear_time_keeps_the_task_and_adds_a_schedule(rig, agent, page, enter):
    await enter()
    panel = await open_settings(page)
    await panel.get_by_text("New schedule").click()
    await panel.get_by_label("Task").fill("run <b>the</b> tests")
    await panel.get_by_label("When").fill("9:00")
    await panel.get_by_role("button", name="Add schedule").click()
    await expect(panel.get_by_role("alert")).to_contain_text("once or every day")

    await panel.get_by_label("When").fill("weekdays 9am")
    await panel.get_by_role("button", name="Add schedule").click()

    schedule = panel.get_by_role("listitem", name="Schedule 1")
    await expect(schedule).to_contain_text("run <b>the</b> tests")
    await no_serious_violation(page)
    await schedule.get_by_role("button", name="Run now").click()
    await expect(schedule).to_contain_text("completed")


async def test_the_settings_draw_the_last_thirty_days_and_set_a_budget(rig, agent, page, enter):
    agent.on("hello", Usage(input_tokens=3000, output_tokens=1000))
    await enter()
    await rig.console.ask("hello")
    panel = await open_settings(page)
    await expect(panel.get_by_role("figure")).to_contain_text("Last 30 days: 4k tokens")
    await expect(panel.locator(".bars > div")).to_have_count(30)

    await panel.get_by_label("Amount").fill("8k")
    await panel.get_by_role("button", name="Set budget").click()

    await expect(panel).to_contain_text("Used today: 4,000 tokens, which is 50%")
    await no_serious_violation(page)
