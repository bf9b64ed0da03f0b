import pytest

from tests.support.postgres import running_server
from tests.support.quick_store import sharing_compiled_queries
from tests.support.rig import Rig, open_rig
from tests.support.team import BridgedRig


@pytest.hookimpl(tryfirst=True)  # The markers must be in place before `-m` selects by them.
def pytest_collection_modifyitems(items):
    for item in items:
        # Each start of OpenCode takes seconds of processor time, so CI runs only its end-to-end tests.
        if item.nodeid.startswith("tests/contract/") and "opencode" in item.nodeid:
            item.add_marker(pytest.mark.exhaustive)
        if item.get_closest_marker("exhaustive"):
            item.add_marker(pytest.mark.slow)
    # The tests with a timeout of their own are the longest. Started last, they would leave the other workers idle.
    items.sort(key=lambda item: not item.get_closest_marker("timeout"))


def pytest_generate_tests(metafunc):
    if metafunc.definition.get_closest_marker("both_ways"):
        bridged = pytest.param(BridgedRig, id="bridged", marks=pytest.mark.slow)
        metafunc.parametrize("rig", [pytest.param(Rig, id="alone"), bridged], indirect=True)


@pytest.fixture(scope="session", autouse=True)
def compiled_queries():
    with sharing_compiled_queries():
        yield


@pytest.fixture(scope="session")
def postgres():
    with running_server() as server:
        yield server


@pytest.fixture
async def rig(tmp_path, request):
    async with open_rig(tmp_path, getattr(request, "param", Rig)) as rig:
        yield rig
    for service in rig.services:
        print(service.log)  # shown when the test fails
    rig.check_promises()
