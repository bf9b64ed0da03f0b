"""The figures for Prometheus. None of them contains a name, an id or a text."""

from collections.abc import Iterator, Mapping
from functools import partial

from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from sqlmodel import col, func, select

from platforms.base import Link
from relay.store.database import Transaction
from relay.store.tables import Command, Post, PostState, State

_COUNTED = CollectorRegistry()
_SECONDS = (0.1, 0.5, 1, 5, 30, 120, 600, 3600)
_OUTCOMES = (State.COMPLETED, State.FAILED, State.INTERRUPTED, State.UNCERTAIN)
_turns = Counter("relay_turns", "Turns that have ended.", ["outcome"], registry=_COUNTED)
_waits = Histogram("relay_wait_seconds", "From a message to its turn's start.", buckets=_SECONDS, registry=_COUNTED)
_runs = Histogram("relay_turn_seconds", "From a turn's start to its end.", buckets=_SECONDS, registry=_COUNTED)
for _outcome in _OUTCOMES:
    _turns.labels(_outcome.value)  # Each counter starts at zero, so that its first turn shows as an increase.


def note_move(tx: Transaction, command: Command, to: State) -> None:
    """Count a turn's start or end once the transaction has committed. Call this before the state changes."""
    if to is State.RUNNING:
        tx.once_committed.append(partial(_waits.observe, max(tx.now - command.wanted_at, 0)))
    elif command.state is State.RUNNING and to in _OUTCOMES:
        tx.once_committed += [
            _turns.labels(to.value).inc,
            partial(_runs.observe, tx.now - (command.started_at or tx.now)),
        ]


class _Scrape:
    def __init__(self, families: list[Metric]) -> None:
        self._families = families

    def collect(self) -> Iterator[Metric]:
        yield from (*self._families, *_COUNTED.collect())


def _labelled(family: GaugeMetricFamily | CounterMetricFamily, values: Mapping[str, float]) -> Metric:
    for label, value in values.items():
        family.add_metric([str(label)], value)
    return family


def scrape(tx: Transaction, links: Mapping[str, Link]) -> bytes:
    """Return all figures in Prometheus's text format."""

    def count(table: type[Command] | type[Post], *states: str) -> dict[str, float]:
        return {state: tx.exec(select(func.count()).where(col(table.state) == state)).one() for state in states}

    def age(since: float | None) -> float:
        return max(tx.now - since, 0) if since else 0

    commands = count(Command, State.QUEUED, State.CLAIMED, State.RUNNING, State.HELD, State.UNCERTAIN)
    queued_at = tx.exec(select(func.min(Command.wanted_at)).where(Command.state == State.QUEUED)).one()
    posted_at = tx.exec(select(func.min(Post.created_at)).where(Post.state == PostState.PENDING)).one()
    families = [
        _labelled(GaugeMetricFamily("relay_commands", "Unfinished commands.", labels=["state"]), commands),
        GaugeMetricFamily("relay_queue_age_seconds", "The age of the oldest queued command.", age(queued_at)),
        _labelled(
            GaugeMetricFamily("relay_outbox_posts", "Posts that have not been sent.", labels=["state"]),
            count(Post, PostState.PENDING, PostState.UNDELIVERED),
        ),
        GaugeMetricFamily("relay_outbox_age_seconds", "The age of the oldest pending post.", age(posted_at)),
        _labelled(
            GaugeMetricFamily("relay_connected", "1 while the socket is open.", labels=["platform"]),
            {name: link.up for name, link in links.items()},
        ),
        _labelled(
            CounterMetricFamily("relay_reconnects", "Connections that were lost.", labels=["platform"]),
            {name: link.losses for name, link in links.items()},
        ),
    ]
    return generate_latest(_Scrape(families))
