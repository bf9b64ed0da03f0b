"""How `relay init` sets [notify] up, and how `relay doctor` checks it."""

import json
import tomllib

import pytest

from tests.support.rig import RELAY
from tests.support.team import Hub, Laptop
from tests.support.terminal import open_terminal

IN_A_ROOM = ("init", "--platform", "room", "--session", "none", "--no-service")


def config_of(machine):
    return tomllib.loads(machine.config_file.read_text())


async def failures(machine):
    checks = json.loads((await machine.run("doctor", "--json")).out)
    return {each["name"]: each["detail"] for each in checks if not each["ok"]}


async def test_without_a_terminal_or_a_flag_init_allows_no_folder(rig):
    await rig.codex.exec("hello")
    await rig.relay(*IN_A_ROOM)
    assert config_of(rig).keys().isdisjoint({"notify", "allowed_roots"})


async def test_without_a_chat_service_alerts_go_to_a_room_and_earlier_roots_stay(rig):
    (other := rig.codex.home / "my work").mkdir()
    rig.configure(allowed_roots=[str(rig.project)])
    await rig.relay(*IN_A_ROOM, "--notify", "--root", str(other), "--root", ".")
    config = config_of(rig)
    assert (config["notify"], config["allowed_roots"]) == ({"to": "room:inbox"}, [str(rig.project), "~/my work"])


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--notify"], "Give --root"),
        (["--root", "~/absent"], "is not a directory"),
        (["--root", ""], "is not a directory"),
        (["--no-notify", "--root", "."], "Leave out"),
    ],
)
async def test_wrong_flags_are_refused_before_anything_is_changed(rig, flags, words):
    before = rig.config_file.read_text()
    ran = await rig.run(*IN_A_ROOM, "--channel", "main", *flags)
    assert (ran.status, words in ran.err, rig.config_file.read_text()) == (2, True, before), ran


@pytest.mark.slow
async def test_the_home_is_not_suggested_and_must_be_confirmed_if_it_is_typed(rig):
    await rig.codex.exec("hello", cwd=rig.codex.home)
    (rig.codex.home / "code").mkdir()
    async with open_terminal(RELAY, *IN_A_ROOM, cwd=rig.root, env=rig.env) as terminal:
        for question, answer in [
            ("ends a long turn? [Y/n]", "y"),
            ("between them:", "~"),
            ("Allow everything in ~? [y/N]", ""),
            ("between them:", "~/cod"),
            ("is not a directory", "~/code"),
        ]:
            await terminal.shows(question, timeout=60)
            terminal.forget()
            terminal.press(f"{answer}\r")
        assert await terminal.process.wait() == 0
    assert config_of(rig)["allowed_roots"] == ["~/code"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("to", "has_roots", "check", "words"),
    [
        ("slack:UOWNER", False, "notify roots", "there are none"),
        ("discord:123456789012345678", True, "notify recipient", "no tokens"),
        ("slack:UNOBODY", True, "notify recipient", "cannot be found"),
    ],
)
async def test_doctor_says_why_no_alert_could_be_sent(rig, to, has_roots, check, words):
    rig.configure(notify={"to": to}, allowed_roots=[str(rig.project)] if has_roots else [])
    failed = await failures(rig)
    assert (list(failed), words in failed.get(check, "")) == ([check], True), failed


@pytest.mark.slow
async def test_doctor_says_when_no_terminal_can_be_seen(rig):
    rig.install("pi")
    rig.configure(notify={"to": "room:inbox"}, allowed_roots=[str(rig.project)])
    assert "relay plugin install" in (await failures(rig))["notify terminals"]


@pytest.mark.slow
async def test_doctor_says_when_the_running_relay_has_older_settings(rig):
    await rig.start(notify={"to": "slack:UOWNER"}, allowed_roots=[str(rig.project)])
    assert await failures(rig) == {}
    rig.configure(notify={"to": "room:inbox"})
    assert "Start it again" in (await failures(rig))["service"]


@pytest.mark.slow
async def test_a_bridges_alerts_go_only_to_the_person_of_its_token(rig):
    hub = Hub(rig)
    laptop = Laptop(rig, "laptop", await hub.token("laptop", "--person", "slack:UOWNER"), hub.url)
    await hub.serve()
    await laptop.relay("init", "--notify", "--no-service")
    assert config_of(laptop)["notify"] == {"to": "slack:UOWNER"}
    await laptop.serve()
    assert await failures(laptop) == {}

    laptop.configure(notify={"to": f"slack:{rig.slack.STRANGER}"})
    assert "That is slack:UOWNER" in (await failures(laptop))["notify recipient"]
