"""Gives a platform's adapter its place in the store."""

from collections.abc import Callable, Mapping

from platforms.base import KeepsRecords, Platform
from relay.store.database import Store
from relay.store.queries import platform_records as queries


class StoredRecords:
    """Implements `platforms.base.Records` for one platform."""

    def __init__(self, platform: str, store: Callable[[], Store]) -> None:
        self._platform = platform
        self._store = store

    async def get(self, key: str) -> str | None:
        return await self._store().run(queries.get, self._platform, key)

    async def put(self, texts: Mapping[str, str], *, for_good: bool = False) -> None:
        await self._store().run(queries.put, self._platform, texts, for_good=for_good)


def provide(name: str, platform: Platform, store: Callable[[], Store]) -> None:
    """Hand the adapter its records, if it keeps any. `store` is not called until it uses one."""
    if isinstance(platform, KeepsRecords):
        platform.use_records(StoredRecords(name, store))
