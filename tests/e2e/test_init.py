"""`relay init`, from an empty home to a first reply."""

import asyncio
import json
import re
import stat
import tomllib
from urllib.parse import unquote

import pytest

from platforms.base import Message
from relay.errors import RelayError
from relay.installation.pairing import MAX_GUESSES, Pairing
from tests.support.rig import RELAY
from tests.support.slack_api import MANIFEST
from tests.support.terminal import open_terminal


@pytest.mark.slow
@pytest.mark.parametrize("platform", ["slack", "discord"])
async def test_a_guided_set_up_leads_to_a_reply_and_can_be_run_again(rig, platform):
    chat = getattr(rig, platform)
    rig.use()
    rig.reference = await rig.codex.exec("remember the word pelican")
    rig.config_file.write_text(f"# My own note.\n{rig.config_file.read_text()}")  # it names only the loopback services

    async with open_terminal(RELAY, "init", cwd=rig.root, env=rig.env) as terminal:

        async def answer(question, text):
            await terminal.shows(question, timeout=60)
            shown = terminal.text
            terminal.forget()
            terminal.press(f"{text}\r")
            return shown

        assert "Agents found: codex." in await answer("Number [1]:", platform)
        first = next(iter(chat.secrets))
        guide = await answer(f"{first} (not shown):", "xoxb-a-mistyped-token")
        for name in list(chat.secrets)[1:]:
            await answer(f"{name} (not shown):", chat.secrets[name])
        await terminal.shows("rejected")
        for name, token in chat.secrets.items():
            assert token not in await answer(f"{name} (not shown):", f' {name}="{token}" ')
        await terminal.shows("It works once", timeout=60)
        if platform == "slack":
            assert json.loads(unquote(re.search(r"manifest_json=(\S+)", guide)[1])) == MANIFEST
        else:
            assert re.search(r"oauth2/authorize\?client_id=\d+&scope=bot&permissions=\d+", terminal.text)
        code = re.search(r"mention: (\S+)", terminal.text)[1]
        await chat.mention("AAAA-AAAA", chat.STRANGER)
        await chat.mention(code.lower())
        assert "The admin is Olive Owner" in await answer("Number [1]:", "")
        assert "remember the word pelican" in await answer("Number [1]:", "1")
        await answer("ends a long turn? [Y/n]", "")
        assert "allowed_roots" in await answer(f"between them [{rig.project}]:", "")
        await answer("as a service? [Y/n]", "n")
        assert await terminal.process.wait() == 0

    secrets, written = rig.config_file.with_name("secrets.env"), rig.config_file.read_text()
    assert (stat.S_IMODE(secrets.stat().st_mode), "# My own note." in written) == (0o600, True)
    assert tomllib.loads(written)["admins"] == [f"{platform}:{chat.OWNER}"]
    assert tomllib.loads(written)["notify"] == {"to": f"{platform}:{chat.OWNER}"}
    assert tomllib.loads(written)["allowed_roots"] == [str(rig.project)]
    await rig.serve(chat)
    assert await (await chat.mention("which word?")).reply() == "echo: which word?"

    again = await rig.relay("init", "--platform", platform, "--channel", "#dev", "--no-service")
    assert ("already, and stays" in again, rig.config_file.read_text(), len(chat.sockets)) == (True, written, 1)


async def test_flags_answer_everything_and_a_missing_one_is_named(rig):
    reference = await rig.codex.exec("hello")
    assert "Give --platform" in (await rig.run("init")).err
    flags = ("--platform", "Slack", "--admin", "UOWNER", "--channel", "#ops", "--session", reference, "--no-service")
    assert "Attached codex to #ops" in await rig.relay("init", *flags)
    assert tomllib.loads(rig.config_file.read_text())["default_channel"] == "slack:C2"


@pytest.mark.parametrize("session", [(), ("--session", "none")], ids=["there is none", "none is wanted"])
async def test_the_channel_is_remembered_without_a_session(rig, session):
    await rig.relay("init", "--platform", "slack", "--admin", "UOWNER", "--channel", "#ops", *session, "--no-service")
    await rig.codex.exec("hello")
    assert "Attached codex to #ops" in await rig.relay("attach", "--here")


class Hearing:
    """A platform that hands over these texts, in which CODE stands for the right one."""

    def __init__(self, *texts):
        self._texts = texts

    async def listen(self, inbox):
        inbox.connected()
        for number, text in enumerate(self._texts):
            await inbox.message(
                Message("slack:D1", "1", f"slack:U{number}", 0, text.replace("CODE", inbox.code), direct=True)
            )
        await asyncio.Event().wait()

    async def whisper(self, *arguments):
        pass


async def test_the_code_works_once_expires_and_takes_few_guesses():
    assert (await Pairing().learn(Hearing("hello", "CODE", "CODE"), print)).author == "slack:U1"
    with pytest.raises(RelayError, match="wrong codes"):
        await Pairing().learn(Hearing(*["AAAA-AAAA"] * MAX_GUESSES, "CODE"), print)
    with pytest.raises(RelayError, match="expired"):
        await Pairing().learn(Hearing(), print, seconds=0.01)
