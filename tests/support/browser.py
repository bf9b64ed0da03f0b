"""The machine's Chromium or Firefox, kept off the network."""

import contextlib
import os
import shutil

from playwright.async_api import Locator, async_playwright, expect

from tests.support.checkout import CHECKOUT

IN_FIREFOX = os.environ.get("TEST_BROWSER") == "firefox"
PHONE = {"viewport": {"width": 375, "height": 700}, "has_touch": True, "is_mobile": True}
expect.set_options(timeout=30_000)
_LOOPBACK_ONLY = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
_FAKE_MICROPHONE = "--use-fake-device-for-media-stream"
if IN_FIREFOX:
    Locator.tap = Locator.click  # Playwright sends this browser no touches.


async def _page_in_chromium(playwright, environment, options):
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    assert program, "These tests need Chromium on PATH. On Debian: apt-get install chromium"
    browser = await playwright.chromium.launch(
        executable_path=program, args=[_LOOPBACK_ONLY, _FAKE_MICROPHONE], env=environment
    )
    return browser, await browser.new_page(permissions=["clipboard-read", "clipboard-write"], **options)


async def _page_in_firefox(playwright, environment, options):
    program = shutil.which("firefox-esr") or shutil.which("firefox")
    assert program, "These tests need Firefox on PATH. On Debian: apt-get install firefox-esr"
    browser = await playwright.firefox.launch(
        channel="moz-firefox",
        executable_path=program,
        firefox_user_prefs={"network.dns.disabled": True},
        env=environment,
    )
    return browser, await browser.new_page(**{name: value for name, value in options.items() if name != "is_mobile"})


@contextlib.asynccontextmanager
async def open_page(home, **options):
    """Yield a page. Fail afterwards if a script threw, or if the page broke its own security policy."""
    launch = _page_in_firefox if IN_FIREFOX else _page_in_chromium
    async with async_playwright() as playwright:
        browser, page = await launch(playwright, {"HOME": str(home), "PATH": "/usr/bin:/bin"}, options)
        errors = []
        page.on("pageerror", lambda error: errors.append(error))
        page.on("console", lambda entry: "Content Security Policy" in entry.text and errors.append(entry.text))
        yield page
        await browser.close()
    assert errors == []


async def no_serious_violation(page):
    """Fail if axe-core finds a serious or a critical fault in what the page shows now."""
    await page.evaluate((CHECKOUT / ".lint/node_modules/axe-core/axe.min.js").read_text())
    violations = await page.evaluate("axe.run({resultTypes: ['violations']}).then((found) => found.violations)")
    serious = [each for each in violations if each["impact"] in ("serious", "critical")]
    assert [(each["id"], [node["html"] for node in each["nodes"]]) for each in serious] == []
