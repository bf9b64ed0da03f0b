"""Fits our loopback chat services to the contract tests in `platforms.testing`."""

import contextlib

from platforms import testing
from platforms.testing import FakeService, Fault, SeenPost
from relay.config import adapters
from relay.config.addresses import without_platform
from tests.support.chat import LOSE_REQUEST, LOSE_RESPONSE
from tests.support.discord import Discord
from tests.support.loopback import until
from tests.support.matrix import Matrix
from tests.support.slack import Slack
from tests.support.telegram import Telegram
from tests.support.tintwire import Tintwire


class LoopbackService(FakeService):
    """Drives a loopback server. Both servers have the same methods."""

    server_class = None
    other_name = "Max Member"

    async def start(self):
        self.server = server = await self.server_class().__aenter__()
        server.heartbeat_ms = 5_000
        self.settings, self.secrets = server.settings, server.secrets
        self.channel, self.person, self.other_person = map(self._whole_id, (server.DEV, server.OWNER, server.MEMBER))
        self._messages = {}

    async def stop(self):
        await self.server.__aexit__()
        assert self.server.violations == []

    async def say(self, text, *, thread=None, to_bot=False):
        text = f"{self.server.MENTION} {text}" if to_bot else text
        message = self.server.deliver(self.server.write(text, thread=self._messages.get(thread)))
        self._messages[message.id] = message
        return message.id

    def mention(self, person):
        return f"<@{without_platform(person)}>"

    async def posts(self):
        return [self._seen(post) for post in self.server.posts(self.server.DEV)]

    def fail_next_post(self, fault, *, as_file=False):
        server = self.server
        server.page_size, server.retry_after = 50, testing.RETRY_AFTER_SECONDS
        effects = {
            Fault.LOSE_REQUEST: LOSE_REQUEST,
            Fault.LOSE_RESPONSE: LOSE_RESPONSE,
            Fault.SERVER_ERROR: 503,
            Fault.RATE_LIMIT: 429,
            Fault.REFUSE: server.FORBIDDEN,
        }
        server.fail(server.UPLOAD if as_file else server.POST, effects[fault])

    async def drop_connection(self):
        self.server.drop_sockets()

    async def marks(self, message_id):
        return self._messages[message_id].marks

    async def private_texts(self, person):
        return self.server.private_texts(without_platform(person))

    async def edit(self, message_id, text):
        await self.server.edit(self._messages[message_id], text, deliver=self._is_connected)

    async def delete(self, message_id):
        await self.server.delete(self._messages[message_id], deliver=self._is_connected)

    async def click(self, post_id, label):
        (post,) = [post for post in self.server.posts() if self.server.id_of(post) == post_id]
        return await self.server.click(post, label)

    async def pinged(self):
        return list(map(self._whole_id, self.server.pinged))

    @property
    def _is_connected(self):
        return any(not socket.closed and not transport.is_closing() for socket, transport in self.server.sockets)

    def _whole_id(self, own_id):
        return f"{self.server.name}:{own_id}"

    def _seen(self, post):
        server = self.server
        text = "" if server.uploads_of(post) else f"{server.label_of(post)}\n{server.text_of(post)}"
        return SeenPost(server.id_of(post), server.thread_of(post), text, list(server.buttons_of(post)))


class SlackService(LoopbackService):
    server_class = Slack


class DiscordService(LoopbackService):
    server_class = Discord


class PolledService(LoopbackService):
    """Drives a service that keeps what the bot has not fetched."""

    async def say(self, text, *, thread=None, to_bot=False):
        say = self.server.mention if to_bot else self.server.say
        message = await say(text, thread=self._messages.get(thread))
        self._messages[message.id] = message
        return message.id

    async def drop_connection(self):
        self.server.fail(self.server.POLL, 502)
        self.server.drop_sockets()

    async def edit(self, message_id, text):
        await self.server.edit(self._messages[message_id], text)

    delete = FakeService.delete


class TelegramService(PolledService):
    server_class = Telegram


class TintwireService(PolledService):
    server_class = Tintwire
    other_name = "max"
    edit = FakeService.edit

    async def say(self, text, **where):
        await until(lambda: len(self.server.calls_to(self.server.POLL)) > len(self.server.channels))  # It has a cursor.
        return await super().say(text, **where)

    def mention(self, person):
        return "@max"


class MatrixService(PolledService):
    synapse = None  # A fixture sets its address.

    def server_class(self):
        return Matrix(self.synapse)

    def mention(self, person):
        return f"<{without_platform(person)}>"

    async def delete(self, message_id):
        await self.server.delete(self._messages[message_id])


SERVICES = {"slack": SlackService, "discord": DiscordService}
_POLLED = {"matrix": MatrixService, "telegram": TelegramService, "tintwire": TintwireService}


@contextlib.asynccontextmanager
async def open_bench(name):
    """Yield a bench that also has `server`, `channel` and `hear`, for tests of what is particular to a service."""
    async with testing.open_bench(adapters.load(adapters.PLATFORMS, name), (SERVICES | _POLLED)[name]()) as bench:

        async def hear(*args, **fields):
            return await bench.heard((await bench.server.say(*args, **fields)).id)

        bench.server, bench.channel, bench.hear = bench.service.server, bench.service.channel, hear
        yield bench
