"""Share `open` and `open_in_mode` among the runtimes that do both in one method."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping

from runtimes.base import OpenSession, PermissionMode


class OpensInModes(ABC):
    """A runtime whose `_open` takes a mode, or None for the session's own permissions."""

    async def open(
        self, reference: str, check_directory: Callable[[str], None], environment: Mapping[str, str] = {}
    ) -> OpenSession:
        return await self._open(reference, None, check_directory, environment)

    async def open_in_mode(
        self,
        reference: str,
        mode: PermissionMode,
        check_directory: Callable[[str], None],
        environment: Mapping[str, str] = {},
    ) -> OpenSession:
        return await self._open(reference, mode, check_directory, environment)

    @abstractmethod
    async def _open(
        self,
        reference: str,
        mode: PermissionMode | None,
        check_directory: Callable[[str], None],
        environment: Mapping[str, str],
        /,
    ) -> OpenSession: ...
