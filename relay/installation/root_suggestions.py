"""Suggest `allowed_roots` from the directories in which a person's sessions have worked."""

import os
import tempfile
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from relay.bridge.workspace import worktrees

_MOST_SUGGESTED = 5


def is_too_wide(folder: Path) -> bool:
    """Return whether a real path holds much more than projects, so that only the person may choose it."""
    home = Path.home().resolve()
    is_top_level = len(folder.parts) <= 2
    return home.is_relative_to(folder) or is_top_level or folder == Path(tempfile.gettempdir()).resolve()


def _holds_settings(folder: Path) -> bool:
    home = Path.home().resolve()
    return folder.is_relative_to(home) and folder.relative_to(home).parts[0].startswith(".")


def suggest(directories: Iterable[str]) -> list[Path]:
    """Return a few folders that cover these directories, the first ones first.

    Projects that lie side by side are covered by their parent, so that the next one there is covered too.
    """
    # Path.is_dir raises if a parent cannot be read.
    existing = [Path(each).resolve() for each in directories if Path(each).is_absolute() and os.path.isdir(each)]  # noqa: PTH112
    sources = dict.fromkeys(map(worktrees.source_of, existing))
    projects = [each for each in sources if not is_too_wide(each) and not _holds_settings(each)]
    siblings = Counter(project.parent for project in projects)
    roots = dict.fromkeys(
        project.parent if siblings[project.parent] > 1 and not is_too_wide(project.parent) else project
        for project in projects
    )
    outermost = [root for root in roots if not any(parent in roots for parent in root.parents)]
    return outermost[:_MOST_SUGGESTED]
