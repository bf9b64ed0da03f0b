"""The fixtures for testing the hub's rules in process. README.md beside this file shows how to use them."""

import pytest

from relay.store.database import Store
from tests.support.in_process.rig import open_hub_rig


@pytest.fixture(scope="session")
def empty_database(tmp_path_factory):
    """Migrate once, since that would take longer than most tests do."""
    path = tmp_path_factory.mktemp("empty") / "relay.db"
    Store(path).close()
    return path.read_bytes()


@pytest.fixture
async def rig(tmp_path, empty_database):
    async with open_hub_rig(tmp_path, empty_database) as rig:
        yield rig
    print(rig.log)  # pytest shows it when the test fails.
    rig.check_promises()


@pytest.fixture
def chat(rig):
    return rig.chat


@pytest.fixture
def agent(rig):
    return rig.agent
