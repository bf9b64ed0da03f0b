import pytest

from relay.store.postgres import Postgres
from tests.support.hub import Hub
from tests.support.quick_store import write_empty_database


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.slow)])
def hub(tmp_path, request):
    on_sqlite = request.param == "sqlite"
    if on_sqlite:
        hub = Hub(write_empty_database(tmp_path / "a 100% odd? path.db"))
    else:
        hub = Hub(Postgres(request.getfixturevalue("postgres").new_database()))
    hub.on_sqlite = on_sqlite
    yield hub
    hub.store.close()
