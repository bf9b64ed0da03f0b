"""Queries on sessions and their leases."""

from collections.abc import Collection
from typing import NamedTuple

from relay.store.tables import Session
from relay.store.transaction import Transaction


class LeasedSession(NamedTuple):
    id: int
    fence: int
    holder: str
    expires_at: float
    should_stop: bool


class FreeSession(NamedTuple):
    id: int
    pause_cause: str | None
    probe_at: float


def leased(tx: Transaction, bridge: str) -> list[LeasedSession]:
    """Return the bridge's sessions that are under a lease.

    The work should stop if a person has interrupted its command. It should also stop if it has no command and is not
    a probe, which happens when the command was cancelled while it waited for its directory.
    """
    rows = tx.rows(
        """
        SELECT session.id, session.fence, lease_holder, lease_expires_at,
            CASE WHEN command.id IS NULL THEN pause_cause IS NULL ELSE interrupted_by IS NOT NULL END
        FROM session LEFT JOIN command ON session_id = session.id AND state IN ('claimed', 'running')
        WHERE bridge = :bridge AND lease_holder IS NOT NULL
        """,
        bridge=bridge,
    )
    return [LeasedSession(*row) for row in rows]


def free_with_work(tx: Transaction, bridge: str) -> list[FreeSession]:
    """Return the bridge's sessions that have no lease, and have a queued command or an account problem to probe.

    They are ordered by their earliest commands. A session that `new` replaced therefore finishes first, and no thread
    starves. Other pauses are probed by resuming the session, which is only worth doing when a command waits.
    """
    rows = tx.rows(
        """
        SELECT id, pause_cause, probe_at FROM (
            SELECT id, pause_cause, probe_at,
                (SELECT min(id) FROM command WHERE session_id = session.id AND state = 'queued') AS earliest
            FROM session WHERE bridge = :bridge AND lease_holder IS NULL AND id IN (
                SELECT session_id FROM command WHERE state = 'queued'
                UNION SELECT session.id FROM session JOIN binding ON session_id = session.id
                WHERE pause_cause IS NOT NULL AND pause_cause IN ('login', 'usage_limit') AND detached_at IS NULL
            )
        ) AS free ORDER BY coalesce(earliest, 0)
        """,
        bridge=bridge,
    )
    return [FreeSession(*row) for row in rows]


def lock(tx: Transaction, session_id: int) -> bool:
    """Lock the session's row until the commit. Return False if another transaction has it."""
    if not tx.is_postgres:
        return True  # On SQLite, a transaction has the whole database locked.
    return bool(tx.value("SELECT 1 FROM session WHERE id = :id FOR UPDATE SKIP LOCKED", id=session_id))


def begin_lease(tx: Transaction, session: Session, holder: str, expires_at: float) -> None:
    """Give the session to a holder, under a new fence."""
    fence = session.fence + 1
    tx.rows(
        "UPDATE session SET fence = :fence, lease_holder = :holder, lease_expires_at = :expires_at WHERE id = :id",
        id=session.id,
        fence=fence,
        holder=holder,
        expires_at=expires_at,
    )
    tx.remember(session, fence=fence, lease_holder=holder, lease_expires_at=expires_at)


def end_lease(tx: Transaction, session: Session) -> None:
    """Free the session. Its fence stays, so that a late result still counts until the next claim."""
    tx.rows("UPDATE session SET lease_holder = NULL WHERE id = :id", id=session.id)
    tx.remember(session, lease_holder=None)


def not_in_use(tx: Transaction, session_ids: Collection[int]) -> list[int]:
    """Return the sessions that nothing uses: no attached binding, none of its threads, and no unfinished command."""
    if not session_ids:
        return []
    listed = ", ".join(str(int(each)) for each in session_ids)
    rows = tx.rows(
        f"""
        SELECT id FROM session WHERE id IN ({listed}) AND (
            EXISTS (SELECT 1 FROM binding WHERE session_id = session.id AND detached_at IS NULL)
            OR EXISTS (
                SELECT 1 FROM command WHERE session_id = session.id AND state IN ('queued', 'claimed', 'running')
            )
            OR EXISTS (
                SELECT 1 FROM thread JOIN binding ON binding.id = binding_id
                WHERE thread.session_id = session.id AND detached_at IS NULL
            )
        )
        """
    )
    in_use = {session_id for (session_id,) in rows}
    return [each for each in session_ids if each not in in_use]


def is_on_bridge(tx: Transaction, session_id: int, bridge: str) -> bool:
    """Return whether the session belongs to the bridge."""
    sql = "SELECT 1 FROM session WHERE id = CAST(:id AS BIGINT) AND bridge = :bridge"
    return bool(tx.value(sql, id=session_id, bridge=bridge))
