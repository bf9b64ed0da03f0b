"""`relay plugin`, and what `relay init`, `relay doctor` and the page do with the real agents' plugins."""

import json
import shutil

import pytest
from playwright.async_api import expect

from tests.support.browser import open_page
from tests.support.rig import RELAY
from tests.support.team import Laptop
from tests.support.terminal import open_terminal


async def states(machine):
    return {each["runtime"]: each["state"] for each in await machine.json("plugin", "status")}


async def doctor(rig):
    return {each["name"]: each for each in json.loads((await rig.run("doctor", "--json")).out)}


def files_in(folder):
    return {path for path in folder.rglob("*") if path.is_file()}


async def test_codex_needs_nothing_and_nothing_of_its_is_changed(rig):
    before = files_in(rig.codex.folder), rig.codex.config_file.read_text()
    assert "codex: Nothing is needed." in await rig.relay("plugin", "install", "Codex")
    assert "nothing to remove" in await rig.relay("plugin", "uninstall")
    assert await states(rig) == {"codex": "not_needed"}
    assert (files_in(rig.codex.folder), rig.codex.config_file.read_text()) == before


@pytest.mark.parametrize(
    ("runtime", "status", "words"),
    [("py", 2, "no runtime named 'py'"), ("pi", 1, "was not found"), ("gemini", 1, "has no plugin for it")],
)
async def test_an_agent_that_cannot_have_a_plugin_is_explained(rig, runtime, status, words):
    ran = await rig.run("plugin", "install", runtime)
    assert (ran.status, words in ran.err) == (status, True), ran


@pytest.mark.slow
async def test_every_plugin_is_installed_and_removed_by_one_command(rig):
    with_plugins = ["claude", "pi", "opencode"]
    rig.install("codex", *with_plugins)
    del rig.env["OPENCODE_PURE"]
    for command, state in (("install", "installed"), ("uninstall", "not_installed")):
        await rig.relay("plugin", command)
        assert await states(rig) == {"codex": "not_needed"} | dict.fromkeys(with_plugins, state)
    assert await rig.relay("plugin", "uninstall", "pi") == "pi: The plugin is not installed.\n"


@pytest.mark.slow
async def test_installing_a_plugin_that_its_agent_will_not_load_fails_with_the_reason(rig):
    rig.install("opencode")  # whose environment turns plugins off
    ran = await rig.run("plugin", "install")
    assert (ran.status, "OPENCODE_PURE" in ran.err) == (1, True), ran
    assert await states(rig) == {"opencode": "broken"}


@pytest.mark.slow
async def test_a_bridges_machine_needs_no_hub_to_install_a_plugin(rig):
    laptop = Laptop(rig, "laptop", "relay_unused", rig.model.url, desk=rig.install("pi"))
    await laptop.relay("plugin", "install")
    assert await states(laptop) == {"pi": "installed"}


@pytest.mark.slow
@pytest.mark.exhaustive
async def test_without_a_terminal_init_installs_plugins_only_when_told_to(rig):
    rig.install("pi")
    flags = ("init", "--platform", "room", "--session", "none", "--no-service")
    assert "run `relay plugin install`" in await rig.relay(*flags)
    assert await states(rig) == {"pi": "not_installed"}
    await rig.relay(*flags, "--plugins")
    assert await states(rig) == {"pi": "installed"}


@pytest.mark.slow
async def test_init_offers_the_plugins_that_are_missing(rig):
    rig.install("codex", "pi")
    flags = ("--platform", "room", "--session", "none", "--no-notify", "--no-service")
    async with open_terminal(RELAY, "init", *flags, cwd=rig.root, env=rig.env) as terminal:
        await terminal.shows("Install it for pi? [Y/n]", timeout=60)
        terminal.press("\r")
        assert await terminal.process.wait() == 0
    assert (await states(rig))["pi"] == "installed"


@pytest.mark.slow
async def test_a_plugin_that_cannot_be_written_fails_without_stopping_the_others(rig):
    pi, _ = rig.install("pi", "codex")
    (pi.folder / "extensions").write_text("a file in the way")
    ran = await rig.run("plugin", "install")
    assert (ran.status, "codex: Nothing is needed" in ran.out, "pi: " in ran.err) == (1, True, True), ran


@pytest.mark.slow
async def test_doctor_finds_a_plugin_that_looks_for_the_relay_in_another_folder(rig):
    rig.install("pi")
    assert (await doctor(rig))["pi plugin"]["ok"]  # it is optional
    await rig.relay("plugin", "install")
    rig.configure(state_dir=str(rig.root / ("far-" * 30)))  # which is too long for a socket's path
    stale = (await doctor(rig))["pi plugin"]
    assert (stale["ok"], "relay plugin install" in stale["detail"]) == (False, True)
    await rig.relay("plugin", "install")
    checks = await doctor(rig)
    assert (checks["pi plugin"]["ok"], checks["plugin sockets"]["ok"]) == (True, True)


@pytest.mark.slow
@pytest.mark.exhaustive
async def test_doctor_finds_a_socket_folder_that_cannot_be_used(rig):
    rig.install("pi")
    await rig.relay("plugin", "install")
    folder = rig.state / "terminals"
    folder.chmod(0o755)
    assert "chmod 700" in (await doctor(rig))["plugin sockets"]["detail"]
    shutil.rmtree(folder)
    folder.write_text("a file in the way")
    check = (await doctor(rig))["plugin sockets"]
    assert (check["ok"], "Not a directory" in check["detail"]) == (False, True)


@pytest.mark.slow
async def test_a_room_offers_its_agents_plugin_with_a_button(rig):
    rig.use()
    rig.install("pi", "codex")
    await rig.start("--runtime", "pi")
    async with open_page(rig.root) as page:
        await page.goto(rig.service.url)
        button = page.get_by_role("button", name="Install the plugin for pi")
        await button.click()
        await expect(page.locator("#toast")).to_contain_text("The plugin is installed.")
        await expect(button).to_have_count(0)
        await page.get_by_role("link", name="Overview").click()
        await expect(page.get_by_label("codex plugin")).to_contain_text("Nothing is needed")
    assert (await states(rig))["pi"] == "installed"


@pytest.mark.slow
@pytest.mark.exhaustive
async def test_a_declined_offer_leaves_the_room_but_stays_in_the_overview(rig):
    rig.use()
    rig.install("pi")
    await rig.start("--runtime", "pi")
    async with open_page(rig.root) as page:
        await page.goto(rig.service.url)
        await page.get_by_role("button", name="No thanks").click()
        await expect(page.locator(".offer")).to_be_hidden()
        await page.get_by_role("link", name="Overview").click()
        card = page.get_by_label("pi plugin")
        await card.get_by_role("button", name="Install the plugin for pi").click()
        await expect(card).to_contain_text("The plugin is installed.")
    assert await states(rig) == {"pi": "installed"}
