"""Matrix, Telegram and Tintwire through their real adapters, with the hub in process and the scripted agent.

A test runs on all three, unless it or its file is marked with `on`.
"""

import functools

import pytest

from tests.support.in_process.real_chat import RealChatRig
from tests.support.in_process.rig import open_hub_rig
from tests.support.polled import POLLED, server_for


class PolledRig(RealChatRig):
    async def attach(self, *options, **where):
        session = await super().attach(*options, **where)
        if self.chat.name == "telegram":  # It dates a message in whole seconds.
            self.skip(1)
        return session

    async def card_seen(self):
        """Let a second pass, as it would while a person reads."""
        await self.delivered()
        if self.chat.name == "telegram":
            self.skip(1)


def pytest_generate_tests(metafunc):
    if "rig" in metafunc.fixturenames:
        marker = metafunc.definition.get_closest_marker("on")
        metafunc.parametrize("rig", marker.args if marker else POLLED, indirect=True)


@pytest.fixture
async def rig(tmp_path, request):
    server = server_for(request.param, lambda: request.getfixturevalue("synapse"))
    async with server, open_hub_rig(tmp_path, functools.partial(PolledRig, server)) as rig:
        yield rig
    print(rig.log)  # pytest shows it when the test fails.
    rig.check_promises()


@pytest.fixture
def chat(rig):
    return rig.chat


@pytest.fixture
def agent(rig):
    return rig.agent
