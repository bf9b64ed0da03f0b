"""`relay init`, from an empty home to a first reply."""

import asyncio
import contextlib
import json
import re
import stat
import time
import tomllib
from urllib.parse import unquote

import pytest

from platforms.base import Message
from relay.errors import RelayError
from relay.installation.pairing import MAX_GUESSES, Pairing
from tests.support.loopback import until
from tests.support.matrix import PASSWORD, Matrix
from tests.support.rig import RELAY
from tests.support.slack_api import MANIFEST
from tests.support.telegram import Telegram
from tests.support.terminal import open_terminal
from tests.support.tintwire import Tintwire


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


@contextlib.asynccontextmanager
async def guided_set_up(rig, chat, *, knows_address=False):
    """Run `relay init` from an empty home. Yield its terminal, and a function that answers one question."""
    rig.add(chat)
    rig.use()
    rig.configure(**{chat.name: chat.settings if knows_address else {}})
    rig.reference = await rig.codex.exec("remember the word pelican")
    flags = ("--platform", chat.name, "--no-notify", "--no-service")
    async with open_terminal(RELAY, "init", *flags, cwd=rig.root, env=rig.env) as terminal:

        async def answer(question, text):
            await terminal.shows(question, timeout=60)
            terminal.forget()
            terminal.press(f"{text}\r")

        yield terminal, answer
        await answer("Where should the agent answer?", "")
        await answer("Which session?", "1")
        assert await terminal.process.wait() == 0, terminal.last_shown
    assert tomllib.loads(rig.config_file.read_text())["admins"] == [f"{chat.name}:{chat.OWNER}"]
    await rig.serve(chat)


async def test_telegram_is_set_up_by_a_start_link(rig):
    async with Telegram() as chat:
        async with guided_set_up(rig, chat, knows_address=True) as (terminal, answer):
            await answer("TELEGRAM_TOKEN (not shown):", chat.secrets["TELEGRAM_TOKEN"])
            await terminal.shows("It works once")
            payload = re.search(r"https://t\.me/relay_bot\?start=([\w-]{1,64})\s", terminal.text)[1]
            await chat.say(f"/start {payload}", channel=chat.OWNER)
        attached_at = time.time()
        await until(lambda: int(time.time()) > attached_at)

        assert await (await chat.say("which word?", channel=chat.OWNER)).reply("echo") == "echo: which word?"
        assert rig.prompts() == ["which word?"]


async def test_matrix_is_set_up_with_a_password_and_gets_a_private_room(rig, synapse):
    async with Matrix(synapse) as chat:
        await chat.call(chat.BOT, "POST", "rooms/{}/leave", chat.DEV, json={})
        async with guided_set_up(rig, chat) as (terminal, answer):
            await answer("matrix.example.org:", "http://example.org")
            await terminal.shows("only to loopback")
            await answer("matrix.example.org:", chat.url)
            for password in ("wrong", PASSWORD):
                await answer("paste a token:", chat.BOT)
                await answer("password (not shown):", password)
            await answer("Your id:", "@nobody:chat.test")
            await terminal.shows("There is no account")
            await answer("Your id:", chat.OWNER)
            await terminal.shows("It works once")
            (room,) = await chat.invitations(chat.OWNER)
            await chat.join(chat.OWNER, room)
            await chat.say(re.search(r"code there: (\S+)", terminal.text)[1], channel=room)

        assert await (await chat.say("which word?", channel=room)).reply("echo") == "echo: which word?"
        assert [chat.text_of(each) for each in chat.posts(room)] == ["You are now the admin.", "echo: which word?"]
        assert PASSWORD not in "".join(file.read_text() for file in rig.config_file.parent.iterdir())


async def test_tintwire_is_set_up_by_a_code_in_a_channel(rig):
    async with Tintwire() as chat:
        async with guided_set_up(rig, chat) as (terminal, answer):
            await answer("tintwire.example.org:", chat.url)
            await answer("TINTWIRE_AGENT_TOKEN (not shown):", chat.secrets["TINTWIRE_AGENT_TOKEN"])
            await terminal.shows("It works once")
            await chat.mention(re.search(r"this code: (\S+)", terminal.text)[1])

        assert "direct messages with the bot" not in terminal.text
        assert await (await chat.mention("which word?")).reply("echo") == "echo: which word?"


async def test_alerts_go_to_a_room_where_the_admin_can_get_no_direct_message(rig):
    async with Tintwire() as chat:
        rig.add(chat)
        flags = ("--platform", "tintwire", "--admin", chat.OWNER, "--session", "none", "--no-service", "--no-plugins")

        await rig.relay("init", *flags, "--notify", "--root", str(rig.root))

    assert tomllib.loads(rig.config_file.read_text())["notify"]["to"] == "room:inbox"
