"""The folders from which nothing is posted, whatever a session's directory is: they hold credentials and histories."""

import contextlib
import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

import platformdirs

from relay.bridge.workspace import worktrees
from runtimes.base import Diagnoses, Runtime

_XDG_FOLDERS = (
    platformdirs.user_config_path,
    platformdirs.user_data_path,
    platformdirs.user_state_path,
    platformdirs.user_cache_path,
)


def _of_the_agents(runtimes: Mapping[str, Runtime]) -> Iterator[Path]:
    """Yield the agents' folders, which the environment may have moved out of home's hidden ones."""
    for name, runtime in runtimes.items():
        yield from (folder(name) for folder in _XDG_FOLDERS)
        variables = runtime.variables if isinstance(runtime, Diagnoses) else ()
        yield from (Path(value) for each in variables if (value := os.environ.get(each, "")).startswith("/"))


def _behind_hidden_links(home: Path) -> list[Path]:
    """Dotfile managers keep the real files elsewhere."""
    with contextlib.suppress(OSError):
        return [each for each in home.iterdir() if each.name.startswith(".") and each.is_symlink()]
    return []


class PrivatePlaces:
    def __init__(self, of_the_relay: Iterable[Path], runtimes: Mapping[str, Runtime]) -> None:
        self._home = Path.home().resolve()
        places = [*of_the_relay, *(folder("agent-relay") for folder in _XDG_FOLDERS), *_of_the_agents(runtimes)]
        self._places = {Path(os.path.realpath(each)) for each in (*places, *_behind_hidden_links(self._home))}

    def include(self, path: Path) -> bool:
        if worktrees.is_in_one(path):  # which are projects, though the relay's folder has them
            return False
        is_hidden_at_home = path.is_relative_to(self._home) and str(path.relative_to(self._home)).startswith(".")
        return is_hidden_at_home or any(map(path.is_relative_to, self._places))
