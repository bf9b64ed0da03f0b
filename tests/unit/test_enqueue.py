"""Every origin goes through `enqueue`, and so meets the same limits."""

import pytest
import sqlalchemy as sa

from relay.hub import queue
from relay.hub.bindings import bindings
from relay.hub.queue import entry
from relay.store.tables import Command, Origin, State
from tests.support.hub import POLICY
from tests.unit.test_indexes import answer

QUEUED_ORIGINS = [origin for origin in Origin if origin is not Origin.TERMINAL]


def enqueue(hub, origin, text="work", key="key"):
    def add(tx):
        binding = bindings.latest(tx, "slack:C1")
        new = queue.NewCommand(origin=origin, binding=binding, author="slack:UOWNER", source_key=key, text=text)
        queue.enqueue(tx, POLICY, new)

    hub.run(add)


@pytest.mark.parametrize("origin", QUEUED_ORIGINS)
def test_a_full_queue_refuses_every_origin(hub, monkeypatch, origin):
    monkeypatch.setattr(entry, "MAX_WAITING", 1)
    enqueue(hub, origin, key="first")

    with pytest.raises(queue.NotQueued, match="already waiting"):
        enqueue(hub, origin, key="second")

    assert hub.all(Command.state) == [State.QUEUED]


@pytest.mark.parametrize("origin", QUEUED_ORIGINS)
def test_a_text_that_is_too_long_is_refused_for_every_origin(hub, origin):
    with pytest.raises(queue.NotQueued, match="100,001 characters"):
        enqueue(hub, origin, "x" * (queue.MAX_MESSAGE_CHARS + 1))


def test_a_turn_from_a_watched_terminal_is_never_given_to_a_bridge(hub):
    enqueue(hub, Origin.TERMINAL)
    assert (hub.all(Command.state), hub.claim()) == ([State.COMPLETED], ())


def test_a_plain_message_uses_the_orm_only_to_load_its_agent_and_its_command(hub):
    """Every other statement on its way is in `store/queries`, which goes straight to the driver."""
    answer(hub, "first")
    through_the_orm = set()

    @sa.event.listens_for(hub.store.backend.engine, "before_cursor_execute")
    def note(connection, cursor, statement, *_):
        if not statement.startswith(("BEGIN", "SELECT pg_", "SELECT extract(epoch")):
            through_the_orm.add(" ".join(statement.split()[:2]))

    answer(hub, "second")

    assert through_the_orm == {"SELECT binding.id,", "SELECT command.id,"}
