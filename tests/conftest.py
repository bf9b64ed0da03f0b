import pytest

from tests.support.rig import open_rig


def pytest_collection_modifyitems(items):
    """The longest first, or the run would end with one worker busy and the rest idle."""
    items.sort(key=lambda item: not item.get_closest_marker("timeout"))


@pytest.fixture
async def rig(tmp_path):
    async with open_rig(tmp_path) as rig:
        yield rig
    for service in rig.services:
        print(service.log)  # shown when the test fails
    rig.check_promises()
