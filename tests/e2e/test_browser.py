"""The room in Chromium, with the real `relay` program and Codex. tests/browser/ has the rest of the page."""

import asyncio
import contextlib
import os
import re
import shutil
import socket
from asyncio.subprocess import PIPE, STDOUT

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer
from playwright.async_api import expect

from runtimes.testing.steps import say
from tests.support.browser import open_page
from tests.support.checkout import copy_checkout
from tests.support.files import picture
from tests.support.loopback import until
from tests.support.rig import Service

pytestmark = pytest.mark.slow


@pytest.fixture
async def page(rig):
    rig.use()
    async with open_page(rig.root) as page:
        yield page


async def enter(rig, page, **config):
    await rig.start(**config)
    await page.goto(rig.service.url)


async def send(page, text):
    await page.get_by_label("Message", exact=True).fill(text)
    await page.keyboard.press("Enter")


def message(page, words):
    return page.locator("article").filter(has=page.locator(".body", has_text=re.compile(f"^{re.escape(words)}")))


@pytest.mark.timeout(600)
@pytest.mark.exhaustive
async def test_make_run_in_a_fresh_clone_leads_to_an_answer(rig, page):
    await rig.codex.exec("remember the word pelican")
    clone = copy_checkout(rig.root / "clone")
    # The install needs this machine's package settings; the relay and its agent must not have them.
    install = await asyncio.create_subprocess_exec(
        "make", ".venv/installed", cwd=clone, env=os.environ | {"PIP_NO_COMPILE": "false"}
    )
    assert await install.wait() == 0
    run = await asyncio.create_subprocess_exec(
        shutil.which("make"), "run", cwd=clone, env=rig.env, stdout=PIPE, stderr=STDOUT
    )
    rig.services.append(service := Service(run, run.stdout, rig.env["HOME"]))
    await until(lambda: "/?token=" in service.log, timeout=120)

    await page.goto(service.url)
    await page.get_by_role("button", name="remember the word pelican").click()
    await send(page, "which word?")

    await expect(message(page, "echo: which word?")).to_contain_text("codex · #1")
    await expect(message(page, "which word?")).to_contain_text("Answered")
    assert rig.model.turns("which word?")[0].said[0] == "remember the word pelican"
    assert "token" not in page.url

    await page.get_by_role("link", name="New room").click()
    await page.get_by_role("button", name="in the room project").click()
    await expect(message(page, "echo: which word?")).to_be_visible()


async def test_with_no_agent_the_page_says_how_to_get_one(rig, page):
    rig.env["PATH"] = "/nonexistent"
    await page.goto((await rig.serve()).url)
    await expect(page.get_by_role("main")).to_contain_text(
        re.compile("No agent is installed.*npm install -g @openai/codex")
    )


async def test_hostile_text_stays_text_and_markdown_is_rendered(rig, page):
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    hostile = (
        f'<img src=x onerror="document.title=1"><script>document.title=1</script> [click](javascript:document.title=1) '
        f"![leak]({rig.model.url}/leak) <style>*{{display:none}}</style> <http://xn--ib9b.com>"
    )
    await rig.codex.exec(hostile)
    code = 'def f():\n    return "</code><b>"'
    rig.model.on("<img", say(f'{hostile}\n\n**bold**\n\n| a |\n|---|\n| <i>b |\n\n```python "><b>\n{code}\n```'))
    await enter(rig, page)

    await send(page, hostile)
    answer = page.locator("article:not(.own)")
    await expect(answer.locator("strong")).to_have_text("bold")
    await expect(answer.locator("td")).to_have_text("<i>b")
    await expect(answer.locator("pre .keyword").first).to_have_text("def")
    await answer.get_by_label("Copy the code").click()
    assert await page.evaluate("navigator.clipboard.readText()") == code
    assert await page.locator(".body :is(img, script, style, i, b)").count() == 0
    assert {await link.get_attribute("href") for link in await page.locator(".body a").all()} == {
        f"{rig.model.url}/leak",
        "http://xn--ib9b.com",
    }

    await page.get_by_role("link", name="New room").click()
    await expect(page.get_by_role("button", name="<img src=x")).to_be_visible()
    assert await page.locator("main img").count() == 0 and "Agent Relay" in await page.title()
    assert all(url.startswith(str(rig.console.base)) for url in requests)


async def test_the_page_resumes_after_a_restart_and_sends_each_message_once(rig, page):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    await enter(rig, page, web={"port": port})
    gate = rig.model.hold("cut short")
    await send(page, "cut short")
    await gate.reached.wait()

    await rig.service.kill_with_agents()
    await expect(page.locator("#connection")).to_contain_text("Not connected")
    await send(page, "typed while away")
    await expect(message(page, "typed while away")).to_contain_text("Sending")

    async def lose_the_response(route):
        await until(lambda: len(rig.services) == 2 and "/?token=" in rig.service.log)
        await route.fetch()
        await route.abort()

    await page.route("**/messages", lose_the_response, times=1)
    await page.route("**/messages", lambda route: route.fulfill(status=502, body="<h1>Bad Gateway</h1>"), times=1)
    await rig.serve()
    await expect(message(page, "echo: typed while away")).to_be_visible()
    await message(page, "The outcome is uncertain").get_by_role("button", name="Retry").click()
    await expect(message(page, "echo: cut short")).to_be_visible()
    await expect(page.get_by_role("button", name="Skip")).to_have_count(0)
    await expect(page.locator("article.own")).to_have_count(2)
    assert rig.prompts() == ["cut short", "typed while away", "cut short"]

    await rig.relay("url", "--rotate")
    await expect(page.locator("#connection")).to_contain_text("signed out")


async def test_controls_drafts_threads_and_unread_counts_by_keyboard(rig, page):
    await rig.attach(channel="room:other")
    await enter(rig, page)
    composer, header = page.get_by_label("Message", exact=True), page.locator("header")
    await expect(composer).to_be_focused()
    gate = rig.model.hold("endless")

    await page.keyboard.type("endless")
    await page.keyboard.press("Shift+Enter")
    await page.keyboard.type("work\nnever mind\n")
    await gate.reached.wait()
    await expect(header).to_contain_text(re.compile("1 queued.*Working"))
    await message(page, "never mind").get_by_role("button", name="Cancel").press("Enter")
    await expect(message(page, "never mind")).to_contain_text("Cancelled")
    await header.get_by_role("button", name="Stop").press("Enter")
    await expect(message(page, "endless")).to_contain_text("Interrupted")
    await expect(composer).to_be_focused()

    await composer.press_sequentially("/agent pa")
    await expect(page.get_by_role("option")).to_have_count(1)
    await page.keyboard.press("Tab")
    await page.keyboard.press("Enter")
    await expect(message(page, "Paused")).to_be_in_viewport()
    await expect(page.locator(".unread")).to_have_count(0)
    await message(page, "endless").get_by_label("Reply in the thread").press("Enter")
    await page.keyboard.type("a draft")
    await page.keyboard.press("Alt+ArrowDown")
    await expect(header).to_contain_text("other")
    await expect(composer).to_have_value("")
    await rig.relay("resume", "room:dev")
    await expect(page.get_by_role("link", name="dev")).to_contain_text(re.compile("Idle1$"))
    await page.keyboard.press("Alt+ArrowUp")
    await expect(composer).to_have_value("a draft")
    await expect(page.locator(".unread")).to_have_count(0)
    await page.keyboard.press("Enter")

    await expect(page.locator(".thread").first).to_contain_text("echo: a draft")
    assert rig.prompts() == ["endless\nwork", "a draft"]


@contextlib.asynccontextmanager
async def other_server(page_text):
    """As a dev server that the agent wrote would be. Gives its port, and the headers that it was sent."""
    received = []

    async def serve(request):
        received.append(dict(request.headers))
        return web.Response(text=page_text, content_type="text/html")

    server = TestServer(web.Application())
    server.app.router.add_get("/{path:.*}", serve)
    async with server:
        yield server.port, received


async def test_another_port_is_sent_no_credential(rig, page):
    await enter(rig, page)
    await expect(page.get_by_label("Message", exact=True)).to_be_visible()
    async with other_server("hello") as (port, received):
        await page.goto(f"http://127.0.0.1:{port}/")
        assert await page.evaluate("document.cookie + localStorage.length") == "0"
    assert [name for headers in received for name in ("Cookie", "Authorization") if name in headers] == []
    assert received and "token" not in str(received)


async def test_the_address_works_as_a_link_on_another_site(rig, page):
    await rig.start()
    link = f'<a href="{rig.service.url}">the room</a>'
    await page.route("https://chat.example.org/", lambda route: route.fulfill(content_type="text/html", body=link))
    await page.goto("https://chat.example.org/")
    await page.get_by_role("link").click()
    await send(page, "from a link")
    await expect(message(page, "echo: from a link")).to_be_visible()
    assert "token" not in page.url


async def test_a_browser_keeps_one_credential_until_it_is_revoked(rig, page):
    await enter(rig, page)
    for _ in range(2):
        await expect(page.get_by_label("Message", exact=True)).to_be_visible()
        await page.goto(rig.service.url)
    await expect(page.get_by_label("Message", exact=True)).to_be_visible()
    (device,) = await rig.json("devices")
    await rig.relay("devices", "revoke", device["id"])
    await expect(page.locator("#connection")).to_contain_text("signed out")


async def test_signing_out_revokes_the_browsers_credential(rig, page):
    await enter(rig, page)
    await expect(page.get_by_label("Message", exact=True)).to_be_visible()
    await page.get_by_role("button", name="Sign out").click()
    await expect(page.locator("#connection")).to_contain_text("signed out")
    assert await rig.json("devices") == []


async def test_an_image_is_shown_and_a_file_is_saved_with_no_cookie(rig, page):
    (rig.project / "shot.png").write_bytes(picture(30, 20))
    (rig.project / "data.bin").write_bytes(b"\0\1\2")
    await enter(rig, page)
    await send(page, "/get shot.png")
    await expect(page.get_by_alt_text("shot.png")).to_have_js_property("naturalWidth", 30)

    await send(page, "/get data.bin")
    await page.get_by_role("button", name="Post it anyway").click()
    async with page.expect_download() as saving:
        await page.get_by_role("link", name="data.bin").click()
    assert (await (await saving.value).path()).read_bytes() == b"\0\1\2"


async def test_a_text_file_opens_in_a_tab_with_its_accents(rig, page):
    (rig.project / "notes.txt").write_text("café ✓\n")
    await enter(rig, page)
    await send(page, "/get notes.txt")
    async with page.context.expect_page() as opening:
        await page.get_by_role("link", name="notes.txt").click()
    await expect((await opening.value).locator("body")).to_have_text("café ✓")


async def test_the_room_for_alerts_lists_sessions_before_its_first_alert(rig, page):
    rig.configure(allowed_roots=[str(rig.project)], notify={"to": "room:inbox"})
    await rig.serve()
    await page.goto(rig.service.url)

    await page.get_by_role("link", name="inbox").click()
    await expect(page.get_by_text("Alerts about your terminals come here.")).to_be_visible()
    await send(page, "sessions")

    await expect(message(page, "There is no session")).to_be_visible()
