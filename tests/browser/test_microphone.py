"""The room's microphone button, with Chromium's own recorder and its test tone."""

import pytest
from playwright.async_api import expect

from tests.support.browser import no_serious_violation
from tests.support.timeline import message, send
from tests.support.transcription import Transcription


@pytest.fixture
async def service():
    async with Transcription() as service:
        yield service


async def record(page):
    await page.context.grant_permissions(["microphone"])
    await page.get_by_role("button", name="Record a voice note").click()
    await expect(page.get_by_role("timer")).to_have_text("Recording 0:01")


async def test_a_recording_is_sent_with_one_press_and_becomes_a_prompt(page, enter, agent, service):
    await enter(voice=service.settings)
    await record(page)
    await no_serious_violation(page)

    await page.get_by_role("button", name="Send", exact=True).click()

    await expect(page.locator("blockquote").first).to_have_text("a real recording")
    await expect(message(page, "echo: ")).to_be_visible()
    (call,) = service.calls
    assert (call.arguments["name"], call.arguments["recording"][:4]) == ("voice-note.webm", b"\x1aE\xdf\xa3")
    assert "> a real recording" in agent.turns[0].prompt


@pytest.mark.exhaustive
async def test_a_discarded_recording_goes_nowhere(rig, page, enter, service):
    await enter(voice=service.settings)
    await record(page)

    await page.get_by_role("button", name="Discard the recording").click()
    await send(page, "typed")

    await expect(message(page, "echo: typed")).to_be_visible()
    assert (service.calls, rig.query("SELECT * FROM file")) == ([], [])


@pytest.mark.exhaustive
async def test_a_refused_microphone_says_how_to_allow_it(page, enter):
    await enter()

    await page.get_by_role("button", name="Record a voice note").click()

    await expect(page.get_by_text("Allow it in this site's settings")).to_be_visible()
