"""A budget knows its agent by name."""

from relay.hub.bindings import sessions
from relay.store.tables import Binding
from runtimes.base import SessionInfo
from tests.support.hub import Hub
from tests.support.quick_store import write_empty_database


def test_an_agents_budget_follows_the_name_that_a_switch_gives_it(tmp_path):
    write_empty_database(tmp_path / "relay.db")
    hub = Hub(tmp_path / "relay.db")
    hub.slash("budget @codex 100 tokens")

    def switch_to_claude(tx):
        session = sessions.session_for(tx, "claude", SessionInfo("another", "/project", "read"))
        sessions.point_at(tx, tx.get_one(Binding, 1), session)

    hub.run(switch_to_claude)

    assert "100 tokens a day for claude" in hub.slash("budget")
    hub.store.close()
