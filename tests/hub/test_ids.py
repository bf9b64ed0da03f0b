"""Ids that contain colons, `@`, `!` and a minus sign, as those of Matrix and Telegram do."""

import itertools
import re
import shlex

import pytest

from tests.support.in_process import chat as memory_chat
from tests.support.loopback import until

_ID = re.compile(r"[@!][\w.=-]+:[\w.-]*\w(?::\d+)?|-?\d+")
_STYLES = {
    "matrix": ("chat:!aB_c-d:example.org", "chat:@ann:example.org", "chat:@scripted:example.org:8448"),
    "telegram": ("chat:-1001234", "chat:77", "chat:-78"),
}


@pytest.fixture(autouse=True)
def notation(monkeypatch):
    monkeypatch.setattr(memory_chat, "_parse_id", lambda written: f"chat:{written}" if _ID.fullmatch(written) else None)
    monkeypatch.setattr(memory_chat, "_MENTION", re.compile(rf"[@#](chat:(?:{_ID.pattern}))"))


class Team:
    """A channel, its agent's owner, and a colleague."""

    def __init__(self, rig, channel, owner, colleague):
        self.rig, self.channel, self.owner, self.colleague = rig, channel, owner, colleague
        rig.chat.channels[channel] = "dev:example.org"
        rig.chat.names |= {owner: "Ann", colleague: "Bob"}

    async def attach(self, *options):
        session = self.rig.agent.new_session(self.rig.project)
        return await self.rig.run("attach", self.channel, "--session", session.reference, *options)

    async def start(self):
        assert (await self.attach("--owner", self.owner)).status == 0
        await self.rig.serve()

    async def ask(self, text, author=None):
        return await self.rig.chat.ask(text, author or self.owner, channel=self.channel)


def own_part(whole_id):
    return whole_id.removeprefix("chat:")


@pytest.fixture(params=_STYLES)
def team(rig, request):
    return Team(rig, *_STYLES[request.param])


@pytest.mark.parametrize("written", [str, own_part], ids=["whole", "without its platform"])
async def test_an_owner_is_attached_and_reaches_the_agent_under_their_name(rig, agent, team, written):
    attached = await team.attach("--owner", written(team.owner))
    await rig.serve()

    assert f"Ann ({team.owner})" in attached.out
    assert await team.ask("hello") == "echo: hello"
    assert f'From "Ann" ({team.owner})' in agent.turns[0].prompt


async def test_mentions_reach_the_agent_as_names_and_keep_the_punctuation_after_them(team):
    await team.start()

    answer = await team.ask(f"tell @{team.colleague}: see #{team.channel}. Ask @{team.owner}/@{team.colleague}.")

    assert answer == "echo: tell @Bob: see #dev:example.org. Ask @Ann/@Bob."


@pytest.mark.parametrize("written", ["@{whole}", "{whole}", "{own}"])
async def test_a_person_is_granted_access_in_chat(chat, team, written):
    team.colleague = team.colleague.replace("scripted", "bob")  # A bare @scripted would call the agent.
    chat.names[team.colleague] = "Bob"
    await team.start()

    answer = await team.ask("/grant " + written.format(whole=team.colleague, own=own_part(team.colleague)))

    assert answer.startswith("@Bob can now use scripted: @Ann added them as a member.")
    assert await team.ask("hello", team.colleague) == "echo: hello"


async def test_a_persons_mention_calls_no_agent(rig, chat, agent, team):
    await team.start()
    assert (await team.attach("--owner", team.owner, "--name", "chat")).status == 0

    await chat.say(f"@{team.colleague} lunch?", team.owner, channel=team.channel)
    await chat.say(f"lunch, @{team.colleague}?", team.owner, channel=team.channel)
    await rig.settled()

    assert (agent.prompts, chat.posts) == ([], [])


async def test_the_cli_takes_the_ids_and_the_channels_name(rig, team):
    await team.start()

    await rig.relay("grant", team.channel, team.colleague)
    assert await team.ask("hello", team.colleague) == "echo: hello"
    await rig.relay("pause", "#dev:example.org")
    await rig.relay("detach", "chat:#dev:example.org")

    assert rig.query("SELECT channel FROM binding WHERE detached_at IS NOT NULL") == [(team.channel,)]


async def test_an_admin_in_the_config_may_use_the_agent(rig, team):
    rig.configure(admins=[team.colleague], default_channel=team.channel)
    await team.start()

    assert await team.ask("hello", team.colleague) == "echo: hello"


async def test_the_suggested_attach_command_works_as_shown(rig, chat, agent, team):
    await rig.serve()
    await chat.mention("hello", team.colleague, channel=team.channel)
    (notice,) = await until(lambda: chat.private_texts(team.colleague))
    command = re.search(r"`relay (.*)`", notice)[1]
    agent.new_session(rig.project)

    await rig.relay(*shlex.split(command))

    assert "!" not in re.sub(r"'.*?'", "", command)  # A shell would expand it outside quotes.
    assert await team.ask("hello", team.colleague) == "echo: hello"


async def test_message_ids_may_contain_any_sign(rig, chat, agent, team):
    numbers = itertools.count()
    chat.next_id = lambda: f"$-{next(numbers)}/a+b:example.org"
    await team.start()

    first = await chat.mention("one", team.owner, channel=team.channel)
    await chat.deliver(first)
    await chat.say("two", team.owner, thread=first)
    await rig.settled()

    assert [(post.thread, post.text) for post in chat.posts] == [(first.id, "echo: one"), (first.id, "echo: two")]


async def test_a_bare_id_with_a_minus_is_refused_with_the_fix(rig):
    ran = await rig.run("detach", "-1001234")

    assert (ran.status, "with its platform" in ran.err) == (2, True)


async def test_a_person_of_another_platform_is_refused(team):
    ran = await team.attach("--owner", "room:77")

    assert (ran.status, "is not a person's id" in ran.err) == (2, True)
