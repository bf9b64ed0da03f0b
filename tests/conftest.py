import pytest

from tests.support.rig import open_rig


@pytest.fixture
async def rig(tmp_path):
    async with open_rig(tmp_path) as rig:
        yield rig
    for service in rig.services:
        print(service.log)  # shown when the test fails
    rig.check_promises()
