"""The fixtures for testing the hub's rules in process. README.md beside this file shows how to use them."""

import pytest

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
