"""Runs the hub in the test's own process, with a real chat adapter and the scripted agent.

The adapter talks to its loopback server. No program is started, so a test costs a fraction of one with `Rig`.
"""

import contextlib
import functools
import json
from importlib.metadata import entry_points

from relay.config import adapters
from tests.support.discord import Discord
from tests.support.in_process.rig import HubRig, Service, open_hub_rig
from tests.support.loopback import until
from tests.support.slack import Slack

SERVERS = {"slack": Slack, "discord": Discord}
_INSTALLED = entry_points(group=adapters.PLATFORMS)


class RealChatRig(HubRig):
    """`chat` is the loopback server."""

    runtime_name = "codex"  # The bot's examples name this runtime. It is still the scripted agent that answers.

    def __init__(self, server, root):
        super().__init__(root)
        self.chat, self.usual_channel = server, f"{server.name}:{server.DEV}"
        server.rates = None
        secrets = "".join(f"{name}={value}\n" for name, value in server.secrets.items())
        self.config_file.with_name("secrets.env").write_text(secrets)
        self.configure(**{server.name: server.settings})

    def platform_entry_point(self):
        return _INSTALLED[self.chat.name]

    async def attach(self, *options, channel=None, session=None):
        channel = f"{self.chat.name}:{channel or self.chat.DEV}"
        return await super().attach("--owner", self.chat.OWNER, *options, channel=channel, session=session)

    async def serve(self):
        connected = f"connected to {self.chat.name.title()}"
        before = self.log.count(connected)
        self.service = service = Service()
        await until(lambda: self.log.count(connected) > before or service.task.done())
        if service.task.done():
            service.task.result()

    async def grant(self, person, role="member"):
        await self.relay("grant", self.usual_channel, person, "--role", role)

    async def told_privately(self, person, words):
        """Wait for a notice with these words that only this person sees. Return it, with its buttons."""
        return await until(
            lambda: next((each for each in self.chat.private_notices(person) if words in json.dumps(each)), None),
            what=f"a private notice with {words!r}",
        )

    async def post_with(self, words):
        """Wait for a post with these words, in any thread."""
        return await until(
            lambda: next((post for post in self.chat.posts() if words in self.chat.text_of(post)), None),
            what=f"a post with {words!r}",
        )

    def check_promises(self):
        shown = json.dumps(self.chat.everything_shown) + self.log
        assert [secret for secret in (*self.chat.secrets.values(), *self.agent.sessions) if secret in shown] == []
        assert self.chat.violations == []
        assert "Traceback" not in self.log, self.log[max(self.log.find("Traceback") - 300, 0) :][:8000]


@contextlib.asynccontextmanager
async def open_real_chat_rig(root, platform):
    async with SERVERS[platform]() as server, open_hub_rig(root, functools.partial(RealChatRig, server)) as rig:
        yield rig
