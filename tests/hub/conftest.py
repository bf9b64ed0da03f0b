"""The fixtures for testing the hub's rules in process. README.md beside this file shows how to use them."""

import pytest

from tests.support.in_process.chat import DEV, MEMBER, OPERATOR, OWNER
from tests.support.in_process.rig import open_hub_rig


@pytest.fixture
async def rig(tmp_path):
    async with open_hub_rig(tmp_path) as rig:
        yield rig
    print(rig.log)  # pytest shows it when the test fails.
    rig.check_promises()


@pytest.fixture
def chat(rig):
    return rig.chat


@pytest.fixture
def agent(rig):
    return rig.agent


@pytest.fixture
def card_for(rig, chat, agent):
    """Return a function that starts a turn which makes these requests, and returns its message and its first card."""

    async def card_for(*requests, author=OWNER, **config):
        await rig.start(**config)
        await rig.relay("grant", DEV, MEMBER)
        await rig.relay("grant", DEV, OPERATOR, "--role", "operator")
        agent.on("work", *requests, "Finished.")
        asked = await chat.mention("work", author)
        card = await asked.post_with("The agent asks")
        await rig.delivered()  # A typed answer is refused until the relay knows that the card has arrived.
        return asked, card

    return card_for
