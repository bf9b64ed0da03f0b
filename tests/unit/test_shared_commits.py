"""An operation that waits for a topic shares the commit of the one that wakes it."""

import asyncio
import contextlib

import pytest

from relay.store.backend import StoreUnavailable
from relay.store.database import Store, Topic
from tests.support.quick_store import write_empty_database


@pytest.fixture
def store(tmp_path):
    with contextlib.closing(Store(write_empty_database(tmp_path / "relay.db"))) as store:
        yield store


async def waiting(store, operation, seconds=30):
    task = asyncio.create_task(store.run_when_woken(Topic.QUEUE, "local", store.watch(Topic.QUEUE), seconds, operation))
    await asyncio.sleep(0)
    return task


def wake(tx):
    tx.wake(Topic.QUEUE, "local")
    return tx


async def test_it_runs_in_the_transaction_that_wakes_it(store):
    follower = await waiting(store, lambda tx: tx)

    assert await store.run(wake) is await follower


async def test_it_runs_when_woken_from_outside(store):
    follower = await waiting(store, lambda tx: "ran")

    store.wake(Topic.QUEUE)

    assert await follower == "ran"


@pytest.mark.parametrize("is_cancelled", [False, True])
async def test_it_does_not_run_once_its_wait_has_ended(store, is_cancelled):
    runs = []
    follower = await waiting(store, runs.append, seconds=30 if is_cancelled else 0)
    if is_cancelled:
        follower.cancel()
    await asyncio.wait([follower])

    await store.run(wake)

    assert runs == []


async def test_its_failure_does_not_spoil_the_operation_that_woke_it(store):
    follower = await waiting(store, lambda tx: 1 / 0)

    assert await store.run(wake)
    with pytest.raises(ZeroDivisionError):
        await follower


async def test_it_learns_at_once_that_the_commit_has_failed(store):
    def fill_the_disk(tx):
        raise StoreUnavailable("The disk is full.")

    follower = await waiting(store, fill_the_disk, seconds=3600)

    with pytest.raises(StoreUnavailable):
        await store.run(wake)
    with pytest.raises(StoreUnavailable):
        await follower
